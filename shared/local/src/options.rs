use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;
use tasan_platform::{Clock, Network, Secret, Transport, TransportError, auth::Oidc};
use tasan_push::{Http2, Urls};

use crate::{FAKE_APNS, FAKE_EXPO, FAKE_FCM, Function, Halves, Hook, QueueKind, Reply, wiring::or_fake};

/// How to build a [`crate::Stack`]. Start from [`Options::default`] for real time, or [`Options::virtual_time`].
#[derive(Clone)]
pub struct Options {
    pub clock: Clock,
    /// How far each function's clock is ahead of [`Options::clock`].
    pub skew: BTreeMap<Function, SignedDuration>,
    /// Keeps the table, the embedded queues and the generated secrets. `None` keeps them in memory.
    pub data: Option<PathBuf>,
    pub halves: Halves,
    /// False leaves events out, as the template's parameter does.
    pub events: bool,
    pub on_event: Option<tasan_events::Watcher>,
    pub queues: QueueKind,
    /// Whether the recurring schedules run, the first time at the start.
    pub recurring: bool,
    /// The account's limit. Lambda refuses an invocation beyond it.
    pub functions_at_once: Option<usize>,

    /// Where Graph is told to send notifications.
    pub public_url: String,
    /// For each URL, `None` is the built-in fake.
    pub expo_url: Option<String>,
    pub apns_url: Option<String>,
    pub fcm_url: Option<String>,
    pub graph_url: Option<String>,
    pub login_url: Option<String>,
    /// The pace of the functions and the limit of the fake. 0 turns both off.
    pub expo_rate: u32,
    pub apns_rate: u32,
    pub fcm_rate: u32,
    pub graph_rate: u32,
    pub receipt_delay: Duration,
    /// As the template's `SentUntil`.
    pub sent_until: Option<Timestamp>,
    pub jobs_per_slice: usize,
    /// The Entra app. The fake Graph takes the defaults.
    pub tenant_id: String,
    pub client_id: String,
    pub oidc: Option<Oidc>,
    /// In place of the generated and dummy secrets.
    pub secrets: BTreeMap<Secret, SecretString>,
    /// Reaches every host but the built-in fakes.
    pub network: Arc<dyn Transport>,

    pub hook: Option<Arc<dyn Hook>>,
    /// Keeps every queue message, fired timer, metric, push, Graph call and dead invocation. Memory grows with them.
    pub record: bool,
}

impl Default for Options {
    fn default() -> Self {
        let reminders = tasan_reminders::Config::default();
        Self {
            clock: Clock::system(),
            skew: BTreeMap::new(),
            data: None,
            halves: Halves::Both,
            events: true,
            on_event: None,
            queues: QueueKind::Embedded,
            recurring: true,
            functions_at_once: None,
            public_url: "https://tasan.invalid".into(),
            expo_url: None,
            apns_url: None,
            fcm_url: None,
            graph_url: None,
            login_url: None,
            expo_rate: reminders.expo_rate,
            apns_rate: reminders.apns_rate,
            fcm_rate: reminders.fcm_rate,
            graph_rate: tasan_teams::Config::default().graph_rate,
            receipt_delay: reminders.receipt_delay,
            sent_until: None,
            jobs_per_slice: reminders.jobs_per_slice,
            tenant_id: tasan_fake_graph::TENANT_ID.into(),
            client_id: "dummy".into(),
            oidc: None,
            secrets: BTreeMap::new(),
            network: Arc::new(Http2::new(Arc::new(Network::new()), Clock::system())),
            hook: None,
            record: false,
        }
    }
}

impl Options {
    /// For a paused tokio runtime: model queues, no network, and a record of everything.
    pub fn virtual_time(start: Timestamp) -> Self {
        let clock = Clock::starting_at(start);
        Self { clock, queues: QueueKind::Model, network: Arc::new(Offline), record: true, ..Self::default() }
    }

    pub fn push_urls(&self) -> Urls {
        Urls {
            expo: or_fake(&self.expo_url, FAKE_EXPO),
            apns: Some(or_fake(&self.apns_url, FAKE_APNS)),
            fcm: Some(or_fake(&self.fcm_url, FAKE_FCM)),
        }
    }
}

struct Offline;

#[async_trait::async_trait]
impl Transport for Offline {
    async fn send(&self, _: http::Request<bytes::Bytes>, _: Duration) -> Reply {
        Err(TransportError::NotSent)
    }
}
