//! An entry of the audit list.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_graph::TeamId;
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TeamChange)]
pub struct Change {
    pub id: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    #[schema(value_type = String, format = "uuid")]
    pub team: TeamId,
    pub team_name: String,
    pub action: ChangeAction,
    /// A catalog id, or a setting such as `funSettings.allowGiphy`.
    pub subject: String,
    /// The display name of the app.
    pub app_name: Option<String>,
    /// For an app, whether it was installed.
    pub before: Value,
    pub after: Value,
    pub rule: Option<String>,
    pub policy_version: u64,
    /// The name of the key that saved this version.
    pub policy_saved_by: Option<String>,
    pub trigger: Trigger,
    /// The name of the key that asked for a manual sync of this team, or for the undo.
    pub requested_by: Option<String>,
    /// The policy version whose change this reverses.
    pub undoes: Option<u64>,
    pub outcome: ChangeOutcome,
    pub error: Option<String>,
    /// Graph's id of the request, for Microsoft's support.
    pub request_id: Option<String>,
}

impl Change {
    /// Whether Graph took it, as far as is known.
    pub fn was_made(&self) -> bool {
        matches!(self.outcome, ChangeOutcome::Applied | ChangeOutcome::Accepted)
    }

    /// Whether this version of the policy made it, or may have.
    pub fn may_be_work_of(&self, version: u64) -> bool {
        let may_be_made = self.was_made() || self.outcome == ChangeOutcome::Unknown;
        may_be_made && self.policy_version == version && self.undoes.is_none()
    }
}

/// How our last write left one subject of a team.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Left {
    pub action: ChangeAction,
    pub value: Value,
    /// A read has shown something else since, so what is there now is someone else's.
    pub is_overtaken: bool,
}

impl Left {
    pub fn by(change: &Change) -> Self {
        Self { action: change.action, value: change.after.clone(), is_overtaken: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TeamChangeAction)]
pub enum ChangeAction {
    ChangeSetting,
    RemoveApp,
    InstallApp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TeamChangeOutcome)]
pub enum ChangeOutcome {
    /// Graph took it, and no read has shown it yet.
    Accepted,
    /// A later read showed it.
    Applied,
    /// Graph took it, and went on showing the team without it.
    NotHeld,
    /// Someone else had just made the same change.
    AlreadyDone,
    Refused,
    /// Graph did not take it this time.
    Failed,
    /// No clear answer came, so it may have been made.
    Unknown,
}

/// In rising order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TeamChangeTrigger)]
pub enum Trigger {
    Retry,
    Sync,
    Undo,
    ExceptionEnded,
    Notification,
    Manual,
}
