//! Holds the writes of earlier runs against a new read.

use jiff::Timestamp;
use tasan_platform::Result;

use super::run::Run;
use crate::{
    metric,
    model::{ChangeOutcome, Finality, Left, Obstacle, OpenWrite, Snapshot},
    store::Entry,
};

impl Run<'_> {
    pub(super) async fn confirm_writes(&mut self, team: &Snapshot, read_began: Timestamp) -> Result<()> {
        let (now, mut decided, mut has_lost_an_app) = (self.teams.now(), Vec::new(), false);
        if !self.timing.open_writes.is_empty() {
            // Or each write that does not hold would bring a read that repeats the others, without end.
            let findings = self.previous().into_iter().flat_map(|state| &state.findings);
            let not_held = findings.filter(|finding| finding.blocked == Some(Obstacle::NotHeld));
            self.not_held = not_held.map(|finding| finding.subject.clone()).collect();
        }
        for write in std::mem::take(&mut self.timing.open_writes) {
            let finality = write.judge(team, read_began);
            if finality == Finality::MayLag {
                self.recheck(Some(write.next_read(now)));
                self.set_back.insert(write.change.subject.clone());
                self.timing.open_writes.push(write);
                continue;
            }
            // This read may still be one from before the write.
            self.recheck(Some(write.settles_at()).filter(|at| finality == Finality::Undecidable && read_began < *at));
            // An app that was already gone counts too, since an earlier attempt of ours may have removed it.
            has_lost_an_app |= write.is_removal() && finality != Finality::NotShown;
            if finality == Finality::NotShown && !write.is_in_doubt() {
                // The first time, someone may have changed it back unannounced, and it is simply made again.
                let subject = &write.change.subject;
                if *self.timing.setbacks.entry(subject.clone()).or_insert(now) < now {
                    self.not_held.insert(subject.clone());
                }
            }
            let OpenWrite { mut change, .. } = write;
            change.outcome = match (change.outcome, finality) {
                (ChangeOutcome::Accepted, Finality::Shown) => ChangeOutcome::Applied,
                (ChangeOutcome::Accepted, Finality::NotShown) => ChangeOutcome::NotHeld,
                _ => continue,
            };
            if change.outcome == ChangeOutcome::Applied {
                self.timing.left.insert(change.subject.clone(), Left::by(&change));
            }
            let seen_name = || self.app_names.get(&change.subject.parse().ok()?).cloned();
            change.app_name = change.app_name.clone().or_else(seen_name);
            decided.push(change);
        }
        for (subject, left) in &mut self.timing.left {
            left.is_overtaken |= !team.archived && !team.has(left.action, subject, &left.value);
        }
        if has_lost_an_app {
            self.count_loss().await?;
        }
        let applied = decided.iter().filter(|change| change.outcome == ChangeOutcome::Applied).count();
        self.teams.platform.metrics.count(metric::CHANGES, applied);
        self.audit(&decided, Entry::write).await
    }
}
