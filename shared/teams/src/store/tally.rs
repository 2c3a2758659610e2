//! Counts of teams by status and by app, changed in one transaction with the teams themselves.
//!
//! Any shard can take any change, so a shard's counts may be negative; only their sum has a meaning.
//!
//! A status that holds only under one version of the policy is counted as `<status>@<version>`. So saving a version
//! makes every such team `unchecked` at once, with no write.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tasan_platform::{
    Result, random,
    table::{Contention, Expect, Item, Key, Row, Write},
};

use super::{Store, Transition};
use crate::model::{Finding, Status, TeamState};

const SHARDS: u64 = 16;
const STATUSES: &str = "statuses";
const UNREADABLE: &str = "unreadable";
const UNCORRECTED: &str = "uncorrected";
const FAILING: &str = "failing";
const APPS: &str = "apps";
/// These two keep a shard under DynamoDB's item size.
const MAX_APPS: usize = 2000;
const MAX_NAME_BYTES: usize = 48;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally(pub BTreeMap<String, Count>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub teams: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Item for Tally {}

impl Tally {
    fn add(&mut self, key: &str, teams: i64, name: Option<&String>) {
        let count = self.0.entry(key.to_owned()).or_default();
        count.teams += teams;
        if let Some(name) = name {
            count.name = Some(name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned());
        }
        if count.teams == 0 {
            self.0.remove(key);
        }
    }

    fn add_all(&mut self, other: &Self, most_keys: usize) {
        for (key, count) in &other.0 {
            if self.0.len() < most_keys || self.0.contains_key(key) {
                self.add(key, count.teams, count.name.as_ref());
            }
        }
    }
}

fn counted_as(state: &TeamState) -> Vec<String> {
    let (status, versioned) = (state.status_when_read(), |name| format!("{name}@{}", state.policy_version));
    if !state.indexed {
        return vec![status.name().into()];
    }
    let mut keys = vec![if status.depends_on_policy() { versioned(status.name()) } else { status.name().into() }];
    if state.unreadable().is_some() {
        keys.push(UNREADABLE.into());
    } else {
        keys.extend(state.findings.iter().any(|finding| finding.enforced).then(|| versioned(UNCORRECTED)));
        keys.extend(state.findings.iter().any(Finding::has_failed).then(|| versioned(FAILING)));
    }
    keys
}

/// The name of a key, and whether it was counted under a version before this one.
fn split_key(key: &str, version: u64) -> (&str, Option<bool>) {
    let is_old = |counted: &str| !counted.parse().is_ok_and(|counted: u64| counted >= version);
    key.split_once('@').map_or((key, None), |(name, counted)| (name, Some(is_old(counted))))
}

/// Joins the counts of all earlier versions, or a shard would grow with each.
fn with_old_versions_joined(tally: Tally, version: u64) -> Tally {
    let mut joined = Tally::default();
    for (key, count) in &tally.0 {
        match split_key(key, version) {
            (name, Some(true)) => joined.add(&format!("{name}@old"), count.teams, None),
            _ => joined.add(key, count.teams, None),
        }
    }
    joined
}

#[derive(Default)]
pub(crate) struct StatusCounts {
    pub by_status: BTreeMap<Status, i64>,
    /// The stored statuses of the teams that are unchecked because the policy has changed.
    pub outdated: Vec<Status>,
    pub unreadable: i64,
    pub uncorrected: i64,
    pub failing: i64,
}

fn differences(transitions: &[&Transition]) -> [(&'static str, Tally); 2] {
    let (mut statuses, mut apps) = (Tally::default(), Tally::default());
    for transition in transitions {
        let before = transition.before.iter().map(|stored| (&stored.value, -1));
        for (state, sign) in before.chain([(&transition.after, 1)]) {
            counted_as(state).iter().for_each(|key| statuses.add(key, sign, None));
            state.snapshot.apps.iter().for_each(|app| apps.add(app.as_str(), sign, transition.app_names.get(app)));
        }
    }
    [(STATUSES, statuses), (APPS, apps)]
}

fn key(shard: u64, kind: &str) -> Key {
    Key::new(format!("teams-tally#{shard}"), kind)
}

impl Store {
    /// Stores the new states, each with its counts and its events.
    pub async fn record(&self, transitions: &[&Transition]) -> Result<()> {
        // Beside the two tallies, in a transaction of at most a hundred.
        const MAX_WRITES: usize = 98;
        let has_events = transitions.iter().any(|transition| !transition.events().is_empty());
        let subscribers = if has_events { self.subscribers().await? } else { 0 };
        for some in transitions.chunks(MAX_WRITES / (1 + subscribers * crate::events::OF_A_TEAM.len())) {
            self.record_together(some).await?;
        }
        Ok(())
    }

    async fn record_together(&self, transitions: &[&Transition]) -> Result<()> {
        // First, since a name that is stored is taken to have been noted.
        self.note_names(transitions).await?;
        let version = transitions.iter().map(|transition| transition.after.policy_version).max().unwrap_or_default();
        let differences: Vec<_> =
            differences(transitions).into_iter().filter(|(_, tally)| !tally.0.is_empty()).collect();
        let mut contention = Contention::default();
        loop {
            let shard = random::below(SHARDS);
            let rows =
                self.table.rows(differences.iter().map(|(kind, _)| key(shard, kind)).collect::<Vec<_>>()).await?;
            let mut writes: Vec<_> = transitions.iter().map(|transition| transition.write()).collect();
            for (kind, difference) in &differences {
                let stored = rows.get(&key(shard, kind)).map(Row::open::<Tally>).transpose()?;
                let expect = Expect::of(stored.as_ref());
                let mut tally = stored.map(|stored| stored.value).unwrap_or_default();
                tally.add_all(difference, MAX_APPS);
                if *kind == STATUSES {
                    tally = with_old_versions_joined(tally, version);
                }
                writes.push(Write::put(key(shard, kind), &tally, expect));
            }
            let events = transitions.iter().flat_map(|transition| transition.events()).collect();
            if self.outbox.transact(writes, events).await? {
                return Ok(());
            }
            contention.back_off().await?;
        }
    }

    pub async fn status_counts(&self) -> Result<StatusCounts> {
        // In this order, so that no count is newer than the version.
        let (tally, head) = (self.sum(STATUSES).await?, self.head().await?);
        let mut counts = StatusCounts { by_status: Status::ALL.map(|status| (status, 0)).into(), ..Default::default() };
        let mut outdated = BTreeMap::<_, i64>::new();
        for (key, Count { teams, .. }) in tally.0 {
            let (name, is_old) = split_key(&key, head.version);
            match Status::ALL.into_iter().find(|status| status.name() == name) {
                Some(status) if is_old.unwrap_or(status.depends_on_policy() && head.after_first_release) => {
                    *outdated.entry(status).or_default() += teams;
                    *counts.by_status.entry(Status::Unchecked).or_default() += teams;
                }
                Some(status) => *counts.by_status.entry(status).or_default() += teams,
                None if name == UNREADABLE => counts.unreadable += teams,
                None if name == UNCORRECTED && is_old == Some(false) => counts.uncorrected += teams,
                None if name == FAILING && is_old == Some(false) => counts.failing += teams,
                None => {}
            }
        }
        counts.outdated = outdated.into_iter().filter(|(_, teams)| *teams > 0).map(|(status, _)| status).collect();
        // The shards are not read at one instant.
        counts.by_status.values_mut().for_each(|teams| *teams = (*teams).max(0));
        Ok(counts)
    }

    pub async fn app_counts(&self) -> Result<Tally> {
        let mut tally = self.sum(APPS).await?;
        tally.0.retain(|_, count| count.teams > 0);
        Ok(tally)
    }

    async fn sum(&self, kind: &str) -> Result<Tally> {
        let rows = self.table.rows((0..SHARDS).map(|shard| key(shard, kind)).collect::<Vec<_>>()).await?;
        let mut sum = BTreeMap::<String, Count>::new();
        for (key, count) in rows.values().filter_map(Row::open_or_skip::<Tally>).flat_map(|shard| shard.value.0) {
            let total = sum.entry(key).or_default();
            *total = Count { teams: total.teams + count.teams, name: count.name.or(total.name.take()) };
        }
        Ok(Tally(sum))
    }
}
