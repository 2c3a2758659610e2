//! The user index, through which all users are listed without a scan. Its shards are merged into one order.

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Result,
    table::{Expect, Item, Write},
};

use crate::{
    Reminders,
    domain::UserKey,
    store::{keys, queries},
};

#[derive(Serialize, Deserialize)]
struct IndexEntry {}

impl Item for IndexEntry {}

pub(super) fn entry_of(user: &UserKey) -> Write {
    Write::put(keys::user_index_entry(user), &IndexEntry {}, Expect::Anything)
}

impl Reminders {
    /// A page of users in an order that means nothing but never changes, and the key to go on after.
    pub(crate) async fn list_user_keys(
        &self,
        limit: usize,
        after: Option<&str>,
    ) -> Result<(Vec<UserKey>, Option<String>)> {
        // A shard's share of the page, with enough to spare that a second round is rare.
        let share = (limit * 4 / 3 / keys::USER_INDEX_SHARDS + 8).min(limit + 1);
        let shards: Vec<_> = (0..keys::USER_INDEX_SHARDS).map(|shard| queries::user_index(shard, share)).collect();
        let (mut places, mut read_to) = (Vec::new(), after.map(keys::mirrored));
        loop {
            let pages = try_join_all(shards.iter().map(|shard| self.table().query(shard, read_to.as_deref()))).await?;
            // Past the point where the first shard broke off, the others' entries have gaps between them.
            read_to = pages.iter().filter_map(|page| page.next.clone()).min();
            let read = pages.into_iter().flat_map(|page| page.rows).map(|row| row.key.sk);
            places.extend(read.filter(|place| read_to.as_ref().is_none_or(|end| place <= end)));
            if places.len() > limit || read_to.is_none() {
                break;
            }
        }
        places.sort_unstable();
        let has_more = places.len() > limit;
        let page: Vec<_> = places.iter().take(limit).map(|place| keys::mirrored(place)).collect();
        Ok((page.iter().filter_map(|key| key.parse().ok()).collect(), page.last().filter(|_| has_more).cloned()))
    }
}
