//! Events, from a change to the endpoint that is told of it.

mod backend;
mod cards;
#[path = "../simulation/frame/crash.rs"]
mod crash;
mod crashes;
mod endpoints;
mod failing;
mod reminders;
mod signing;
mod teams;
