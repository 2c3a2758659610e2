//! `min_owners` and `max_guests`, which are only ever reported.

use serde_json::json;

use super::{AnyOf, Check, Mistake, Resource, Wish};
use crate::{
    model::{Finding, Kind, Snapshot},
    policy::{Policy, Rule},
};

pub(super) struct Members;

/// A bound on how many members have some role.
struct Bound {
    kind: Kind,
    subject: &'static str,
    wanted: fn(&Rule) -> Option<u32>,
    counted: fn(&Snapshot) -> Option<u32>,
    is_met: fn(u32, u32) -> bool,
}

const BOUNDS: [Bound; 2] = [
    Bound {
        kind: Kind::TooFewOwners,
        subject: "owners",
        wanted: |rule| rule.min_owners,
        counted: |team| team.owners,
        is_met: |owners, least| owners >= least,
    },
    Bound {
        kind: Kind::TooManyGuests,
        subject: "guests",
        wanted: |rule| rule.max_guests,
        counted: |team| team.guests,
        is_met: |guests, most| guests <= most,
    },
];

fn bounds_in(policy: &Policy) -> impl Iterator<Item = &'static Bound> {
    BOUNDS.iter().filter(|bound| policy.rules.iter().any(|rule| (bound.wanted)(rule).is_some()))
}

impl Check for Members {
    fn validate(&self, _: &Rule) -> Result<(), Mistake> {
        Ok(())
    }

    fn validate_subject(&self, subject: &str) -> Option<Result<(), String>> {
        BOUNDS.iter().any(|bound| bound.subject.eq_ignore_ascii_case(subject)).then_some(Ok(()))
    }

    fn permissions(&self, policy: &Policy) -> Vec<AnyOf> {
        const READ: AnyOf = &["TeamMember.Read.All"];
        bounds_in(policy).take(1).map(|_| READ).collect()
    }

    fn subscriptions(&self, policy: &Policy) -> Vec<Resource> {
        let members = |_| Resource { path: "/teams/getAllMembers".into(), endpoint: "teams", is_encrypted: false };
        bounds_in(policy).take(1).map(members).collect()
    }

    fn reads_members(&self, policy: &Policy, team: &Snapshot) -> bool {
        bounds_in(policy).any(|bound| (bound.counted)(team).is_none())
    }

    fn differences(&self, _: &Policy, rules: &[&Rule], team: &Snapshot) -> Vec<Finding> {
        let finding = |bound: &Bound| {
            let (rule, wanted) = rules.iter().rev().find_map(|&rule| Some((rule, (bound.wanted)(rule)?)))?;
            let counted = (bound.counted)(team);
            if counted.is_some_and(|counted| (bound.is_met)(counted, wanted)) {
                return None;
            }
            let wish = Wish { value: json!(wanted), rule, enforced: false };
            let detail = counted.is_none().then(|| "they have not been counted".into());
            Some(Finding { detail, ..wish.finding(bound.kind, bound.subject.into(), json!(counted)) })
        };
        BOUNDS.iter().filter_map(finding).collect()
    }
}
