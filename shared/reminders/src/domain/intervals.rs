//! Reminders that count real time. Their times of day shift, so daily schedule entries cannot bring them. Each user
//! has a chain instead: one job queues what is due soon, and leaves the next such job ahead of the next dose.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_calendar::LocalTime;

use super::{
    Delivery, DeliveryId, Job, Lane, Name, OCCURRENCES_AT_OWN_PRIORITY, Reaction, Reminder, Settings, Task, User,
};

/// A link runs at least a minute before its dose, and is stored before its own minute's fan-out can have begun.
const QUEUED_AHEAD: SignedDuration = SignedDuration::from_mins(5);
/// As far back as the sweep goes.
const OWED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The dose that an `after_done_minutes` schedule counts from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Taken {
    pub at: Timestamp,
    pub dose: DeliveryId,
}

impl Delivery {
    pub fn taken(&self) -> Option<Taken> {
        let done = self.response.filter(|response| response.reaction == Reaction::Done)?;
        Some(Taken { at: done.taken_at.unwrap_or(done.at), dose: self.dose().clone() })
    }
}

impl Reminder {
    /// Whether asking at `at` would come sooner after the last dose than its schedule allows.
    pub(super) fn is_too_soon(&self, at: Timestamp) -> bool {
        self.last_taken.as_ref().zip(self.spec.schedule.gap_after_dose()).is_some_and(|(last, gap)| at < last.at + gap)
    }
}

impl User {
    fn intervals(&self) -> impl Iterator<Item = (&Name, &Reminder)> {
        self.reminders.iter().filter(|(_, reminder)| reminder.spec.enabled && reminder.spec.schedule.is_interval())
    }

    /// Each interval has a daily schedule entry too, which mends the chain if a link was ever lost.
    pub(crate) fn mends_chain_at(&self, utc: LocalTime) -> bool {
        self.intervals().any(|(_, reminder)| reminder.spec.schedule.times() == [utc])
    }

    /// The jobs that start the chain again after an edit from `old`, if any interval has changed.
    pub(crate) fn chain_after_edit(&self, old: Option<&User>, settings: &Settings, now: Timestamp) -> Vec<(Job, Lane)> {
        let mut jobs = Vec::new();
        // A late log or a shorter gap can put the next dose in the past, and that one is still owed.
        for (name, reminder) in self.changed_intervals(old) {
            let Some(gap) = reminder.spec.schedule.gap_after_dose() else { continue };
            let owed = reminder.schedule().occurrences(reminder.zone(self.zone()), now - gap.min(OWED_FOR));
            let owed = owed.take_while(|it| it.at < now).filter(|it| reminder.covers(it.local, it.at)).last();
            jobs.extend(owed.map(|it| self.job_for((it.at, name, it.local), settings, now)));
        }
        if self.changed_intervals(old).next().is_some() {
            jobs.extend(self.chain(now, settings, now));
        }
        jobs
    }

    pub(crate) fn changed_intervals<'a>(
        &'a self,
        old: Option<&'a User>,
    ) -> impl Iterator<Item = (&'a Name, &'a Reminder)> {
        self.intervals().filter(move |(name, reminder)| {
            let before = old.and_then(|old| old.reminders.get(*name)).filter(|before| before.spec.enabled);
            before.is_none_or(|before| before.schedule() != reminder.schedule())
        })
    }

    fn job_for(
        &self,
        (at, name, minute): (Timestamp, &Name, DateTime),
        settings: &Settings,
        now: Timestamp,
    ) -> (Job, Lane) {
        let category = settings.category(&self.reminders[name].spec.category);
        let lane = if now > at + category.max_late() { Lane::Low } else { category.lane() };
        (Job::new(at, &self.key(), Task::Deliver(DeliveryId::of_occurrence(minute, name))), lane)
    }

    /// The jobs for the doses from `from` until a little after `now`, and the chain's next link.
    pub(crate) fn chain(&self, from: Timestamp, settings: &Settings, now: Timestamp) -> Vec<(Job, Lane)> {
        let (key, mut jobs, mut by_minute) = (self.key(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (at, name, minute) in self.occurrences_of(from, |schedule| schedule.is_interval()) {
            if at > now + QUEUED_AHEAD {
                let link = Timestamp::from_second(at.as_second() / 60 * 60 - 60).unwrap_or(at);
                jobs.push((Job::new(link, &key, Task::Intervals), Lane::High));
                break;
            }
            by_minute.entry(minute).or_default().push(self.job_for((at, name, minute), settings, now));
        }
        for mut together in by_minute.into_values() {
            together.sort_by_key(|(_, lane)| *lane);
            together.iter_mut().skip(OCCURRENCES_AT_OWN_PRIORITY).for_each(|(_, lane)| *lane = Lane::Low);
            jobs.append(&mut together);
        }
        jobs
    }
}
