//! Events: both halves tell the operator's own systems what happened.
//!
//! A half makes its change through the [`Outbox`], which stores a copy of the event for each endpoint in the same
//! transaction. Queue messages only say where to look: [`Events::send`] sends the copies that it finds, and deletes
//! each once its endpoint has taken it.

mod api;
mod card;
mod condition;
mod endpoint;
mod event;
mod message;
mod outbox;
mod request;
mod send;
mod signature;
mod store;

pub use endpoint::Reach;
pub use event::{Event, Kind};
pub use outbox::{Outbox, Watcher};
use tasan_platform::{Platform, Queue};

/// This stack's queues of events, by name, for the probe of `tasan verify`.
pub fn queues(platform: &Platform) -> Vec<(&'static str, Queue)> {
    let all = [("events", Queue::Events), ("events-slow", Queue::EventsSlow)];
    all.into_iter().filter(|(_, queue)| platform.queues.has(*queue)).collect()
}

/// The routes that manage endpoints, and the work of the `events` function.
#[derive(Clone)]
pub struct Events {
    platform: Platform,
    reach: Reach,
}

impl Events {
    pub fn new(platform: Platform, reach: Reach) -> Self {
        Self { platform, reach }
    }

    fn now(&self) -> jiff::Timestamp {
        now(&self.platform)
    }
}

/// In whole milliseconds, which every language can parse.
fn now(platform: &Platform) -> jiff::Timestamp {
    let now = platform.clock.now();
    jiff::Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
