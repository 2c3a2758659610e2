//! What `dispatch` is asked to do. A job may be stale or repeated, and holds no user id, no text and no token.

use jiff::{Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_calendar::Zone;
use utoipa::ToSchema;

use super::{DeliveryId, UserKey};

/// One of the four queues to `dispatch`, from the most important.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Urgent,
    High,
    Normal,
    Low,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::Urgent, Self::High, Self::Normal, Self::Low];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Urgent => "urgent",
            Self::High => "high",
            Self::Normal => "normal",
            Self::Low => "low",
        }
    }
}

/// The aliases here and on [`Task`] read the jobs of version 0.1.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Job {
    pub due: Timestamp,
    pub user: UserKey,
    #[serde(alias = "target")]
    pub task: Task,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Send what the user's reminders have at this wall-clock time. Their deliveries are not read first: there are
    /// almost never any, and the claim's condition finds out if there are.
    Minute { zone: Zone, local: DateTime },
    /// The same after an attempt that broke off, which may have left deliveries half done.
    #[serde(alias = "clock")]
    MinuteAgain { zone: Zone, local: DateTime },
    /// Send this delivery. If it is a reminder's and is not stored yet, it is due when the job is.
    #[serde(alias = "delivery")]
    Deliver(DeliveryId),
    /// Go on with a stored delivery that has waited.
    Resume(DeliveryId),
    /// Send this broadcast. As for a minute, the delivery is not read first.
    Broadcast(DeliveryId),
    /// Queue the doses of the user's interval reminders from when the job is due, and the next such job.
    Intervals,
    /// Tell the caregivers, unless this dose has been answered.
    Escalate(DeliveryId),
}

impl Job {
    pub fn new(due: Timestamp, user: &UserKey, task: Task) -> Self {
        Self { due, user: user.clone(), task }
    }

    pub fn again(self) -> Self {
        match self.task {
            Task::Minute { zone, local } => Self { task: Task::MinuteAgain { zone, local }, ..self },
            Task::Broadcast(id) => Self { task: Task::Deliver(id), ..self },
            _ => self,
        }
    }

    pub fn delivery(&self) -> Option<&DeliveryId> {
        match &self.task {
            Task::Deliver(id) | Task::Resume(id) | Task::Broadcast(id) | Task::Escalate(id) => Some(id),
            Task::Minute { .. } | Task::MinuteAgain { .. } | Task::Intervals => None,
        }
    }

    /// False if it only leads to other jobs.
    pub fn sends(&self) -> bool {
        !matches!(self.task, Task::Intervals | Task::Escalate(_))
    }
}
