//! Lambda hands over ten messages at most, and a single notification is a message of its own. When those queue up,
//! `dispatch` takes more from the queue itself, so that it fills whole requests without needing more invocations.

use futures::future::join_all;
use jiff::SignedDuration;
use tasan_platform::{Batch, Queue, Record, queues::MESSAGES_PER_CALL};

use super::Inbox;
use crate::{
    Reminders,
    queue::{JOBS_PER_PAGE, queue_of},
};

/// Jobs that have waited this long in the queue have others behind them.
const SIGN_OF_A_BACKLOG: SignedDuration = SignedDuration::from_millis(250);
const ENOUGH_JOBS: usize = 3 * JOBS_PER_PAGE;
/// How many calls are made at once, round by round, while they bring messages.
const ROUNDS: [usize; 10] = [1, 4, 12, 12, 12, 12, 12, 12, 12, 12];

/// Messages that Lambda knows nothing of, so they are ours to delete.
#[derive(Default)]
pub(super) struct Taken(Option<(Queue, Vec<Record>)>);

pub(super) async fn take_more(app: &Reminders, batch: &Batch, inbox: &mut Inbox) -> Taken {
    let long_ago = app.now() - SIGN_OF_A_BACKLOG;
    let is_backlog = batch.records.len() > 1
        && batch.records.iter().any(|record| record.sent_at < long_ago)
        && inbox.jobs.iter().any(|job| job.due < long_ago);
    let Some(queue) = inbox.lane.filter(|_| is_backlog && inbox.jobs.len() < JOBS_PER_PAGE).map(queue_of) else {
        return Taken::default();
    };
    let mut taken = Vec::new();
    for calls in ROUNDS {
        let replies = join_all((0..calls).map(|_| app.platform.queues.receive(queue))).await;
        let log = |error: &_| tracing::warn!(%error, "cannot take more from the queue");
        let records: Vec<_> =
            replies.into_iter().flat_map(|reply| reply.inspect_err(log).unwrap_or_default()).collect();
        records.iter().for_each(|record| inbox.add(record));
        let is_drained = records.len() < calls;
        taken.extend(records);
        if is_drained || inbox.jobs.len() >= ENOUGH_JOBS {
            break;
        }
    }
    Taken(Some((queue, taken)))
}

impl Taken {
    /// Deletes those that are not in `failed`, and takes the others out of it. They come again by themselves.
    pub async fn finish(self, app: &Reminders, failed: &mut Vec<String>) {
        let Some((queue, records)) = self.0 else { return };
        let (again, done): (Vec<_>, Vec<_>) = records.into_iter().partition(|record| failed.contains(&record.id));
        failed.retain(|id| again.iter().all(|record| record.id != *id));
        let deletions = done.chunks(MESSAGES_PER_CALL).map(|some| app.platform.queues.delete(queue, some));
        for error in join_all(deletions).await.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "some finished messages will come again");
        }
    }
}
