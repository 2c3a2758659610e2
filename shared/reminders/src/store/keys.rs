//! Where everything is in the table. Stored data depends on every string here.

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{digest, table::Key};

use crate::domain::{DeliveryId, Device, DeviceId, Lane, Name, Provider, SendId, Status, UserKey};

pub const TEMPLATES: &str = "templates";
pub const ACTIVE_MINUTES: &str = "directory";
pub const INSTANT_MINUTES: &str = "wake-minutes";
pub const FANNED_OUT: &str = "fanned-out";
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

pub fn user_index(shard: usize) -> String {
    format!("users#{shard}")
}

/// Turns a user's key into their place in the index, and back. If the index had the schedule entries' order, importing
/// an export would write those by rising sort key, and DynamoDB does not split a partition for that.
pub fn mirrored(key: &str) -> String {
    key.chars().rev().collect()
}

pub fn user_index_entry(user: &UserKey) -> Key {
    Key::new(user_index(shard_of(user, USER_INDEX_SHARDS)), mirrored(user.as_str()))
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

pub fn instant_entry(due: Timestamp, user: &UserKey, delivery: &DeliveryId) -> Key {
    Key::new(instant_entries(due), format!("{user}#{delivery}"))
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
