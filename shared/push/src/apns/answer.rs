//! Reading Apple's answers. A reason that is not known here is judged by its status.

use bytes::Bytes;
use http::{Response, StatusCode};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Code, Outcome,
    direct::{Answer, Stale},
    wire,
};

pub(super) fn read(response: &Response<Bytes>, now: Timestamp) -> Answer {
    if response.status() == StatusCode::OK {
        return Outcome::Accepted(None).into();
    }
    let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let wait = wire::retry_after(response.headers(), now);
    let retry = |code| Outcome::Retry(code, wait.unwrap_or_default());
    let outcome = match (response.status().as_u16(), body["reason"].as_str()) {
        (503, _) if wait.is_none() => return Stale::Connections.or(Code::Unavailable),
        (503, _) => retry(Code::Unavailable),
        (..300 | 500.., _) => Outcome::InDoubt(wait.unwrap_or_default()),
        (410, Some(_)) => Outcome::Gone(body["timestamp"].as_i64().and_then(|it| Timestamp::from_millisecond(it).ok())),
        (_, Some("ExpiredProviderToken")) => return Stale::Token.or(Code::CredentialsRefused),
        (_, Some("UnrelatedKeyIdInToken")) => return Stale::Connections.or(Code::CredentialsRefused),
        (_, Some("IdleTimeout")) => return Stale::Connections.or(Code::Unavailable),
        (_, Some("TooManyProviderTokenUpdates")) if wait.is_none() => return Stale::Connections.or(Code::RateLimited),
        // A key may serve one environment. A device in the other must not stop the rest.
        (403, Some(reason)) if reason.contains("Environment") => retry(Code::InvalidCredentials),
        (401 | 403, _) => retry(Code::CredentialsRefused),
        (429, Some("TooManyRequests")) => retry(Code::MessageRateExceeded),
        (429, _) => retry(Code::RateLimited),
        (_, Some("BadDeviceToken")) => Outcome::Rejected(Code::BadToken),
        (_, Some("DeviceTokenNotForTopic" | "BadTopic" | "MissingTopic" | "TopicDisallowed")) => {
            Outcome::Rejected(Code::WrongApp)
        }
        (413, Some(_)) => Outcome::Rejected(Code::MessageTooBig),
        (400.., Some(_)) => Outcome::Rejected(Code::InvalidMessage),
        // Apple always gives a reason, so this is a wrong address or a proxy.
        _ => retry(Code::Unavailable),
    };
    outcome.into()
}
