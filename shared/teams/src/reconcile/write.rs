//! One write to Graph, which is on the audit list before it is made.

use std::{collections::BTreeSet, time::Duration};

use tasan_graph::{AppId, Error as GraphError, Permission, Receipt, TeamId};
use tasan_platform::{Result, random, table::Write};

use super::{read::Reading, run::Run};
use crate::{
    model::{Change, ChangeAction, ChangeOutcome, Finding, Obstacle, OpenWrite, Trigger, UndoRequest},
    paced::{Paced, Stop},
    planner::{Action, Step},
    store::Entry,
};

/// A write that got no answer may still be running, and the next call must not overlap it.
pub(super) const WAIT_AFTER_DOUBT: Duration = Duration::from_secs(10);

pub(super) enum Ending {
    /// A read is to confirm it.
    Written,
    /// It may be an outage in disguise.
    Refused(GraphError),
    Blocked(Obstacle, String),
    Failed(GraphError),
    /// This step must wait, and the others need not.
    Postponed,
    Interrupted,
}

impl Run<'_> {
    pub(super) async fn write(
        &mut self,
        graph: &mut Paced<'_>,
        step: &Step,
        reading: &Reading,
        undo: Option<&UndoRequest>,
    ) -> Result<Ending, Stop> {
        let mut consent = Vec::new();
        if let Action::Install(app, Some(listed)) = &step.action {
            consent = permissions_asked(graph, app).await?.unwrap_or_else(|| as_application_permissions(listed));
            let is_listed = |asked: &Permission| listed.iter().any(|name| name.eq_ignore_ascii_case(&asked.name));
            let unlisted: Vec<_> = consent.iter().filter(|asked| !is_listed(asked)).cloned().collect();
            if !unlisted.is_empty() {
                return Ok(needs_consent(&unlisted));
            }
        }
        // Before the turn, since nothing slow may come between a turn and its call.
        let mut changes = self.describe(step, &reading.snapshot.name, undo);
        self.audit(&changes, Entry::write).await?;
        let turn = match step.action {
            Action::Patch(_) => graph.turn().await,
            Action::Install(..) | Action::Remove(_) => graph.apps_turn(matches!(step.action, Action::Remove(_))).await,
        };
        if turn.is_err() {
            self.audit(&changes, Entry::retract).await?;
        }
        let session = turn?;
        let answer = match &step.action {
            Action::Patch(settings) => session.patch_settings(self.team, settings).await,
            Action::Install(app, _) => session.install(self.team, app, &consent).await,
            Action::Remove(app) => {
                let installation = reading.installations.iter().find(|installation| installation.app == *app);
                session.uninstall(self.team, installation.map_or("", |installation| &installation.id)).await
            }
        };
        let now = self.teams.now();
        let (outcome, ending) = self.judge(graph, &step.action, &answer, reading).await;
        for change in &mut changes {
            change.outcome = outcome;
            change.error = answer.as_ref().err().map(GraphError::to_string);
            change.request_id = match &answer {
                Ok(receipt) => receipt.request_id.clone(),
                Err(GraphError::Refused(reply)) => reply.request_id.clone(),
                Err(_) => None,
            };
        }
        self.audit(&changes, Entry::write).await?;
        if matches!(ending, Ending::Written) {
            (self.has_written, graph.deadline) = (true, self.deadlines.usual);
            self.timing.repairs.extend(changes.iter().map(|change| (change.subject.clone(), now)));
        }
        if matches!(ending, Ending::Written) || outcome == ChangeOutcome::Unknown {
            self.timing.open_writes.extend(changes.into_iter().map(|change| OpenWrite::new(change, now)));
        }
        Ok(ending)
    }

    /// As `unknown`, which is what stays true if the function dies during the call.
    fn describe(&self, step: &Step, team_name: &str, undo: Option<&UndoRequest>) -> Vec<Change> {
        let describe = |finding: &Finding| Change {
            id: random::token(9),
            at: self.teams.now(),
            team: self.team.clone(),
            team_name: team_name.to_owned(),
            action: match step.action {
                Action::Patch(_) => ChangeAction::ChangeSetting,
                Action::Remove(_) => ChangeAction::RemoveApp,
                Action::Install(..) => ChangeAction::InstallApp,
            },
            subject: finding.subject.clone(),
            app_name: finding.app_name.clone(),
            before: finding.actual.clone(),
            after: finding.expected.clone(),
            rule: finding.rule.clone(),
            policy_version: self.policy.version,
            policy_saved_by: self.policy.saved_by.clone(),
            trigger: undo.map(|_| Trigger::Undo).or(self.timing.trigger).unwrap_or(Trigger::Notification),
            requested_by: undo.map(|request| &request.by).or(self.timing.requested_by.as_ref()).cloned(),
            undoes: undo.map(|request| request.version),
            outcome: ChangeOutcome::Unknown,
            error: None,
            request_id: None,
        };
        step.findings.iter().map(describe).collect()
    }

    pub(super) async fn audit(&self, changes: &[Change], write: fn(&Entry, &TeamId) -> Write) -> Result<()> {
        let writes = changes.iter().map(|change| write(&Entry::Change(Box::new(change.clone())), self.team));
        self.teams.store.write_all(writes.collect()).await
    }

    async fn judge(
        &mut self,
        graph: &mut Paced<'_>,
        action: &Action,
        answer: &Result<Receipt, GraphError>,
        reading: &Reading,
    ) -> (ChangeOutcome, Ending) {
        let Err(error) = answer else { return (ChangeOutcome::Accepted, Ending::Written) };
        let failed = |outcome| (outcome, Ending::Failed(error.clone()));
        match (action, error.status()) {
            (Action::Install(..), Some(409)) | (Action::Remove(_), Some(404)) => {
                (ChangeOutcome::AlreadyDone, Ending::Written)
            }
            (Action::Install(app, _), _) if error.is_consent_mismatch() => {
                let asked = permissions_asked(graph, app).await.ok().flatten().unwrap_or_default();
                (ChangeOutcome::Refused, needs_consent(&asked))
            }
            // Graph answers an install in a team without an owner as if it had a passing fault.
            (Action::Install(..), Some(502)) if self.has_no_owner(graph, reading).await => {
                (ChangeOutcome::Refused, Ending::Blocked(Obstacle::NoOwner, error.to_string()))
            }
            (_, Some(404)) if self.timing.is_new(self.teams.now()) => failed(ChangeOutcome::Failed),
            _ if error.is_refusal() => (ChangeOutcome::Refused, Ending::Refused(error.clone())),
            (_, Some(500..)) => failed(ChangeOutcome::Unknown),
            _ if matches!(error, GraphError::NoAnswer) => failed(ChangeOutcome::Unknown),
            _ => failed(ChangeOutcome::Failed),
        }
    }

    async fn has_no_owner(&mut self, graph: &mut Paced<'_>, reading: &Reading) -> bool {
        match reading.snapshot.owners {
            Some(owners) => owners == 0,
            None => matches!(self.count_members(graph).await, Ok(Some((0, _)))),
        }
    }
}

/// `None` if the catalog does not say. Microsoft's pages disagree on whether an app may read it.
async fn permissions_asked(graph: &mut Paced<'_>, app: &AppId) -> Result<Option<Vec<Permission>>, Stop> {
    match graph.turn().await?.permissions_asked(app).await {
        Err(error) if error.is_refusal() => Ok(None),
        asked => Ok(asked?),
    }
}

/// Safe to send unchecked, since Graph refuses a set that is not exactly the app's.
fn as_application_permissions(listed: &BTreeSet<String>) -> Vec<Permission> {
    listed.iter().map(|name| Permission { name: name.clone(), kind: "application".into() }).collect()
}

fn needs_consent(asked: &[Permission]) -> Ending {
    let names: Vec<_> = asked.iter().map(|permission| permission.name.as_str()).collect();
    let names = if names.is_empty() { "permissions".into() } else { names.join(", ") };
    Ending::Blocked(Obstacle::NeedsConsent, format!("the app asks for {names}, which `apps.consent` must list"))
}
