//! Lists what differs between one team and the policy, and the calls that correct it. Pure.

mod reversal;

use jiff::Timestamp;
use tasan_graph::TeamId;
use wildmatch::WildMatch;

pub use self::reversal::{Reversal, Verdict, reversals};
pub use crate::checks::{Action, Step};
use crate::{
    checks,
    model::{Excuse, Finding, Snapshot},
    policy::{Policy, Rule, Selector},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The names of the rules that hold for the team.
    pub rules: Vec<String>,
    pub findings: Vec<Finding>,
}

fn matches(selector: &Selector, id: &TeamId, team: &Snapshot) -> bool {
    !selector.except.contains(id)
        && selector.ids.as_ref().is_none_or(|ids| ids.contains(id))
        && selector.visibility.is_none_or(|wanted| team.visibility.as_ref().is_some_and(|shown| wanted.is(shown)))
        && selector.name.as_ref().is_none_or(|pattern| name_matches(pattern, &team.name))
}

fn name_matches(pattern: &str, name: &str) -> bool {
    let spaced_alike = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    WildMatch::new_case_insensitive(&spaced_alike(pattern)).matches(&spaced_alike(name))
}

pub fn plan(policy: &Policy, id: &TeamId, team: &Snapshot, now: Timestamp) -> Plan {
    if team.archived {
        return Plan::default();
    }
    let holds = |rule: &&Rule| rule.selector.as_ref().is_none_or(|selector| matches(selector, id, team));
    let rules: Vec<_> = policy.rules.iter().filter(holds).collect();
    let excuse = |finding: Finding| match policy.exception(id, &finding.subject, now) {
        Some(exception) => {
            let excused = Some(Excuse { until: exception.until, reason: exception.reason.clone() });
            Finding { enforced: false, blocked: None, excused, ..finding }
        }
        None => finding,
    };
    let findings = checks::ALL.iter().flat_map(|check| check.differences(policy, &rules, team)).map(excuse).collect();
    Plan { rules: rules.iter().map(|rule| rule.name.clone()).collect(), findings }
}

/// The calls that correct these findings, in the order in which to make them.
pub fn steps(policy: &Policy, findings: &[Finding]) -> Vec<Step> {
    checks::ALL.iter().flat_map(|check| check.corrections(policy, findings)).collect()
}

#[cfg(test)]
mod tests;
