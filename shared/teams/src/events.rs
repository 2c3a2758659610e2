//! The events that follow from a change of a team's state, or of the brake.

use serde_json::json;
use tasan_events::{Event, Kind};

use crate::model::{self, Brake, Finding, TeamState, is_same};

/// One change of a team raises each at most once.
pub(crate) const OF_A_TEAM: [Kind; 3] = [Kind::TeamDrifted, Kind::TeamCorrected, Kind::TeamBlocked];

fn differences(state: Option<&TeamState>) -> impl Iterator<Item = &Finding> {
    let findings = state.into_iter().flat_map(|state| &state.findings);
    findings.filter(|finding| finding.kind != model::Kind::Unreadable && finding.excused.is_none())
}

fn is_about_the_same(one: &Finding, other: &Finding) -> bool {
    (one.kind, &one.subject) == (other.kind, &other.subject)
}

pub(crate) fn new_differences<'a>(before: Option<&TeamState>, after: &'a TeamState) -> Vec<&'a Finding> {
    differences(Some(after)).filter(|new| !differences(before).any(|old| is_about_the_same(old, new))).collect()
}

pub(crate) fn newly_blocked<'a>(before: Option<&TeamState>, after: &'a TeamState) -> Vec<&'a Finding> {
    let known: Vec<_> = before.into_iter().flat_map(TeamState::blocked).map(|old| &old.subject).collect();
    after.blocked().filter(|finding| !known.contains(&&finding.subject)).collect()
}

/// A finding also goes when the policy changes or the team is deleted, and that is no correction.
fn is_corrected(old: &Finding, state: &TeamState) -> bool {
    let (team, limit) = (&state.snapshot, old.expected.as_u64());
    let has_app = || team.apps.iter().any(|app| app.as_str().eq_ignore_ascii_case(&old.subject));
    let is_as_expected = match old.kind {
        model::Kind::Setting => is_same(&team.setting(&old.subject), &old.expected),
        model::Kind::ForbiddenApp => !has_app(),
        model::Kind::MissingApp => has_app(),
        model::Kind::TooFewOwners => team.owners.zip(limit).is_some_and(|(owners, least)| u64::from(owners) >= least),
        model::Kind::TooManyGuests => team.guests.zip(limit).is_some_and(|(guests, most)| u64::from(guests) <= most),
        model::Kind::Unreadable => false,
    };
    is_as_expected && !state.deleted && !state.findings.iter().any(|finding| is_about_the_same(finding, old))
}

pub(crate) fn of_team(before: Option<&TeamState>, after: &TeamState) -> Vec<Event> {
    let settled = |old: &Finding| Finding { blocked: None, detail: None, ..old.clone() };
    let corrected: Vec<_> = differences(before).filter(|old| is_corrected(old, after)).map(settled).collect();
    let found = [new_differences(before, after), corrected.iter().collect(), newly_blocked(before, after)];
    let event = |(kind, findings): (Kind, Vec<&Finding>)| {
        Event::new(kind, json!({"team": after.id, "name": after.snapshot.name, "findings": findings}))
    };
    OF_A_TEAM.into_iter().zip(found).filter(|(_, findings)| !findings.is_empty()).map(event).collect()
}

pub(crate) fn of_brake(before: &Brake, after: &Brake) -> Vec<Event> {
    let cause = after.cause.as_ref().filter(|_| before.engaged_at.is_none() && after.engaged_at.is_some());
    Vec::from_iter(cause.map(|cause| Event::new(Kind::TeamsBrake, json!({"policy_version": cause.policy_version}))))
}
