//! Erasure: at once for what is there, and again later for what a send in flight may still write.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Outgoing, Queue, Result,
    http::{Preconditions, Problem},
    table::{Contention, Expect, Item, Key, Query, Row, Write},
};

use super::ownership::owned_by;
use crate::{
    Reminders,
    domain::{Delivery, User, UserKey},
    store::keys,
    work::Work,
};

/// Longer than this request and any dispatch that read the user before it.
const PURGE_AFTER: Duration = Duration::from_secs(120);
const ROWS_PER_STEP: usize = 1000;
/// The delayed purge takes what is beyond these.
const STEPS_IN_A_REQUEST: usize = 10;

/// The field that every item in a user's partition has.
#[derive(Serialize, Deserialize)]
struct OfLife {
    life: String,
}

impl Item for OfLife {}

impl Reminders {
    pub(crate) async fn erase(&self, key: &UserKey, preconditions: &Preconditions) -> Result<(), Problem> {
        let mut contention = Contention::default();
        loop {
            let stored = self.table().get::<User>(&keys::user(key)).await?;
            preconditions.check(stored.as_ref().map(|stored| &stored.value.preferences))?;
            let Some(stored) = stored else { return Ok(()) };
            let user = &stored.value;
            let purge = Work::Purge { user: key.clone(), life: user.life.clone() };
            self.platform.queues.send(Queue::Normal, vec![Outgoing::new(&purge).delayed(PURGE_AFTER)]).await?;

            // Read first and deleted on condition, so that a user who signs up again at once keeps their new hints.
            let slots = user.slots(Date::MIN).into_keys();
            let hints = self.table().rows(slots.map(|(zone, time)| keys::clock_hint(&zone, time, key))).await?;
            let attached = owned_by(user).into_iter().chain([keys::roll_entry(key)]);
            let mut writes: Vec<_> = attached.map(|item| Write::delete(item, Expect::Anything)).collect();
            writes.push(Write::delete(stored.key.clone(), Expect::of(Some(&stored))));
            if self.table().transact(writes).await? {
                self.delete_unless_rewritten(hints.into_values().collect()).await?;
                return Ok(self.purge(key, &user.life, STEPS_IN_A_REQUEST).await?);
            }
            contention.back_off().await?;
        }
    }

    pub(crate) async fn purge(&self, user: &UserKey, life: &str, steps: usize) -> Result<()> {
        let document = self.table().get::<OfLife>(&keys::user(user)).await?;
        if document.as_ref().is_some_and(|document| document.value.life == life) {
            // The erasure never took effect, and its caller was told so.
            return Ok(());
        }
        let is_erased = |row: &Row| row.open::<OfLife>().map_or(document.is_none(), |item| item.value.life == life);
        let query = Query::partition(keys::partition_of(user), ROWS_PER_STEP);
        let mut after = None;
        for _ in 0..steps {
            let page = self.table().query(&query, after.as_deref()).await?;
            let erased: Vec<_> = page.rows.into_iter().filter(is_erased).collect();
            if document.is_some() {
                // The user is back, and an occurrence of theirs can have the same id.
                self.table().write_all(deletions(erased.iter().filter_map(|row| hint_of(user, row)))).await?;
                self.delete_unless_rewritten(erased).await?;
            } else {
                let hints = erased.iter().filter_map(|row| hint_of(user, row));
                self.table().write_all(deletions(hints.chain(erased.iter().map(|row| row.key.clone())))).await?;
            }
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        Ok(())
    }

    async fn delete_unless_rewritten(&self, rows: Vec<Row>) -> Result<()> {
        let delete =
            |row: Row| async { self.table().write(Write::delete(row.key, Expect::Rev(row.rev))).await.map(drop) };
        stream::iter(rows).map(Ok).try_for_each_concurrent(32, delete).await
    }
}

fn deletions(items: impl Iterator<Item = Key>) -> Vec<Write> {
    items.map(|item| Write::delete(item, Expect::Anything)).collect()
}

fn hint_of(user: &UserKey, row: &Row) -> Option<Key> {
    let waited =
        |delivery: &Delivery| delivery.is_open() || delivery.deferred_to.is_some() || delivery.id.reminder().is_none();
    let delivery = row.open::<Delivery>().ok().map(|stored| stored.value).filter(waited);
    delivery.map(|delivery| keys::instant_hint(delivery.start(), user, &delivery.id))
}
