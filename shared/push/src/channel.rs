//! What all providers have in common.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use tasan_base::{Clock, Transport};

use crate::{Address, Code, Outcome, Provider, Push, Receipt, expo::Expo};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub pushes_per_send: usize,
    /// The longest that one [`Channel::send`] takes.
    pub timeout: Duration,
}

#[async_trait]
pub trait Channel: Send + Sync {
    fn limits(&self) -> Limits;

    /// Takes the current secret for all later calls, and gets access and connections ready for pushes to these
    /// addresses. It sends no push, and is cheap when all is fresh. The error is `Unavailable` or `CredentialsRefused`.
    async fn connect(&self, secret: Option<&SecretString>, to: &[&Address]) -> Result<(), Code>;

    /// One outcome per push, in order. Calls may overlap.
    async fn send(&self, pushes: &[&Push]) -> Vec<Outcome>;

    /// The receipts that are ready. One that is pending, expired or unreadable is left out.
    async fn receipts(&self, _tickets: &[String]) -> Result<BTreeMap<String, Receipt>, Code> {
        Ok(BTreeMap::new())
    }

    /// Tests the access as far as is possible without reaching a phone.
    async fn check(&self, secret: Option<&SecretString>) -> Result<(), Code>;
}

/// The bases of the services. `None` is the real one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Urls {
    pub expo: String,
    /// Serves both environments.
    pub apns: Option<String>,
    pub fcm: Option<String>,
}

impl Default for Urls {
    fn default() -> Self {
        Self { expo: "https://exp.host".into(), apns: None, fcm: None }
    }
}

/// Does no I/O.
pub fn channel(provider: Provider, urls: &Urls, transport: Arc<dyn Transport>, clock: Clock) -> Arc<dyn Channel> {
    match provider {
        Provider::Expo => Arc::new(Expo::new(&urls.expo, transport, clock)),
        Provider::Apns | Provider::Fcm => Arc::new(Absent),
    }
}

struct Absent;

#[async_trait]
impl Channel for Absent {
    fn limits(&self) -> Limits {
        Limits { pushes_per_send: 500, timeout: Duration::from_secs(10) }
    }

    async fn connect(&self, _: Option<&SecretString>, _: &[&Address]) -> Result<(), Code> {
        Err(Code::Unavailable)
    }

    async fn send(&self, pushes: &[&Push]) -> Vec<Outcome> {
        vec![Outcome::retry(Code::Unavailable); pushes.len()]
    }

    async fn check(&self, _: Option<&SecretString>) -> Result<(), Code> {
        Err(Code::Unavailable)
    }
}
