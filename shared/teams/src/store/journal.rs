//! Each team's journal of notifications and changes, and the audit list of changes across teams.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_graph::TeamId;
use tasan_platform::{
    Result,
    table::{Expect, Item, Key, Query, Row, Write},
};
use utoipa::ToSchema;

use super::{Store, team_key};
use crate::model::Change;

const NOTIFICATIONS_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);
const CHANGES_KEPT: SignedDuration = SignedDuration::from_hours(400 * 24);
const CHANGES: &str = "teams-changes";
const PREFIX: &str = "log#";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TeamNotification)]
pub struct Received {
    pub id: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub change_type: String,
    pub resource: String,
}

/// One item of a journal. A batch's notifications for one team share an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Notifications(Vec<Received>),
    Change(Box<Change>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schema(as = TeamEvent)]
pub enum Event {
    Notification(Received),
    Change(Box<Change>),
}

/// Sorts as time does.
fn time_key(at: Timestamp) -> String {
    format!("{:016}", at.as_microsecond().clamp(0, 10_i64.pow(16) - 1))
}

impl Entry {
    /// It comes from the first event, so that a message which is delivered again rewrites its item.
    fn position(&self) -> String {
        match self {
            Self::Notifications(all) => all.first().map(|first| format!("{}#{}", time_key(first.at), first.id)),
            Self::Change(change) => Some(format!("{}#{}", time_key(change.at), change.id)),
        }
        .unwrap_or_default()
    }

    fn key(&self, team: &TeamId) -> Key {
        team_key(team, format!("{PREFIX}{}", self.position()))
    }

    pub(crate) fn write(&self, team: &TeamId) -> Write {
        Write::put(self.key(team), self, Expect::Anything)
    }

    /// For a change that was never sent to Graph.
    pub(crate) fn retract(&self, team: &TeamId) -> Write {
        Write::delete(self.key(team), Expect::Anything)
    }

    fn into_change(self) -> Option<Change> {
        if let Self::Change(change) = self { Some(*change) } else { None }
    }

    fn newest_first(self) -> Vec<Event> {
        match self {
            Self::Notifications(all) => all.into_iter().rev().map(Event::Notification).collect(),
            Self::Change(change) => vec![Event::Change(change)],
        }
    }
}

impl Item for Entry {
    const STAND_INS: &[&str] = &["unknown", "notification"];

    fn expires(&self) -> Option<Timestamp> {
        match self {
            Self::Notifications(all) => all.last().map(|last| last.at + NOTIFICATIONS_KEPT),
            Self::Change(change) => Some(change.at + CHANGES_KEPT),
        }
    }

    fn indexed_as(&self) -> Option<Key> {
        matches!(self, Self::Change(_)).then(|| Key::new(CHANGES, self.position()))
    }
}

fn open(row: &Row, now: Timestamp) -> Option<Entry> {
    if row.has_expired(now) { None } else { Some(row.open_or_skip()?.value) }
}

impl Store {
    /// Newest first. A position is an item's sort key and how many of its events were shown.
    pub async fn events(
        &self,
        team: &TeamId,
        limit: usize,
        position: Option<(&str, usize)>,
        now: Timestamp,
    ) -> Result<(Vec<Event>, Option<String>)> {
        const ITEMS_PER_READ: usize = 100;
        let mut query =
            Query::partition(team_key(team, "").pk, ITEMS_PER_READ.min(limit + 1)).prefixed(PREFIX).descending();
        if let Some((sort_key, _)) = position {
            query = query.between(PREFIX, sort_key);
        }
        let (mut events, mut seen, mut after) = (Vec::new(), BTreeSet::new(), None);
        loop {
            let page = self.table.query(&query, after.as_deref()).await?;
            for row in &page.rows {
                let shown = position.filter(|(sort_key, _)| *sort_key == row.key.sk).map_or(0, |(_, shown)| shown);
                for (place, event) in open(row, now).into_iter().flat_map(Entry::newest_first).enumerate().skip(shown) {
                    if events.len() == limit {
                        return Ok((events, Some(format!("{} {place}", row.key.sk))));
                    }
                    // A message that is delivered again in another batch is journalled twice.
                    if !matches!(&event, Event::Notification(received) if !seen.insert(received.id.clone())) {
                        events.push(event);
                    }
                }
            }
            after = page.next;
            if after.is_none() {
                return Ok((events, None));
            }
        }
    }

    /// All of one team's changes from `since` on, oldest first.
    pub async fn changes_to(&self, team: &TeamId, since: Timestamp) -> Result<Vec<Change>> {
        let range = [since, Timestamp::MAX].map(|at| format!("{PREFIX}{}", time_key(at)));
        let query = Query::partition(team_key(team, "").pk, 1000).between(&range[0], &range[1]);
        let (mut changes, mut after) = (Vec::new(), None);
        loop {
            let page = self.table.query(&query, after.as_deref()).await?;
            changes.extend(page.rows.iter().filter_map(|row| row.open_or_skip::<Entry>()?.value.into_change()));
            after = page.next;
            if after.is_none() {
                return Ok(changes);
            }
        }
    }

    /// Newest first, from `from` up to but not including `to`.
    pub async fn changes(
        &self,
        (from, to): (Timestamp, Timestamp),
        limit: usize,
        after: Option<&str>,
        now: Timestamp,
    ) -> Result<(Vec<Change>, Option<String>)> {
        let query = Query::index(CHANGES, limit).between(time_key(from), time_key(to)).descending();
        let page = self.table.query(&query, after).await?;
        let changes = page.rows.iter().filter_map(|row| open(row, now)?.into_change());
        Ok((changes.collect(), page.next))
    }
}
