//! The kinds of rule. Each has one module, and a new kind needs only that, its field in the policy and its findings.

mod apps;
mod members;
pub(crate) mod settings;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tasan_graph::{AppId, Settings};

use crate::{
    model::{Finding, Kind, Snapshot},
    policy::{Policy, Rule},
};

/// Settings come first, since they can stop members from adding an app again.
pub(crate) const ALL: [&dyn Check; 3] = [&settings::TeamSettings, &members::Members, &apps::Apps];

/// Application permissions of which any one will do, the least first.
pub(crate) type AnyOf = &'static [&'static str];

pub(crate) trait Check: Sync {
    fn validate(&self, rule: &Rule) -> Result<(), Mistake>;

    /// Whether an exception's subject is right. `None` if it is not of this kind.
    fn validate_subject(&self, subject: &str) -> Option<Result<(), String>>;

    fn permissions(&self, policy: &Policy) -> Vec<AnyOf>;

    fn subscriptions(&self, policy: &Policy) -> Vec<Resource>;

    /// Whether the members must be listed. The team itself and its apps are always read.
    fn reads_members(&self, _policy: &Policy, _team: &Snapshot) -> bool {
        false
    }

    /// `rules` are those that hold for the team.
    fn differences(&self, policy: &Policy, rules: &[&Rule], team: &Snapshot) -> Vec<Finding>;

    /// The calls that correct those of `findings` that are of this kind.
    fn corrections(&self, _policy: &Policy, _findings: &[Finding]) -> Vec<Step> {
        Vec::new()
    }
}

/// Something to subscribe to.
pub(crate) struct Resource {
    pub path: String,
    /// The last segment of its notification URL.
    pub endpoint: &'static str,
    pub is_encrypted: bool,
}

/// One call to Graph.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Patch(Settings),
    Remove(AppId),
    /// With the resource-specific permissions that it may be granted, if the rule lists any.
    Install(AppId, Option<BTreeSet<String>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// What the call corrects.
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Mistake {
    /// A path such as `rules[0].apps`.
    pub place: String,
    pub cause: String,
}

impl Mistake {
    pub(crate) fn within(self, outer: &str) -> Self {
        Self { place: format!("{outer}.{}", self.place), ..self }
    }
}

pub(crate) fn require(holds: bool, place: &str, cause: impl FnOnce() -> String) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err(Mistake { place: place.into(), cause: cause() }) }
}

/// What the policy needs and `granted` lacks, each by the name of the least permission that would do.
pub fn missing_permissions(policy: &Policy, granted: &[String]) -> Vec<String> {
    let needs = ALL.iter().flat_map(|check| check.permissions(policy));
    let missing = needs.filter(|enough| !granted.iter().any(|permission| enough.contains(&permission.as_str())));
    missing.map(|enough| enough[0].to_owned()).collect()
}

/// What the deciding rule wants of one subject.
struct Wish<'a> {
    value: Value,
    rule: &'a Rule,
    enforced: bool,
}

impl Wish<'_> {
    fn finding(self, kind: Kind, subject: String, actual: Value) -> Finding {
        let (rule, enforced) = (Some(self.rule.name.clone()), self.enforced);
        Finding { rule, enforced, ..Finding::new(kind, subject, self.value, actual) }
    }
}

/// A later rule overrides an earlier one, but a reporting rule never cancels an enforced one.
fn decide<'a, Subject: Ord, Wants: IntoIterator<Item = (Subject, Value)>>(
    policy: &Policy,
    rules: &[&'a Rule],
    wants: impl Fn(&'a Rule) -> Wants,
) -> BTreeMap<Subject, Wish<'a>> {
    let mut wishes = BTreeMap::<_, Wish>::new();
    for &rule in rules {
        let enforced = policy.enforces(rule);
        for (subject, value) in wants(rule) {
            if enforced || wishes.get(&subject).is_none_or(|earlier| !earlier.enforced) {
                wishes.insert(subject, Wish { value, rule, enforced });
            }
        }
    }
    wishes
}
