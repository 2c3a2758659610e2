//! How the domain's types are stored, and the small items that have no rules of their own.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::table::{Item, Key};
use utoipa::ToSchema;

use super::keys;
use crate::domain::{Broadcast, Delivery, DeliveryId, Manifest, Outage, Settings, Status, Template, User};

pub(crate) const HISTORY_KEPT_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Item for User {
    const SEPARATE_ENTRIES: &[&str] = &["devices", "reminders"];
}

impl Item for Settings {
    /// A mode that this release does not know holds its categories, and doubt resends nothing.
    const STAND_INS: &[&str] = &["hold", "defer"];
}

impl Item for Template {}

impl Item for Broadcast {
    const STAND_INS: &[&str] = &["cancelled"];

    fn expires(&self) -> Option<Timestamp> {
        Some(broadcast_expiry(self.send_at))
    }
}

/// It outlasts its deliveries, which take their text from it.
pub(crate) fn broadcast_expiry(from: Timestamp) -> Timestamp {
    from + HISTORY_KEPT_FOR + SignedDuration::from_hours(7 * 24)
}

impl Item for Outage {
    const STAND_INS: &[&str] = &["provider_unavailable"];
}

impl Item for Manifest {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.kept_until())
    }
}

impl Item for Delivery {
    const STAND_INS: &[&str] = &["unknown", "opened"];

    fn expires(&self) -> Option<Timestamp> {
        Some(self.due_at + HISTORY_KEPT_FOR)
    }

    /// A plain claim and a success stay out of the index, which would double their cost.
    fn indexed_as(&self) -> Option<Key> {
        self.reason.filter(|_| self.status != Status::Success && !self.id.is_log())?;
        let user = self.user.key();
        let shard = keys::shard_of(&user, keys::UNSENT_SHARDS);
        let position = format!("{}#{user}#{}", keys::instant_label(self.due_at), self.id);
        Some(Key::new(keys::unsent(self.status, shard), position))
    }
}

/// The occurrences that have used one user's cap for one category and local day. A set, so that a retry counts once.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DailyCount {
    #[serde(rename = "life")]
    pub incarnation: String,
    pub deliveries: BTreeSet<DeliveryId>,
    pub until: Timestamp,
}

impl Item for DailyCount {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.until)
    }
}

/// When planning, the sweep or a queue's heartbeat last got through.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    pub at: Timestamp,
}

impl Item for Progress {}

/// The minute of the last week or so in which the most users were due.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct LargestMinute {
    #[schema(value_type = String, format = DateTime)]
    pub minute: Timestamp,
    pub users: usize,
}

impl LargestMinute {
    pub(crate) fn is_recent(&self, now: Timestamp) -> bool {
        now < self.minute + SignedDuration::from_hours(8 * 24)
    }
}

impl Item for LargestMinute {}
