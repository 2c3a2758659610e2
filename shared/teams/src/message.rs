//! Everything that travels on the two Teams queues.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_platform::Notice;

use crate::model::{Look, SyncOrder, UndoOrder, UpkeepOrder};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Team(Look),
    Sync(SyncOrder),
    Upkeep(UpkeepOrder),
    Undo(UndoOrder),
    /// One that the reminders' queue did not take.
    Notice(Notice),
    /// Waits on the wake queue, since a FIFO queue cannot delay single messages.
    Delayed {
        due: Timestamp,
        message: Box<Message>,
    },
}

impl Message {
    /// Its FIFO group: whatever shares one runs in order and never overlaps.
    pub fn group(&self) -> &str {
        match self {
            Self::Team(look) => look.team.as_str(),
            Self::Sync(_) => "sync",
            Self::Upkeep(_) => "upkeep",
            Self::Undo(_) => "undo",
            Self::Notice(_) => "notices",
            Self::Delayed { message, .. } => message.group(),
        }
    }
}
