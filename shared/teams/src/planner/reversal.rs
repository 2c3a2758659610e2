//! Which of a policy version's changes to one team can be reversed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::plan;
use crate::{
    checks::settings,
    model::{Change, ChangeAction, ChangeOutcome, Finding, Kind, Snapshot},
    policy::Policy,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = UndoVerdict)]
pub enum Verdict {
    Reverse,
    /// An undo has reversed it.
    Undone,
    /// A person or a later version has changed the same thing since.
    ChangedSince,
    /// The policy in force would make the change again.
    PolicyWouldRedo,
    /// An exception in force says to leave it as it is.
    Excused,
    /// Graph gave no clear answer, so the change may be someone else's.
    Uncertain,
    /// The team is archived or deleted.
    TeamClosed,
    /// Graph would not take the earlier value.
    CannotRestore,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = UndoItem)]
pub struct Reversal {
    /// The version's last change to this subject in this team.
    pub change: Change,
    pub verdict: Verdict,
    /// Why the last attempt to reverse it failed.
    pub error: Option<String>,
}

impl Reversal {
    /// The difference that a write is to correct.
    pub fn finding(&self) -> Finding {
        let Change { action, subject, before, after, app_name, .. } = self.change.clone();
        let kind = match action {
            ChangeAction::ChangeSetting => Kind::Setting,
            ChangeAction::RemoveApp => Kind::MissingApp,
            ChangeAction::InstallApp => Kind::ForbiddenApp,
        };
        Finding { enforced: true, app_name, ..Finding::new(kind, subject, before, after) }
    }
}

/// `changes` are one team's since the version was saved, oldest first. `team` is `None` if it is gone.
/// `overtaken` are the subjects that someone was seen to change after our last write.
pub fn reversals(
    version: u64,
    changes: &[Change],
    team: Option<&Snapshot>,
    overtaken: &BTreeSet<String>,
    in_force: &Policy,
    now: Timestamp,
) -> Vec<Reversal> {
    let mut last = BTreeMap::<_, usize>::new();
    for (place, change) in changes.iter().enumerate().filter(|(_, change)| change.may_be_work_of(version)) {
        if change.was_made() || last.get(&change.subject).is_none_or(|earlier| !changes[*earlier].was_made()) {
            last.insert(&change.subject, place);
        }
    }
    let reversal = |place: usize| {
        let change = &changes[place];
        let later = changes[place + 1..].iter().filter(|later| later.subject == change.subject);
        let (undos, others): (Vec<_>, Vec<_>) = later.partition(|later| later.undoes == Some(version));
        let verdict = match team.filter(|team| !team.archived) {
            Some(team) => judge(change, &undos, &others, team, overtaken, in_force, now),
            None => Verdict::TeamClosed,
        };
        let error = undos.last().filter(|_| verdict == Verdict::Reverse).and_then(|undo| undo.error.clone());
        Reversal { change: change.clone(), verdict, error }
    };
    last.into_values().map(reversal).collect()
}

fn judge(
    change: &Change,
    undos: &[&Change],
    others: &[&Change],
    team: &Snapshot,
    overtaken: &BTreeSet<String>,
    in_force: &Policy,
    now: Timestamp,
) -> Verdict {
    let is_as_left = team.shows(change, &change.after);
    let is_by_another = |later: &&Change| later.was_made() || later.may_be_work_of(later.policy_version);
    let would_be_redone = || {
        let mut reversed = team.clone();
        reversed.set(change, &change.before);
        let findings = plan(in_force, &change.team, &reversed, now).findings;
        findings.iter().any(|finding| finding.enforced && finding.subject.eq_ignore_ascii_case(&change.subject))
    };
    let is_excused = || {
        let findings = plan(in_force, &change.team, team, now).findings;
        findings
            .iter()
            .any(|finding| finding.excused.is_some() && finding.subject.eq_ignore_ascii_case(&change.subject))
    };
    if undos.iter().any(|undo| undo.outcome == ChangeOutcome::Applied) || (!undos.is_empty() && !is_as_left) {
        Verdict::Undone
    } else if !is_as_left
        || overtaken.contains(&change.subject)
        || undos.iter().any(|undo| undo.was_made())
        || others.iter().filter(|later| !later.may_be_work_of(change.policy_version)).any(is_by_another)
    {
        Verdict::ChangedSince
    } else if !change.was_made() {
        Verdict::Uncertain
    } else if change.action == ChangeAction::ChangeSetting && !settings::can_write(&change.subject, &change.before) {
        Verdict::CannotRestore
    } else if is_excused() {
        Verdict::Excused
    } else if would_be_redone() {
        Verdict::PolicyWouldRedo
    } else {
        Verdict::Reverse
    }
}
