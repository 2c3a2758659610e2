//! Where and how everything is stored.

mod items;
pub mod keys;
mod ledger;
pub mod queries;
pub mod stats;
pub mod upgrades;

pub use items::LargestMinute;
pub(crate) use items::{DailyCount, HISTORY_KEPT_FOR, Progress, broadcast_expiry};
pub(crate) use ledger::{Change, Ledger};
