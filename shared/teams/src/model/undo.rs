//! The reversal of what one version of the policy changed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_graph::TeamId;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UndoRequest {
    pub version: u64,
    /// None of the version's changes is outside this span.
    pub span: (Timestamp, Timestamp),
    /// It was agreed to under this version. Saving another cancels what is left of it.
    pub in_force: u64,
    pub by: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoOrder {
    Start(UndoRequest),
    /// A repeat finds the undo further along and is dropped.
    Continue {
        version: u64,
        step: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UndoProgress {
    pub requested_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    /// When every team had had its turn. Those that failed are still tried again.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// Teams found so far that the version changed.
    pub found: usize,
    /// Teams that have had their turn.
    pub done: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    pub request: UndoRequest,
    pub progress: UndoProgress,
    pub(crate) step: u64,
    /// Where the audit list goes on: empty at its start, and `None` past its end.
    pub(crate) position: Option<String>,
    /// Found, and not yet queued.
    pub(crate) listed: Vec<TeamId>,
    /// Queued, and not yet done.
    pub(crate) waiting: Vec<TeamId>,
    pub(crate) moved_at: Timestamp,
}

impl Undo {
    pub(crate) fn begin(request: UndoRequest, step: u64) -> Self {
        let (requested_by, started_at) = (request.by.clone(), request.at);
        let progress = UndoProgress { requested_by, started_at, finished_at: None, found: 0, done: 0 };
        let position = Some(String::new());
        Self { request, progress, step, position, listed: vec![], waiting: vec![], moved_at: started_at }
    }
}
