//! Where this half's items live in the table.
//!
//! | Partition | Sort key | Item | In the index under |
//! |---|---|---|---|
//! | `team#<id>` | `state` | [`TeamState`] | `teams#<status>` |
//! | `team#<id>` | `pulse` | [`Timing`] | |
//! | `team#<id>` | `log#<time>#<id>` | [`Entry`] | `teams-changes`, if it is a change |
//! | `teams-tally#<shard>` | `statuses`, `apps` | [`Tally`] | |
//! | `teams-policy` | `head`, `v#<version>` | [`Head`], [`Policy`] | |
//! | `teams-control` | `sync`, `upkeep`, `brake` | [`Sync`], [`Upkeep`], [`Brake`] | |
//! | `teams-control` | `keys`, `slow`, `undo#<version>` | [`Keyring`], [`SlowRetries`], [`Undo`] | |
//! | `teams-names` | `shard#<number>` | [`Names`] | |
//!
//! The shared partitions are written only after a call to Graph, so Graph's own rate keeps them cool.

mod journal;
mod names;
mod policies;
mod tally;
mod teams;

use std::sync::{Arc, Mutex};

pub use journal::{Entry, Event, Received};
pub use names::Names;
pub use policies::Head;
pub use tally::{Count, Tally};
use tasan_events::{Event as Raised, Outbox, Watcher};
use tasan_graph::TeamId;
use tasan_platform::{
    Error, Platform, Result, Table,
    table::{Expect, Item, Key, Stored, Write},
};
pub(crate) use teams::{Filter, Known, Transition};

#[cfg(doc)]
use crate::model::{TeamState, Timing};
use crate::{
    model::{Brake, Keyring, SlowRetries, Sync, Undo, Upkeep},
    policy::Policy,
};

const CONTROL: &str = "teams-control";

#[derive(Clone)]
pub(crate) struct Store {
    table: Table,
    outbox: Outbox,
    /// The policy last used. Versions never change.
    policy: Arc<Mutex<Arc<Policy>>>,
    /// One process's teams update shared items in turn, so that they do not race each other.
    updating: Arc<tokio::sync::Mutex<()>>,
}

/// An item of which there is one.
pub(crate) trait Single: Item {
    const NAME: &str;

    fn key() -> Key {
        Key::new(CONTROL, Self::NAME)
    }
}

macro_rules! single {
    ($($item:ty => $name:literal),*) => {$(
        impl Item for $item {
            const STAND_INS: &[&str] = &["daily", "exhausted"];
        }

        impl Single for $item {
            const NAME: &str = $name;
        }
    )*};
}
single!(Sync => "sync", Upkeep => "upkeep", Brake => "brake", Keyring => "keys", SlowRetries => "slow");

impl Item for Undo {}

fn undo_key(version: u64) -> Key {
    Key::new(CONTROL, format!("undo#{version}"))
}

fn team_key(team: &TeamId, sort_key: impl Into<String>) -> Key {
    Key::new(format!("team#{team}"), sort_key)
}

impl Store {
    pub fn new(platform: &Platform) -> Self {
        let (table, outbox) = (platform.table.clone(), Outbox::new(platform.clone()));
        Self { table, outbox, policy: Arc::default(), updating: Arc::default() }
    }

    pub fn watched_by(self, watcher: Option<Watcher>) -> Self {
        Self { outbox: self.outbox.watched_by(watcher), ..self }
    }

    /// How many endpoints take events about teams.
    pub async fn subscribers(&self) -> Result<usize> {
        self.outbox.subscribers(&crate::events::OF_A_TEAM).await
    }

    pub async fn get<T: Single>(&self) -> Result<Option<Stored<T>>> {
        self.table.get(&T::key()).await
    }

    /// For items that one FIFO group owns.
    pub async fn replace<T: Single>(&self, item: &T, read: Option<&Stored<T>>) -> Result<()> {
        self.write_or_fail(Write::put(T::key(), item, Expect::of(read))).await
    }

    pub async fn undo(&self, version: u64) -> Result<Option<Stored<Undo>>> {
        self.table.get(&undo_key(version)).await
    }

    pub async fn replace_undo(&self, undo: &Undo, read: Option<&Stored<Undo>>) -> Result<()> {
        self.write_or_fail(Write::put(undo_key(undo.request.version), undo, Expect::of(read))).await
    }

    async fn write_or_fail(&self, write: Write) -> Result<()> {
        if self.table.write(write).await?.applied() { Ok(()) } else { Err(Error::Contended) }
    }

    pub async fn write_all(&self, writes: Vec<Write>) -> Result<()> {
        self.table.write_all(writes).await
    }

    /// Applies `change` atomically, and writes only if it changed something.
    pub async fn update<T: Single + Clone + Default + PartialEq, R>(&self, change: impl Fn(&mut T) -> R) -> Result<R> {
        self.update_with_events(change, |_, _| Vec::new()).await
    }

    /// `events` is given the item before and after the change.
    pub async fn update_with_events<T: Single + Clone + Default + PartialEq, R>(
        &self,
        change: impl Fn(&mut T) -> R,
        events: fn(&T, &T) -> Vec<Raised>,
    ) -> Result<R> {
        let _in_turn = self.updating.lock().await;
        let mut outcome = None;
        let decide = |stored: Option<&T>| {
            let before = stored.cloned().unwrap_or_default();
            let mut item = before.clone();
            outcome = Some(change(&mut item));
            let events = events(&before, &item);
            (item != before).then_some((item, events))
        };
        self.outbox.update(&T::key(), decide).await?;
        Ok(outcome.expect("an update decides at least once"))
    }
}
