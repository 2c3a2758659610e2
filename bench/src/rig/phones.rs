//! When each push reached a fake provider.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use tasan_fake_push::Push;
use tasan_platform::lock;

use super::wait_until;

/// The title by which a safety alert is told from the burst.
pub const ALERT: &str = "Check in now";

#[derive(Default)]
struct Arrivals {
    usual: Vec<Timestamp>,
    alerts: Vec<Timestamp>,
    tokens: HashSet<String>,
}

#[derive(Clone, Default)]
pub struct Phones(Arc<Mutex<Arrivals>>);

impl Phones {
    pub fn subscriber(&self) -> impl Fn(&Push) + use<> {
        let arrivals = self.0.clone();
        move |push| {
            let mut arrivals = lock(&arrivals);
            if push.title == ALERT {
                arrivals.alerts.push(push.at);
            } else {
                arrivals.usual.push(push.at);
                arrivals.tokens.insert(push.token.clone());
            }
        }
    }

    pub fn forget(&self) {
        *lock(&self.0) = Arrivals::default();
    }

    /// Pushes other than alerts.
    pub fn arrived(&self) -> usize {
        lock(&self.0).usual.len()
    }

    pub fn alerts(&self) -> Vec<Timestamp> {
        lock(&self.0).alerts.clone()
    }

    /// Waits for one push to each of `phones`, and returns the milliseconds from `due` to each.
    pub async fn lateness(&self, phones: usize, due: Timestamp) -> Result<Vec<f64>> {
        wait_until("every phone has its push", async || Ok(lock(&self.0).tokens.len() >= phones)).await?;
        let arrivals = lock(&self.0);
        ensure!(arrivals.usual.len() == phones, "{phones} phones got {} pushes", arrivals.usual.len());
        Ok(arrivals.usual.iter().map(|at| at.duration_since(due).as_millis_f64()).collect())
    }
}
