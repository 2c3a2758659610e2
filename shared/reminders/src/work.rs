//! What travels on the urgent and normal queues. It names users by key only, and holds no text and no token.

use std::{collections::BTreeMap, time::Duration};

use futures::future::try_join;
use jiff::{SignedDuration, Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_calendar::Zone;
use tasan_platform::{Notice, Outgoing, Queue, Record, Result, queues::MAX_DELAY};

use crate::{
    Reminders,
    domain::{DeliveryId, UserKey, is_default},
};

/// A message comes at least this long before its entries are due, and dispatch waits out the rest.
const ARRIVE_EARLY: SignedDuration = SignedDuration::from_secs(1);
/// Longer than an API request can run. A message sent before a write, with this delay, arrives after the write, so a
/// crash between the write and the prompt message only makes the push late.
pub(crate) const WRITE_AHEAD: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Page(Page),
    /// Removes what is left of an erased user.
    Purge {
        user: UserKey,
        life: String,
    },
    #[serde(untagged)]
    Notice(Notice),
}

impl Work {
    pub(crate) fn of(record: &Record) -> Result<Self> {
        // Pages are tried alone first: because of its untagged variant, serde reads `Work` into a tree.
        #[derive(Deserialize)]
        struct Paged {
            page: Page,
        }
        record.open().map(|Paged { page }| Self::Page(page)).or_else(|_| record.open())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub urgent: bool,
    pub entries: Vec<Entry>,
}

/// Says "look at this user then".
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub due: Timestamp,
    pub user: UserKey,
    pub target: Target,
    /// It comes straight from a fan-out, so looking for an existing delivery would be a wasted read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fresh: bool,
    /// How often handling it has broken off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults: u32,
    /// The owner of a claim that is known to have sent nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unused_claim: Option<String>,
    /// Set in a long wait. Such an entry only follows a stored delivery, and never creates one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relay: Option<Relay>,
}

/// In the order of how much depends on the entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relay {
    /// A hint takes over at this minute.
    Until(Timestamp),
    FromHint,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Clock { zone: Zone, local: DateTime },
    Delivery(DeliveryId),
}

impl Entry {
    pub fn new(due: Timestamp, user: UserKey, target: Target) -> Self {
        Self { due, user, target, fresh: false, faults: 0, unused_claim: None, relay: None }
    }
}

/// An entry on its way to a queue.
#[derive(Clone)]
pub(crate) struct Wake {
    pub entry: Entry,
    pub urgent: bool,
    /// The least delay, whenever the entry is due.
    pub wait: Duration,
    /// As an instant hint, although a message could be delayed that long.
    pub by_hint: bool,
}

impl Wake {
    pub fn new(entry: Entry, urgent: bool) -> Self {
        Self { entry, urgent, wait: Duration::ZERO, by_hint: false }
    }

    pub fn after(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    pub fn by_hint(self) -> Self {
        Self { by_hint: true, ..self }
    }
}

impl Reminders {
    /// Makes sure that dispatch sees each entry just before it is due: by a delayed message if SQS can delay that
    /// long, and otherwise by a hint for that minute's fan-out.
    pub(crate) async fn wake(&self, wakes: Vec<Wake>) -> Result<()> {
        let now = self.now();
        let mut far = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for wake in wakes {
            let until_due = Duration::try_from(wake.entry.due.duration_since(now) - ARRIVE_EARLY).unwrap_or_default();
            if (wake.by_hint || until_due > MAX_DELAY) && matches!(wake.entry.target, Target::Delivery(_)) {
                far.push(wake);
            } else {
                let seconds = until_due.as_secs().max(wake.wait.as_secs_f64().ceil() as u64);
                groups.entry((wake.urgent, seconds)).or_default().push(wake.entry);
            }
        }
        let (mut urgent_pages, mut normal_pages) = (Vec::new(), Vec::new());
        for ((urgent, seconds), entries) in groups {
            let pages = entries.chunks(self.config.request_size()).map(|entries| {
                let page = Work::Page(Page { urgent, entries: entries.to_vec() });
                Outgoing::new(&page).delayed(Duration::from_secs(seconds))
            });
            if urgent { &mut urgent_pages } else { &mut normal_pages }.extend(pages);
        }
        let queues = &self.platform.queues;
        try_join(queues.send(Queue::Urgent, urgent_pages), queues.send(Queue::Normal, normal_pages)).await?;
        self.write_instant_hints(far).await
    }

    /// The message that goes before a write. See [`WRITE_AHEAD`].
    pub(crate) async fn wake_ahead(&self, wakes: &[Wake]) -> Result<()> {
        self.wake(wakes.iter().map(|wake| wake.clone().after(WRITE_AHEAD)).collect()).await
    }

    /// The prompt message after a write, for what the one sent at `ahead_at` would bring too late or too early.
    pub(crate) async fn wake_promptly(&self, mut wakes: Vec<Wake>, ahead_at: Timestamp) {
        let margin = Duration::from_secs(5);
        let now = self.now();
        if now < ahead_at + WRITE_AHEAD - margin {
            wakes.retain(|wake| wake.entry.due < now + WRITE_AHEAD + margin);
        }
        if let Err(error) = self.wake(wakes).await {
            tracing::warn!(%error, "a push will wait for its delayed message");
        }
    }
}
