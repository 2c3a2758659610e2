use std::time::Duration;

use jiff::Timestamp;
use tasan_platform::{
    Result,
    lambda::{parsed_variable, variable},
};
use tasan_push::{Provider, Urls};

use crate::queue::JOBS_PER_PAGE;

#[derive(Debug, Clone)]
pub struct Config {
    pub urls: Urls,
    /// Pushes a second. Zero turns pacing off.
    pub expo_rate: u32,
    pub apns_rate: u32,
    pub fcm_rate: u32,
    pub receipt_delay: Duration,
    /// On a restored table: until when the table that it replaces was sending.
    pub sent_until: Option<Timestamp>,
    /// How many jobs a fan-out queues before it notes its place.
    pub jobs_per_slice: usize,
}

impl Default for Config {
    /// Apple publishes no rate, and Google's quota is 600,000 a minute.
    fn default() -> Self {
        Self {
            urls: Urls::default(),
            expo_rate: 600,
            apns_rate: 0,
            fcm_rate: 10_000,
            receipt_delay: Duration::from_mins(15),
            sent_until: None,
            jobs_per_slice: 20 * JOBS_PER_PAGE,
        }
    }
}

impl Config {
    pub fn from_env() -> Result<Self> {
        let default = Self::default();
        Ok(Self {
            urls: Urls {
                expo: variable("TASAN_EXPO_URL").unwrap_or(default.urls.expo),
                apns: variable("TASAN_APNS_URL"),
                fcm: variable("TASAN_FCM_URL"),
            },
            expo_rate: parsed_variable("TASAN_EXPO_RATE")?.unwrap_or(default.expo_rate),
            apns_rate: parsed_variable("TASAN_APNS_RATE")?.unwrap_or(default.apns_rate),
            fcm_rate: parsed_variable("TASAN_FCM_RATE")?.unwrap_or(default.fcm_rate),
            receipt_delay: parsed_variable("TASAN_RECEIPT_DELAY")?.map_or(default.receipt_delay, Duration::from_secs),
            sent_until: parsed_variable("TASAN_SENT_UNTIL")?,
            ..default
        })
    }

    /// `None` if the provider is not paced.
    pub fn rate(&self, provider: Provider) -> Option<u32> {
        let rate = match provider {
            Provider::Expo => self.expo_rate,
            Provider::Apns => self.apns_rate,
            Provider::Fcm => self.fcm_rate,
        };
        (rate > 0).then_some(rate)
    }
}
