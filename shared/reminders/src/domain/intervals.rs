//! Reminders that count real time. Their times of day shift, so daily schedule entries cannot bring them. Each user
//! has a chain instead: one job queues what is due soon, and leaves the next such job ahead of the next dose.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_calendar::LocalTime;

use super::{Delivery, DeliveryId, Job, Lane, OCCURRENCES_AT_OWN_PRIORITY, Reaction, Reminder, Settings, Task, User};

/// A link runs at least a minute before its dose, and is stored before its own minute's fan-out can have begun.
const QUEUED_AHEAD: SignedDuration = SignedDuration::from_mins(5);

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
    fn intervals(&self) -> impl Iterator<Item = &Reminder> {
        self.reminders.values().filter(|reminder| reminder.spec.enabled && reminder.spec.schedule.is_interval())
    }

    /// Each interval has a daily schedule entry too, which mends the chain if a link was ever lost.
    pub(crate) fn mends_chain_at(&self, utc: LocalTime) -> bool {
        self.intervals().any(|reminder| reminder.spec.schedule.times() == [utc])
    }

    /// Where the chain must start again after an edit from `old`, if it must.
    pub(crate) fn chain_restarts_at(&self, old: Option<&User>, now: Timestamp) -> Option<Timestamp> {
        let starts = self.intervals().filter_map(|reminder| {
            let before = old.and_then(|old| old.reminders.get(reminder.spec.id.as_ref()?)).filter(|it| it.spec.enabled);
            match before {
                Some(before) if before.schedule() == reminder.schedule() => None,
                // A dose that is logged late can put the next one in the past, and that one is still owed.
                Some(before) if before.spec.schedule == reminder.spec.schedule => {
                    Some(now - reminder.spec.schedule.gap_after_dose()?)
                }
                _ => Some(now),
            }
        });
        starts.min()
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
            let category = settings.category(&self.reminders[name].spec.category);
            let lane = if now > at + category.max_late() { Lane::Low } else { category.lane() };
            let job = Job::new(at, &key, Task::Deliver(DeliveryId::of_occurrence(minute, name)));
            by_minute.entry(minute).or_default().push((job, lane));
        }
        for mut together in by_minute.into_values() {
            together.sort_by_key(|(_, lane)| *lane);
            together.iter_mut().skip(OCCURRENCES_AT_OWN_PRIORITY).for_each(|(_, lane)| *lane = Lane::Low);
            jobs.append(&mut together);
        }
        jobs
    }
}
