//! The teams of one batch: one read of the store for all, a run for each that needs one, and shared writes.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use tasan_graph::TeamId;
use tasan_platform::{Result, table::Write};
use tokio::sync::mpsc;

use super::{Deadlines, Group, returned_unless, run::Run};
use crate::{
    Teams,
    message::Message,
    model::{Cause, Look, Reason},
    policy::Policy,
    store::{Entry, Known, Received, Store, Transition},
};

/// How long a finished team waits for others to share its writes. A slow team delays no other's result beyond this.
const LINGER: Duration = Duration::from_millis(200);

/// What must be stored before a team's records are acknowledged.
#[derive(Default)]
struct Settlement {
    later: Vec<(Timestamp, Message)>,
    transition: Option<Transition>,
    writes: Vec<Write>,
}

impl Teams {
    /// Returns the ids of the records that must come again.
    pub(super) async fn work_off_teams(
        &self,
        groups: BTreeMap<TeamId, Group<Look>>,
        deadlines: Deadlines,
    ) -> Vec<String> {
        if groups.is_empty() {
            return Vec::new();
        }
        let loaded = self.store.load(&groups.keys().collect::<Vec<_>>()).await;
        let Ok((policy, known)) = loaded else {
            return returned_unless(&loaded, groups.into_values().flat_map(|group| group.ids).collect());
        };
        let (sender, finished) = mpsc::unbounded_channel();
        let mut runs = Vec::new();
        for ((team, group), known) in groups.into_iter().zip(known) {
            let (sender, policy) = (sender.clone(), &policy);
            runs.push(async move {
                match self.work_off_team(&team, group.messages, known, policy, deadlines).await {
                    Ok(settlement) => {
                        sender.send((group.ids, settlement)).map_or_else(|unsent| unsent.0.0, |()| Vec::new())
                    }
                    failed => returned_unless(&failed, group.ids),
                }
            });
        }
        drop(sender);
        let (failed, unsettled) = futures::join!(join_all(runs), self.settle_as_they_finish(finished));
        [failed.concat(), unsettled].concat()
    }

    async fn work_off_team(
        &self,
        team: &TeamId,
        looks: Vec<Look>,
        known: Known,
        policy: &Policy,
        deadlines: Deadlines,
    ) -> Result<Settlement> {
        let (mut timing, mut settlement) = (known.timing.clone().unless_ahead_of(self.now()), Settlement::default());
        let mut needed = false;
        for look in &looks {
            needed |= timing.note(look, policy.version);
        }
        let look = |at, cause| (at, Message::Team(Look { team: team.clone(), at, cause }));
        if needed && timing.ready_at() <= self.now() {
            let report = Run::new(self, team, policy, known.state()?, &mut timing, deadlines).run().await?;
            needed = report.comes_back;
            let recheck = report.recheck_at.and_then(|due| timing.claim_recheck(due));
            settlement.later.extend(recheck.map(|due| look(due, Cause::Recheck)));
            let sync = report.wrong_guess.then(|| (self.now(), self.start_sync(Reason::Notification, None)));
            settlement.later.extend(sync);
            if let Some(transition) = &report.transition {
                settlement.later.extend(self.announce_if_blocked(transition, policy).await?);
            }
            settlement.transition = report.transition;
        }
        if needed {
            settlement.later.extend(timing.claim_wake().map(|due| look(due, Cause::Wake { runs: timing.runs })));
        }
        settlement.writes.extend(journal(looks).map(|entry| entry.write(team)));
        settlement.writes.extend((timing != known.timing).then(|| Store::timing_write(team, &timing)));
        Ok(settlement)
    }

    async fn settle_as_they_finish(
        &self,
        mut finished: mpsc::UnboundedReceiver<(Vec<String>, Settlement)>,
    ) -> Vec<String> {
        let mut returned = Vec::new();
        while let Some((mut ids, first)) = finished.recv().await {
            let mut settlements = vec![first];
            let until = tokio::time::Instant::now() + LINGER;
            while let Ok(Some((more_ids, settlement))) = tokio::time::timeout_at(until, finished.recv()).await {
                ids.extend(more_ids);
                settlements.push(settlement);
            }
            returned.extend(returned_unless(&self.settle(settlements).await, ids));
        }
        returned
    }

    /// The timing is written last: it says that a wake is on its way, and that the team's state is stored.
    async fn settle(&self, settlements: Vec<Settlement>) -> Result<()> {
        let (mut later, mut transitions, mut writes) = (Vec::new(), Vec::new(), Vec::new());
        for settlement in settlements {
            later.extend(settlement.later);
            transitions.extend(settlement.transition);
            writes.extend(settlement.writes);
        }
        self.enqueue_at(later).await?;
        self.store.record(&transitions.iter().collect::<Vec<_>>()).await?;
        self.store.write_all(writes).await
    }
}

fn journal(looks: Vec<Look>) -> Option<Entry> {
    let mut received = Vec::new();
    for Look { at, cause, .. } in looks {
        if let Cause::Notified(notifications) = cause {
            received.extend(notifications.into_iter().map(|notification| Received {
                id: notification.id,
                at,
                change_type: notification.change_type,
                resource: notification.resource,
            }));
        }
    }
    (!received.is_empty()).then_some(Entry::Notifications(received))
}
