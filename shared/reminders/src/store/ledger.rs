//! The one place where a delivery is changed: always on condition of what was read, always counted, and with its
//! events.

use std::sync::Mutex;

use tasan_platform::{
    Result, lock,
    table::{Expect, Key, Outcome, Put, Stored, Write},
};

use super::{keys, stats::Tally};
use crate::{
    Reminders,
    domain::Delivery,
    events::{self, BeforeAndAfter},
};

#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    /// The delivery as it was read, if there was one, and as it is to be.
    Put(Option<&'a Stored<Delivery>>, &'a Delivery),
    Delete(&'a Stored<Delivery>),
}

impl<'a> Change<'a> {
    fn before_and_after(self) -> BeforeAndAfter<'a> {
        match self {
            // An erased user's delivery is not the past of a new user's that is written over it.
            Self::Put(read, new) => {
                (read.map(|read| &read.value).filter(|old| old.incarnation == new.incarnation), Some(new))
            }
            Self::Delete(read) => (Some(&read.value), None),
        }
    }
}

/// Call [`Ledger::close`] when done, or the changes are missing from the statistics.
pub(crate) struct Ledger<'a> {
    app: &'a Reminders,
    raises_events: bool,
    tally: Mutex<Tally>,
}

fn key_of(read: Option<&Stored<Delivery>>, new: &Delivery) -> Key {
    read.map_or_else(|| keys::delivery(&new.user.key(), &new.id), |read| read.key.clone())
}

impl<'a> Ledger<'a> {
    pub fn new(app: &'a Reminders) -> Self {
        Self { app, raises_events: true, tally: Mutex::default() }
    }

    /// For transactions that store what happened elsewhere, such as imported history.
    pub fn without_events(self) -> Self {
        Self { raises_events: false, ..self }
    }

    /// Stores each delivery by itself, many to a request, and gives it as stored or says what is there instead.
    pub async fn put_each(&self, puts: &[(Option<&Stored<Delivery>>, &Delivery)]) -> Vec<Result<(Key, Outcome)>> {
        let keys: Vec<_> = puts.iter().map(|(read, new)| key_of(*read, new)).collect();
        let statements = keys.iter().zip(puts).map(|(key, (read, new))| {
            let events = Vec::from_iter(events::of_outcome(Change::Put(*read, new).before_and_after()));
            (Put::new(key.clone(), *new, read.map(|it| &it.rev)), events)
        });
        let outcomes = self.app.outbox.put_each(statements.collect()).await;
        for ((read, new), outcome) in puts.iter().zip(&outcomes) {
            if outcome.as_ref().is_ok_and(Outcome::applied) {
                self.note(Change::Put(*read, new));
            }
        }
        keys.into_iter().zip(outcomes).map(|(key, outcome)| Ok((key, outcome?))).collect()
    }

    /// Makes all the changes and the `others`, or none. False if a condition failed.
    pub async fn transact(&self, changes: &[Change<'_>], mut others: Vec<Write>) -> Result<bool> {
        others.extend(changes.iter().filter_map(|change| match *change {
            Change::Put(Some(read), new) if read.value == *new => None,
            Change::Put(read, new) => Some(Write::put(key_of(read, new), new, Expect::of(read))),
            Change::Delete(read) => Some(Write::delete(read.key.clone(), Expect::of(Some(read)))),
        }));
        let pairs: Vec<_> = changes.iter().filter(|_| self.raises_events).map(|it| it.before_and_after()).collect();
        let events = events::of_changes(&pairs, self.app.now());
        let applied = self.app.outbox.transact(others, events).await?;
        changes.iter().filter(|_| applied).for_each(|change| self.note(*change));
        Ok(applied)
    }

    fn note(&self, change: Change) {
        let (before, after) = change.before_and_after();
        lock(&self.tally).note(before, after);
    }

    pub async fn close(self) {
        let tally = std::mem::take(&mut *lock(&self.tally));
        tally.publish(&self.app.platform).await;
    }
}
