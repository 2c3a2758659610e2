//! Where the tenant falls short of the policy, for exit codes and for `tasan doctor`. No I/O.

use anyhow::{Result, ensure};
use tasan_teams::{
    api::{BrakeStatus, Overview, TeamView},
    model::Status,
};

use super::show::teams;
use crate::terminal::{plain, time};

pub const POLICY_TOO_NEW: &str = "a later release saved the policy, so this one enforces none of it";

/// Teams that have not been seen to keep what the policy enforces.
pub struct Unsettled {
    /// A read or a correction is on its way.
    pub pending: i64,
    /// The last read or correction failed.
    pub failed: i64,
}

impl Unsettled {
    pub fn of(overview: &Overview) -> Self {
        let unchecked = overview.counts.get(&Status::Unchecked).unwrap_or(&0) - overview.unreadable;
        let pending = unchecked.max(overview.uncorrected - overview.failing).max(0);
        Self { pending, failed: overview.unreadable + overview.failing }
    }
}

pub fn of_brake(overview: &Overview) -> Option<String> {
    let since = time(overview.brake.engaged_at?);
    let cause = overview.brake.cause.as_ref().map(|cause| {
        format!(", when version {} had taken apps from {}", cause.policy_version, teams(cause.teams as usize))
    });
    let (cause, version) = (cause.unwrap_or_default(), overview.policy_version.unwrap_or_default());
    Some(format!(
        "the brake stopped removals at {since}{cause}. Check `tasan teams changes`; \
         `tasan teams resume --version {version}` lets the version in force go on"
    ))
}

/// A warning if taking apps from this many teams will meet the brake.
pub fn of_removals(losing: usize, limit: u32, brake: &BrakeStatus) -> Option<String> {
    let (room, teams) = (limit.saturating_sub(brake.counted) as usize, teams(losing));
    match losing {
        1.. if brake.engaged => Some(format!("{teams} would lose an app, but the brake is engaged")),
        _ => (losing > room).then(|| format!("{teams} would lose an app, so the brake will stop after {room}")),
    }
}

pub fn of_teams(overview: &Overview) -> Vec<String> {
    let counts = [
        (overview.unreadable, "could not be read"),
        (overview.failing, "could not be corrected"),
        (Unsettled::of(overview).pending, "not yet seen to keep the policy"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    counts.map(|(count, what)| format!("{} {what}", teams(count as usize))).collect()
}

/// Fails unless every team was read, and shown to keep all that is enforced.
pub fn require_none(overview: &Overview) -> Result<()> {
    let mut causes = of_teams(overview);
    let passed_over =
        overview.sync.as_ref().map(|sync| sync.unread).filter(|unread| *unread > 0 && overview.unreadable == 0);
    causes.extend(passed_over.map(|unread| format!("the sync did not read {}; run it again", teams(unread))));
    let unlisted = overview.sync.as_ref().and_then(|sync| sync.error.as_ref());
    causes.extend(unlisted.map(|error| format!("the list of teams could not be read: {}", plain(error))));
    causes.extend(overview.policy_too_new.then(|| POLICY_TOO_NEW.into()));
    causes.extend(of_brake(overview));
    ensure!(causes.is_empty(), "{}", causes.join("; "));
    Ok(())
}

pub fn require_none_in(team: &TeamView) -> Result<()> {
    ensure!(!team.findings.iter().any(|finding| finding.enforced), "the team could not be corrected");
    ensure!(team.status != Status::Unchecked, "the team has not been seen to keep the policy");
    Ok(())
}
