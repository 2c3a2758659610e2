//! Reads a team, and says what a read that failed means.

use tasan_graph::{Installation, Pages};
use tasan_platform::Result;

use super::run::{Run, Unfinished};
use crate::{
    model::{Finding, Kind, Obstacle, PATIENCE, Snapshot, TeamState},
    paced::{Paced, Stop},
};

const MAX_MEMBER_PAGES: usize = 10;

pub(super) struct Reading {
    pub snapshot: Snapshot,
    pub installations: Vec<Installation>,
}

impl Run<'_> {
    pub(super) async fn read(&mut self, graph: &mut Paced<'_>) -> Result<Reading, Stop> {
        let tasan_graph::Team { name, visibility, archived, owners, guests, settings } =
            graph.turn().await?.team(self.team).await?;
        self.exists = true;
        let (mut installations, mut pages) = (Vec::<Installation>::new(), Pages::default());
        // Graph refuses to list the apps of an archived team.
        while !archived && pages.has_more() {
            installations.extend(graph.apps_turn(false).await?.installed_apps(self.team, &mut pages).await?);
        }
        let apps = installations.iter().map(|installation| installation.app.clone()).collect();
        self.app_names = installations.iter().filter_map(|it| Some((it.app.clone(), it.name.clone()?))).collect();
        let name_of = |app| self.app_names.get(app).or_else(|| self.previous()?.snapshot.app_names.get(app)).cloned();
        let app_names = self.policy.apps().into_iter().filter_map(|app| Some((app.clone(), name_of(app)?))).collect();
        let snapshot = Snapshot { name, visibility, archived, owners, guests, settings, apps, app_names };
        Ok(Reading { snapshot, installations })
    }

    /// The owners and guests of a team without a summary. `None` if Graph will not list its members, or they are many.
    pub(super) async fn count_members(&mut self, graph: &mut Paced<'_>) -> Result<Option<(u32, u32)>, Stop> {
        let (mut members, mut pages) = (Vec::new(), Pages::default());
        while pages.has_more() {
            if pages.seen.len() == MAX_MEMBER_PAGES {
                return Ok(None);
            }
            match graph.turn().await?.members(self.team, &mut pages).await {
                Err(error) if error.is_refusal() => {
                    self.note_setback("members");
                    return Ok(None);
                }
                page => members.extend(page?),
            }
        }
        let count = |role| members.iter().filter(|member| member.has_role(role)).count() as u32;
        Ok(Some((count("owner"), count("guest"))))
    }

    /// Asks for the next retry, if one is left, and says whether the setback has lasted.
    pub(super) fn note_setback(&mut self, subject: &str) -> bool {
        let (has_lasted, retry_at) = self.timing.set_back(subject, self.teams.now());
        self.set_back.insert(subject.to_owned());
        self.recheck(retry_at);
        has_lasted
    }

    pub(super) fn judge_failed_read(&mut self, stop: Stop, has_called: bool) -> Result<()> {
        let (now, detail) = (self.teams.now(), stop.to_string());
        let mut obstacle = self.timing.has_long_failed(now).then_some(Obstacle::KeepsFailing);
        let mut may_be_a_team = true;
        match stop {
            Stop::Ours(error) => return Err(error),
            Stop::NoTurn | Stop::OutOfTime => {
                self.stop_for_time(&stop);
                if matches!(self.unfinished, Some(Unfinished::Interrupted)) {
                    // The part that was read may have shown a difference.
                    let kept = self.previous().filter(|_| has_called).cloned();
                    self.state = kept.map(|state| TeamState { unconfirmed: true, indexed: true, ..state });
                    return Ok(());
                }
            }
            Stop::Graph(error) if error.status() == Some(404) && !self.exists => {
                if !self.may_yet_appear() {
                    self.note_absence();
                    return Ok(());
                }
                // An id that never was a team, such as that of a plain group, leaves no state behind.
                may_be_a_team = self.timing.is_new(now) || self.timing.synced.is_some();
                obstacle = None;
                self.fail(&error, None);
            }
            Stop::Graph(error) if error.is_refusal() && error.status() != Some(404) && !self.timing.is_new(now) => {
                obstacle = self.note_setback(Finding::TEAM).then_some(Obstacle::Refused);
            }
            Stop::Graph(error) => self.fail(&error, None),
        }
        self.timing.read_failed = true;
        let blank = || may_be_a_team.then(|| TeamState::blank(self.team.clone()));
        self.state =
            self.previous().cloned().or_else(blank).filter(|state| may_be_a_team || !state.deleted).map(|mut state| {
                // An excused one stays, so that the end of its exception still brings a read.
                let stays = |finding: &Finding| obstacle.is_none() || finding.excused.is_some();
                state.findings.retain(|finding| finding.kind != Kind::Unreadable && stays(finding));
                state.findings.push(Finding::unreadable(obstacle, detail));
                let policy_version = obstacle.map_or(state.policy_version, |_| self.policy.version);
                TeamState { policy_version, indexed: true, ..state }
            });
        Ok(())
    }

    fn may_yet_appear(&mut self) -> bool {
        let now = self.teams.now();
        let since = *self.timing.missing_since.get_or_insert(now);
        self.timing.deleted_at.is_none() && (now < since + PATIENCE || self.timing.is_new(now))
    }

    fn note_absence(&mut self) {
        let name = self.previous().map(|old| old.snapshot.name.clone());
        let was_announced = self.timing.deleted_at.is_some();
        self.wrong_guess = self.timing.guessed && !was_announced && name.as_ref().is_none_or(String::is_empty);
        (self.timing.checked_at, self.timing.read_failed) = (Some(self.teams.now()), false);
        (self.timing.open_writes, self.timing.undos) = Default::default();
        if was_announced || name.is_some() {
            let snapshot = Snapshot { name: name.unwrap_or_default(), ..Snapshot::default() };
            let (policy_version, blank) = (self.policy.version, TeamState::blank(self.team.clone()));
            self.state = Some(TeamState { deleted: true, snapshot, policy_version, ..blank });
        }
    }
}
