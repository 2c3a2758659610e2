//! One invocation's bookkeeping, and the executor that commits every [`Transition`].

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tasan_base::Backoff;
use tasan_platform::{
    Error, Result, lock,
    table::{Contention, Outcome, Row, Stored},
};

use super::case::Case;
use crate::{
    Reminders,
    domain::{Delivery, DeviceResult, Job, Lane, Outage, Provider, Status, Transition, UserKey},
    queue::Queued,
    store::Ledger,
};

/// After these, the record is left to the queue's slower redelivery, and in the end to its dead-letter queue.
const QUICK_RETRIES: u32 = 3;
const BETWEEN_RETRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(4) };
const TIME_FOR_A_WRITE: SignedDuration = SignedDuration::from_secs(8);

#[derive(Default)]
pub(super) struct Notes {
    to_queue: Vec<Queued>,
    unfinished: BTreeSet<UserKey>,
    has_warned: bool,
    /// The providers' outage items, as last seen.
    pub outages: BTreeMap<Provider, Stored<Outage>>,
    /// These have kept another provider waiting once, and get no second chance to.
    pub slow_to_connect: BTreeSet<Provider>,
    /// How many occurrences each user has had in this invocation.
    pub volume: BTreeMap<UserKey, usize>,
}

pub(super) struct Invocation<'a> {
    pub app: &'a Reminders,
    pub lane: Lane,
    pub deadline: Timestamp,
    failures: BTreeMap<UserKey, u32>,
    ledger: Ledger<'a>,
    notes: Mutex<Notes>,
}

/// What came of committing one transition.
pub(super) enum Commit {
    Stored,
    /// Someone else wrote first, and this is what the item holds.
    Lost(Option<Row>),
    /// It may or may not be stored.
    Failed(Error),
}

impl Commit {
    pub fn may_hold_a_claim(&self) -> bool {
        !matches!(self, Self::Lost(_))
    }
}

impl<'a> Invocation<'a> {
    pub fn new(app: &'a Reminders, lane: Lane, deadline: Timestamp, failures: BTreeMap<UserKey, u32>) -> Self {
        Self { app, lane, deadline, failures, ledger: Ledger::new(app), notes: Mutex::default() }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
    }

    pub fn time_left(&self) -> SignedDuration {
        self.deadline.duration_since(self.app.now())
    }

    /// Stores each delivery if nobody else has, and then sees to what follows from it. The cases follow the store.
    pub async fn commit(&self, steps: Vec<(&mut Case, Transition)>) -> Vec<Commit> {
        let is_change =
            |case: &Case, step: &Transition| case.stored.as_ref().is_none_or(|it| it.value != step.delivery);
        let changes: Vec<_> = steps.iter().map(|(case, step)| is_change(case, step)).collect();
        let puts = steps.iter().zip(&changes).filter(|(_, is_change)| **is_change);
        let puts: Vec<_> = puts.map(|((case, step), _)| (case.stored.as_ref(), &step.delivery)).collect();
        let mut outcomes = self.ledger.put_each(&puts).await.into_iter();

        let (mut commits, mut struck) = (Vec::new(), Vec::new());
        for ((case, Transition { delivery, mut jobs, .. }), is_change) in steps.into_iter().zip(changes) {
            // A partly sent delivery has queued its repeat already. Doing so at every look would breed messages.
            let was_partly_sent = case.stored.as_ref().is_some_and(|it| it.value.status != Status::Pending);
            if was_partly_sent && delivery.is_open() && !self.failures.contains_key(&case.job.user) {
                jobs.retain(|job| job.delivery() == Some(&delivery.id));
            }
            commits.push(match if is_change { outcomes.next() } else { None } {
                Some(Err(error)) => Commit::Failed(error),
                Some(Ok((_, Outcome::Lost(current)))) => Commit::Lost(current),
                applied => {
                    if let Some(Ok((key, Outcome::Applied(rev)))) = applied {
                        struck.extend(new_strikes(&case.delivery, &delivery).filter_map(|it| case.sent_to(&it.id)));
                        case.stored = Some(Stored { key, rev, value: delivery.clone() });
                    }
                    case.delivery = delivery;
                    // What was put behind for its user's volume stays behind.
                    let lane =
                        if self.lane == Lane::Low { Lane::Low } else { case.category.lane_for(&case.delivery.id) };
                    jobs.into_iter().for_each(|job| self.queue(Queued::new(job, lane)));
                    Commit::Stored
                }
            });
        }
        for sent in struck {
            Box::pin(self.persist(|| self.app.count_strikes(&sent))).await;
        }
        commits
    }

    /// For a commit that sent nothing. Returns whether it is stored; if not, it is seen to.
    pub fn is_stored(&self, case: &Case, commit: Commit) -> bool {
        let is_done = |current: &Delivery| {
            !current.is_open() && current.belongs_to(&case.user) && !current.is_due_again(case.job.due)
        };
        match commit {
            Commit::Stored => return true,
            Commit::Failed(error) => self.fault(case.job.clone(), &error),
            Commit::Lost(current) => match current.map(|row| row.open::<Delivery>()).transpose() {
                Ok(Some(current)) if is_done(&current.value) => {}
                Ok(Some(current)) if current.value.claim.is_none() => self.again(case.job.clone(), Duration::ZERO),
                Ok(_) => self.again(case.job.clone(), Duration::from_secs(1)),
                Err(error) => self.fault(case.job.clone(), &error),
            },
        }
        false
    }

    pub fn queue(&self, queued: Queued) {
        self.notes().to_queue.push(queued);
    }

    pub fn again(&self, job: Job, wait: Duration) {
        self.queue(Queued::new(job, self.lane).after(wait));
    }

    /// Our own store or queue failed on this job.
    pub fn fault(&self, job: Job, error: &Error) {
        let failures = self.failures.get(&job.user).copied().unwrap_or(0);
        if error.is_passing() && failures < QUICK_RETRIES {
            if !std::mem::replace(&mut self.notes().has_warned, true) {
                tracing::warn!(%error, "jobs are queued again after a fault");
            }
            let wait = BETWEEN_RETRIES.after(failures);
            self.queue(Queued { job: job.again(), lane: self.lane, wait, failures: failures + 1 });
        } else if self.notes().unfinished.insert(job.user) {
            tracing::error!(%error, "a job is left for redelivery");
        }
    }

    /// Waits before another try, for as long as the invocation has time for one.
    pub async fn can_insist(&self, error: &Error, contention: &mut Contention) -> bool {
        let is_worth_it = error.is_passing() && self.time_left() > TIME_FOR_A_WRITE;
        if is_worth_it && contention.back_off().await.is_err() {
            self.app.platform.clock.sleep(Duration::from_secs(1)).await;
        }
        is_worth_it
    }

    /// For steps that no redelivery would repeat.
    pub async fn persist<T, F: Future<Output = Result<T>>>(&self, step: impl Fn() -> F) {
        let mut contention = Contention::default();
        while let Err(error) = step().await {
            if !self.can_insist(&error, &mut contention).await {
                tracing::error!(%error, "gave up on a step that follows a push");
                return;
            }
        }
    }

    /// Sends the jobs that have been queued so far.
    pub async fn flush(&self) {
        let jobs = std::mem::take(&mut self.notes().to_queue);
        let users: Vec<_> = jobs.iter().map(|queued| queued.job.user.clone()).collect();
        if let Err(error) = self.app.enqueue(jobs).await {
            tracing::error!(%error, "cannot queue jobs");
            self.notes().unfinished.extend(users);
        }
    }

    /// The users whose records must come again.
    pub async fn finish(self) -> BTreeSet<UserKey> {
        self.flush().await;
        let unfinished = std::mem::take(&mut self.notes().unfinished);
        self.ledger.close().await;
        unfinished
    }
}

fn new_strikes<'a>(before: &'a Delivery, after: &'a Delivery) -> impl Iterator<Item = &'a DeviceResult> {
    let strikes = after.devices.iter().filter(|result| result.strike && result.status == Status::Failed);
    strikes.filter(|result| !before.devices.contains(result))
}
