//! What can go wrong with a call.

use std::{fmt, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode};
use jiff::Timestamp;
use serde_json::Value;
use tasan_base::TransportError;

const LONGEST_MESSAGE: usize = 300;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("could not connect to Microsoft")]
    NotSent,
    /// The request may have been carried out, or may still be running.
    #[error("Microsoft did not answer in time, or cut the connection")]
    NoAnswer,
    #[error("the Entra app's tenant id, client id or client secret is not set")]
    NoCredentials,
    #[error("the token service answered {0}")]
    SignIn(Reply),
    #[error("Graph answered {0}")]
    Refused(Reply),
    #[error("Microsoft's answer could not be read: {0}")]
    Unreadable(String),
    #[error("Graph gave a paging link to another host, which was not followed")]
    ForeignLink,
    #[error("Graph's paging links lead back to an earlier page, or never end")]
    EndlessList,
    #[error("the configured Graph or login address is not a URL")]
    BadAddress,
}

impl Error {
    /// Graph's status, if Graph itself answered.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(reply) => Some(reply.status.as_u16()),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused(reply) | Self::SignIn(reply) => reply.retry_after,
            _ => None,
        }
    }

    /// An answer that says no, as opposed to one that says "not now".
    pub fn is_refusal(&self) -> bool {
        matches!(self.status(), Some(status @ 400..500) if ![401, 408, 409, 423, 429].contains(&status))
    }

    /// Whether an install named other resource-specific permissions than the app asks for.
    pub fn is_consent_mismatch(&self) -> bool {
        matches!(self, Self::Refused(reply) if reply.summary.contains("ResourceSpecificPermissionsMismatch"))
    }

    /// Whether the app's credentials were turned down, which only a person can mend.
    pub fn is_refused_credentials(&self) -> bool {
        match self {
            Self::SignIn(reply) => matches!(reply.status.as_u16(), 400 | 401 | 403),
            Self::NoCredentials => true,
            other => other.status() == Some(401),
        }
    }
}

impl From<TransportError> for Error {
    fn from(error: TransportError) -> Self {
        if matches!(error, TransportError::NotSent) { Self::NotSent } else { Self::NoAnswer }
    }
}

/// An answer other than 2xx.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: StatusCode,
    /// The error's code and message, shortened.
    pub summary: String,
    pub retry_after: Option<Duration>,
    pub request_id: Option<String>,
}

impl Reply {
    pub(crate) fn read(response: &Response<Bytes>, now: Timestamp) -> Self {
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let text = |pointers: [&str; 2]| pointers.into_iter().find_map(|pointer| body.pointer(pointer)?.as_str());
        // Graph nests its error in an object; the token service has two plain fields.
        let code = text(["/error/code", "/error"]);
        let message = text(["/error/message", "/error_description"]).and_then(|message| message.lines().next());
        let summary = code.into_iter().chain(message).collect::<Vec<_>>().join(": ");
        let inner_id = text(["/error/innerError/request-id", "/error/innererror/request-id"]);
        Self {
            status: response.status(),
            summary: summary.chars().take(LONGEST_MESSAGE).collect(),
            retry_after: header(response, "retry-after").and_then(|value| delay(value, now)),
            request_id: header(response, "request-id").or(inner_id).map(str::to_owned),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.summary.as_str() {
            "" => write!(formatter, "{}", self.status),
            summary => write!(formatter, "{} {summary}", self.status.as_u16()),
        }
    }
}

pub(crate) fn header<'a>(response: &'a Response<Bytes>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// `Retry-After` holds seconds, which Graph may give with a fraction, or a date.
fn delay(value: &str, now: Timestamp) -> Option<Duration> {
    match value.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => now.duration_until(jiff::fmt::rfc2822::parse(value).ok()?.timestamp()).try_into().ok(),
    }
}
