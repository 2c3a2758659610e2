//! The Teams half, from a webhook to a corrected team.

mod api;
mod assurance;
mod brake;
mod consent;
mod encryption;
mod enforcing;
mod exceptions;
mod faults;
mod limits;
mod notices;
mod order;
mod receiving;
mod subscriptions;
mod sync;
mod tenant;
mod undo;
