//! Server keys. The secret is a JSON object from `name` or `name:scope,scope` to the key; no scopes means all.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;
use subtle::ConstantTimeEq;

use super::{Caller, Scope};
use crate::{Error, Result};

const MIN_KEY_CHARS: usize = 16;

/// False for a secret that cannot be read, so that a slip in editing it does not sign users out.
pub(super) fn are_none(secret: &SecretString) -> bool {
    serde_json::from_str::<BTreeMap<&str, IgnoredAny>>(secret.expose_secret()).is_ok_and(|keys| keys.is_empty())
}

pub(super) fn find(secret: &SecretString, presented: &str) -> Result<Option<Caller>> {
    let keys: BTreeMap<String, String> = serde_json::from_str(secret.expose_secret())
        .map_err(|_| Error::Configuration("the API keys secret is not a JSON object of names and keys".into()))?;
    let matches = |key: &str| key.len() >= MIN_KEY_CHARS && key.as_bytes().ct_eq(presented.as_bytes()).into();
    Ok(keys.iter().find(|(_, key)| matches(key)).map(|(label, _)| caller(label)))
}

fn caller(label: &str) -> Caller {
    let (name, scopes) = label.split_once(':').unwrap_or((label, "reminders,teams"));
    let scopes =
        scopes.split(',').filter_map(|given| Scope::ALL.into_iter().find(|scope| scope.name() == given.trim()));
    Caller::Key { name: name.to_owned(), scopes: scopes.collect() }
}
