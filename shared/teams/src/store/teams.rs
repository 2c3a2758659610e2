//! What is known of each team.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use tasan_graph::{AppId, TeamId};
use tasan_platform::{
    Result,
    table::{Expect, Item, Key, Query, Row, Stored, Write},
};

use super::{Head, Store, policies::head_key, team_key};
use crate::{
    model::{Finding, Kind, Status, TeamState, Timing, searchable},
    policy::Policy,
};

const TIMING_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A filtered page ends early rather than read more teams than this.
const MAX_TEAMS_SCANNED: usize = 10_000;
const SCAN_PAGE: usize = 500;

fn partition(status: Status) -> String {
    format!("teams#{}", status.name())
}

/// What a listed team must meet.
pub(crate) struct Filter {
    pub status: Option<Status>,
    pub name: Option<String>,
    pub finding: Option<Kind>,
    pub in_trouble: bool,
    /// The version in force.
    pub policy_version: u64,
}

impl Filter {
    fn admits(&self, state: &TeamState) -> bool {
        self.status.is_none_or(|status| state.status(self.policy_version) == status)
            && self.finding.is_none_or(|kind| state.findings.iter().any(|finding| finding.kind == kind))
            && (!self.in_trouble || state.unreadable().is_some() || state.findings.iter().any(Finding::has_failed))
            && self.name.as_ref().is_none_or(|part| searchable(&state.snapshot.name).contains(&searchable(part)))
    }
}

impl Item for TeamState {
    const STAND_INS: &[&str] = &["unreadable", "refused"];

    fn indexed_as(&self) -> Option<Key> {
        Some(Key::new(partition(self.status_when_read()), self.id.as_str()))
    }
}

impl Item for Timing {
    const STAND_INS: &[&str] = &["unknown", "notification"];

    fn expires(&self) -> Option<Timestamp> {
        Some(self.rest_until.max(self.synced.unwrap_or_default()) + TIMING_KEPT)
    }
}

/// A team's items as read at the start of a batch. The state is opened only by a team that runs.
pub(crate) struct Known {
    pub timing: Timing,
    state: Option<Row>,
}

impl Known {
    pub fn state(&self) -> Result<Option<Stored<TeamState>>> {
        self.state.as_ref().map(Row::open).transpose()
    }
}

pub(crate) struct Transition {
    pub before: Option<Stored<TeamState>>,
    pub after: TeamState,
    pub app_names: BTreeMap<AppId, String>,
}

impl Transition {
    pub(super) fn events(&self) -> Vec<tasan_events::Event> {
        crate::events::of_team(self.before.as_ref().map(|stored| &stored.value), &self.after)
    }

    pub(super) fn write(&self) -> Write {
        Write::put(team_key(&self.after.id, "state"), &self.after, Expect::of(self.before.as_ref()))
    }
}

fn timing_key(team: &TeamId) -> Key {
    team_key(team, "pulse")
}

/// A timing that cannot be read is started afresh, at the cost of one read of the team.
fn timing_in(rows: &BTreeMap<Key, Row>, team: &TeamId) -> Timing {
    rows.get(&timing_key(team)).and_then(Row::open_or_skip).map(|stored| stored.value).unwrap_or_default()
}

impl Store {
    /// The policy and what is known of `teams`, in their order, in one request.
    pub async fn load(&self, teams: &[&TeamId]) -> Result<(Arc<Policy>, Vec<Known>)> {
        let keys: Vec<_> = teams.iter().flat_map(|team| [timing_key(team), team_key(team, "state")]).collect();
        let mut rows = self.table.rows(keys.into_iter().chain([head_key()])).await?;
        let head = rows.get(&head_key()).map(Row::open::<Head>).transpose()?;
        let policy = self.policy(head.map_or(0, |head| head.value.version)).await?;
        let known =
            |team: &&TeamId| Known { timing: timing_in(&rows, team), state: rows.remove(&team_key(team, "state")) };
        Ok((policy, teams.iter().map(known).collect()))
    }

    pub async fn state(&self, team: &TeamId) -> Result<Option<Stored<TeamState>>> {
        self.table.get(&team_key(team, "state")).await
    }

    /// Those that exist, in the order of their ids.
    pub async fn states(&self, teams: impl IntoIterator<Item = &TeamId>) -> Result<Vec<TeamState>> {
        let rows = self.table.rows(teams.into_iter().map(|team| team_key(team, "state")).collect::<Vec<_>>()).await?;
        Ok(rows.values().filter_map(|row| Some(row.open_or_skip()?.value)).collect())
    }

    /// In the order of `teams`.
    pub async fn timings(&self, teams: &[TeamId]) -> Result<Vec<Timing>> {
        let rows = self.table.rows(teams.iter().map(timing_key).collect::<Vec<_>>()).await?;
        Ok(teams.iter().map(|team| timing_in(&rows, team)).collect())
    }

    pub fn timing_write(team: &TeamId, timing: &Timing) -> Write {
        Write::put(timing_key(team), timing, Expect::Anything)
    }

    /// A page of the teams that meet the filter, in the order of their ids.
    pub async fn find(
        &self,
        filter: &Filter,
        limit: usize,
        after: Option<&str>,
    ) -> Result<(Vec<TeamState>, Option<String>)> {
        let named = match &filter.name {
            Some(part) => Some(self.teams_named(&searchable(part)).await?),
            None => None,
        };
        let statuses = match filter.status {
            Some(Status::Unchecked) => [vec![Status::Unchecked], self.status_counts().await?.outdated].concat(),
            Some(status) => vec![status],
            None if filter.finding.is_some() || filter.in_trouble => {
                vec![Status::Drifted, Status::Blocked, Status::Unchecked]
            }
            None => Status::ALL.into(),
        };
        let (mut found, mut position, mut scanned) = (Vec::new(), after.map(str::to_owned), 0);
        loop {
            let size = if scanned == 0 { limit } else { SCAN_PAGE };
            let (states, next) = match &named {
                Some(teams) => {
                    let rest = &teams[teams.partition_point(|team| Some(team.as_str()) <= position.as_deref())..];
                    let next = rest.get(size).map(|_| rest[size - 1].to_string());
                    (self.states(&rest[..size.min(rest.len())]).await?, next)
                }
                None => self.list(&statuses, size, position.as_deref()).await?,
            };
            found.extend(states.into_iter().filter(|state| filter.admits(state)));
            (position, scanned) = (next, scanned + size);
            if found.len() > limit {
                found.truncate(limit);
                position = found.last().map(|last| last.id.to_string());
            }
            if found.len() == limit || position.is_none() || scanned >= MAX_TEAMS_SCANNED {
                return Ok((found, position));
            }
        }
    }

    /// By stored status, and in the order of their ids: a team whose status changes between two pages is then neither
    /// lost nor repeated.
    pub async fn list(
        &self,
        statuses: &[Status],
        limit: usize,
        after: Option<&str>,
    ) -> Result<(Vec<TeamState>, Option<String>)> {
        let queries: Vec<_> = statuses.iter().map(|status| Query::index(partition(*status), limit)).collect();
        let pages = try_join_all(queries.iter().map(|query| self.table.query(query, after))).await?;
        let more = pages.iter().any(|page| page.next.is_some());
        let rows = pages.iter().flat_map(|page| &page.rows);
        let by_id: BTreeMap<_, _> = rows.filter_map(|row| Some((&row.indexed_as.as_ref()?.sk, row))).collect();
        let last = by_id.keys().nth(limit - 1).filter(|_| more || by_id.len() > limit);
        let states = by_id.values().take(limit).filter_map(|row| Some(row.open_or_skip()?.value));
        Ok((states.collect(), last.map(|id| id.to_string())))
    }
}
