//! Reading Google's answers.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Code, Outcome,
    direct::{Answer, Stale},
    wire,
};

/// What Google asks for after a 429 with no `Retry-After`.
const QUOTA_WAIT: Duration = Duration::from_secs(60);

pub(super) fn read(response: &Response<Bytes>, now: Timestamp) -> Answer {
    if response.status() == StatusCode::OK {
        return Outcome::Accepted(None).into();
    }
    let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let error = &body["error"];
    let wait = wire::retry_after(response.headers(), now);
    let retry = |code| Outcome::Retry(code, wait.unwrap_or_default());
    let outcome = match (response.status().as_u16(), detail(error, "FcmError")["errorCode"].as_str()) {
        // Google says to retry a 503, but pushes that got one have been delivered.
        (..300 | 500.., _) => Outcome::InDoubt(wait.unwrap_or_default()),
        (_, Some("UNREGISTERED")) => Outcome::Gone(None),
        (_, Some("SENDER_ID_MISMATCH")) => retry(Code::MismatchSenderId),
        (_, Some("THIRD_PARTY_AUTH_ERROR" | "APNS_AUTH_ERROR")) => retry(Code::InvalidCredentials),
        (401, _) => return Stale::Token.or(Code::CredentialsRefused),
        (403, _) => retry(Code::CredentialsRefused),
        (429, _) if is_one_devices_quota(error) => {
            Outcome::Retry(Code::MessageRateExceeded, wait.unwrap_or(QUOTA_WAIT))
        }
        (429, _) => Outcome::Retry(Code::RateLimited, wait.unwrap_or(QUOTA_WAIT)),
        (400, code) if error.is_object() => Outcome::Rejected(what_is_invalid(error, code)),
        // A wrong address, a wrong project or a proxy is no fault of the push.
        _ => retry(Code::Unavailable),
    };
    outcome.into()
}

fn detail<'a>(error: &'a Value, kind: &str) -> &'a Value {
    let mut details = error["details"].as_array().into_iter().flatten();
    details.find(|detail| detail["@type"].as_str().is_some_and(|name| name.ends_with(kind))).unwrap_or(&Value::Null)
}

fn mentions(text: &Value, words: &str) -> bool {
    text.as_str().is_some_and(|text| text.to_ascii_lowercase().contains(words))
}

/// All of Google's quotas share one code. Unless the answer names the device, the whole project slows down.
fn is_one_devices_quota(error: &Value) -> bool {
    let violation = &detail(error, "QuotaFailure")["violations"][0];
    [&violation["subject"], &violation["description"], &error["message"]].iter().any(|text| mentions(text, "device"))
}

fn what_is_invalid(error: &Value, code: Option<&str>) -> Code {
    match (detail(error, "BadRequest")["fieldViolations"][0]["field"].as_str(), code) {
        _ if mentions(&error["message"], "too big") => Code::MessageTooBig,
        (Some("message.token"), _) => Code::BadToken,
        (None, Some("INVALID_ARGUMENT")) if detail(error, "BadRequest").is_null() => Code::BadToken,
        _ => Code::InvalidMessage,
    }
}
