//! The parts of Graph's resources that tasan reads. Unknown fields and values are accepted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AppId, Certificate};

/// Values by group and name, such as `funSettings` and `allowGiphy`.
pub type Settings = BTreeMap<String, BTreeMap<String, Value>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Team {
    pub name: String,
    pub visibility: Option<String>,
    pub archived: bool,
    /// These two are absent when Graph left out the team's summary.
    pub owners: Option<u32>,
    pub guests: Option<u32>,
    pub settings: Settings,
}

impl Team {
    pub(crate) fn read(mut fields: BTreeMap<String, Value>) -> Self {
        let mut text = |name| fields.remove(name).and_then(|value| value.as_str().map(str::to_owned));
        let (name, visibility) = (text("displayName").unwrap_or_default(), text("visibility"));
        let archived = fields.get("isArchived") == Some(&Value::Bool(true));
        let count = |name| fields.get("summary")?.get(name)?.as_u64()?.try_into().ok();
        let (owners, guests) = (count("ownersCount"), count("guestsCount"));
        let groups = fields.into_iter().filter_map(|(name, value)| match value {
            Value::Object(group) if name.ends_with("Settings") => Some((name, group.into_iter().collect())),
            _ => None,
        });
        Self { name, visibility, archived, owners, guests, settings: groups.collect() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installation {
    /// What a removal must name; the catalog id is refused there.
    pub id: String,
    pub app: AppId,
    pub name: Option<String>,
}

impl Installation {
    /// An entry without a usable catalog id is one that no policy can name.
    pub(crate) fn read(entry: &Value) -> Option<Self> {
        let text = |pointers: [&str; 2]| pointers.into_iter().find_map(|pointer| entry.pointer(pointer)?.as_str());
        Some(Self {
            id: entry["id"].as_str()?.to_owned(),
            app: text(["/teamsApp/id", "/teamsAppDefinition/teamsAppId"])?.parse().ok()?,
            name: text(["/teamsApp/displayName", "/teamsAppDefinition/displayName"]).map(str::to_owned),
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Member {
    roles: Option<Vec<String>>,
}

impl Member {
    /// `owner` or `guest`.
    pub fn has_role(&self, role: &str) -> bool {
        self.roles.iter().flatten().any(|held| held.eq_ignore_ascii_case(role))
    }
}

/// A resource-specific permission: one that an app gets in the team where it is installed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permission {
    #[serde(rename = "permissionValue")]
    pub name: String,
    /// `application` or `delegated`.
    #[serde(rename = "permissionType")]
    pub kind: String,
}

impl Permission {
    /// What a catalog entry's published version asks for.
    pub(crate) fn asked_by(app: &Value) -> Option<Vec<Self>> {
        let is_published = |version: &&Value| version["publishingState"].as_str().is_none_or(|it| it == "published");
        let version = app["appDefinitions"].as_array()?.iter().rfind(is_published)?;
        match &version["authorization"]["requiredPermissionSet"]["resourceSpecificPermissions"] {
            Value::Null => Some(Vec::new()),
            asked => Vec::deserialize(asked).ok(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub id: String,
    pub resource: String,
    pub notification_url: Option<String>,
    pub expiration_date_time: Timestamp,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewSubscription<'a> {
    pub resource: &'a str,
    pub change_type: &'a str,
    pub notification_url: &'a str,
    pub lifecycle_notification_url: &'a str,
    pub expiration_date_time: Timestamp,
    pub client_state: &'a str,
    /// With a certificate, Graph sends the changed resource, encrypted.
    #[serde(flatten)]
    pub certificate: Option<&'a Certificate>,
}

/// Graph accepted a write.
#[derive(Debug)]
pub struct Receipt {
    pub request_id: Option<String>,
}
