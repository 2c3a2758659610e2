//! What is stored and queued, with the rules that need no I/O.

mod brake;
mod change;
mod finding;
mod look;
mod open_write;
mod subscriptions;
mod sync;
mod team;
mod timing;
mod undo;

use jiff::SignedDuration;

pub use self::{
    brake::{Approval, Brake, BrakeCause},
    change::{Change, ChangeAction, ChangeOutcome, Left, Trigger},
    finding::{Excuse, Finding, Kind, Obstacle},
    look::{Cause, Look, Notification},
    open_write::OpenWrite,
    subscriptions::{Keyring, SealedKey, Upkeep, UpkeepOrder, Watch},
    sync::{Progress, Reason, Sync, SyncOrder},
    team::{Snapshot, Status, TeamState, is_same, searchable},
    timing::{SlowRetries, Timing, Trouble},
    undo::{Undo, UndoOrder, UndoProgress, UndoRequest},
};
pub(crate) use self::{
    brake::{Passage, Standing},
    open_write::Finality,
    sync::Source,
    timing::{PATIENCE, backoff, retry_time},
};

/// How far the clocks of two functions may differ.
pub const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(1);
