//! A team, and how Graph shows it.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::TENANT_ID;

const PLANNER: &str = "com.microsoft.teamspace.tab.planner";
const ONENOTE: &str = "0d820ecd-def2-4297-adad-78056cde7c78";
const HELPDESK: &str = "a1b2c3d4-0000-4000-8000-00000000000a";
const MEME_MAKER: &str = "a1b2c3d4-0000-4000-8000-00000000000b";
const STANDUP: &str = "a1b2c3d4-0000-4000-8000-00000000000c";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FakeTeam {
    pub name: String,
    pub visibility: String,
    pub archived: bool,
    pub owners: u32,
    pub guests: u32,
    /// Whether reading the team gives its member counts.
    pub summary: bool,
    /// Catalog ids.
    pub apps: BTreeSet<String>,
    /// Apps that cannot be removed, with the status that an attempt gets.
    pub pinned: BTreeMap<String, u16>,
    pub settings: Value,
}

impl Default for FakeTeam {
    fn default() -> Self {
        let settings = json!({
            "memberSettings": {
                "allowCreateUpdateChannels": true, "allowCreatePrivateChannels": true, "allowDeleteChannels": true,
                "allowAddRemoveApps": true, "allowCreateUpdateRemoveTabs": true,
                "allowCreateUpdateRemoveConnectors": true
            },
            "guestSettings": {"allowCreateUpdateChannels": false, "allowDeleteChannels": false},
            "messagingSettings": {
                "allowUserEditMessages": true, "allowUserDeleteMessages": true, "allowOwnerDeleteMessages": true,
                "allowTeamMentions": true, "allowChannelMentions": true
            },
            "funSettings": {
                "allowGiphy": true, "giphyContentRating": "moderate", "allowStickersAndMemes": true,
                "allowCustomMemes": true
            },
            "discoverySettings": {"showInTeamsSearchAndSuggestions": true}
        });
        Self {
            name: "Team".into(),
            visibility: "private".into(),
            archived: false,
            owners: 2,
            guests: 0,
            summary: true,
            apps: BTreeSet::new(),
            pinned: BTreeMap::new(),
            settings,
        }
    }
}

impl FakeTeam {
    /// Catalog ids of the apps that have a display name here.
    pub const PLANNER: &str = PLANNER;
    pub const HELPDESK: &str = HELPDESK;
    pub const MEME_MAKER: &str = MEME_MAKER;
    /// It asks for a resource-specific permission.
    pub const STANDUP: &str = STANDUP;

    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn with_apps(mut self, apps: &[&str]) -> Self {
        self.apps.extend(apps.iter().map(|app| app.to_string()));
        self
    }

    pub(crate) fn resource(&self, id: &str) -> Value {
        let mut team = self.settings.clone();
        team["id"] = json!(id);
        team["displayName"] = json!(self.name);
        team["description"] = Value::Null;
        team["visibility"] = json!(self.visibility);
        team["isArchived"] = json!(self.archived);
        team["tenantId"] = json!(TENANT_ID);
        if self.summary {
            team["summary"] = json!({"ownersCount": self.owners, "membersCount": 3, "guestsCount": self.guests});
        }
        team
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = Value> {
        let kinds: [(&[&str], u32); 3] = [(&["owner"], self.owners), (&[], 3), (&["guest"], self.guests)];
        let all = kinds.into_iter().flat_map(|(roles, count)| (0..count).map(move |_| roles));
        all.enumerate().map(|(number, roles)| {
            json!({"@odata.type": "#microsoft.graph.aadUserConversationMember", "id": format!("m{number}"), "roles": roles})
        })
    }

    /// Takes a PATCH body whole, or says what is wrong with it.
    pub(crate) fn patch(&mut self, body: &Value) -> Result<(), String> {
        let mut settings = self.settings.clone();
        for (group, fields) in body.as_object().ok_or("the body is not an object")? {
            for (name, value) in fields.as_object().ok_or(format!("{group} is not an object"))? {
                let slot = settings.get_mut(group).and_then(|group| group.get_mut(name));
                let slot = slot.ok_or(format!("{group}.{name} does not exist"))?;
                let rating = value == "strict" || value == "moderate";
                if !(if name == "giphyContentRating" { rating } else { value.is_boolean() }) {
                    return Err(format!("{value} is no value for {group}.{name}"));
                }
                // It is no property of the v1.0 team, and Graph takes a write to it without a word.
                if group != "discoverySettings" {
                    *slot = value.clone();
                }
            }
        }
        self.settings = settings;
        Ok(())
    }
}

/// The id of the team with this number. Ids are spread out, as real ones are.
pub fn team_id(number: usize) -> String {
    let spread = (number as u32).wrapping_add(1).wrapping_mul(0x9e37_79b1);
    format!("{spread:08x}-7ea3-4000-8000-{number:012x}")
}

pub fn installation_id(team: &str, app: &str) -> String {
    BASE64_STANDARD.encode(format!("{team}##{app}"))
}

/// The team cannot be told from it.
pub(crate) fn opaque_installation_id(team: &str, app: &str) -> String {
    BASE64_STANDARD.encode(format!("{}{app}", tasan_base::digest::of(&[team])))
}

/// The app of one of this team's installation ids, of either kind, also after the app has gone.
pub(crate) fn installed_as(team: &str, installation: &str) -> Option<String> {
    let decoded = String::from_utf8(BASE64_STANDARD.decode(installation).ok()?).ok()?;
    let starts = [format!("{team}##"), tasan_base::digest::of(&[team])];
    starts.iter().find_map(|start| decoded.strip_prefix(start)).map(str::to_owned)
}

impl crate::Options {
    pub(crate) fn installation_id(&self, team: &str, app: &str) -> String {
        if self.opaque_ids { opaque_installation_id(team, app) } else { installation_id(team, app) }
    }
}

pub(crate) fn installation(id: String, app: &str, expanded: bool) -> Value {
    if !expanded {
        return json!({"id": id});
    }
    let name = match app {
        PLANNER => "Planner",
        ONENOTE => "OneNote",
        HELPDESK => "Helpdesk",
        MEME_MAKER => "Meme Maker",
        STANDUP => "Standup",
        other => other,
    };
    json!({
        "id": id,
        "teamsApp": {"id": app, "externalId": null, "displayName": name, "distributionMethod": "store"},
        "teamsAppDefinition": {"teamsAppId": app, "displayName": name, "version": "1.0", "publishingState": "published"}
    })
}

/// One item of a notification about a team.
pub fn team_notification(team: &str, change_type: &str, client_state: &str) -> Value {
    item(&format!("teams('{team}')"), "Team", change_type, client_state)
}

/// One item of a notification about an app in a team.
pub fn app_notification(team: &str, app: &str, change_type: &str, client_state: &str) -> Value {
    let resource = format!("appCatalogs/teamsApps('{app}')/installations('{}')", installation_id(team, app));
    item(&resource, "teamsAppInstallation", change_type, client_state)
}

pub(crate) fn item(resource: &str, kind: &str, change_type: &str, client_state: &str) -> Value {
    json!({
        "subscriptionId": "f4ce0000-0000-4000-8000-000000000000",
        "subscriptionExpirationDateTime": "2030-01-01T10:30:34.9097561-08:00",
        "changeType": change_type,
        "clientState": client_state,
        "tenantId": TENANT_ID,
        "resource": resource,
        "resourceData": {"id": "1612289765949", "@odata.type": format!("#Microsoft.Graph.{kind}"), "@odata.id": resource}
    })
}

pub(crate) fn examples() -> Vec<FakeTeam> {
    vec![
        FakeTeam::named("Project Aurora").with_apps(&[ONENOTE, PLANNER, HELPDESK]),
        FakeTeam::named("Project Borealis").with_apps(&[ONENOTE, MEME_MAKER]),
        FakeTeam { owners: 1, ..FakeTeam::named("Finance").with_apps(&[ONENOTE, PLANNER]) },
        FakeTeam {
            visibility: "public".into(),
            guests: 3,
            ..FakeTeam::named("Coffee corner").with_apps(&[ONENOTE, MEME_MAKER])
        },
        FakeTeam { archived: true, ..FakeTeam::named("Project Comet").with_apps(&[ONENOTE]) },
    ]
}
