//! Erasure: the document goes at once, and a job then purges the history.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Result,
    http::{Preconditions, Problem},
    table::{Contention, Expect, Item, Key, Row, Write},
};

use super::ownership::owned_by;
use crate::{
    Reminders,
    caregivers::Link,
    domain::{Delivery, Job, Lane, Settings, Task, User, UserKey},
    queue::Message,
    store::{
        keys::{self, List},
        queries,
    },
};

/// A dispatch that read the user earlier checks again by then. Until it does, their deliveries keep it from
/// repeating a push.
const FIRST_PURGE_AFTER: Duration = Duration::from_secs(3);
/// Longer than this request and any dispatch that read the user before it.
const LAST_PURGE_AFTER: Duration = Duration::from_secs(120);
const ROWS_PER_PURGE: usize = 1000;
const DELETES_AT_ONCE: usize = 32;

/// The field that every item in a user's partition has.
#[derive(Serialize, Deserialize)]
struct OfIncarnation {
    #[serde(rename = "life")]
    incarnation: String,
}

impl Item for OfIncarnation {}

impl Reminders {
    pub(crate) async fn erase(&self, key: &UserKey, preconditions: &Preconditions) -> Result<(), Problem> {
        let mut contention = Contention::default();
        loop {
            let stored = self.table().get::<User>(&keys::user(key)).await?;
            preconditions.check(stored.as_ref().map(|stored| &stored.value.preferences))?;
            let Some(stored) = stored else { return Ok(()) };
            let user = &stored.value;
            let purge = Message::Purge {
                user: key.clone(),
                incarnation: user.incarnation.clone(),
                erased_at: Some(self.now()),
                after: None,
            };
            self.send_message(Lane::Low, &purge, &[LAST_PURGE_AFTER]).await?;

            // Read first and deleted on condition, so that a user who signs up again at once keeps their new entries.
            let slots = user.slots(Date::MIN).into_keys();
            let mut entries: Vec<_> = slots.map(|(zone, time)| keys::clock_entry(&zone, time, key)).collect();
            entries.extend(user.uses().iter().map(|used| List::Using(used).entry(key)));
            let chain = user.chain(self.now(), &Settings::default(), self.now());
            entries.extend(chain.iter().filter(|(job, _)| !job.sends()).map(|(link, _)| keys::instant_entry(link)));
            let entries = self.table().rows(entries).await?;
            let lists = user.tags.iter().map(List::Tagged).chain([List::Everyone]);
            let mut writes = deletions(owned_by(user).into_iter().chain(lists.map(|list| list.entry(key))));
            writes.push(Write::delete(stored.key.clone(), Expect::of(Some(&stored))));
            if self.table().transact(writes).await? {
                self.delete_unless_rewritten(entries.into_values().collect()).await?;
                return Ok(self.send_message(Lane::Low, &purge, &[FIRST_PURGE_AFTER]).await?);
            }
            contention.back_off().await?;
        }
    }

    /// Removes one page of what that incarnation of the user has left, and queues the next.
    pub(crate) async fn purge(
        &self,
        user: UserKey,
        incarnation: String,
        erased_at: Option<Timestamp>,
        after: Option<String>,
    ) -> Result<()> {
        let document = self.table().get::<OfIncarnation>(&keys::user(&user)).await?;
        if document.as_ref().is_some_and(|document| document.value.incarnation == incarnation) {
            // The erasure never took effect, and its caller was told so.
            return Ok(());
        }
        let is_erased = |row: &Row| match row.open::<OfIncarnation>() {
            Ok(item) => item.value.incarnation == incarnation,
            Err(_) => {
                document.is_none() || row.open::<Link>().is_ok_and(|link| Some(link.value.linked_at) <= erased_at)
            }
        };
        let page = self.table().query(&queries::of_user(&user, ROWS_PER_PURGE), after.as_deref()).await?;
        let erased: Vec<_> = page.rows.into_iter().filter(is_erased).collect();
        for row in &erased {
            self.unlink(&user, &row.key).await?;
        }
        self.delete_with_entries(&user, erased).await?;
        match page.next {
            None => Ok(()),
            after => {
                self.send_message(Lane::Low, &Message::Purge { user, incarnation, erased_at, after }, &[Duration::ZERO])
                    .await
            }
        }
    }

    /// Of items under that user, who may be back by now with an occurrence of the same id.
    pub(crate) async fn delete_with_entries(&self, user: &UserKey, rows: Vec<Row>) -> Result<()> {
        self.table().write_all(deletions(rows.iter().flat_map(|row| instant_entries_of(user, row)))).await?;
        self.delete_unless_rewritten(rows).await
    }

    pub(crate) async fn delete_unless_rewritten(&self, rows: Vec<Row>) -> Result<()> {
        let delete =
            |row: Row| async { self.table().write(Write::delete(row.key, Expect::Rev(row.rev))).await.map(drop) };
        stream::iter(rows).map(Ok).try_for_each_concurrent(DELETES_AT_ONCE, delete).await
    }
}

fn deletions(items: impl Iterator<Item = Key>) -> Vec<Write> {
    items.map(|item| Write::delete(item, Expect::Anything)).collect()
}

/// Those that the delivery in this row may have had.
fn instant_entries_of(user: &UserKey, row: &Row) -> Vec<Key> {
    let Ok(delivery) = row.open::<Delivery>().map(|stored| stored.value) else { return Vec::new() };
    let has_waited = delivery.is_open() || delivery.deferred_to.is_some() || delivery.id.reminder().is_none();
    let instants = [has_waited.then(|| delivery.start()), delivery.parked_until, delivery.retry_at];
    let jobs = instants.into_iter().flatten().map(|at| (at, Task::Resume(delivery.id.clone())));
    let jobs = jobs.chain(delivery.escalates_at.map(|at| (at, Task::Escalate(delivery.id.clone()))));
    jobs.map(|(at, task)| keys::instant_entry(&Job::new(at, user, task))).collect()
}
