//! Push reminders: what is due, when, and sending it once.
//!
//! Schedule entries and jobs only say where to look, and may be stale or repeated. The user's document says what is
//! wanted, and a conditional write on the delivery decides who sends it. `dispatch::pipeline` is the place to start.

pub mod api;
mod broadcasts;
mod caregivers;
mod config;
mod dispatch;
pub mod domain;
mod events;
mod idempotency;
mod last_dose;
mod notify;
mod providers;
pub mod queue;
mod receipts;
mod responses;
mod schedule;
mod store;
mod tokens;
mod users;

use std::sync::Arc;

pub use config::Config;
use jiff::Timestamp;
pub use receipts::Check;
pub use schedule::{RECURRING, Tick};
use tasan_events::{Outbox, Watcher};
use tasan_platform::{Platform, Result, Table};

use crate::{domain::Settings, providers::Providers, store::keys};

/// Reading a hundred of the largest user documents at once would take over 64 MB.
const DOCUMENTS_PER_READ: usize = 50;

#[derive(Clone)]
pub struct Reminders {
    platform: Platform,
    config: Arc<Config>,
    outbox: Outbox,
    providers: Arc<Providers>,
    known_minutes: schedule::KnownMinutes,
    marked_minutes: schedule::MarkedMinutes,
}

impl Reminders {
    pub fn new(platform: Platform, config: Config) -> Self {
        Self {
            providers: Arc::new(Providers::new(&platform, &config)),
            outbox: Outbox::new(platform.clone()),
            known_minutes: Default::default(),
            marked_minutes: Default::default(),
            config: Arc::new(config),
            platform,
        }
    }

    pub fn watched_by(self, watcher: Option<Watcher>) -> Self {
        Self { outbox: self.outbox.watched_by(watcher), ..self }
    }

    /// In whole milliseconds, which keeps stored instants short.
    fn now(&self) -> Timestamp {
        let now = self.platform.clock.now();
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }

    fn table(&self) -> &Table {
        &self.platform.table
    }

    async fn settings(&self) -> Result<Settings> {
        Ok(self.table().get(&keys::settings()).await?.map(|stored| stored.value).unwrap_or_default())
    }
}
