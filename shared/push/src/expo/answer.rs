//! Reading Expo's answers. They are open JSON: fields come and go, and proxies answer in HTML.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use http::Response;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tasan_base::TransportError;

use crate::{Code, Outcome, Push, Receipt, wire};

const UNREADABLE: Failure = Failure::InDoubt("the answer could not be read");

/// Why a whole request failed.
pub(super) enum Failure {
    NotTaken(Code, Duration),
    /// With the tokens of each project, as far as Expo lists them.
    MixedProjects(BTreeMap<String, Vec<String>>),
    Invalid,
    InDoubt(&'static str),
}

impl Failure {
    pub fn outcomes(self, pushes: &[&Push]) -> Vec<Outcome> {
        match self {
            Self::NotTaken(code, wait) => vec![Outcome::Retry(code, wait); pushes.len()],
            Self::MixedProjects(projects) => by_project(&projects, pushes).unwrap_or_else(|| halves(pushes.len())),
            Self::Invalid => halves(pushes.len()),
            Self::InDoubt(cause) => {
                tracing::warn!(cause, pushes = pushes.len(), "no clear answer from Expo");
                vec![Outcome::IN_DOUBT; pushes.len()]
            }
        }
    }

    /// For a request that only reads.
    pub fn code(self) -> Code {
        match self {
            Self::NotTaken(code, _) => code,
            Self::MixedProjects(_) | Self::Invalid => Code::InvalidMessage,
            Self::InDoubt(_) => Code::Unavailable,
        }
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self::NotTaken(code, Duration::ZERO)
    }
}

impl From<TransportError> for Failure {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::NotSent => Code::Unavailable.into(),
            TransportError::TimedOut => Self::InDoubt("no answer in time"),
            TransportError::Cut => Self::InDoubt("the connection was cut"),
        }
    }
}

/// The `data` of a successful answer, or why the request failed.
pub(super) fn data(response: &Response<Bytes>, now: Timestamp) -> Result<Value, Failure> {
    let mut body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if response.status().is_success()
        && let Some(data) = body.get_mut("data").filter(|data| !data.is_null())
    {
        return Ok(data.take());
    }
    let error = &body["errors"][0];
    let code = error["code"].as_str().or(body["error"].as_str());
    let wait = wire::retry_after(response.headers(), now).unwrap_or_default();
    Err(match (response.status().as_u16(), code) {
        (503, _) => Failure::NotTaken(Code::Unavailable, wait),
        (500.., _) => Failure::InDoubt("a server error"),
        (429, _) | (_, Some("TOO_MANY_REQUESTS")) => Failure::NotTaken(Code::RateLimited, wait),
        (_, Some("PUSH_TOO_MANY_EXPERIENCE_IDS")) => {
            Failure::MixedProjects(Deserialize::deserialize(&error["details"]).unwrap_or_default())
        }
        (401 | 403, _) | (_, Some("UNAUTHORIZED" | "invalid_token")) => Code::CredentialsRefused.into(),
        (400 | 413 | 422, _) | (_, Some("VALIDATION_ERROR")) => Failure::Invalid,
        // A wrong address or a proxy is no fault of the messages.
        (300.., _) => Code::Unavailable.into(),
        _ => UNREADABLE,
    })
}

pub(super) fn tickets(data: Value, pushes: usize) -> Result<Vec<Outcome>, Failure> {
    let entries = match data {
        Value::Array(entries) => entries,
        lone @ Value::Object(_) => vec![lone],
        _ => return Err(UNREADABLE),
    };
    if entries.len() != pushes {
        return Err(Failure::InDoubt("the number of tickets was wrong"));
    }
    entries.iter().map(|entry| ticket(entry).ok_or(UNREADABLE)).collect()
}

fn ticket(entry: &Value) -> Option<Outcome> {
    Some(match receipt(entry)? {
        Receipt::Delivered => Outcome::Accepted(entry["id"].as_str().map(str::to_owned)),
        Receipt::Gone => Outcome::Gone(None),
        Receipt::Failed(code @ (Code::DeveloperError | Code::MessageTooBig | Code::Other)) => Outcome::Rejected(code),
        Receipt::Failed(code) => Outcome::retry(code),
    })
}

/// Tickets and receipts have one shape, and any code can come in either.
pub(super) fn receipt(entry: &Value) -> Option<Receipt> {
    Some(match (entry["status"].as_str()?, entry["details"]["error"].as_str().unwrap_or_default()) {
        ("ok", _) => Receipt::Delivered,
        ("error", "DeviceNotRegistered") => Receipt::Gone,
        ("error", "MessageRateExceeded") => Receipt::Failed(Code::MessageRateExceeded),
        ("error", "MessageTooBig") => Receipt::Failed(Code::MessageTooBig),
        ("error", "InvalidCredentials") => Receipt::Failed(Code::InvalidCredentials),
        ("error", "MismatchSenderId") => Receipt::Failed(Code::MismatchSenderId),
        ("error", "DeveloperError") => Receipt::Failed(Code::DeveloperError),
        ("error", "ExpoError") => Receipt::Failed(Code::ExpoError),
        ("error", "ProviderError") => Receipt::Failed(Code::ProviderError),
        ("error", _) => Receipt::Failed(Code::Other),
        _ => return None,
    })
}

/// `None` unless that makes two groups or more, so that splitting ends.
fn by_project(projects: &BTreeMap<String, Vec<String>>, pushes: &[&Push]) -> Option<Vec<Outcome>> {
    let group = |push: &&Push| {
        let project = projects.values().position(|tokens| tokens.iter().any(|token| token == push.to.token.expose()));
        Outcome::Apart(project.and_then(|index| u8::try_from(index + 1).ok()).unwrap_or(0))
    };
    let groups: Vec<_> = pushes.iter().map(group).collect();
    groups.iter().any(|group| *group != groups[0]).then_some(groups)
}

/// Narrows a refusal down to the push that causes it.
pub(super) fn halves(pushes: usize) -> Vec<Outcome> {
    match pushes {
        1 => vec![Outcome::retry(Code::InvalidMessage)],
        _ => (0..pushes).map(|index| Outcome::Apart(u8::from(index >= pushes / 2))).collect(),
    }
}
