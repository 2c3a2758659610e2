//! A run's dealings with the brake.

use tasan_platform::Result;

use super::run::Run;
use crate::{
    events, metric,
    model::{Brake, OpenWrite, Passage},
};

impl Run<'_> {
    pub(super) async fn ask_brake(&mut self) -> Result<Passage> {
        let now = self.teams.now();
        let standing = self.timing.standing_with_brake(now);
        let admit =
            |brake: &mut Brake| (brake.engaged_at.is_none(), brake.admit(self.policy, self.team, standing, now));
        let (was_off, passage) = self.teams.store.update_with_events(admit, events::of_brake).await?;
        self.timing.has_brake_place |= passage == Passage::Placed;
        if passage == Passage::Held {
            self.teams.platform.metrics.gauge(metric::BRAKE, 1);
            if was_off {
                self.teams.announce_brake(self.policy).await;
            }
        }
        Ok(passage)
    }

    pub(super) async fn count_loss(&mut self) -> Result<()> {
        let now = self.teams.now();
        let standing = self.timing.standing_with_brake(now);
        if self.teams.store.update(|brake: &mut Brake| brake.count(self.policy, self.team, standing, now)).await? {
            self.timing.counted_at = Some(now);
        }
        if !standing.has_lost_an_app {
            self.timing.removal_at = Some(now);
        }
        self.timing.has_brake_place = false;
        Ok(())
    }

    /// A removal in doubt keeps its place, except in a team whose removals have failed before: such teams would
    /// otherwise hold all the places for ever.
    pub(super) async fn give_back_unused_place(&mut self) -> Result<()> {
        let has_failed_before = self.timing.trouble.is_some() && self.exists && !self.timing.read_failed;
        let needs_place = |write: &OpenWrite| write.is_removal() && !(write.is_in_doubt() && has_failed_before);
        if self.timing.has_brake_place && !self.timing.open_writes.iter().any(needs_place) {
            self.teams.store.update(|brake: &mut Brake| brake.give_back(self.team)).await?;
            self.timing.has_brake_place = false;
        }
        Ok(())
    }
}
