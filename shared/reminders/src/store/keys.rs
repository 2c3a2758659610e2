//! Where everything is in the table. Stored data depends on every string here.

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{digest, table::Key};

use crate::domain::{DeliveryId, Device, DeviceId, Job, Lane, Name, Provider, SendId, Status, Task, Use, UserKey};

pub const TEMPLATES: &str = "templates";
pub const ACTIVE_MINUTES: &str = "directory";
pub const INSTANT_MINUTES: &str = "wake-minutes";
pub const FANNED_OUT: &str = "fanned-out";
pub const BROADCASTS: &str = "broadcasts";
const PATIENT_PREFIX: &str = "a#patient#";
const CAREGIVER_PREFIX: &str = "a#caregiver#";
pub const STATS: &str = "stats";
pub const DELIVERY_PREFIX: &str = "d#";
/// Spreads the index entries of a mass failure over several partitions.
pub const UNSENT_SHARDS: usize = 4;
/// Each takes 500 new users a second, so together they take more than a table does under its default quota.
pub const USER_INDEX_SHARDS: usize = 16;

/// From the whole key, because a fan-out and an export each bring users in the order of one of its ends.
pub fn shard_of(user: &UserKey, shards: usize) -> usize {
    user.as_str().bytes().map(usize::from).sum::<usize>() % shards
}

pub fn settings() -> Key {
    Key::new("settings", "reminders")
}

pub fn outage(provider: Provider) -> Key {
    Key::new("outage", provider.as_str())
}

pub fn manifest(send: &SendId) -> Key {
    Key::new(format!("send#{}", send.as_str()), "manifest")
}

pub fn heartbeat(lane: Lane) -> Key {
    Key::new("progress", format!("heartbeat#{}", lane.as_str()))
}

pub fn largest_minute() -> Key {
    Key::new("progress", "largest-minute")
}

pub fn active_minutes(zone: &Zone) -> Key {
    Key::new(ACTIVE_MINUTES, zone.name())
}

pub fn stats(hour: Timestamp, category: &Name) -> Key {
    Key::new(STATS, format!("{}#{category}", hour_label(hour)))
}

pub fn last_planning() -> Key {
    Key::new("progress", "planning")
}

pub fn last_sweep() -> Key {
    Key::new("progress", "sweep")
}

pub fn template(id: &Name) -> Key {
    Key::new(TEMPLATES, id.as_str())
}

pub fn partition_of(user: &UserKey) -> String {
    format!("user#{user}")
}

pub fn user(user: &UserKey) -> Key {
    Key::new(partition_of(user), "user")
}

/// A list of users, in [`USER_INDEX_SHARDS`] partitions.
#[derive(Clone, Copy)]
pub enum List<'a> {
    Everyone,
    Tagged(&'a Name),
    Using(&'a Use),
}

impl<'a> List<'a> {
    pub fn with_tag(tag: Option<&'a Name>) -> Self {
        tag.map_or(Self::Everyone, Self::Tagged)
    }

    pub fn partition(self, shard: usize) -> String {
        match self {
            Self::Everyone => format!("users#{shard}"),
            Self::Tagged(tag) => format!("tag#{tag}#{shard}"),
            Self::Using(used) => format!("{}#{shard}", uses(used)),
        }
    }

    pub fn entry(self, user: &UserKey) -> Key {
        Key::new(self.partition(shard_of(user, USER_INDEX_SHARDS)), mirrored(user.as_str()))
    }
}

fn uses(used: &Use) -> String {
    match used {
        Use::Template(name) => format!("uses#template#{name}"),
        Use::Category(name) => format!("uses#category#{name}"),
    }
}

/// Says until when a scheduled notification or broadcast needs it.
pub fn needed_until(used: &Use) -> Key {
    Key::new(uses(used), "until")
}

/// In the index: the entries of [`List::Everyone`] by user id.
pub fn user_ids(shard: usize) -> String {
    format!("ids#{shard}")
}

pub fn indexing() -> Key {
    Key::new("progress", "indexing")
}

/// The two items, one under each user, that say that a caregiver has been named for a patient.
pub fn care_links(patient: &UserKey, caregiver: &UserKey) -> [Key; 2] {
    [
        Key::new(partition_of(patient), format!("{CAREGIVER_PREFIX}{caregiver}")),
        Key::new(partition_of(caregiver), format!("{PATIENT_PREFIX}{patient}")),
    ]
}

pub fn patient_in(link: &Key) -> Option<UserKey> {
    link.sk.strip_prefix(PATIENT_PREFIX)?.parse().ok()
}

pub fn caregiver_in(link: &Key) -> Option<UserKey> {
    link.sk.strip_prefix(CAREGIVER_PREFIX)?.parse().ok()
}

pub fn broadcast(id: &DeliveryId) -> Key {
    Key::new(BROADCASTS, id.as_str())
}

pub fn broadcast_progress(id: &DeliveryId) -> Key {
    Key::new(format!("broadcast#{id}"), "progress")
}

pub fn broadcast_counts(id: &DeliveryId) -> Key {
    Key::new(format!("broadcast#{id}"), "counts")
}

pub fn broadcast_idempotency(key: &str) -> Key {
    Key::new(format!("broadcast-key#{}", digest::of(&[key])), "key")
}

/// Turns a user's key into their place in the index, and back. If the index had the schedule entries' order, importing
/// an export would write those by rising sort key, and DynamoDB does not split a partition for that.
pub fn mirrored(key: &str) -> String {
    key.chars().rev().collect()
}

pub fn delivery(user: &UserKey, id: &DeliveryId) -> Key {
    Key::new(partition_of(user), format!("{DELIVERY_PREFIX}{id}"))
}

pub fn delivery_id(key: &Key) -> Option<DeliveryId> {
    key.sk.strip_prefix(DELIVERY_PREFIX)?.parse().ok()
}

/// Sorts before every delivery of that minute, and after those of earlier minutes.
pub fn deliveries_at(stamp: DateTime) -> String {
    format!("{DELIVERY_PREFIX}{}", DeliveryId::stamp_text(stamp))
}

pub fn idempotency(user: &UserKey, key: &str) -> Key {
    Key::new(partition_of(user), format!("i#{}", digest::of(&[key])))
}

pub fn allowance(user: &UserKey) -> Key {
    Key::new(partition_of(user), "allowance")
}

pub fn daily_count(user: &UserKey, day: Date, category: &Name) -> Key {
    Key::new(partition_of(user), format!("c#{day}#{category}"))
}

/// The items that say whose the device and its token are. A device that has no token has none.
pub fn owners_of(id: &DeviceId, device: &Device) -> Vec<Key> {
    let owner = |kind, name| Key::new(format!("{kind}#{}", digest::of(&[name])), "owner");
    device.token.iter().flat_map(|token| [owner("device", id.as_str()), owner("token", token.expose())]).collect()
}

pub fn clock_entries(zone: &Zone, time: LocalTime) -> String {
    format!("clock#{zone}#{time}")
}

pub fn clock_entry(zone: &Zone, time: LocalTime, user: &UserKey) -> Key {
    Key::new(clock_entries(zone, time), user.as_str())
}

pub fn instant_entries(minute: Timestamp) -> String {
    format!("wake#{}", minute_label(minute))
}

pub fn instant_entry(Job { due, user, task }: &Job) -> Key {
    let name = match task {
        Task::Deliver(id) | Task::Resume(id) | Task::Broadcast(id) => id.to_string(),
        Task::Escalate(id) => format!("{id}#escalate"),
        Task::Intervals => "intervals".into(),
        Task::Minute { zone, local } | Task::MinuteAgain { zone, local } => format!("{local}#{zone}"),
    };
    Key::new(instant_entries(*due), format!("{user}#{name}"))
}

/// Sorts by time, and parses back as a `Timestamp`.
pub fn minute_label(instant: Timestamp) -> String {
    instant.strftime("%Y-%m-%dT%H:%MZ").to_string()
}

pub fn hour_label(instant: Timestamp) -> String {
    instant.strftime("%Y-%m-%dT%H:00Z").to_string()
}

pub fn unsent(status: Status, shard: usize) -> String {
    format!("unsent#{}#{shard}", status.as_str())
}

/// Sorts by time.
pub fn instant_label(instant: Timestamp) -> String {
    format!("{instant:.3}")
}
