//! The name that a provider gave to one app on one phone.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Provider;

/// Whoever holds a token may be able to push to the phone, so it has no `Display` and a blank `Debug`.
///
/// Deserializing checks nothing, so that a stored token is always readable. [`Token::parse`] is for new ones.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Token(String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error(
        "this looks like an {} token; set provider to \"{}\", or send {}",
        looks_like.title(), looks_like.as_str(), described(*expected)
    )]
    OtherProvider { expected: Provider, looks_like: Provider },
    #[error("an {} token is at most {} bytes long", .0.title(), max_bytes(*.0))]
    TooLong(Provider),
    #[error("not an {} push token; expected {}", .0.title(), described(*.0))]
    Malformed(Provider),
}

impl Token {
    pub fn parse(provider: Provider, text: &str) -> Result<Self, TokenError> {
        let text = text.trim();
        if text.len() > max_bytes(provider) {
            return Err(TokenError::TooLong(provider));
        }
        match (provider, looks_like(text)) {
            (Provider::Expo, _) if is_bracketed(text) || is_uuid_shaped(text) => Ok(Self(text.into())),
            (expected, Some(looks_like)) if looks_like != expected => {
                Err(TokenError::OtherProvider { expected, looks_like })
            }
            // One spelling, so that a token has one owner.
            (Provider::Apns, _) if is_hex(text) => Ok(Self(text.to_ascii_lowercase())),
            (Provider::Fcm, _) if is_url_safe(text) => Ok(Self(text.into())),
            _ => Err(TokenError::Malformed(provider)),
        }
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Neither Apple nor Google promises a length. Today's tokens are about a third of these.
fn max_bytes(provider: Provider) -> usize {
    match provider {
        Provider::Expo => 256,
        Provider::Apns | Provider::Fcm => 512,
    }
}

fn described(provider: Provider) -> &'static str {
    match provider {
        Provider::Expo => "ExponentPushToken[...] as getExpoPushTokenAsync() returns it",
        Provider::Apns => "the device token from iOS in hexadecimal, with no spaces or brackets",
        Provider::Fcm => "the registration token from Firebase",
    }
}

fn looks_like(text: &str) -> Option<Provider> {
    if is_bracketed(text) {
        Some(Provider::Expo)
    } else if text.len() >= 64 && is_hex(text) {
        Some(Provider::Apns)
    } else if text.contains("APA91") || text.len() >= 100 && text.contains(':') {
        Some(Provider::Fcm)
    } else {
        None
    }
}

fn is_bracketed(text: &str) -> bool {
    ["ExponentPushToken[", "ExpoPushToken["]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix)?.strip_suffix(']'))
        .is_some_and(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_graphic() && !b"[]".contains(&byte)))
}

/// Expo's server SDK accepts this shape too, with any letters.
fn is_uuid_shaped(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.bytes().all(|b| b == b'-' || b.is_ascii_alphanumeric())
}

pub(crate) fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.len().is_multiple_of(2) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_url_safe(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:.".contains(&byte))
}
