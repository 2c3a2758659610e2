//! The one place where a delivery is changed: always on condition of what was read, and always counted.

use std::sync::Mutex;

use tasan_platform::{
    Platform, Result, lock,
    table::{Expect, Key, Outcome, Put, Stored, Write},
};

use super::{keys, stats::Tally};
use crate::domain::Delivery;

#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    /// The delivery as it was read, if there was one, and as it is to be.
    Put(Option<&'a Stored<Delivery>>, &'a Delivery),
    Delete(&'a Stored<Delivery>),
}

/// Call [`Ledger::close`] when done, or the changes are missing from the statistics.
pub(crate) struct Ledger<'a> {
    platform: &'a Platform,
    tally: Mutex<Tally>,
}

fn key_of(read: Option<&Stored<Delivery>>, new: &Delivery) -> Key {
    read.map_or_else(|| keys::delivery(&new.user.key(), &new.id), |read| read.key.clone())
}

impl<'a> Ledger<'a> {
    pub fn new(platform: &'a Platform) -> Self {
        Self { platform, tally: Mutex::default() }
    }

    /// Stores each delivery by itself, many to a request, and gives it as stored or says what is there instead.
    pub async fn put_each(&self, puts: &[(Option<&Stored<Delivery>>, &Delivery)]) -> Vec<Result<(Key, Outcome)>> {
        let keys: Vec<_> = puts.iter().map(|(read, new)| key_of(*read, new)).collect();
        let statements =
            keys.iter().zip(puts).map(|(key, (read, new))| Put::new(key.clone(), *new, read.map(|it| &it.rev)));
        let outcomes = self.platform.table.put_each(statements.collect()).await;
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
        let applied = self.platform.table.transact(others).await?;
        changes.iter().filter(|_| applied).for_each(|change| self.note(*change));
        Ok(applied)
    }

    fn note(&self, change: Change) {
        let mut tally = lock(&self.tally);
        match change {
            // An erased user's delivery stays counted when a new user's is written over it.
            Change::Put(read, new) => {
                tally.note(read.map(|read| &read.value).filter(|old| old.incarnation == new.incarnation), Some(new));
            }
            Change::Delete(read) => tally.note(Some(&read.value), None),
        }
    }

    pub async fn close(self) {
        let tally = std::mem::take(&mut *lock(&self.tally));
        tally.publish(self.platform).await;
    }
}
