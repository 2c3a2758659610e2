//! The fake Expo on a socket.

use std::{sync::OnceLock, time::Duration};

use anyhow::Result;
use tasan_fake_expo::FakeExpo;
use tasan_platform::Clock;
use tower_http::decompression::RequestDecompressionLayer;

use super::{Server, phones::Phones};

pub const LATENCY: Duration = Duration::from_millis(300);
pub const CAP: u32 = 600;

pub struct Expo {
    pub fake: FakeExpo,
    pub server: Server,
    pub phones: Phones,
    warm_up_requests: OnceLock<u64>,
}

fn limit(cap: u32) -> Option<usize> {
    (cap > 0).then_some(cap as usize)
}

impl Expo {
    /// A `cap` of 0 is none.
    pub fn start(clock: &Clock, cap: u32) -> Result<Self> {
        let (fake, phones) = (FakeExpo::new(clock.clone()), Phones::default());
        fake.set_rate_limit(limit(cap));
        fake.set_latency(LATENCY);
        fake.count_only();
        fake.subscribe(phones.subscriber());
        // expo-server-sdk compresses its requests.
        let server = Server::apart(fake.router().layer(RequestDecompressionLayer::new()))?;
        Ok(Self { fake, server, phones, warm_up_requests: OnceLock::new() })
    }

    /// After a warm-up without a cap, which is not to be counted.
    pub fn begin_anew(&self, cap: u32) {
        self.warm_up_requests.get_or_init(|| self.fake.counts().send_requests);
        self.phones.forget();
        self.fake.set_rate_limit(limit(cap));
    }

    pub fn percent_refused(&self) -> f64 {
        let counts = self.fake.counts();
        100.0 * counts.refused() as f64 / (counts.send_requests - self.warm_up_requests.get().unwrap_or(&0)) as f64
    }
}
