//! How the Teams half reaches a user of the reminders half, which it may not import.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Result, Table, digest, table::Key};

/// Asks the reminders half to tell a user about something in the Teams half. Send it on [`crate::Queue::Normal`].
///
/// Notices with the same `key` give one push.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    TeamBlocked { user: String, team: String, key: String },
    TeamsBrake { user: String, policy_version: u64, key: String },
}

/// A notice as the user gets it.
pub struct NoticePush {
    pub user: String,
    pub key: String,
    pub title: String,
    pub body: String,
    pub data: Vec<(String, Value)>,
}

impl Notice {
    pub fn into_push(self) -> NoticePush {
        match self {
            Self::TeamBlocked { user, team, key } => NoticePush {
                user,
                key,
                title: "A team needs attention".into(),
                body: format!("Team {team} cannot be brought back to the policy."),
                data: vec![("team".into(), team.into())],
            },
            Self::TeamsBrake { user, policy_version, key } => NoticePush {
                user,
                key,
                title: "The brake has stopped app removals".into(),
                body: format!(
                    "Teams policy version {policy_version} reached its limit of removals. Check the changes, then \
                     release the brake."
                ),
                data: vec![("policy_version".into(), policy_version.into())],
            },
        }
    }

    /// Whether the reminders half has this user.
    pub async fn can_reach(table: &Table, user: &str) -> Result<bool> {
        Ok(table.row(&Key::new(format!("user#{}", digest::of(&[user])), "user")).await?.is_some())
    }
}
