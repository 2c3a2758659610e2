//! Carries out the steps that correct some findings, and says where each finding then stands.

use tasan_graph::Error as GraphError;
use tasan_platform::Result;

use super::{
    read::Reading,
    run::{Run, Unfinished},
    write::{Ending, WAIT_AFTER_DOUBT},
};
use crate::{
    model::{Finding, Obstacle, Passage, UndoRequest},
    paced::{Paced, Stop},
    planner::{self, Action, Step},
};

impl Run<'_> {
    /// Returns all of `findings`: one stands until a read no longer shows it.
    pub(super) async fn correct(
        &mut self,
        graph: &mut Paced<'_>,
        findings: Vec<Finding>,
        reading: &Reading,
        undo: Option<&UndoRequest>,
    ) -> Result<Vec<Finding>> {
        let (mut left, mut due) = (Vec::new(), Vec::new());
        for finding in findings {
            match self.reason_to_wait(&finding.subject) {
                Some(ending) => left.push(self.after(finding, &ending)),
                None => due.push(finding),
            }
        }
        let mut steps = planner::steps(self.policy, &due);
        let is_about = |step: &Step, subject: &String| step.findings.iter().any(|it| it.subject == *subject);
        steps.sort_by_key(|step| self.timing.halting.iter().rposition(|subject| is_about(step, subject)));
        for step in steps {
            let ending = match self.attempt(graph, &step, reading, undo).await {
                Ok(ending) => ending,
                Err(Stop::Graph(error)) => Ending::Failed(error),
                Err(Stop::Ours(error)) => return Err(error),
                Err(stop) => {
                    self.stop_for_time(&stop);
                    Ending::Interrupted
                }
            };
            self.react_to(&ending);
            if self.halted && matches!(&ending, Ending::Failed(error) if error.retry_after().is_none()) {
                self.timing.halting.retain(|subject| !is_about(&step, subject));
                self.timing.halting.extend(step.findings.first().map(|finding| finding.subject.clone()));
            }
            for finding in step.findings {
                left.push(self.after(finding, &ending));
            }
        }
        Ok(left)
    }

    fn reason_to_wait(&mut self, subject: &str) -> Option<Ending> {
        if self.timing.open_writes.iter().any(|write| write.change.subject == subject) {
            return Some(Ending::Written);
        }
        if self.not_held.contains(subject) {
            self.note_setback(subject);
            return Some(Ending::Blocked(Obstacle::NotHeld, "Graph accepts the change, but does not make it".into()));
        }
        let until = self.timing.repair_held_until(subject, self.teams.now())?;
        self.recheck(Some(until));
        Some(Ending::Blocked(Obstacle::KeepsReturning, "something undoes this each time it is corrected".into()))
    }

    async fn attempt(
        &mut self,
        graph: &mut Paced<'_>,
        step: &Step,
        reading: &Reading,
        undo: Option<&UndoRequest>,
    ) -> Result<Ending, Stop> {
        if self.halted || self.teams.store.current_version().await? != self.policy.version {
            return Ok(Ending::Interrupted);
        }
        if matches!(step.action, Action::Remove(_)) {
            match self.ask_brake().await? {
                Passage::Held => {
                    return Ok(Ending::Blocked(Obstacle::Brake, "removals wait for `tasan teams resume`".into()));
                }
                Passage::Wait => return Ok(Ending::Postponed),
                Passage::Free | Passage::Placed => {}
            }
        }
        self.withdraw_assurance().await?;
        self.write(graph, step, reading, undo).await
    }

    fn react_to(&mut self, ending: &Ending) {
        match ending {
            Ending::Interrupted | Ending::Postponed => {
                self.halted |= matches!(ending, Ending::Interrupted);
                self.unfinished.get_or_insert(Unfinished::Interrupted);
            }
            Ending::Failed(error) => {
                let in_doubt = matches!(error, GraphError::NoAnswer) || error.status() == Some(504);
                // One app that keeps failing must not keep the team's other changes from happening.
                let is_about_this_step =
                    matches!(error.status(), Some(404 | 409 | 500..)) && error.retry_after().is_none();
                self.halted = in_doubt || !is_about_this_step;
                self.fail(error, in_doubt.then_some(WAIT_AFTER_DOUBT));
            }
            Ending::Written | Ending::Refused(_) | Ending::Blocked(..) => {}
        }
    }

    fn after(&mut self, finding: Finding, ending: &Ending) -> Finding {
        let mut earlier = self.previous().into_iter().flat_map(|state| &state.findings);
        let earlier = earlier.find(|old| old.enforced && (old.kind, &old.subject) == (finding.kind, &finding.subject));
        let (old_obstacle, old_detail) = earlier.map(|old| (old.blocked, old.detail.clone())).unwrap_or_default();
        let has_long_failed = self.timing.has_long_failed(self.teams.now());
        let (blocked, detail) = match (ending, &self.unfinished) {
            (Ending::Written, _) => {
                self.set_back.insert(finding.subject.clone());
                let obstacle = old_obstacle.filter(|obstacle| *obstacle == Obstacle::NotHeld);
                (obstacle, Some(Finding::WRITTEN.into()))
            }
            (Ending::Blocked(obstacle, detail), _) => (Some(*obstacle), Some(detail.clone())),
            (Ending::Refused(error), _) => {
                let has_lasted = self.note_setback(&finding.subject) || old_obstacle == Some(Obstacle::Refused);
                (has_lasted.then_some(Obstacle::Refused), Some(error.to_string()))
            }
            (Ending::Failed(_) | Ending::Interrupted, Some(Unfinished::Fault { error, .. })) => {
                (has_long_failed.then_some(Obstacle::KeepsFailing).or(old_obstacle), Some(error.clone()))
            }
            // This run has learnt nothing about it.
            _ => (old_obstacle, old_detail),
        };
        Finding { blocked, detail, ..finding }
    }
}
