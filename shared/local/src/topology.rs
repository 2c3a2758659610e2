//! The functions, queues and table of `template.yaml`. The `deployment` tests hold the two to each other.

use std::time::Duration;

use serde_json::{Value, json};
use tasan_platform::{Queue, queues::VISIBILITY, table::INDEX};

pub const TABLE: &str = "tasan";
pub const BATCH_SIZE: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Function {
    Register,
    Api,
    Schedule,
    Dispatch,
    Receipts,
    TeamsReceive,
    TeamsReconcile,
    TeamsSync,
    TeamsApi,
    Events,
}

impl Function {
    pub const ALL: [Self; 10] = [
        Self::Register,
        Self::Api,
        Self::Schedule,
        Self::Dispatch,
        Self::Receipts,
        Self::TeamsReceive,
        Self::TeamsReconcile,
        Self::TeamsSync,
        Self::TeamsApi,
        Self::Events,
    ];

    /// Its folder under `functions/`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Register => "register",
            Self::Api => "api",
            Self::Schedule => "schedule",
            Self::Dispatch => "dispatch",
            Self::Receipts => "receipts",
            Self::TeamsReceive => "teams-receive",
            Self::TeamsReconcile => "teams-reconcile",
            Self::TeamsSync => "teams-sync",
            Self::TeamsApi => "teams-api",
            Self::Events => "events",
        }
    }

    pub fn timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::TeamsReceive => 10,
            Self::Register | Self::Api | Self::TeamsApi => 29,
            Self::TeamsSync => 30,
            Self::Dispatch | Self::Receipts | Self::TeamsReconcile | Self::Events => 60,
            Self::Schedule => 900,
        })
    }
}

/// Which halves run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Halves {
    #[default]
    Both,
    Reminders,
    Teams,
}

impl Halves {
    pub fn has(self, function: Function) -> bool {
        use Function::{TeamsApi, TeamsReceive, TeamsReconcile, TeamsSync};
        let of_teams = matches!(function, TeamsReceive | TeamsReconcile | TeamsSync | TeamsApi);
        self == Self::Both || function == Function::Events || of_teams == (self == Self::Teams)
    }
}

/// A queue, with the event source mapping that reads it.
#[derive(Debug, Clone, Copy)]
pub struct Mapping {
    pub name: &'static str,
    pub function: Function,
    pub visibility: Duration,
    /// Deliveries before a message is a dead letter.
    pub max_receives: u32,
    /// `None` leaves scaling to Lambda.
    pub max_concurrency: Option<usize>,
}

impl Mapping {
    pub fn of(queue: Queue) -> Self {
        let (name, function, max_concurrency) = match queue {
            Queue::Urgent => ("urgent", Function::Dispatch, None),
            Queue::High => ("high", Function::Dispatch, Some(4)),
            Queue::Normal => ("normal", Function::Dispatch, Some(4)),
            Queue::Low => ("low", Function::Dispatch, Some(4)),
            Queue::Receipts => ("receipts", Function::Receipts, Some(2)),
            Queue::Teams => ("teams.fifo", Function::TeamsReconcile, Some(16)),
            Queue::TeamsWake => ("teams-wake", Function::TeamsReconcile, None),
            Queue::Events => ("events", Function::Events, Some(32)),
            Queue::EventsSlow => ("events-slow", Function::Events, Some(32)),
        };
        // Six hours of deliveries, so that an outage of DynamoDB mends with no one's help.
        Self { name, function, visibility: VISIBILITY, max_receives: 240, max_concurrency }
    }

    /// There is one dead-letter queue of each kind.
    pub fn share_dead_letters(one: Queue, other: Queue) -> bool {
        Self::of(one).is_fifo() == Self::of(other).is_fifo()
    }

    pub fn is_fifo(&self) -> bool {
        self.name.ends_with(".fifo")
    }
}

/// The `CreateTable` request.
pub fn table_definition() -> Value {
    let keys =
        |hash, range| json!([{"AttributeName": hash, "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
    let attributes = ["pk", "sk", "ipk", "isk"].map(|name| json!({"AttributeName": name, "AttributeType": "S"}));
    json!({
        "TableName": TABLE,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": attributes,
        "KeySchema": keys("pk", "sk"),
        "GlobalSecondaryIndexes": [
            {"IndexName": INDEX, "KeySchema": keys("ipk", "isk"), "Projection": {"ProjectionType": "ALL"}}
        ],
    })
}
