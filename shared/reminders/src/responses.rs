//! Storing what the user says about a dose, on every delivery that must know it.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp, civil::DateTime};
use tasan_platform::{
    Result,
    table::{Contention, Row, Stored},
};

use crate::{
    Reminders,
    domain::{Delivery, DeliveryId, Job, LAST_YEAR, Name, Reaction, Response, Status, Task, User, UserKey, same_dose},
    queue::Queued,
    schedule::LEAD,
    store::{Change, Ledger, keys, queries},
};

/// Far more than a person answers ahead of time.
const MOST_READ_AHEAD: usize = 2000;

#[derive(Clone, Copy)]
pub(crate) enum Said {
    Reaction(Reaction),
    /// "Done", with when the dose was really taken.
    TakenAt(Timestamp),
    Snooze(Duration),
    Undo,
}

pub(crate) type Read = BTreeMap<DeliveryId, Stored<Delivery>>;

fn by_id(rows: impl IntoIterator<Item = Row>) -> Result<Read> {
    rows.into_iter().map(|row| row.open::<Delivery>().map(|stored| (stored.value.id.clone(), stored))).collect()
}

/// The stored deliveries of one dose, and what they are to become. Those that are left out of `new` are deleted.
struct Dose<'a> {
    user: &'a User,
    /// Its ids through edits of the schedule, the present one first.
    ids: Vec<DeliveryId>,
    read: Read,
    new: BTreeMap<DeliveryId, Delivery>,
    /// Deliveries that dispatch must come to, with when.
    to_queue: Vec<(Timestamp, DeliveryId, Name)>,
}

impl Dose<'_> {
    /// The dose at its present time, which dispatch may not have come to yet.
    fn unstored(&self) -> Option<Delivery> {
        let id = &self.ids[0];
        let is_plain = id.reminder().is_some_and(|name| DeliveryId::of_occurrence(id.stamp(), &name) == *id);
        self.user.new_delivery(id, self.user.instant_of(id)?).filter(|_| is_plain)
    }

    /// `None` if there is no such delivery.
    fn respond(&mut self, id: &DeliveryId, response: Response, snooze: Option<Duration>) -> Option<Delivery> {
        if id.is_log() {
            return self.new.get(id).cloned();
        }
        // Saying the same again, also on another of the dose's pushes, is no new answer.
        let is_the_same = |given: &Response| given.reaction == response.reaction && response.taken_at.is_none();
        let given = self.new.values().filter_map(Delivery::final_response).filter(is_the_same).max_by_key(|it| it.at);
        let response = given.unwrap_or(response);
        let Response { reaction, at, .. } = response;
        let has_moved = !self.new.contains_key(id) && self.ids.contains(id);
        let id = if has_moved { self.ids[0].clone() } else { id.clone() };
        if (reaction.is_final() || (snooze.is_some() && id == self.ids[0])) && !self.new.contains_key(&self.ids[0]) {
            self.new.extend(self.unstored().map(|delivery| (delivery.id.clone(), delivery)));
        }
        let origin = self.new.get(&id)?.dose().clone();
        for (other, delivery) in &mut self.new {
            let is_told = match reaction {
                Reaction::Opened | Reaction::Snooze => *other == id || *other == origin,
                Reaction::Done | Reaction::Skip => {
                    *other == id || self.ids.contains(other) || delivery.final_response().is_some()
                }
            };
            if is_told {
                delivery.respond(response);
            }
        }
        let delivery = self.new.get_mut(&id)?;
        let is_snoozed = delivery.response.is_some_and(|response| response.reaction == Reaction::Snooze);
        let Some(pause) = snooze.filter(|_| is_snoozed && delivery.snoozed_to.is_none()) else {
            return Some(delivery.clone());
        };
        let child = delivery.snooze(self.user, at.max(delivery.due_at) + pause);
        self.to_queue.push((child.due_at, child.id.clone(), child.category.clone()));
        self.new.insert(child.id.clone(), child);
        self.new.get(&id).cloned()
    }

    fn undo(&mut self, id: &DeliveryId, now: Timestamp) -> Option<Delivery> {
        if id.is_log() {
            return self.new.remove(id).map(|log| Delivery { response: None, ..log });
        }
        for mut delivery in std::mem::take(&mut self.new).into_values() {
            // Unless it was deferred, an occurrence follows its user's zone until it is sent.
            let follows_zone = delivery.origin.is_none() && delivery.deferred_to.is_none();
            let occurs_at = self.user.instant_of(&delivery.id).filter(|_| follows_zone);
            let (start, was_open) = (occurs_at.unwrap_or(delivery.start()), delivery.is_open());
            delivery.undo(start > now);
            let is_reopened = delivery.is_open() && !was_open;
            // A fan-out brings an occurrence that is further off.
            if is_reopened && (occurs_at.is_none() || start < now + LEAD + LEAD) {
                self.to_queue.push((start, delivery.id.clone(), delivery.category.clone()));
            }
            if !(is_reopened && occurs_at.is_some()) {
                self.new.insert(delivery.id.clone(), delivery);
            }
        }
        let present = || self.new.get(&self.ids[0]).cloned().or_else(|| self.unstored());
        let removed = || {
            let mut delivery = self.read.get(id).filter(|stored| stored.value.belongs_to(self.user))?.value.clone();
            delivery.undo(true);
            Some(delivery)
        };
        self.new.get(id).cloned().or_else(|| present().filter(|_| self.ids.contains(id))).or_else(removed)
    }

    /// Gives the dose's answer to its present time. One that was given ahead of time leaves the former time.
    fn move_answer(&mut self, now: Timestamp) -> Option<()> {
        let answer = self.new.values().filter_map(Delivery::final_response).max_by_key(|response| response.at);
        let present = self.ids[0].clone();
        self.respond(&present, answer?, None)?;
        let was_only_answered = |it: &Delivery| {
            it.status == Status::Skipped && it.attempts == 0 && it.due_at > now && it.snoozed_to.is_none()
        };
        self.new.retain(|id, delivery| *id == present || !was_only_answered(delivery));
        Some(())
    }
}

impl Reminders {
    /// Returns the delivery as it then is, or `None` if there is no such one.
    pub(crate) async fn respond(&self, user: &User, id: &DeliveryId, said: Said) -> Result<Option<Delivery>> {
        let at = self.now();
        self.change_dose(user, id, |dose| match said {
            Said::Reaction(reaction) => dose.respond(id, Response::new(reaction, at), None),
            Said::TakenAt(taken_at) => {
                dose.respond(id, Response { reaction: Reaction::Done, at, taken_at: Some(taken_at) }, None)
            }
            Said::Snooze(pause) => dose.respond(id, Response::new(Reaction::Snooze, at), Some(pause)),
            Said::Undo => dose.undo(id, at),
        })
        .await
    }

    /// Stores a [`Delivery::log`], unless it is there already.
    pub(crate) async fn log_dose(&self, user: &User, log: &Delivery) -> Result<Option<Delivery>> {
        self.change_dose(user, &log.id, |dose| Some(dose.new.entry(log.id.clone()).or_insert(log.clone()).clone()))
            .await
    }

    /// After an edit of the reminder's schedule. Dispatch would find these answers too, but only when they are due.
    pub(crate) async fn move_answers(&self, user: &User, reminder: &Name) -> Result<()> {
        let moves = user.reminders.get(reminder).into_iter().flat_map(|it| it.moves.present_times());
        let doses: Vec<_> = moves.map(|time| same_dose(user, &DeliveryId::of_occurrence(time, reminder))).collect();
        let key = user.key();
        let formers = doses.iter().flat_map(|ids| &ids[1..]).map(|id| keys::delivery(&key, id));
        let stored = self.table().rows(Vec::from_iter(formers)).await?;
        for ids in doses.iter().filter(|ids| ids.iter().any(|id| stored.contains_key(&keys::delivery(&key, id)))) {
            self.change_dose(user, &ids[0], |dose| dose.move_answer(self.now())).await?;
        }
        Ok(())
    }

    /// The local times of the reminder's doses that have an answer although they are still ahead.
    pub(crate) async fn answered_ahead(&self, user: &User, reminder: &Name) -> Result<Vec<DateTime>> {
        let first = user.zone().local(self.now() - SignedDuration::from_hours(2));
        let last = DateTime::constant(LAST_YEAR, 12, 31, 23, 59, 0, 0);
        let page =
            self.table().query(&queries::deliveries_between(&user.key(), first, last, MOST_READ_AHEAD), None).await?;
        let own =
            queries::deliveries_on(&page, user).into_iter().filter(|it| it.id.reminder().as_ref() == Some(reminder));
        Ok(own.filter(|delivery| delivery.final_response().is_some()).map(|delivery| delivery.id.stamp()).collect())
    }

    async fn change_dose<T>(
        &self,
        user: &User,
        id: &DeliveryId,
        change: impl Fn(&mut Dose) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut contention = Contention::default();
        loop {
            let mut dose = self.read_dose(user, id).await?;
            let Some(result) = change(&mut dose) else { return Ok(None) };
            if self.write_dose(dose).await? {
                return Ok(Some(result));
            }
            contention.back_off().await?;
        }
    }

    /// The delivery `id`, and its dose at each of its times. Once that is answered, also its snoozes and repeats,
    /// which may show the answer too.
    async fn read_dose<'a>(&self, user: &'a User, id: &DeliveryId) -> Result<Dose<'a>> {
        let key = user.key();
        let mut read = self.read_deliveries(&key, vec![id.clone()]).await?;
        let own = read.get(id).map(|stored| &stored.value).filter(|delivery| delivery.belongs_to(user));
        let ids = same_dose(user, own.map_or(id, Delivery::dose));
        read.extend(self.read_deliveries(&key, ids.iter().filter(|other| *other != id).cloned().collect()).await?);

        if read.values().any(|stored| stored.value.final_response().is_some()) {
            for dose in &ids {
                let repeats = self.table().query(&queries::repeats_of(&key, dose), None).await?.rows;
                read.extend(by_id(repeats)?);
            }
            loop {
                let snoozes = read.values().filter_map(|stored| stored.value.snoozed_to.clone());
                let mut more =
                    self.read_deliveries(&key, snoozes.filter(|id| !read.contains_key(id)).collect()).await?;
                if more.is_empty() {
                    break;
                }
                read.append(&mut more);
            }
        }
        let own = read.iter().filter(|(_, stored)| stored.value.belongs_to(user));
        let new = own.map(|(id, stored)| (id.clone(), stored.value.clone())).collect();
        Ok(Dose { user, ids, read, new, to_queue: Vec::new() })
    }

    pub(crate) async fn read_deliveries(&self, user: &UserKey, ids: Vec<DeliveryId>) -> Result<Read> {
        let rows = self.table().rows(Vec::from_iter(ids.iter().map(|id| keys::delivery(user, id)))).await?;
        by_id(rows.into_values())
    }

    /// False if another writer got in between.
    async fn write_dose(&self, Dose { user, ids, read, new, to_queue }: Dose<'_>) -> Result<bool> {
        let deleted = read.iter().filter(|(id, stored)| stored.value.belongs_to(user) && !new.contains_key(id));
        let puts = new.iter().map(|(id, delivery)| Change::Put(read.get(id), delivery));
        let changes: Vec<_> = puts.chain(deleted.map(|(_, stored)| Change::Delete(stored))).collect();
        let reminder =
            new.values().chain(read.values().map(|stored| &stored.value)).find_map(|it| it.reminder.as_ref());
        let taken = new.values().filter_map(Delivery::taken).max();
        let (document, mut jobs) = match reminder {
            Some(reminder) => self.follow_last_dose(user, reminder, &ids, taken).await?,
            None => Default::default(),
        };
        if !to_queue.is_empty() {
            let settings = self.settings().await?;
            jobs.extend(to_queue.into_iter().map(|(due, id, category)| {
                Queued::new(Job::new(due, &user.key(), Task::Deliver(id)), settings.category(&category).lane())
            }));
        }
        let ledger = Ledger::new(self);
        let applied = self.write_and_enqueue(&ledger, &changes, document, jobs).await?;
        ledger.close().await;
        Ok(applied)
    }
}
