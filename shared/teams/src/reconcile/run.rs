//! One run for one team: read it, plan, correct, and say what came of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tasan_graph::{AppId, Error as GraphError, TeamId};
use tasan_platform::{Error, Result, table::Stored};

use super::{Deadlines, read::Reading};
use crate::{
    Teams, checks, events, metric,
    model::{Finding, Obstacle, PATIENCE, SlowRetries, Status, TeamState, Timing, Trigger, UndoRequest},
    paced::{Paced, Priority, Stop},
    planner::{self, Verdict},
    policy::Policy,
    store::Transition,
};

/// Graph can still show a team for a while after announcing its deletion.
const DELETION_RECHECK: SignedDuration = SignedDuration::from_mins(2);

pub(super) struct Run<'a> {
    pub teams: &'a Teams,
    pub team: &'a TeamId,
    pub policy: &'a Policy,
    pub timing: &'a mut Timing,
    pub deadlines: Deadlines,
    pub stored: Option<Stored<TeamState>>,
    /// What is to be stored. `None` leaves the stored state as it is.
    pub state: Option<TeamState>,
    pub app_names: BTreeMap<AppId, String>,
    pub unfinished: Option<Unfinished>,
    /// No further step may be taken.
    pub halted: bool,
    /// Graph has taken a write, which a read must now confirm.
    pub has_written: bool,
    /// The subjects whose writes have twice not held, and which this run leaves alone.
    pub not_held: BTreeSet<String>,
    /// The subjects whose setbacks go on.
    pub set_back: BTreeSet<String>,
    pub recheck_at: Option<Timestamp>,
    /// Graph showed the team itself, so a 404 for one of its parts does not mean that it is gone.
    pub exists: bool,
    pub wrong_guess: bool,
}

pub(super) struct Report {
    pub transition: Option<Transition>,
    /// The team must be brought back when its timing says so.
    pub comes_back: bool,
    pub recheck_at: Option<Timestamp>,
    /// An installation's id pointed to no team, so only a sync can find the one that changed.
    pub wrong_guess: bool,
}

/// Why a run left something to do.
pub(super) enum Unfinished {
    Fault {
        error: String,
        wait: Option<Duration>,
    },
    /// No turn at Graph or with the brake, or the policy was replaced meanwhile.
    Interrupted,
}

impl<'a> Run<'a> {
    pub fn new(
        teams: &'a Teams,
        team: &'a TeamId,
        policy: &'a Policy,
        stored: Option<Stored<TeamState>>,
        timing: &'a mut Timing,
        deadlines: Deadlines,
    ) -> Self {
        let (state, app_names, unfinished, not_held, set_back, recheck_at) = Default::default();
        let [halted, has_written, exists, wrong_guess] = [false; 4];
        Self {
            teams,
            team,
            policy,
            timing,
            deadlines,
            stored,
            state,
            app_names,
            unfinished,
            halted,
            has_written,
            not_held,
            set_back,
            recheck_at,
            exists,
            wrong_guess,
        }
    }

    pub fn previous(&self) -> Option<&TeamState> {
        self.stored.as_ref().map(|stored| &stored.value)
    }

    pub fn recheck(&mut self, due: Option<Timestamp>) {
        self.recheck_at = self.recheck_at.into_iter().chain(due).min();
    }

    pub fn fail(&mut self, error: &GraphError, wait: Option<Duration>) {
        self.teams.count_fault(error);
        self.unfinished = Some(Unfinished::Fault { error: error.to_string(), wait: wait.max(error.retry_after()) });
    }

    /// Running out of time is the team's fault only if even overtime got it nowhere.
    pub fn stop_for_time(&mut self, stop: &Stop) {
        let is_out_of_time = matches!(stop, Stop::OutOfTime);
        if is_out_of_time && self.timing.slow && !self.has_written {
            self.unfinished = Some(Unfinished::Fault { error: stop.to_string(), wait: None });
        }
        self.unfinished.get_or_insert(Unfinished::Interrupted);
    }

    /// Fails only when our own store does.
    pub async fn run(mut self) -> Result<Report> {
        let (began, store) = (self.teams.now(), &self.teams.store);
        self.timing.forget_old_repairs(began);
        if self.timing.slow && self.timing.is_retry() {
            match store.update(|slow: &mut SlowRetries| slow.enter(self.team, began)).await {
                Ok(true) => {
                    self.call_graph().await?;
                    store.update(|slow: &mut SlowRetries| slow.leave(self.team)).await?;
                }
                Ok(false) | Err(Error::Contended) => self.unfinished = Some(Unfinished::Interrupted),
                Err(error) => return Err(error),
            }
        } else {
            self.call_graph().await?;
        }
        self.give_back_unused_place().await?;

        let (now, comes_back) = (self.teams.now(), self.unfinished.is_some() || self.has_written);
        match self.unfinished.take() {
            None => {
                self.timing.setbacks.retain(|subject, _| self.set_back.contains(subject));
                self.timing.finish(began, self.policy.version, now);
            }
            Some(Unfinished::Interrupted) => self.timing.defer(now),
            Some(Unfinished::Fault { error, wait }) => {
                tracing::warn!(team = %self.team, error, "a team will be tried again");
                self.timing.fail(error, wait, now);
            }
        }
        let changed = self.state.take().filter(|state| Some(state) != self.previous());
        let transition = changed.map(|after| Transition { before: self.stored, after, app_names: self.app_names });
        // The run that brings it back works out its own recheck.
        let recheck_at = self.recheck_at.filter(|_| !comes_back);
        Ok(Report { transition, comes_back, recheck_at, wrong_guess: self.wrong_guess })
    }

    async fn call_graph(&mut self) -> Result<()> {
        let priority = match self.timing.trigger {
            _ if self.timing.is_retry() => Priority::Retry,
            Some(Trigger::Sync | Trigger::Undo) => Priority::Sync,
            _ => Priority::Live,
        };
        let deadline = if self.timing.slow { self.deadlines.overtime } else { self.deadlines.usual };
        let mut graph = match self.teams.graph(priority, deadline).await {
            Ok(graph) => graph,
            Err(stop) => return self.judge_failed_read(stop, false),
        };
        // A team that hangs holds its batch, so only one that is known to be slow is waited for.
        if !self.timing.slow {
            graph.hurry();
        }
        if let Err(stop) = self.read_and_correct(&mut graph).await {
            self.judge_failed_read(stop, graph.has_called())?;
        }
        if graph.has_called() {
            self.timing.slow =
                graph.is_slow() || self.teams.now() + SignedDuration::from_secs(2) > self.deadlines.usual;
        }
        Ok(())
    }

    /// An error from Graph here is one of reading; those of writing end in the findings.
    async fn read_and_correct(&mut self, graph: &mut Paced<'_>) -> Result<(), Stop> {
        let began = self.teams.now();
        let mut reading = self.read(graph).await?;
        let now = self.teams.now();
        (self.timing.checked_at, self.timing.read_failed) = (Some(now), false);
        if self.timing.missing_since.take().is_some() {
            self.timing.created_at = Some(now);
        }
        self.timing.deleted_at.take_if(|announced| *announced + PATIENCE <= now);
        self.recheck(self.timing.deleted_at.map(|_| now + DELETION_RECHECK));
        self.confirm_writes(&reading.snapshot, began).await?;

        let plan = planner::plan(self.policy, self.team, &reading.snapshot, now);
        self.teams.platform.metrics.count(metric::DRIFT, plan.findings.len());
        let wanted: Vec<_> = plan.findings.iter().filter(|finding| finding.is_written()).cloned().collect();
        self.state = Some(self.state_of(&reading, plan.rules, plan.findings));
        let left = self.correct(graph, wanted.clone(), &reading, None).await?;
        self.timing.undos.retain(|request| request.in_force == self.policy.version);
        for request in self.timing.undos.clone() {
            self.undo(graph, &request, &wanted, &reading).await?;
        }

        // Members are only reported on, so counting them comes after the writes and cannot keep those from happening.
        let counts = checks::ALL.iter().any(|check| check.reads_members(self.policy, &reading.snapshot));
        if counts && !reading.snapshot.archived && !self.halted {
            match self.count_members(graph).await {
                Ok(counted) => (reading.snapshot.owners, reading.snapshot.guests) = counted.unzip(),
                Err(Stop::Graph(error)) => self.fail(&error, None),
                Err(Stop::Ours(error)) => return Err(error.into()),
                Err(stop) => self.stop_for_time(&stop),
            }
        }
        let plan = planner::plan(self.policy, self.team, &reading.snapshot, now);
        let reported = plan.findings.into_iter().filter(|finding| !finding.is_written());
        self.state = Some(self.state_of(&reading, plan.rules, left.into_iter().chain(reported).collect()));
        Ok(())
    }

    /// Reverses what can be, and forgets the request unless something of it is to be tried or confirmed later.
    async fn undo(
        &mut self,
        graph: &mut Paced<'_>,
        request: &UndoRequest,
        corrected: &[Finding],
        reading: &Reading,
    ) -> Result<()> {
        let changes = self.teams.store.changes_to(self.team, request.span.0).await?;
        let (team, overtaken) = (Some(&reading.snapshot), self.timing.overtaken());
        let reversals = planner::reversals(request.version, &changes, team, &overtaken, self.policy, self.teams.now());
        let wanted = reversals.iter().filter(|it| it.verdict == Verdict::Reverse).map(planner::Reversal::finding);
        let wanted = wanted.filter(|wish| corrected.iter().all(|finding| finding.subject != wish.subject));
        let left = self.correct(graph, wanted.collect(), reading, Some(request)).await?;

        let is_open = self.timing.open_writes.iter().any(|write| write.change.undoes == Some(request.version));
        let is_tried_again = self.unfinished.is_some() || self.recheck_at.is_some();
        let waits = left.iter().any(|finding| is_tried_again || finding.blocked == Some(Obstacle::Brake));
        if !is_open && !waits {
            self.timing.undos.retain(|other| other != request);
        }
        Ok(())
    }

    /// A team that is about to be written to must not go on showing as in order, even if this function dies. Nor may
    /// a drift go untold, which no read shows once it is corrected.
    pub async fn withdraw_assurance(&mut self) -> Result<()> {
        let status = self.previous().map(|state| state.status(self.policy.version));
        let Some(state) = self.state.clone() else { return Ok(()) };
        // Obstacles are left to the end of the run, which announces those that are new.
        let is_plain = |finding: &&Finding| finding.blocked.is_none();
        let findings: Vec<_> = if matches!(status, Some(Status::Compliant | Status::Unmanaged)) {
            state.findings.iter().filter(is_plain).cloned().collect()
        } else {
            let mut new = events::new_differences(self.previous(), &state);
            new.retain(is_plain);
            if new.is_empty() || self.teams.store.subscribers().await? == 0 {
                return Ok(());
            }
            self.previous().into_iter().flat_map(|old| &old.findings).chain(new).cloned().collect()
        };
        let after = TeamState { unconfirmed: true, findings, ..state };
        let transition = Transition { before: self.stored.take(), after, app_names: self.app_names.clone() };
        self.teams.store.record(&[&transition]).await?;
        self.stored = self.teams.store.state(self.team).await?;
        Ok(())
    }

    fn state_of(&self, reading: &Reading, rules: Vec<String>, findings: Vec<Finding>) -> TeamState {
        TeamState {
            snapshot: reading.snapshot.clone(),
            rules,
            findings,
            policy_version: self.policy.version,
            unconfirmed: self.timing.awaits_confirmation(),
            ..TeamState::blank(self.team.clone())
        }
    }
}
