//! Push reminders: what is due, when, and sending it once.
//!
//! Hints and queue messages only say where to look, and may be stale or repeated. The user's document says what is
//! wanted, and a conditional write on the delivery decides who sends it.

pub mod api;
mod dispatch;
pub mod domain;
mod notify;
mod receipts;
mod retire;
mod schedule;
mod stats;
mod store;
mod users;
pub mod work;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
pub use receipts::Check;
pub use schedule::{RECURRING, Tick};
use tasan_platform::{
    Platform, Result, Table,
    lambda::{parsed_variable, variable},
    pacer::{Pacer, Rate},
};

use crate::{domain::Settings, store::keys};

/// Reading a hundred of the largest user documents at once would take over 64 MB.
const DOCUMENTS_PER_READ: usize = 50;

#[derive(Debug, Clone)]
pub struct Config {
    pub expo_url: String,
    /// Notifications a second. Zero turns pacing off.
    pub expo_rate: u32,
    pub receipt_delay: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self { expo_url: tasan_expo::DEFAULT_BASE_URL.into(), expo_rate: 600, receipt_delay: Duration::from_secs(900) }
    }
}

impl Config {
    pub fn from_env() -> Result<Self> {
        let default = Self::default();
        Ok(Self {
            expo_url: variable("TASAN_EXPO_URL").unwrap_or(default.expo_url),
            expo_rate: parsed_variable("TASAN_EXPO_RATE")?.unwrap_or(default.expo_rate),
            receipt_delay: parsed_variable("TASAN_RECEIPT_DELAY")?.map_or(default.receipt_delay, Duration::from_secs),
        })
    }

    /// The window is a little over a second, because requests do not all take equally long to reach Expo.
    fn rate(&self) -> Option<Rate> {
        let units = self.expo_rate;
        (units > 0).then_some(Rate { units, window: Duration::from_millis(1015), spare: units / 50 })
    }

    /// Recipients in a full request: the normal share of the rate, cut into equal parts that Expo takes.
    fn request_size(&self) -> usize {
        let Some(rate) = self.rate() else { return tasan_expo::MAX_RECIPIENTS };
        let share = (rate.units - rate.spare) as usize;
        share / share.div_ceil(tasan_expo::MAX_RECIPIENTS)
    }
}

#[derive(Clone)]
pub struct Reminders {
    platform: Platform,
    config: Arc<Config>,
    expo: Arc<tasan_expo::Client>,
    pacer: Option<Pacer>,
    known_minutes: schedule::KnownMinutes,
    marked_minutes: schedule::MarkedMinutes,
}

impl Reminders {
    pub fn new(platform: Platform, config: Config) -> Self {
        Self {
            expo: Arc::new(tasan_expo::Client::new(platform.transport.clone(), &config.expo_url)),
            pacer: config.rate().map(|rate| Pacer::new(&platform, "expo", rate)),
            known_minutes: Default::default(),
            marked_minutes: Default::default(),
            config: Arc::new(config),
            platform,
        }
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
