//! Has a team looked at when one of its exceptions ends.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use tasan_platform::Result;

use crate::{
    Teams,
    message::Message,
    model::{CLOCK_SKEW, Cause, Look},
    policy::Policy,
};

/// A little over the time between two rounds of upkeep.
const AHEAD: SignedDuration = SignedDuration::from_mins(16);

impl Teams {
    /// Queues a look for each end that is near, and for each team that is still excused after one.
    pub(crate) async fn watch_exceptions(&self, policy: &Policy) -> Result<()> {
        let now = self.now();
        let near = policy.exceptions.iter().filter(|exception| exception.until <= now + AHEAD);
        let (ended, ending): (Vec<_>, Vec<_>) = near.partition(|exception| exception.until <= now);
        let mut looks: BTreeSet<_> = ending.into_iter().map(|it| (it.until + CLOCK_SKEW, it.team.clone())).collect();
        for state in self.store.states(ended.into_iter().map(|exception| &exception.team)).await? {
            if state.findings.iter().flat_map(|finding| &finding.excused).any(|excuse| excuse.until <= now) {
                looks.insert((now + CLOCK_SKEW, state.id));
            }
        }
        let look = |(at, team)| (at, Message::Team(Look { team, at, cause: Cause::ExceptionEnded }));
        self.enqueue_at(looks.into_iter().map(look).collect()).await
    }
}
