//! Short one-way names for values that must not appear in keys, messages or logs.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

/// 120 bits of SHA-256 as 20 URL-safe characters. Stored keys are built from it, so it can never change.
pub fn of(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    BASE64_URL_SAFE_NO_PAD.encode(&hasher.finalize()[..15])
}
