//! What the user says about a delivery, and taking it back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Delivery, DeliveryId, Name, Reason, Status, User};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reaction {
    Opened,
    Snooze,
    Skip,
    Done,
}

impl Reaction {
    /// Why nothing more is sent after it. Opening the app is no answer.
    pub fn silences(self) -> Option<Reason> {
        match self {
            Self::Opened => None,
            Self::Snooze => Some(Reason::Snoozed),
            Self::Skip => Some(Reason::SkippedByUser),
            Self::Done => Some(Reason::AlreadyDone),
        }
    }

    /// It settles the dose, and not just this push.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Skip | Self::Done)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub reaction: Reaction,
    pub at: Timestamp,
    /// When the dose was really taken, if the user has said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken_at: Option<Timestamp>,
}

impl Response {
    pub fn new(reaction: Reaction, at: Timestamp) -> Self {
        Self { reaction, at, taken_at: None }
    }
}

impl Delivery {
    /// Its "done" or "skip".
    pub fn final_response(&self) -> Option<Response> {
        self.response.filter(|response| response.reaction.is_final())
    }

    /// An answer is never replaced by a mere opening, nor "done" or "skip" by a snooze.
    pub(crate) fn respond(&mut self, response: Response) {
        let reaction = response.reaction;
        let stays =
            |old: Response| old.reaction == reaction || !(reaction.is_final() || old.reaction == Reaction::Opened);
        let corrects = |old: Response| response.taken_at.is_some() && response.taken_at != old.taken_at;
        if self.response.is_none_or(|old| !stays(old) || corrects(old)) {
            self.response = Some(response);
        }
        let Some(reason) = reaction.silences() else { return };
        if self.is_open() && self.claim.is_none() {
            self.close(Status::Skipped, reason);
        } else if reaction.is_final() {
            self.restate(reason);
        }
    }

    /// The record of a dose that was taken outside the schedule.
    pub(crate) fn log(user: &User, reminder: &Name, taken_at: Timestamp, now: Timestamp) -> Option<Self> {
        let category = user.reminders.get(reminder)?.spec.category.clone();
        Some(Self {
            reminder: Some(reminder.clone()),
            status: Status::Skipped,
            reason: Some(Reason::Logged),
            response: Some(Response { reaction: Reaction::Done, at: now, taken_at: Some(taken_at) }),
            ..Self::new(user, DeliveryId::of_log(taken_at, reminder), category, taken_at)
        })
    }

    /// Makes the delivery that asks again at `due`.
    pub(crate) fn snooze(&mut self, user: &User, due: Timestamp) -> Self {
        let id = DeliveryId::single(due);
        self.snoozed_to = Some(id.clone());
        Self {
            reminder: self.reminder.clone(),
            content: self.content.clone(),
            about: self.about.clone(),
            origin: Some(self.dose().clone()),
            parent: Some(self.id.clone()),
            ..Self::new(user, id, self.category.clone(), due)
        }
    }

    /// Takes back "done" or "skip". If that kept it from being sent and `is_ahead`, it is pending again.
    pub(crate) fn undo(&mut self, is_ahead: bool) {
        if let Some(undone) = self.final_response() {
            self.response = self.snoozed_to.as_ref().map(|_| Response::new(Reaction::Snooze, undone.at));
        }
        self.restate(if self.snoozed_to.is_some() { Reason::Snoozed } else { Reason::Undone });
        if is_ahead && self.reason == Some(Reason::Undone) && self.attempts == 0 {
            (self.status, self.reason) = (Status::Pending, self.deferred_to.map(|_| Reason::QuietHours));
            self.devices.clear();
        }
    }

    /// A reason must not go on naming an answer that has changed.
    fn restate(&mut self, reason: Reason) {
        let of_devices = self.devices.iter_mut().map(|result| &mut result.reason);
        for old in of_devices.chain([&mut self.reason]).flatten() {
            if matches!(old, Reason::AlreadyDone | Reason::SkippedByUser | Reason::Undone) {
                *old = reason;
            }
        }
    }
}
