use std::{collections::BTreeSet, sync::Mutex};

use jiff::Timestamp;
use tasan_platform::Clock;
use tokio::sync::Notify;

use crate::lock;

/// Wakes one listener at the instants when there may be something to do, so that nothing has to poll.
pub(crate) struct Bell {
    clock: Clock,
    rings: Mutex<BTreeSet<Timestamp>>,
    earlier: Notify,
}

impl Bell {
    pub fn new(clock: Clock) -> Self {
        Self { clock, rings: Mutex::default(), earlier: Notify::new() }
    }

    pub fn ring_at(&self, instant: Timestamp) {
        let mut rings = lock(&self.rings);
        rings.insert(instant);
        if rings.first() == Some(&instant) {
            // A listener that was stopped may not have been dropped yet.
            self.earlier.notify_last();
        }
    }

    /// Returns once it has rung since the last return.
    pub async fn rung(&self) {
        loop {
            let next = lock(&self.rings).first().copied();
            let now = self.clock.now();
            match next {
                Some(next) if next <= now => {
                    let mut rings = lock(&self.rings);
                    *rings = rings.split_off(&(now + jiff::SignedDuration::from_nanos(1)));
                    return;
                }
                Some(next) => tokio::select! {
                    biased;
                    () = self.earlier.notified() => {}
                    () = self.clock.sleep_until(next) => {}
                },
                None => self.earlier.notified().await,
            }
        }
    }
}
