//! How many of a reminder's doses were taken. A dose counts once, whatever became of its pushes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Delivery, DeliveryId, Name, Reaction, Reason, Response};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Adherence {
    pub reminder: Name,
    /// The sum of `done`, `skipped` and `unanswered`.
    pub due: usize,
    pub done: usize,
    pub skipped: usize,
    pub unanswered: usize,
    /// Doses outside the schedule.
    pub logged: usize,
}

/// The answer to each dose, by its reminder and its first id.
#[derive(Default)]
pub(crate) struct Doses(BTreeMap<(Name, DeliveryId), Option<Response>>);

impl Doses {
    pub fn add(&mut self, delivery: Delivery, now: Timestamp) {
        let answer = delivery.final_response();
        let was_due = delivery.due_at <= now && delivery.reason != Some(Reason::ReminderRemoved);
        if let Some(reminder) = delivery.reminder.filter(|_| delivery.origin.is_none() && (was_due || answer.is_some()))
        {
            let known = self.0.entry((reminder, delivery.moved_from.unwrap_or(delivery.id))).or_default();
            *known = known.iter().chain(&answer).max_by_key(|response| response.at).copied();
        }
    }

    /// `reminders` are listed also if they have no doses.
    pub fn sum_up<'a>(self, reminders: impl Iterator<Item = &'a Name>) -> Vec<Adherence> {
        let empty =
            |name: &Name| Adherence { reminder: name.clone(), due: 0, done: 0, skipped: 0, unanswered: 0, logged: 0 };
        let mut sums: BTreeMap<_, _> = reminders.map(|name| (name.clone(), empty(name))).collect();
        for ((reminder, id), answer) in self.0 {
            let sum = sums.entry(reminder).or_insert_with_key(empty);
            match answer.map(|answer| answer.reaction) {
                _ if id.is_log() => sum.logged += 1,
                Some(Reaction::Done) => sum.done += 1,
                Some(_) => sum.skipped += 1,
                None => sum.unanswered += 1,
            }
            sum.due = sum.done + sum.skipped + sum.unanswered;
        }
        sums.into_values().collect()
    }
}
