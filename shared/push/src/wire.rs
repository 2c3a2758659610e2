//! Pieces of HTTP and JSON that more than one provider needs.

use std::{borrow::Cow, time::Duration};

use http::{HeaderMap, HeaderValue, header::RETRY_AFTER};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::Code;

/// Keeps an absurd header from stopping a provider for good.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub(crate) fn bearer(token: &str) -> Result<HeaderValue, Code> {
    unindexed(&format!("Bearer {token}")).ok_or(Code::CredentialsRefused)
}

/// A value that stays out of logs and out of HTTP/2's table of headers, as Apple asks for those that seldom repeat.
pub(crate) fn unindexed(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// The header holds either seconds or a date.
pub(crate) fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(now).try_into().unwrap_or_default(),
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

pub(crate) fn json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(1024);
    serde_json::to_writer(&mut json, value).expect("every key is a string");
    json
}

/// The entries of `data`, with underscores put before each key that the provider keeps for itself.
pub(crate) fn unreserved(
    data: &Map<String, Value>,
    is_reserved: fn(&str) -> bool,
) -> impl Iterator<Item = (Cow<'_, str>, &Value)> {
    data.iter().map(move |(key, value)| {
        let mut key = Cow::from(key);
        if is_reserved(&key) {
            while data.contains_key(key.as_ref()) {
                key.to_mut().insert(0, '_');
            }
        }
        (key, value)
    })
}
