//! What both halves' simulations share: seeds, injected faults, and a crash at each call in turn.

mod crash;
mod faults;
mod hindrances;
mod inspect;
mod seeds;
mod table_faults;
mod tests;

pub use crash::CrashAt;
pub use faults::{Fault, Faults, Service};
pub use hindrances::{NEXT_SWEEP, hinder, hindrances};
pub use inspect::{all_items, dynamodb, everything_said};
pub use seeds::{app, is_tracing, run_seeds, skews, virtual_time};

/// The promise that was broken, and how.
pub type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}
pub(crate) use require;
