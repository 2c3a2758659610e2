//! What both halves of tasan stand on: time, storage, queues, timers, pacing, secrets, access and telemetry.

pub mod account;
pub mod auth;
pub mod backlog;
mod error;
pub mod format;
pub mod http;
pub mod lambda;
pub mod metrics;
mod notice;
pub mod pacer;
pub mod probe;
pub mod queues;
pub mod secrets;
pub mod table;
pub mod timers;

use std::sync::Arc;

pub use error::{Error, Result};
pub use metrics::Metrics;
pub use notice::{Notice, NoticePush};
pub use queues::{Batch, Outgoing, Queue, Queues, Record};
pub use secrets::{Secret, Secrets};
pub use table::Table;
pub use tasan_base::{Backoff, Clock, InProcess, Network, Transport, TransportError, digest, lock, random};
pub use timers::{Recurring, Timers};

/// Everything outside the process that a function may touch.
#[derive(Clone)]
pub struct Platform {
    pub clock: Clock,
    pub table: Table,
    pub queues: Arc<dyn Queues>,
    pub timers: Arc<dyn Timers>,
    pub secrets: Secrets,
    pub transport: Arc<dyn Transport>,
    pub metrics: Metrics,
    pub auth: auth::Authenticator,
    /// `None` on the local stack.
    pub account: Option<account::Account>,
}
