//! One invocation's bookkeeping: what must be queued again, what is unfinished, and what is to be counted.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tasan_platform::{Error, lock, table::Gatherer};

use crate::{
    Reminders,
    domain::UserKey,
    stats::Tally,
    work::{Entry, Wake},
};

/// After these, the record is left to the queue's slower redelivery, and in the end to its dead-letter queue.
const QUICK_RETRIES: u32 = 3;
/// Only a new message can say that a claim was not used, so that gets about a quarter of an hour.
const RETRIES_FOR_AN_UNUSED_CLAIM: u32 = 20;

#[derive(Default)]
pub(super) struct Ledger {
    wakes: Vec<Wake>,
    unfinished: BTreeSet<UserKey>,
    has_warned: bool,
    pub tally: Tally,
}

pub(super) struct Run<'a> {
    pub app: &'a Reminders,
    pub urgent: bool,
    pub deadline: Timestamp,
    pub writes: Gatherer,
    ledger: Mutex<Ledger>,
}

impl<'a> Run<'a> {
    pub fn new(app: &'a Reminders, urgent: bool, deadline: Timestamp) -> Self {
        Self { app, urgent, deadline, writes: Gatherer::new(app.table()), ledger: Mutex::default() }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub fn time_left(&self) -> SignedDuration {
        self.deadline.duration_since(self.app.now())
    }

    pub fn requeue(&self, wake: Wake) {
        self.ledger().wakes.push(wake);
    }

    pub fn look_again(&self, entry: Entry, wait: Duration) {
        self.requeue(Wake::new(entry, self.urgent).after(wait));
    }

    /// Our own store or queue failed on this entry.
    pub fn fault(&self, entry: Entry, error: &Error) {
        let is_passing = !matches!(error, Error::Unreadable { .. } | Error::Configuration(_));
        let retries = if entry.unused_claim.is_some() { RETRIES_FOR_AN_UNUSED_CLAIM } else { QUICK_RETRIES };
        if is_passing && entry.faults < retries {
            if !std::mem::replace(&mut self.ledger().has_warned, true) {
                tracing::warn!(%error, "entries are queued again after a fault");
            }
            let wait = Duration::from_secs(1 << entry.faults.min(6));
            self.look_again(Entry { fresh: false, faults: entry.faults + 1, ..entry }, wait);
        } else if self.ledger().unfinished.insert(entry.user) {
            tracing::error!(%error, "an entry is left for redelivery");
        }
    }

    pub async fn flush(&self) {
        let wakes = std::mem::take(&mut self.ledger().wakes);
        let users: Vec<_> = wakes.iter().map(|wake| wake.entry.user.clone()).collect();
        if let Err(error) = self.app.wake(wakes).await {
            tracing::error!(%error, "cannot queue entries again");
            self.ledger().unfinished.extend(users);
        }
    }

    /// The users whose records must come again.
    pub async fn finish(self) -> BTreeSet<UserKey> {
        self.flush().await;
        let ledger = std::mem::take(&mut *self.ledger());
        self.app.count(ledger.tally).await;
        ledger.unfinished
    }
}
