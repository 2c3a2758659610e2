//! Where events go, and which.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::{Host, Url};
use utoipa::ToSchema;

use crate::{Kind, signature::Secrets};

/// Each adds a write to the transaction that stores an event.
pub(crate) const MAX_ENDPOINTS: usize = 10;
const MAX_URL_BYTES: usize = 2048;
const MAX_PATTERNS: usize = 32;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = EndpointFormat)]
pub(crate) enum Format {
    #[default]
    Json,
    /// An Adaptive Card, for the webhook of a channel.
    Teams,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    /// Names it in keys and messages, so that a later endpoint with the same id gets nothing of this one's.
    pub handle: String,
    pub url: String,
    /// Names, and patterns that end in `*`.
    pub events: Vec<String>,
    pub format: Format,
    pub secrets: Secrets,
    pub updated_by: String,
}

impl Endpoint {
    pub fn wants(&self, name: &str) -> bool {
        self.events.iter().any(|pattern| covers(pattern, name))
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(|kind| self.wants(kind.name()))
    }
}

fn covers(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(group) if group.is_empty() || group.ends_with('.') => name.starts_with(group),
        _ => pattern == name,
    }
}

pub(crate) fn check_patterns(patterns: &[String]) -> Result<(), String> {
    let known = || format!("the events are {}", Kind::ALL.map(Kind::name).join(", "));
    if !(1..=MAX_PATTERNS).contains(&patterns.len()) {
        return Err(format!("give 1 to {MAX_PATTERNS} names, or patterns such as `delivery.*`; {}", known()));
    }
    match patterns.iter().find(|pattern| !Kind::ALL.iter().any(|kind| covers(pattern, kind.name()))) {
        Some(pattern) => Err(format!("`{pattern}` names no event; {}", known())),
        None => Ok(()),
    }
}

/// All of them, in one item, so that one read tells whether anybody wants an event.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Endpoints {
    pub by_id: BTreeMap<String, Endpoint>,
}

impl Endpoints {
    pub fn with_handle(&self, handle: &str) -> Option<(&String, &Endpoint)> {
        self.by_id.iter().find(|(_, endpoint)| endpoint.handle == handle)
    }
}

/// The URLs that an endpoint may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Https,
    /// For a stack on a developer's machine.
    HttpsAndLoopback,
}

impl Reach {
    /// Returns the URL as it will be requested.
    pub(crate) fn check(self, text: &str) -> Result<String, String> {
        let url = Url::parse(text).map_err(|error| format!("not a URL: {error}"))?;
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
            None => false,
        };
        if is_loopback && self == Self::Https {
            Err("only `tasan dev` sends to loopback".into())
        } else if !(url.scheme() == "https" || (url.scheme() == "http" && is_loopback)) {
            Err("must start with https://".into())
        } else if !url.username().is_empty() || url.password().is_some() {
            Err("cannot hold a name or a password; the signature shows who is calling".into())
        } else if url.fragment().is_some() {
            Err("cannot hold a #".into())
        } else if url.as_str().len() > MAX_URL_BYTES {
            Err(format!("longer than {MAX_URL_BYTES} bytes"))
        } else if let Err(error) = url.as_str().parse::<http::Uri>() {
            Err(format!("not a URL: {error}"))
        } else {
            Ok(url.into())
        }
    }
}

#[test]
fn only_a_local_stack_takes_loopback() {
    for url in ["http://localhost:3000/", "http://127.0.0.1/", "https://127.0.0.1/", "http://[::1]/"] {
        assert_eq!(Reach::HttpsAndLoopback.check(url).as_deref(), Ok(url));
        assert_eq!(Reach::Https.check(url), Err("only `tasan dev` sends to loopback".into()));
    }
    assert!(Reach::HttpsAndLoopback.check("http://localhost.invalid/").is_err());
}
