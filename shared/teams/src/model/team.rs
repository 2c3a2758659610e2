//! What is known of a team.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_graph::{AppId, Settings, TeamId};
use utoipa::ToSchema;

use super::{Change, ChangeAction, Finding, Kind};

/// A team as it was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub name: String,
    pub visibility: Option<String>,
    pub archived: bool,
    pub owners: Option<u32>,
    pub guests: Option<u32>,
    pub settings: Settings,
    pub apps: BTreeSet<AppId>,
    /// Of the apps that the policy names, also after they have left the team.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub app_names: BTreeMap<AppId, String>,
}

impl Snapshot {
    /// Null if Graph did not show it.
    pub fn setting(&self, subject: &str) -> Value {
        let value = subject.split_once('.').and_then(|(group, name)| self.settings.get(group)?.get(name));
        value.cloned().unwrap_or_default()
    }

    /// Whether the subject of the change has this value.
    pub fn shows(&self, change: &Change, value: &Value) -> bool {
        self.has(change.action, &change.subject, value)
    }

    pub fn has(&self, action: ChangeAction, subject: &str, value: &Value) -> bool {
        match action {
            ChangeAction::ChangeSetting => is_same(&self.setting(subject), value),
            _ => subject.parse().is_ok_and(|app| *value == self.apps.contains(&app)),
        }
    }

    /// Gives the subject of the change this value.
    pub fn set(&mut self, change: &Change, value: &Value) {
        if change.action != ChangeAction::ChangeSetting {
            self.apps.retain(|app| !app.as_str().eq_ignore_ascii_case(&change.subject));
            self.apps.extend(change.subject.parse().ok().filter(|_| *value == true));
        } else if let Some((group, name)) = change.subject.split_once('.') {
            self.settings.entry(group.into()).or_default().insert(name.into(), value.clone());
        }
    }
}

/// Graph has spelt its words with and without a capital.
pub fn is_same(one: &Value, other: &Value) -> bool {
    one == other || one.as_str().zip(other.as_str()).is_some_and(|(one, other)| one.eq_ignore_ascii_case(other))
}

/// Pasted names hold non-breaking and doubled spaces, which no one can see.
pub fn searchable(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TeamStatus)]
pub enum Status {
    Compliant,
    Drifted,
    Blocked,
    /// Not yet read under the policy in force or since the last write, or its last read failed.
    Unchecked,
    Unmanaged,
    Archived,
    Deleted,
}

impl Status {
    pub const ALL: [Self; 7] = [
        Self::Compliant,
        Self::Drifted,
        Self::Blocked,
        Self::Unchecked,
        Self::Unmanaged,
        Self::Archived,
        Self::Deleted,
    ];
    pub const EXISTING: &[Self] = Self::ALL.split_at(6).0;

    pub fn name(self) -> &'static str {
        match self {
            Self::Compliant => "compliant",
            Self::Drifted => "drifted",
            Self::Blocked => "blocked",
            Self::Unchecked => "unchecked",
            Self::Unmanaged => "unmanaged",
            Self::Archived => "archived",
            Self::Deleted => "deleted",
        }
    }

    /// Whether it holds only under the policy that the team was compared with.
    pub fn depends_on_policy(self) -> bool {
        matches!(self, Self::Compliant | Self::Drifted | Self::Blocked | Self::Unmanaged)
    }
}

/// The result of a team's last run. It is written only when it changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TeamState {
    pub id: TeamId,
    pub deleted: bool,
    pub snapshot: Snapshot,
    pub rules: Vec<String>,
    pub findings: Vec<Finding>,
    pub policy_version: u64,
    /// No whole read has yet shown the last write.
    #[serde(default)]
    pub unconfirmed: bool,
    /// False in a state of the first release, which is counted without its version and cannot be found by name.
    #[serde(default)]
    pub indexed: bool,
}

impl TeamState {
    /// Of a team that has never been read.
    pub fn blank(id: TeamId) -> Self {
        let (snapshot, rules, findings) = Default::default();
        Self { id, deleted: false, snapshot, rules, findings, policy_version: 0, unconfirmed: false, indexed: true }
    }

    /// As shown while this version of the policy is in force.
    pub fn status(&self, policy_version: u64) -> Status {
        let status = self.status_when_read();
        if status.depends_on_policy() && self.policy_version < policy_version { Status::Unchecked } else { status }
    }

    pub fn status_when_read(&self) -> Status {
        match self.unreadable() {
            _ if self.deleted => Status::Deleted,
            Some(finding) if finding.blocked.is_some() => Status::Blocked,
            Some(_) => Status::Unchecked,
            None if self.unconfirmed => Status::Unchecked,
            None if self.blocked().next().is_some() => Status::Blocked,
            None if self.snapshot.archived => Status::Archived,
            None if !self.findings.is_empty() => Status::Drifted,
            None if self.rules.is_empty() => Status::Unmanaged,
            None => Status::Compliant,
        }
    }

    pub fn unreadable(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.kind == Kind::Unreadable)
    }

    pub fn blocked(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.blocked.is_some())
    }
}
