//! How a team differs from the policy.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FindingKind)]
pub enum Kind {
    Setting,
    ForbiddenApp,
    MissingApp,
    TooFewOwners,
    TooManyGuests,
    /// The team could not be read.
    Unreadable,
}

/// Why an enforced difference stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// Graph turned the call down.
    Refused,
    /// Graph installs no app in a team without an owner.
    NoOwner,
    Brake,
    /// It was corrected again and again within an hour.
    KeepsReturning,
    /// Graph has failed for a quarter of an hour. The attempts go on.
    KeepsFailing,
    /// Graph did not show the setting, so a change could not be checked.
    NotShown,
    /// Graph accepts the change, and goes on showing the team without it.
    NotHeld,
    /// The app asks for resource-specific permissions that the rule does not list.
    NeedsConsent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: Kind,
    /// A catalog id, a setting such as `funSettings.allowGiphy`, `owners`, `guests` or `team`.
    pub subject: String,
    /// The display name of the app, once it has been seen in this team.
    pub app_name: Option<String>,
    pub rule: Option<String>,
    /// For an app, whether it should be installed.
    pub expected: Value,
    pub actual: Value,
    /// False when it is only reported, or excused.
    pub enforced: bool,
    pub blocked: Option<Obstacle>,
    pub detail: Option<String>,
    pub excused: Option<Excuse>,
}

/// The exception under which a finding is left alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = FindingExcuse)]
pub struct Excuse {
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub reason: String,
}

impl Finding {
    /// The subject of a team that cannot be read.
    pub const TEAM: &str = "team";

    /// The `detail` of a finding whose correction Graph has taken.
    pub const WRITTEN: &str = "written, and not yet shown by a read";

    pub fn new(kind: Kind, subject: String, expected: Value, actual: Value) -> Self {
        let (rule, app_name, blocked, detail, excused) = Default::default();
        Self { kind, subject, app_name, rule, expected, actual, enforced: false, blocked, detail, excused }
    }

    pub fn unreadable(blocked: Option<Obstacle>, detail: String) -> Self {
        let finding = Self::new(Kind::Unreadable, Self::TEAM.into(), Value::Null, Value::Null);
        Self { blocked, detail: Some(detail), ..finding }
    }

    /// Whether a write is to correct it.
    pub fn is_written(&self) -> bool {
        self.enforced && self.blocked.is_none()
    }

    /// Whether the last attempt to correct it failed, or was held back.
    pub fn has_failed(&self) -> bool {
        let has_error = self.detail.as_ref().is_some_and(|detail| detail != Self::WRITTEN);
        self.enforced && (self.blocked.is_some() || has_error)
    }
}
