//! All of tasan in one process: the production handlers on embedded stand-ins for AWS, the push providers and Graph.
//!
//! One [`Stack`] is behind `tasan dev`, the demo, the tests and the simulation.

mod access;
mod bell;
mod data_dir;
mod dynamo;
mod gateway;
mod invocation;
mod options;
mod outside;
mod providers;
mod queues;
mod stack;
mod timers;
pub mod topology;
mod usage;
mod wire;
mod wiring;

pub use access::{Access, Resource};
pub use invocation::{Death, Ending, Invocation};
pub use options::Options;
pub use outside::{Call, Hook, Outside, Reply};
pub use providers::{FAKE_APNS, FAKE_EXPO, FAKE_FCM};
pub use queues::{Broker, QueueKind, Queued};
pub use stack::Stack;
use tasan_platform::lock;
pub use timers::{Timer, Timetable};
pub use topology::{Function, Halves, Mapping};
pub use usage::{Tally, Usage};
