//! Changing a user's document together with everything that must follow from it.

mod erase;
mod index;
mod ownership;
mod uses;

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use jiff::Timestamp;
use tasan_events::Event;
use tasan_platform::{
    Result,
    http::Problem,
    table::{Contention, Expect, Stored, Write},
};

use crate::{
    Reminders, caregivers,
    domain::{Job, Lane, Task, User, UserKey},
    events,
    queue::{Queued, WRITE_AHEAD},
    schedule::LEAD,
    store::keys::{self, List},
};

fn document_writes(stored: Option<&Stored<User>>, new: &User, now: Timestamp) -> Vec<Write> {
    let mut writes = index::changes(stored.map(|stored| &stored.value), new, now);
    writes.push(Write::put(keys::user(&new.key()), new, Expect::of(stored)));
    writes
}

pub(crate) fn no_such_user() -> Problem {
    Problem::not_found("user: there is no such user; create one with a `time_zone`")
}

impl Reminders {
    pub(crate) async fn user(&self, key: &UserKey) -> Result<User, Problem> {
        self.table().get(&keys::user(key)).await?.map(|stored| stored.value).ok_or_else(no_such_user)
    }

    /// Saves what `change` makes of the user. It runs again whenever another writer got there first.
    pub(crate) async fn edit_user(
        &self,
        key: &UserKey,
        mut change: impl FnMut(Option<User>, Timestamp) -> Result<User, Problem>,
    ) -> Result<User, Problem> {
        let mut contention = Contention::default();
        loop {
            let stored = self.table().get::<User>(&keys::user(key)).await?;
            let old = stored.as_ref().map(|stored| &stored.value);
            let now = self.now();
            let new = change(old.cloned(), now)?;
            if old == Some(&new) || self.save(stored.as_ref(), &new, now).await? {
                return Ok(new);
            }
            contention.back_off().await?;
        }
    }

    /// False if another writer got there first.
    pub(crate) async fn save(&self, stored: Option<&Stored<User>>, new: &User, started: Timestamp) -> Result<bool> {
        let old = stored.map(|stored| &stored.value);
        let writes = async {
            let (mut writes, mut events) = self.change_of_ownership(old, new).await?;
            writes.extend(document_writes(stored, new, started));
            events.extend(old.and_then(|old| events::of_user(old, new)));
            Ok((writes, events))
        };
        self.commit(&[(old, new)], writes, started).await
    }

    /// Saves all of these users or none. False if one exists, a device has an owner, or they are too many.
    pub(crate) async fn create_users(&self, users: &[&User], started: Timestamp) -> Result<bool> {
        const MAX_TRANSACTION_WRITES: usize = 100;
        let owned: Vec<_> = users.iter().flat_map(|user| ownership::owned_by(user)).collect();
        let writes =
            users.iter().flat_map(|user| ownership::first_ownership(user).chain(document_writes(None, user, started)));
        let writes: Vec<_> = writes.collect();
        if writes.len() > MAX_TRANSACTION_WRITES || BTreeSet::from_iter(&owned).len() < owned.len() {
            return Ok(false);
        }
        self.commit(
            &Vec::from_iter(users.iter().map(|user| (None, *user))),
            async { Ok((writes, Vec::new())) },
            started,
        )
        .await
    }

    /// Makes `writes` in one transaction, with the schedule entries and messages that the edits need before and after it.
    async fn commit(
        &self,
        edits: &[(Option<&User>, &User)],
        writes: impl Future<Output = Result<(Vec<Write>, Vec<Event>)>>,
        started: Timestamp,
    ) -> Result<bool> {
        self.write_clock_entries(edits).await?;
        let pointers =
            edits.iter().flat_map(|(old, new)| [index::new_uses(*old, new), caregivers::new_links(*old, new, started)]);
        self.table().write_all(Vec::from_iter(pointers.flatten())).await?;
        let due_until =
            |until| try_join_all(edits.iter().map(move |(old, new)| self.passed_by_fan_out(*old, new, started, until)));
        let ahead_at = self.now();
        let ahead = due_until(ahead_at + LEAD + WRITE_AHEAD).await?.concat();
        self.enqueue_ahead(&ahead).await?;

        let (writes, events) = writes.await?;
        if !self.outbox.transact(writes, events).await? {
            return Ok(false);
        }
        let until = self.now() + LEAD;
        let was_slow = until > ahead_at + LEAD + WRITE_AHEAD;
        self.enqueue_promptly(if was_slow { due_until(until).await?.concat() } else { ahead }, ahead_at).await;
        let unused = edits.iter().flat_map(|(old, new)| {
            let dropped = &old.map(User::uses).unwrap_or_default() - &new.uses();
            dropped.into_iter().map(|used| Write::delete(List::Using(&used).entry(&new.key()), Expect::Anything))
        });
        if let Err(error) = self.table().write_all(Vec::from_iter(unused)).await {
            tracing::warn!(%error, "a user stays listed under what they no longer use");
        }
        Ok(true)
    }

    /// What this edit makes due up to `until`, including what a journey east jumps over.
    async fn passed_by_fan_out(
        &self,
        old: Option<&User>,
        new: &User,
        edited_at: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<Queued>> {
        let mut due = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, reminder) in new.reminders.iter().filter(|(_, it)| it.spec.enabled && !it.spec.schedule.is_interval())
        {
            let zone = reminder.zone(new.zone());
            let before = old.and_then(|old| Some((old.reminders.get(id)?, old.zone())));
            let from = match before {
                Some((before, old_zone)) if reminder.zone(old_zone) != zone && before.spec.enabled => {
                    // Just after a gap, times that the clock has passed are still to come.
                    let reached = old_zone.locals_at(edited_at).first().copied();
                    zone.instant(reached.unwrap_or_else(|| old_zone.local(edited_at))).min(edited_at)
                }
                Some((before, _)) if before.spec.enabled && before.spec.schedule == reminder.spec.schedule => continue,
                _ => edited_at,
            };
            let occurrences = reminder.spec.schedule.occurrences(zone, from);
            for occurrence in occurrences.take_while(|occurrence| occurrence.at <= until) {
                due.entry((occurrence.at, zone, occurrence.local)).or_default().insert(&reminder.spec.category);
            }
        }
        if due.is_empty() && new.changed_intervals(old).next().is_none() {
            return Ok(Vec::new());
        }
        let (settings, user) = (self.settings().await?, new.key());
        let jobs = due.into_iter().map(|((at, zone, local), categories)| {
            // What can only be recorded as missed must keep nobody waiting.
            let categories = categories.into_iter().map(|name| settings.category(name));
            let lane = categories.filter(|it| edited_at <= at + it.max_late()).map(|it| it.lane()).min();
            let job = Job::new(at, &user, Task::MinuteAgain { zone: zone.clone(), local });
            Queued::new(job, lane.unwrap_or(Lane::Low))
        });
        let chain = new.chain_after_edit(old, &settings, edited_at).into_iter();
        Ok(jobs.chain(chain.map(Queued::from)).collect())
    }
}
