//! The `teams-reconcile` function: splits a batch by group, and runs the groups side by side.

mod batch;
mod braking;
mod confirm;
mod execute;
mod read;
mod relay;
mod run;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use tasan_graph::TeamId;
use tasan_platform::{Batch, Notice, Queue, Record, Result, queues::VISIBILITY};

use crate::{
    Teams,
    message::Message,
    metric,
    model::{CLOCK_SKEW, Look, SyncOrder, UndoOrder, UpkeepOrder},
};

/// A batch holds all its groups until it returns, so no call to Graph begins later than this into it.
const TIME_FOR_CALLS: SignedDuration = SignedDuration::from_secs(20);
/// Enough for the slowest call, and for recording it.
const TIME_TO_FINISH: SignedDuration = SignedDuration::from_secs(30);
/// Enough for the slowest call about a team.
const TIME_TO_FINISH_A_TEAM: SignedDuration = SignedDuration::from_secs(15);

/// After these no call to Graph begins.
#[derive(Clone, Copy)]
struct Deadlines {
    usual: Timestamp,
    /// For a slow team, until Graph has taken one write. It would otherwise be read for ever and never corrected.
    overtime: Timestamp,
}

/// One group's messages in arrival order, and the ids of their records.
struct Group<T> {
    ids: Vec<String>,
    messages: Vec<T>,
}

impl<T> Default for Group<T> {
    fn default() -> Self {
        Self { ids: Vec::new(), messages: Vec::new() }
    }
}

impl<T> Group<T> {
    fn push(&mut self, id: String, message: T) {
        self.ids.push(id);
        self.messages.push(message);
    }
}

#[derive(Default)]
struct Groups {
    teams: BTreeMap<TeamId, Group<Look>>,
    sync: Group<SyncOrder>,
    upkeep: Group<UpkeepOrder>,
    undos: Group<UndoOrder>,
    notices: Group<Notice>,
    delayed: Vec<relay::Waiting>,
    /// Records that cannot be read, and those behind them in their group.
    returned: Vec<String>,
}

impl Groups {
    fn split(records: Vec<Record>) -> Self {
        let (mut groups, mut stopped) = (Self::default(), BTreeSet::new());
        for record in records {
            if record.group.as_ref().is_some_and(|group| stopped.contains(group)) {
                groups.returned.push(record.id);
                continue;
            }
            match record.open() {
                Ok(Message::Team(look)) => groups.teams.entry(look.team.clone()).or_default().push(record.id, look),
                Ok(Message::Sync(order)) => groups.sync.push(record.id, order),
                Ok(Message::Upkeep(order)) => groups.upkeep.push(record.id, order),
                Ok(Message::Undo(order)) => groups.undos.push(record.id, order),
                Ok(Message::Notice(notice)) => groups.notices.push(record.id, notice),
                Ok(Message::Delayed { due, message }) => {
                    groups.delayed.push(relay::Waiting { id: record.id, due, message: *message });
                }
                Err(error) => {
                    tracing::error!(%error, id = record.id, "returning a record");
                    stopped.extend(record.group);
                    groups.returned.push(record.id);
                }
            }
        }
        groups
    }
}

/// The ids to return to the queue: these, if our own store or queue failed.
fn returned_unless<T>(outcome: &Result<T>, ids: Vec<String>) -> Vec<String> {
    let Err(error) = outcome else { return Vec::new() };
    tracing::error!(%error, records = ids.len(), "returning records");
    ids
}

impl Teams {
    /// Works off a batch from either Teams queue, and returns the ids of the records that must come again.
    pub async fn reconcile(&self, mut batch: Batch) -> Vec<String> {
        tasan_platform::probe::take_from(&mut batch, &self.platform).await;
        let now = self.now();
        if may_outlast_its_turn(&batch)
            && let Err(error) = self.platform.queues.keep_hidden(Queue::Teams, &batch.records).await
        {
            tracing::warn!(%error, "returning a batch that another invocation may have by now");
            return batch.records.into_iter().map(|record| record.id).collect();
        }
        if let Some(oldest) =
            batch.records.iter().filter(|record| record.group.is_some()).map(|record| record.sent_at).min()
        {
            let age = now.as_millisecond() - oldest.as_millisecond();
            self.platform.metrics.milliseconds(metric::QUEUE_AGE, &[age]);
        }
        let deadline = calls_end(now, batch.deadline);
        let deadlines = Deadlines { usual: deadline, overtime: deadline.max(batch.deadline - TIME_TO_FINISH_A_TEAM) };
        let Groups { teams, sync, upkeep, undos, notices, delayed, returned } = Groups::split(batch.records);
        // Boxed, or the nested futures go past the compiler's depth limit in the function's binary.
        let (teams, synced, kept_up, undone, sent, delayed) = futures::join!(
            self.work_off_teams(teams, deadlines).boxed(),
            self.advance_sync(&sync.messages, deadline).boxed(),
            self.keep_up(&upkeep.messages, deadline).boxed(),
            self.advance_undos(&undos.messages).boxed(),
            self.send_notices(&notices.messages),
            self.relay(delayed),
        );
        let chores = [(synced, sync.ids), (kept_up, upkeep.ids), (undone, undos.ids), (sent, notices.ids)];
        let chores = chores.into_iter().flat_map(|(outcome, ids)| returned_unless(&outcome, ids)).collect();
        [returned, teams, chores, delayed].concat()
    }
}

/// Lambda keeps trying a throttled batch for as long as the queue hides it, so one can start just before its groups are
/// handed out again. SQS tells only when a record was first received, so this also holds for every repeat.
fn may_outlast_its_turn(batch: &Batch) -> bool {
    let ends = batch.deadline + write::WAIT_AFTER_DOUBT + CLOCK_SKEW;
    batch.records.iter().any(|record| record.group.is_some() && record.first_received_at + VISIBILITY < ends)
}

/// A function with a short time-out still gets a third of it for calls.
fn calls_end(now: Timestamp, cut_off: Timestamp) -> Timestamp {
    let left = now.duration_until(cut_off);
    now + (left - TIME_TO_FINISH).max(left / 3).min(TIME_FOR_CALLS)
}
