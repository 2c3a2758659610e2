//! What travels on the two queues to the `events` function.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_platform::{Clock, Outgoing, Queue, table::Key};

/// All requests of a batch leave at once, so this keeps them to a hundred.
const EVENTS_PER_MESSAGE: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lane {
    /// First attempts, at endpoints that answer quickly.
    Prompt,
    /// Everything else.
    Slow,
}

impl Lane {
    pub fn queue(self) -> Queue {
        match self {
            Self::Prompt => Queue::Events,
            Self::Slow => Queue::EventsSlow,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Message {
    Attempt(Attempt),
    Replay(Replay),
}

/// Sends those of these events that are stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub endpoint: String,
    pub lane: Lane,
    pub turn: Turn,
    /// The keys of their items.
    pub events: Vec<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Turn {
    /// The attempts before this one. An event that has had more has a newer message, and this one leaves it alone.
    /// `None` in a replay, which always sends.
    pub after_attempts: Option<u32>,
    pub due: Timestamp,
}

/// Queues an endpoint's failed events, from this place in the index on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Replay {
    pub endpoint: String,
    pub shard: usize,
    pub after: Option<String>,
}

impl Attempt {
    pub fn outgoing(self, clock: &Clock) -> Outgoing {
        let delay = clock.until(self.turn.due);
        Outgoing::new(&Message::Attempt(self)).delayed(delay)
    }
}

/// The fewest messages for these events, each of which is given with its endpoint's handle.
pub(crate) fn attempts(lane: Lane, events: Vec<(&str, Turn, &Key)>, clock: &Clock) -> Vec<Outgoing> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (endpoint, turn, key) in events {
        groups.entry((endpoint, turn)).or_default().push((key.pk.clone(), key.sk.clone()));
    }
    let mut messages = Vec::new();
    for ((endpoint, turn), keys) in groups {
        for events in keys.chunks(EVENTS_PER_MESSAGE) {
            messages.push(Attempt { endpoint: endpoint.into(), lane, turn, events: events.to_vec() }.outgoing(clock));
        }
    }
    messages
}
