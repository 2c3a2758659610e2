//! Every range of the table that is read. Nothing scans it.

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use tasan_platform::table::{Page, Query};

use super::keys::{self, DELIVERY_PREFIX, List};
use crate::domain::{Delivery, DeliveryId, Status, User, UserKey};

const ALL: usize = usize::MAX;

/// Everything that is stored under a user.
pub fn of_user(user: &UserKey, limit: usize) -> Query {
    Query::partition(keys::partition_of(user), limit)
}

/// In the order of their ids, which begin with a local or UTC minute.
pub fn deliveries(user: &UserKey, limit: usize) -> Query {
    of_user(user, limit).prefixed(DELIVERY_PREFIX)
}

/// The deliveries and, last, the document.
pub fn deliveries_and_document(user: &UserKey, limit: usize) -> Query {
    of_user(user, limit).between(DELIVERY_PREFIX, keys::user(user).sk)
}

/// Those whose ids have a minute from `first` to `last`.
pub fn deliveries_between(user: &UserKey, first: DateTime, last: DateTime, limit: usize) -> Query {
    of_user(user, limit).between(keys::deliveries_at(first), keys::deliveries_at(last) + "~")
}

/// The occurrences of one local minute, with their repeats.
pub fn occurrences_at(user: &UserKey, local: DateTime) -> Query {
    of_user(user, ALL).prefixed(&format!("{}.r.", keys::deliveries_at(local)))
}

pub fn repeats_of(user: &UserKey, dose: &DeliveryId) -> Query {
    of_user(user, ALL).prefixed(&format!("{DELIVERY_PREFIX}{dose}~"))
}

/// The deliveries on a page of one of the queries above that are readable and this user's.
pub fn deliveries_on(page: &Page, user: &User) -> Vec<Delivery> {
    let readable = page.rows.iter().filter_map(|row| Some(row.open_or_skip::<Delivery>()?.value));
    readable.filter(|delivery| delivery.belongs_to(user)).collect()
}

/// One shard of all users' deliveries with that status and a reason, by due time.
pub fn unsent(status: Status, shard: usize, from: Timestamp, to: Timestamp, limit: usize) -> Query {
    let shard = Query::index(keys::unsent(status, shard), limit);
    shard.between(keys::instant_label(from), keys::instant_label(to) + "~")
}

pub fn list(list: List, shard: usize, limit: usize) -> Query {
    Query::partition(list.partition(shard), limit)
}

pub fn user_ids(prefix: &str, shard: usize, limit: usize) -> Query {
    Query::index(keys::user_ids(shard), limit).prefixed(prefix)
}

pub fn broadcasts(limit: usize) -> Query {
    Query::partition(keys::BROADCASTS, limit)
}

pub fn broadcasts_between(from: Timestamp, to: Timestamp, limit: usize) -> Query {
    let [first, last] = [from, to].map(|at| DeliveryId::stamp_text(Offset::UTC.to_datetime(at)));
    broadcasts(limit).between(first, last + "~")
}

pub fn templates(limit: usize) -> Query {
    Query::partition(keys::TEMPLATES, limit)
}

pub fn stats(from: Timestamp, to: Timestamp, limit: usize) -> Query {
    Query::partition(keys::STATS, limit).between(keys::hour_label(from), keys::hour_label(to) + "~")
}

pub fn active_minutes() -> Query {
    Query::partition(keys::ACTIVE_MINUTES, ALL)
}

/// Of one partition of schedule entries.
pub fn entries(partition: String, limit: usize) -> Query {
    Query::partition(partition, limit)
}

pub fn minute_marks(partition: &str, from: Timestamp, to: Timestamp) -> Query {
    Query::partition(partition, ALL).between(keys::minute_label(from), keys::minute_label(to))
}
