//! Where everything is in the table. Stored data depends on every string here.

use jiff::{Timestamp, civil::Date};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{digest, table::Key};

use crate::domain::{DeliveryId, Device, DeviceId, Name, Status, UserKey};

pub const TEMPLATES: &str = "templates";
pub const DIRECTORY: &str = "directory";
pub const WAKE_MINUTES: &str = "wake-minutes";
pub const FANNED_OUT: &str = "fanned-out";
pub const STATS: &str = "stats";
pub const DELIVERY_PREFIX: &str = "d#";
/// Spreads the index entries of a mass failure over several partitions.
pub const UNSENT_SHARDS: usize = 4;
/// Each takes 500 new users a second, so together they take more than a table does under its default quota.
pub const ROLL_SHARDS: usize = 16;

/// From the whole key, because a fan-out and an export each bring users in the order of one of its ends.
pub fn shard_of(user: &UserKey, shards: usize) -> usize {
    user.as_str().bytes().map(usize::from).sum::<usize>() % shards
}

pub fn settings() -> Key {
    Key::new("settings", "reminders")
}

pub fn outage() -> Key {
    Key::new("outage", "expo")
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

pub fn roll(shard: usize) -> String {
    format!("users#{shard}")
}

/// Turns a user's key into their place in the roll, and back. If the roll had the hints' order, importing an export
/// would write hints by rising sort key, and DynamoDB does not split a partition for that.
pub fn mirrored(key: &str) -> String {
    key.chars().rev().collect()
}

pub fn roll_entry(user: &UserKey) -> Key {
    Key::new(roll(shard_of(user, ROLL_SHARDS)), mirrored(user.as_str()))
}

pub fn delivery(user: &UserKey, id: &DeliveryId) -> Key {
    Key::new(partition_of(user), format!("{DELIVERY_PREFIX}{id}"))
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

pub fn clock_hints(zone: &Zone, time: LocalTime) -> String {
    format!("clock#{zone}#{time}")
}

pub fn clock_hint(zone: &Zone, time: LocalTime, user: &UserKey) -> Key {
    Key::new(clock_hints(zone, time), user.as_str())
}

pub fn instant_hints(minute: Timestamp) -> String {
    format!("wake#{}", minute_label(minute))
}

pub fn instant_hint(due: Timestamp, user: &UserKey, delivery: &DeliveryId) -> Key {
    Key::new(instant_hints(due), format!("{user}#{delivery}"))
}

/// Sorts by time, and parses back as a `Timestamp`.
pub fn minute_label(instant: Timestamp) -> String {
    instant.strftime("%Y-%m-%dT%H:%MZ").to_string()
}

pub fn unsent(status: Status, shard: usize) -> String {
    format!("unsent#{}#{shard}", status.as_str())
}

/// Sorts by time.
pub fn instant_label(instant: Timestamp) -> String {
    format!("{instant:.3}")
}
