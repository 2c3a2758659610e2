//! Where the items of events are in the table.
//!
//! | Partition | Sort key | Item | In the index under |
//! |---|---|---|---|
//! | `endpoints` | `all` | [`Endpoints`] | |
//! | `endpoint#<handle>` | `condition` | [`Condition`] | |
//! | The user's, or `event#<id>` | `webhook#<id>#<handle>` | [`Unsent`] | `failed-events#<handle>#<shard>`, once it has failed |

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Error, Result,
    table::{Item, Key, Query},
};

use crate::{Events, condition::Condition, endpoint::Endpoints, event::Payload};

const UNSENT_PREFIX: &str = "webhook#";
/// How long an event can be replayed.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(14 * 24);
/// An index partition that cannot keep up would slow the writes of the whole table.
pub(crate) const FAILED_SHARDS: usize = 4;

impl Item for Endpoints {
    const STAND_INS: &[&str] = &["json"];
}

impl Item for Condition {}

/// One endpoint's copy of an event, until the endpoint has taken it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Unsent {
    pub id: String,
    /// The endpoint's handle.
    pub endpoint: String,
    pub event: Payload,
    /// By this an erasure knows the items in a user's partition.
    #[serde(rename = "life", skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setback {
    pub attempts: u32,
    pub error: String,
    /// `None` once only a replay will send it.
    pub next_attempt_at: Option<Timestamp>,
}

impl Unsent {
    /// In a user's partition it sorts after the range that an export reads.
    pub fn key(&self, partition: Option<&str>) -> Key {
        let own = format!("event#{}", self.id);
        Key::new(partition.unwrap_or(&own), format!("{UNSENT_PREFIX}{}#{}", self.id, self.endpoint))
    }

    pub fn attempts(&self) -> u32 {
        self.setback.as_ref().map_or(0, |setback| setback.attempts)
    }
}

/// An event's place among those that have failed. Sorts by time.
pub(crate) fn position(timestamp: Timestamp, id: &str) -> String {
    format!("{timestamp:.3}#{id}")
}

impl Item for Unsent {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.event.timestamp + KEPT_FOR)
    }

    fn indexed_as(&self) -> Option<Key> {
        self.setback.as_ref()?;
        let shard = self.id.bytes().map(usize::from).sum::<usize>() % FAILED_SHARDS;
        Some(Key::new(failed_partition(&self.endpoint, shard), position(self.event.timestamp, &self.id)))
    }
}

fn failed_partition(handle: &str, shard: usize) -> String {
    format!("failed-events#{handle}#{shard}")
}

pub(crate) fn failed_events(handle: &str, shard: usize, limit: usize) -> Query {
    Query::index(failed_partition(handle, shard), limit)
}

pub(crate) fn unsent_in(partition: String) -> Query {
    Query::partition(partition, usize::MAX).prefixed(UNSENT_PREFIX)
}

pub(crate) fn endpoints_key() -> Key {
    Key::new("endpoints", "all")
}

pub(crate) fn condition_key(handle: &str) -> Key {
    Key::new(format!("endpoint#{handle}"), "condition")
}

impl Events {
    pub(crate) async fn endpoints(&self) -> Result<Endpoints> {
        Ok(self.platform.table.get(&endpoints_key()).await?.map(|stored| stored.value).unwrap_or_default())
    }

    pub(crate) async fn update_condition<R>(&self, handle: &str, change: impl Fn(&mut Condition) -> R) -> Result<R> {
        self.update::<_, _, Error>(&condition_key(handle), |condition| Ok(change(condition))).await
    }

    /// Applies `change` atomically, and writes only if it changed something.
    pub(crate) async fn update<T: Item + Clone + Default + PartialEq, R, E: From<Error>>(
        &self,
        key: &Key,
        change: impl Fn(&mut T) -> Result<R, E>,
    ) -> Result<R, E> {
        let mut outcome = None;
        let decide = |stored: Option<&T>| -> Result<_, E> {
            let before = stored.cloned().unwrap_or_default();
            let mut item = before.clone();
            outcome = Some(change(&mut item)?);
            Ok((item != before).then_some(item))
        };
        self.platform.table.update(key, decide).await?;
        Ok(outcome.expect("an update decides at least once"))
    }
}
