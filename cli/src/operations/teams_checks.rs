//! What `tasan doctor` makes of the Teams half's state. No I/O.

use itertools::Itertools;
use jiff::SignedDuration;
use tasan_teams::api::Overview;

use super::{
    checks::{Check, State, dead_letters, recurring},
    status::TeamsState,
};
use crate::teams::shortfall;

/// A few missed runs.
const UPKEEP_OVERDUE: SignedDuration = SignedDuration::from_mins(50);

pub fn of_teams(TeamsState { overview, queues }: &TeamsState) -> Vec<Check> {
    let mut checks = Vec::new();
    match &overview.graph {
        None => checks.push(
            Check::new("Graph", State::Warn, "it has not been tried yet")
                .mend("Run `tasan teams sync`, which tries it at once."),
        ),
        Some(graph) => {
            let access = match &graph.error {
                Some(error) => Check::new("Graph", State::Fail, error),
                None => Check::new("Graph", State::Ok, "it signs the app in"),
            };
            let advice = "Check GraphTenantId and GraphClientId, and that the secret in GraphSecret has not expired. \
                Then run `tasan teams sync`.";
            checks.push(access.mend(advice));
            checks.push(permissions(graph.permissions.is_some(), &overview.missing_permissions));
            checks.push(subscriptions(overview));
            checks.push(recurring("Upkeep", "upkeep", Some(graph.checked_at), overview.now, UPKEEP_OVERDUE));
        }
    }
    let stuck = overview.sync.as_ref().and_then(|sync| sync.error.as_ref());
    checks.extend(stuck.map(|error| {
        Check::new("Sync", State::Fail, error).mend("It goes on by itself once the app can list the teams.")
    }));
    checks.push(compliance(overview));
    checks.extend(overview.policy_too_new.then(|| {
        Check::new("Policy", State::Fail, shortfall::POLICY_TOO_NEW)
            .mend("Deploy that release, or apply the policy again.")
    }));
    checks.extend(overview.notify_missing.then(|| {
        Check::new("Notices", State::Fail, "the policy's `notify` user no longer exists")
            .mend("Name another user in the policy, and apply it.")
    }));
    let brake = match shortfall::of_brake(overview) {
        Some(cause) => Check::new("Brake", State::Fail, cause),
        None => Check::new("Brake", State::Ok, "off"),
    };
    checks.push(brake.mend("If the policy was wrong, correct it or run `tasan teams rollback` before you resume."));
    checks.push(dead_letters("Teams queues", queues));
    checks
}

fn compliance(overview: &Overview) -> Check {
    let state = match shortfall::Unsettled::of(overview) {
        unsettled if unsettled.failed > 0 => State::Fail,
        unsettled if unsettled.pending > 0 => State::Warn,
        _ => return Check::new("Compliance", State::Ok, "no known team is unread or waits for a correction"),
    };
    Check::new("Compliance", state, shortfall::of_teams(overview).join("; "))
        .mend("`tasan teams status` names each cause. An exception in the policy excuses what cannot be corrected.")
}

fn permissions(are_known: bool, missing: &[String]) -> Check {
    let (state, detail) = match missing {
        _ if !are_known => (State::Skipped, "no token has shown them".into()),
        [] => (State::Ok, "the app has what the policy needs".into()),
        _ => (State::Fail, format!("not granted: {}", missing.join(", "))),
    };
    Check::new("Permissions", state, detail)
        .mend("Add them to the Entra app as application permissions, and grant admin consent.")
}

fn subscriptions(overview: &Overview) -> Check {
    let lapsed = overview.subscriptions.iter().filter(|watch| !watch.is_live(overview.now));
    let lapsed = lapsed.map(|it| format!("{} ({})", it.resource, it.error.as_deref().unwrap_or("lapsed"))).join("; ");
    let (state, detail) = match overview.subscriptions.len() {
        0 => (State::Warn, "none, so only syncs find drift".into()),
        count if lapsed.is_empty() => (State::Ok, format!("{count} live")),
        _ => (State::Fail, format!("not live: {lapsed}")),
    };
    Check::new("Subscriptions", state, detail)
        .mend("Graph must sign the app in and reach the stack's URL. Then `tasan teams sync` subscribes again.")
}
