//! The send pipeline: load, plan, claim, send, record.

use std::{collections::VecDeque, pin::pin, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use jiff::{SignedDuration, Timestamp};

use super::{
    claim::{Round, claim},
    invocation::Invocation,
    load::load,
    plan::plan,
    record::record,
    send::{book, send},
};
use crate::{
    DOCUMENTS_PER_READ,
    domain::{Job, Lane},
};

/// A job that is due later than this is queued again.
pub(super) const LONGEST_WAIT_FOR_DUE: SignedDuration = SignedDuration::from_secs(3);
/// Enough to wait for a turn, send, time out and record.
const TIME_FOR_A_REQUEST: SignedDuration = SignedDuration::from_secs(28);
const REQUESTS_AT_ONCE: usize = 10;
/// When the provider's rate is the limit, more gain nothing and are in doubt if it hangs.
const REQUESTS_AT_ONCE_IN_BACKLOG: usize = 2;

type UnderWay<'a> = FuturesUnordered<BoxFuture<'a, ()>>;

/// Works in rounds of one request per provider. Earlier rounds' requests are under way while the next is prepared.
pub(super) async fn run(invocation: &Invocation<'_>, mut jobs: Vec<Job>) {
    let (app, clock) = (invocation.app, &invocation.app.platform.clock);
    jobs.sort_unstable();
    jobs.dedup();
    let horizon = app.now() + LONGEST_WAIT_FOR_DUE;
    let early = jobs.split_off(jobs.partition_point(|job| job.due <= horizon));
    early.into_iter().for_each(|job| invocation.again(job, Duration::ZERO));

    let size = jobs.len();
    let (mut jobs, mut round, mut under_way) = (VecDeque::from(jobs), Round::default(), UnderWay::new());
    let has_time = || invocation.time_left() >= TIME_FOR_A_REQUEST;
    while has_time()
        && let Some(due) = round.due().or(jobs.front().map(|job| job.due))
    {
        let prepare = async {
            clock.sleep_until(due - read_ahead(invocation.lane)).await;
            let due_by = due.max(app.now());
            while has_time()
                && let Some(some) = next_jobs(&mut jobs, due_by, round.room(invocation))
            {
                let cases = load(invocation, some, &mut jobs).await;
                round.extend(plan(invocation, cases).await);
            }
            let requests = claim(invocation, &mut round).await;
            invocation.flush().await;
            requests
        };
        let requests = alongside(&mut under_way, prepare).await;

        let is_alone = requests.len() == 1;
        let mut at_once = REQUESTS_AT_ONCE;
        for mut request in requests {
            let turn = alongside(&mut under_way, book(invocation, &mut request)).await;
            let (is_probe, rate) = (request.is_probe, app.config.rate(request.provider));
            let send_and_record = async move {
                send(invocation, &mut request, turn).await;
                record(invocation, request).await;
            };
            under_way.push(send_and_record.boxed());

            // One provider's pace or outage holds up the next round only if no other provider has anything to send.
            let waited_for = turn.filter(|turn| is_alone && turn.had_to_wait);
            if is_alone && is_probe {
                at_once = 1;
            } else if waited_for.is_some() || (is_alone && rate.is_some_and(|rate| size > rate as usize)) {
                at_once = REQUESTS_AT_ONCE_IN_BACKLOG;
            }
            if let Some(turn) = waited_for {
                // Reading further ahead would only make the reads stale.
                alongside(&mut under_way, clock.sleep_until(turn.at)).await;
            }
        }
        while under_way.len() >= at_once {
            under_way.next().await;
        }
    }
    round.into_jobs().chain(jobs).for_each(|job| invocation.again(job, Duration::ZERO));
    under_way.count().await;
}

/// The claims are in place when the time comes, and high priority books its turns before the others may.
fn read_ahead(lane: Lane) -> SignedDuration {
    SignedDuration::from_millis(if lane == Lane::High { 750 } else { 600 })
}

/// As many jobs as may fill the `room` in the round. `None` if there is none, or nothing more is due.
fn next_jobs(jobs: &mut VecDeque<Job>, due_by: Timestamp, room: usize) -> Option<Vec<Job>> {
    let count = jobs.iter().take(room.min(DOCUMENTS_PER_READ)).take_while(|job| job.due <= due_by).count();
    (count > 0).then(|| jobs.drain(..count).collect())
}

/// Awaits `work` while the requests that are under way go on.
async fn alongside<T>(under_way: &mut UnderWay<'_>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            Some(()) = under_way.next() => {}
            result = &mut work => return result,
        }
    }
}
