//! `settings`: what members, guests and messages may do in a team.

use serde_json::{Value, json};
use tasan_graph::Settings;

use super::{Action, AnyOf, Check, Mistake, Resource, Step, decide};
use crate::{
    model::{Finding, Kind, Obstacle, Snapshot, is_same},
    policy::{Policy, Rule},
};

const RATING: &str = "giphyContentRating";
/// Graph shows it, but it is no property of the v1.0 team, so a write changes nothing.
const READ_ONLY: &str = "discoverySettings";

const GROUPS: [(&str, &[&str]); 5] = [
    (
        "memberSettings",
        &[
            "allowCreateUpdateChannels",
            "allowCreatePrivateChannels",
            "allowDeleteChannels",
            "allowAddRemoveApps",
            "allowCreateUpdateRemoveTabs",
            "allowCreateUpdateRemoveConnectors",
        ],
    ),
    ("guestSettings", &["allowCreateUpdateChannels", "allowDeleteChannels"]),
    (
        "messagingSettings",
        &[
            "allowUserEditMessages",
            "allowUserDeleteMessages",
            "allowOwnerDeleteMessages",
            "allowTeamMentions",
            "allowChannelMentions",
        ],
    ),
    ("funSettings", &["allowGiphy", RATING, "allowStickersAndMemes", "allowCustomMemes"]),
    (READ_ONLY, &["showInTeamsSearchAndSuggestions"]),
];

pub(super) struct TeamSettings;

impl Check for TeamSettings {
    fn validate(&self, rule: &Rule) -> Result<(), Mistake> {
        for (group, values) in &rule.settings {
            let known = names_in(group).map_err(|cause| Mistake { place: format!("settings.{group}"), cause })?;
            for (name, value) in values {
                check(known, name, value)
                    .map_err(|cause| Mistake { place: format!("settings.{group}.{name}"), cause })?;
            }
        }
        Ok(())
    }

    fn validate_subject(&self, subject: &str) -> Option<Result<(), String>> {
        let (group, name) = subject.split_once('.').filter(|(group, _)| group.to_lowercase().ends_with("settings"))?;
        Some(names_in(group).and_then(|known| check_name(known, name)))
    }

    fn permissions(&self, policy: &Policy) -> Vec<AnyOf> {
        const READ: &str = "TeamSettings.Read.All";
        // The write permission covers reading, but not subscribing.
        match policy.enforced_rules().any(|rule| rule.settings.keys().any(|group| group != READ_ONLY)) {
            true => vec![&[READ, "Team.ReadBasic.All"], &["TeamSettings.ReadWrite.All"]],
            false => vec![&[READ]],
        }
    }

    fn subscriptions(&self, _: &Policy) -> Vec<Resource> {
        vec![Resource { path: "/teams".into(), endpoint: "teams", is_encrypted: false }]
    }

    fn differences(&self, policy: &Policy, rules: &[&Rule], team: &Snapshot) -> Vec<Finding> {
        let wishes = decide(policy, rules, |rule| {
            let groups = rule.settings.iter();
            groups.flat_map(|(group, values)| values.iter().map(move |(name, value)| ((group, name), value.clone())))
        });
        let mut findings = Vec::new();
        for ((group, name), mut wish) in wishes {
            let subject = format!("{group}.{name}");
            let actual = team.setting(&subject);
            if !is_same(&actual, &wish.value) {
                wish.enforced &= group != READ_ONLY;
                let blocked = (wish.enforced && actual.is_null()).then_some(Obstacle::NotShown);
                findings.push(Finding { blocked, ..wish.finding(Kind::Setting, subject, actual) });
            }
        }
        findings
    }

    fn corrections(&self, _: &Policy, findings: &[Finding]) -> Vec<Step> {
        let (mut patch, mut own) = (Settings::new(), Vec::new());
        for finding in findings.iter().filter(|finding| finding.kind == Kind::Setting) {
            let Some((group, name)) = finding.subject.split_once('.') else { continue };
            patch.entry(group.into()).or_default().insert(name.into(), finding.expected.clone());
            own.push(finding.clone());
        }
        Vec::from_iter((!own.is_empty()).then_some(Step { action: Action::Patch(patch), findings: own }))
    }
}

/// Whether Graph would take this value for a setting such as `funSettings.allowGiphy`.
pub(crate) fn can_write(subject: &str, value: &Value) -> bool {
    let writable = subject.split_once('.').filter(|(group, _)| *group != READ_ONLY);
    writable.is_some_and(|(group, name)| names_in(group).and_then(|known| check(known, name, value)).is_ok())
}

pub(crate) fn schema() -> Value {
    let closed = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let value =
        |name| if name == RATING { json!({"enum": ["strict", "moderate"]}) } else { json!({"type": "boolean"}) };
    let group = |names: &[&'static str]| closed(names.iter().map(|name| (*name, value(*name))).collect());
    closed(GROUPS.iter().map(|(name, names)| (*name, group(names))).collect())
}

/// The settings of a group, or what is wrong with its name.
fn names_in(group: &str) -> Result<&'static [&'static str], String> {
    let found = GROUPS.iter().find(|(known, _)| *known == group).map(|(_, names)| *names);
    found.ok_or_else(|| format!("not a group of settings; {}", suggest(group, &GROUPS.map(|(known, _)| known))))
}

fn check_name(known: &[&str], name: &str) -> Result<(), String> {
    if known.contains(&name) {
        return Ok(());
    }
    Err(match GROUPS.iter().find(|(_, names)| names.contains(&name)) {
        Some((group, _)) => format!("this setting belongs in {group}"),
        None => format!("not a setting; {}", suggest(name, known)),
    })
}

fn check(known: &[&str], name: &str, value: &Value) -> Result<(), String> {
    check_name(known, name)?;
    match name {
        RATING if value != "strict" && value != "moderate" => Err(r#"must be "strict" or "moderate""#.into()),
        RATING => Ok(()),
        _ if value.is_boolean() => Ok(()),
        _ => Err("must be true or false, without quotes".into()),
    }
}

fn suggest(given: &str, known: &[&str]) -> String {
    const MOST_EDITS: usize = 3;
    let given: String = given.to_lowercase().chars().take(64).collect();
    let nearest = known.iter().map(|name| (strsim::damerau_levenshtein(&given, &name.to_lowercase()), name)).min();
    match nearest {
        Some((edits, name)) if edits <= MOST_EDITS => format!("did you mean {name}?"),
        _ => format!("expected one of {}", known.join(", ")),
    }
}
