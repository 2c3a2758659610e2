//! Each provider's client, with its secret and its pace.

use std::{
    collections::BTreeMap,
    ops::Index,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tasan_platform::{
    Platform, Result, Secret, lock,
    pacer::{self, Pacer, Rate},
};
use tasan_push::{Address, Channel, Code, Provider};

use crate::{Config, domain::Lane};

/// A little over a second, because requests do not all take equally long to reach the provider.
const WINDOW: Duration = Duration::from_millis(1015);
const LONGEST_WAIT_FOR_TURN: SignedDuration = SignedDuration::from_secs(8);
const BACKLOG_REMEMBERED_FOR: SignedDuration = SignedDuration::from_secs(2);

pub(crate) struct Providers(BTreeMap<Provider, Client>);

impl Providers {
    pub fn new(platform: &Platform, config: &Config) -> Self {
        Self(Provider::ALL.map(|provider| (provider, Client::new(provider, platform, config))).into())
    }
}

impl Index<Provider> for Providers {
    type Output = Client;

    fn index(&self, provider: Provider) -> &Client {
        &self.0[&provider]
    }
}

pub(crate) struct Client {
    pub channel: Arc<dyn Channel>,
    pub secret: Secret,
    /// Pushes in a full request: the share of the rate that is not kept for urgent ones, cut into equal parts.
    pub request_size: usize,
    platform: Platform,
    pacer: Option<Pacer>,
    last_wait: Mutex<BTreeMap<Lane, Timestamp>>,
}

/// When a request may leave.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub at: Timestamp,
    pub had_to_wait: bool,
}

impl Client {
    fn new(provider: Provider, platform: &Platform, config: &Config) -> Self {
        let channel = tasan_push::channel(provider, &config.urls, platform.transport.clone(), platform.clock.clone());
        let rate = config.rate(provider).map(|units| Rate {
            units,
            window: WINDOW,
            spare: units / 50,
            spread: WINDOW * 2 / 3,
        });
        let most = channel.limits().pushes_per_send;
        let share = rate.map_or(most, |rate| (rate.units - rate.spare) as usize);
        Self {
            channel,
            secret: match provider {
                Provider::Expo => Secret::ExpoAccessToken,
                Provider::Apns => Secret::ApnsKey,
                Provider::Fcm => Secret::FcmServiceAccount,
            },
            request_size: share / share.div_ceil(most),
            platform: platform.clone(),
            pacer: rate.map(|rate| Pacer::new(platform, provider.as_str(), rate)),
            last_wait: Mutex::default(),
        }
    }

    /// Reads the secret and opens the connections. The outer error is ours, and the inner one the provider's.
    pub async fn connect(&self, to: &[&Address]) -> Result<Result<(), Code>> {
        let secret = self.platform.secrets.get(self.secret).await?;
        Ok(self.channel.connect(secret.as_ref(), to).await)
    }

    /// `None` if others keep the provider busy for too long.
    pub async fn book(&self, lane: Lane, pushes: usize, earliest: Timestamp) -> Result<Option<Turn>> {
        let now = self.platform.clock.now();
        let Some(pacer) = &self.pacer else { return Ok(Some(Turn { at: earliest, had_to_wait: false })) };
        let pacer_lane = match lane {
            Lane::Urgent => pacer::Lane::Urgent,
            Lane::High => pacer::Lane::High,
            Lane::Normal => pacer::Lane::Normal,
            Lane::Low => pacer::Lane::Low,
        };
        let at = pacer.take_turn(pacer_lane, pushes as u32, earliest, now + LONGEST_WAIT_FOR_TURN).await?;
        let now = self.platform.clock.now();
        let had_to_wait = at.is_none_or(|at| at > earliest.max(now));
        if had_to_wait {
            lock(&self.last_wait).insert(lane, at.unwrap_or(now));
        }
        Ok(at.map(|at| Turn { at, had_to_wait }))
    }

    /// Whether this process has just had to wait for a turn in that lane.
    pub fn has_backlog(&self, lane: Lane) -> bool {
        lock(&self.last_wait).get(&lane).is_some_and(|at| self.platform.clock.now() < *at + BACKLOG_REMEMBERED_FOR)
    }
}
