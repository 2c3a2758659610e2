//! Lists of users, through which they are found without a scan: everyone, by id, by tag, and by what they use.
//! A list's shards are merged into one order.

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Result,
    table::{Expect, Item, Key, Put, Query, Row, Write},
};

use crate::{
    DOCUMENTS_PER_READ, Reminders,
    domain::{User, UserId, UserKey, is_default},
    store::{
        keys::{self, List, USER_INDEX_SHARDS},
        queries,
    },
};

/// Version 0.1 stored neither field.
#[derive(Default, Serialize, Deserialize)]
struct Entry {
    /// Only in the list of everyone.
    #[serde(skip_serializing_if = "is_default")]
    id: Option<UserId>,
    #[serde(skip_serializing_if = "is_default")]
    since: Option<Timestamp>,
}

impl Item for Entry {
    fn indexed_as(&self) -> Option<Key> {
        self.id.as_ref().map(|id| Key::new(keys::user_ids(keys::shard_of(&id.key(), USER_INDEX_SHARDS)), id.as_str()))
    }
}

/// How far the users of version 0.1 have been entered in the lists that it did not have.
#[derive(Default, Serialize, Deserialize)]
struct Indexing {
    after: Option<String>,
    is_done: bool,
}

impl Item for Indexing {}

/// What changes in the lists of everyone and of tags. It goes in one transaction with the document.
pub(super) fn changes(old: Option<&User>, new: &User, now: Timestamp) -> Vec<Write> {
    let (key, none) = (new.key(), Default::default());
    let enter = |list: List, id| Write::put(list.entry(&key), &Entry { id, since: Some(now) }, Expect::Anything);
    let had = old.map_or(&none, |old| &old.tags);
    let mut writes = Vec::from_iter(old.is_none().then(|| enter(List::Everyone, Some(new.id.clone()))));
    writes.extend(new.tags.difference(had).map(|tag| enter(List::Tagged(tag), None)));
    writes.extend(had.difference(&new.tags).map(|tag| Write::delete(List::Tagged(tag).entry(&key), Expect::Anything)));
    writes
}

/// These go in before the document, and may be stale.
pub(super) fn new_uses(old: Option<&User>, new: &User) -> Vec<Write> {
    let added = &new.uses() - &old.map(User::uses).unwrap_or_default();
    added
        .iter()
        .map(|used| Write::put(List::Using(used).entry(&new.key()), &Entry::default(), Expect::Anything))
        .collect()
}

fn user_in(row: &Row) -> Option<UserKey> {
    keys::mirrored(&row.key.sk).parse().ok()
}

impl Reminders {
    /// A page of those who were in the list `by` then, in an order that means nothing but never changes, and the key
    /// to go on after.
    pub(crate) async fn members(
        &self,
        list: List<'_>,
        by: Timestamp,
        limit: usize,
        after: Option<&str>,
    ) -> Result<(Vec<UserKey>, Option<String>)> {
        let after = after.map(keys::mirrored);
        let (rows, next) = self.merge_shards(|shard, share| queries::list(list, shard, share), limit, after).await?;
        let is_newer = |row: &Row| by < Timestamp::MAX && row.open::<Entry>().is_ok_and(|it| it.value.since > Some(by));
        let users = rows.iter().filter(|row| !is_newer(row)).filter_map(user_in).collect();
        Ok((users, next.as_deref().map(keys::mirrored)))
    }

    pub(crate) async fn count_members(&self, list: List<'_>) -> Result<usize> {
        let shards: Vec<_> = (0..USER_INDEX_SHARDS).map(|shard| queries::list(list, shard, usize::MAX)).collect();
        Ok(try_join_all(shards.iter().map(|shard| self.table().count(shard))).await?.into_iter().sum())
    }

    /// A page in the order of their ids, and the id to go on after. It can lag a second behind.
    pub(crate) async fn users_by_id(
        &self,
        prefix: &str,
        limit: usize,
        after: Option<String>,
    ) -> Result<(Vec<UserKey>, Option<String>)> {
        let (rows, next) =
            self.merge_shards(|shard, share| queries::user_ids(prefix, shard, share), limit, after).await?;
        Ok((rows.iter().filter_map(user_in).collect(), next))
    }

    async fn merge_shards(
        &self,
        query: impl Fn(usize, usize) -> Query,
        limit: usize,
        mut read_to: Option<String>,
    ) -> Result<(Vec<Row>, Option<String>)> {
        // A shard's share of the page, with enough to spare that a second round is rare.
        let share = (limit * 4 / 3 / USER_INDEX_SHARDS + 8).min(limit + 1);
        let shards: Vec<_> = (0..USER_INDEX_SHARDS).map(|shard| query(shard, share)).collect();
        let (order, mut rows) = (&shards[0], Vec::new());
        loop {
            let pages = try_join_all(shards.iter().map(|shard| self.table().query(shard, read_to.as_deref()))).await?;
            // Past the point where the first shard broke off, the others' entries have gaps between them.
            read_to = pages.iter().filter_map(|page| page.next.clone()).min();
            let read = pages.into_iter().flat_map(|page| page.rows);
            rows.extend(read.filter(|row| read_to.as_deref().is_none_or(|end| order.sort_key(row) <= end)));
            if rows.len() > limit || read_to.is_none() {
                break;
            }
        }
        rows.sort_unstable_by(|one, other| order.sort_key(one).cmp(order.sort_key(other)));
        let next = (rows.len() > limit).then(|| order.sort_key(&rows[limit - 1]).to_owned());
        rows.truncate(limit);
        Ok((rows, next))
    }

    /// What `pick` takes from each readable document, in order. The documents themselves can be large.
    pub(crate) async fn map_users<T>(&self, users: &[UserKey], pick: impl Fn(User) -> Option<T>) -> Result<Vec<T>> {
        let mut picked = Vec::new();
        for some in users.chunks(DOCUMENTS_PER_READ) {
            let rows = self.table().rows(Vec::from_iter(some.iter().map(keys::user))).await?;
            let documents = some.iter().filter_map(|user| rows.get(&keys::user(user))?.open_or_skip::<User>());
            picked.extend(documents.filter_map(|document| pick(document.value)));
        }
        Ok(picked)
    }

    /// Goes on entering the users of version 0.1 for about that long. True once all are in.
    pub(crate) async fn complete_lists(&self, time: SignedDuration) -> Result<bool> {
        let until = self.now() + time;
        let stored = self.table().row(&keys::indexing()).await?.and_then(|row| row.open_or_skip::<Indexing>());
        let mut progress = stored.map(|stored| stored.value).unwrap_or_default();
        while !progress.is_done && self.now() < until {
            let (users, after) = self.members(List::Everyone, Timestamp::MAX, 500, progress.after.as_deref()).await?;
            let entries = self.table().rows(Vec::from_iter(users.iter().map(|it| List::Everyone.entry(it)))).await?;
            let writes_for = |user: User| {
                let row = entries.get(&List::Everyone.entry(&user.key())).filter(|row| row.indexed_as.is_none())?;
                let entry = Entry { id: Some(user.id.clone()), since: None };
                Some((Put::new(row.key.clone(), &entry, Some(&row.rev)), new_uses(None, &user)))
            };
            let (ids, uses): (Vec<_>, Vec<_>) = self.map_users(&users, writes_for).await?.into_iter().unzip();
            self.table().write_all(Vec::from_iter(uses.into_iter().flatten())).await?;
            self.table().put_each(ids).await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
            progress = Indexing { is_done: after.is_none(), after };
            self.table().write(Write::put(keys::indexing(), &progress, Expect::Anything)).await?;
        }
        Ok(progress.is_done)
    }
}
