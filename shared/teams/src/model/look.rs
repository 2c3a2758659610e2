//! A request to look at a team.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_graph::TeamId;

use super::UndoRequest;

/// Asks for a read of the team that begins after `at`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Look {
    pub team: TeamId,
    pub at: Timestamp,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Notified(Vec<Notification>),
    Sync,
    Manual {
        by: String,
    },
    /// Stands for the looks that were put off while the team had finished `runs` runs.
    Wake {
        runs: u64,
    },
    /// A run asked for another, later one.
    Recheck,
    ExceptionEnded,
    Undo(UndoRequest),
    /// One of a later release. It gets its read, and does not hold up the team's queue.
    #[serde(untagged)]
    Other(Value),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    /// Ours: Graph's items have none.
    pub id: String,
    pub change_type: String,
    pub resource: String,
    /// Its encrypted part named the team, which is then no guess.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub decrypted: bool,
}
