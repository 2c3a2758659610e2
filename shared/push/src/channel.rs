//! What all providers have in common.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use tasan_base::{Clock, Transport};

use crate::{
    Address, Code, Outcome, Provider, Push, Receipt,
    apns::{Apns, key::Key},
    expo::Expo,
    fcm::{Fcm, account::Account},
};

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

/// Does no I/O. To reach APNs or FCM over a network, the transport must be or lead to an [`crate::Http2`].
pub fn channel(provider: Provider, urls: &Urls, transport: Arc<dyn Transport>, clock: Clock) -> Arc<dyn Channel> {
    match provider {
        Provider::Expo => Arc::new(Expo::new(&urls.expo, transport, clock)),
        Provider::Apns => Arc::new(Apns::new(urls.apns.as_deref(), transport, clock)),
        Provider::Fcm => Arc::new(Fcm::new(urls.fcm.as_deref(), transport, clock)),
    }
}

/// Says what is wrong with the form of a provider's secret, without quoting it.
pub fn check_secret(provider: Provider, secret: &SecretString) -> Result<(), &'static str> {
    match provider {
        Provider::Expo => Ok(()),
        Provider::Apns => Key::parse(secret).map(drop),
        Provider::Fcm => Account::parse(secret).map(drop),
    }
}
