//! Secrets and signatures, as the Standard Webhooks specification has them.

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_platform::random;

/// Each adds a signature to every request.
pub(crate) const MAX_OLD_SECRETS: usize = 4;

/// The keys are random text, whose bytes are the key of the HMAC.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Secrets {
    key: String,
    /// Earlier keys, each with the instant until which it signs too.
    old: Vec<(String, Timestamp)>,
}

impl Secrets {
    pub fn generate() -> Self {
        Self { key: random::token(30), old: Vec::new() }
    }

    /// The newest, in the form that the specification's libraries take.
    pub fn expose(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(&self.key))
    }

    /// `fresh`, beside which these go on signing until `until` at the latest. `None` if that would be too many.
    pub fn replaced_by(&self, fresh: &Self, until: Timestamp, now: Timestamp) -> Option<Self> {
        // The write that stored `fresh` may have been repeated.
        if self.key == fresh.key {
            return Some(self.clone());
        }
        let all = self.old.iter().map(|(key, end)| (key.clone(), until.min(*end))).chain([(self.key.clone(), until)]);
        let old: Vec<_> = all.filter(|(_, end)| now < *end).collect();
        (old.len() <= MAX_OLD_SECRETS).then(|| Self { key: fresh.key.clone(), old })
    }

    /// The value of `webhook-signature`.
    pub fn sign(&self, id: &str, now: Timestamp, body: &str) -> String {
        let content = format!("{id}.{}.{body}", now.as_second());
        let old = self.old.iter().filter(|(_, until)| now < *until).map(|(key, _)| key);
        let signatures = [&self.key].into_iter().chain(old).map(|key| {
            let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), content.as_bytes());
            format!("v1,{}", BASE64_STANDARD.encode(tag))
        });
        signatures.collect::<Vec<_>>().join(" ")
    }
}
