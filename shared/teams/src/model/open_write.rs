//! A write that no read has shown yet.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Change, ChangeAction, ChangeOutcome, Notification, Snapshot};
use crate::resource;

/// How long reads may lag behind a write before it counts as not having held.
const LAG: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenWrite {
    pub change: Change,
    pub answered_at: Timestamp,
    /// Graph has announced it.
    pub echoed: bool,
    /// Someone else has changed the team since, so a read that does not show it says nothing against it.
    pub overtaken: bool,
}

/// What a read makes of an open write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finality {
    Shown,
    MayLag,
    NotShown,
    Undecidable,
}

impl OpenWrite {
    pub fn new(change: Change, answered_at: Timestamp) -> Self {
        Self { change, answered_at, echoed: false, overtaken: false }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.change.outcome == ChangeOutcome::Unknown
    }

    pub fn is_removal(&self) -> bool {
        self.change.action == ChangeAction::RemoveApp
    }

    pub(crate) fn judge(&self, team: &Snapshot, read_began: Timestamp) -> Finality {
        if team.archived {
            Finality::Undecidable
        } else if team.shows(&self.change, &self.change.after) {
            Finality::Shown
        } else if self.is_in_doubt() {
            Finality::NotShown
        } else if self.overtaken {
            Finality::Undecidable
        } else if read_began < self.settles_at() {
            Finality::MayLag
        } else {
            Finality::NotShown
        }
    }

    /// The waits between reads double, up to the end of the allowance.
    pub(crate) fn next_read(&self, now: Timestamp) -> Timestamp {
        (now + self.answered_at.duration_until(now)).min(self.settles_at())
    }

    /// When reads can no longer lag behind it.
    pub(crate) fn settles_at(&self) -> Timestamp {
        self.answered_at + LAG
    }

    fn is_named_in(&self, notification: &Notification) -> bool {
        notification.resource.to_lowercase().contains(&self.change.subject)
    }

    /// Not if the notification arrived before the write, or is about another app.
    pub(super) fn may_be_subject_of(&self, notification: &Notification, arrived: Timestamp) -> bool {
        self.change.at <= arrived && (self.is_named_in(notification) || !resource::is_guess(&notification.resource))
    }

    pub(super) fn could_cause(&self, notification: &Notification) -> bool {
        let names_app = self.is_named_in(notification);
        match (self.change.action, notification.change_type.as_str()) {
            (ChangeAction::ChangeSetting, "updated") => true,
            (ChangeAction::InstallApp, "created") | (ChangeAction::RemoveApp, "deleted") => names_app,
            _ => false,
        }
    }
}
