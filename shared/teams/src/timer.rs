//! The `teams-sync` function. Its work runs on the FIFO queue, where it cannot race a webhook or a second timer.

use serde::Deserialize;
use serde_json::Value;
use tasan_platform::{Recurring, Result, format};

use crate::{
    Teams,
    message::Message,
    model::{Reason, SyncOrder, UpkeepOrder},
};

pub const RECURRING: [Recurring; 2] = [
    Recurring { every_minutes: 15, input: r#"{"v":1,"message":"upkeep"}"# },
    Recurring { every_minutes: 24 * 60, input: r#"{"v":1,"message":"daily_sync"}"# },
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Timer {
    Upkeep,
    DailySync,
}

impl Teams {
    pub async fn on_timer(&self, input: Value) -> Result<()> {
        let messages = match format::open(&input.to_string())? {
            Timer::Upkeep => vec![Message::Upkeep(UpkeepOrder::default()), Message::Sync(SyncOrder::Nudge)],
            Timer::DailySync => vec![self.start_sync(Reason::Daily, None)],
        };
        self.enqueue(messages).await
    }
}
