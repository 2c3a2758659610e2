//! What travels on the four queues to `dispatch`, and putting jobs on them.

use std::{collections::BTreeMap, time::Duration};

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{Notice, Outgoing, Queue, Record, Result, probe::Passage, queues::MAX_DELAY};

use crate::{
    Reminders,
    domain::{DeliveryId, Job, Lane, Task, UserKey, is_default},
    schedule::LEAD,
    store::upgrades::lane_or_urgent_flag,
};

/// About 30 KB, under the 64 KB that SQS bills as one request.
pub const JOBS_PER_PAGE: usize = 200;
/// A message comes at least this long before its jobs are due, and dispatch waits out the rest.
const ARRIVE_EARLY: SignedDuration = SignedDuration::from_secs(1);
/// Longer than an API request can run. A message sent before a write, with this delay, arrives after the write, so a
/// crash between the write and the prompt message only makes the push late.
pub(crate) const WRITE_AHEAD: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Page(Page),
    /// Removes an erased user's history.
    Purge {
        user: UserKey,
        #[serde(rename = "life")]
        incarnation: String,
        #[serde(skip_serializing_if = "is_default")]
        erased_at: Option<Timestamp>,
        #[serde(skip_serializing_if = "is_default")]
        after: Option<String>,
    },
    /// Queues the parked deliveries whose hold has ended, from this place in the index on.
    Release {
        shard: usize,
        after: Option<String>,
    },
    /// Takes a broadcast one step further.
    Broadcast(DeliveryId),
    /// Shows that this queue and `dispatch` work.
    Heartbeat(Lane),
    /// From `tasan verify`.
    Probe(Passage),
    /// From the Teams half, which writes it in its own shape.
    #[serde(skip)]
    Notice(Notice),
}

impl Message {
    pub fn of(record: &Record) -> Result<Self> {
        record.open().or_else(|error| record.open().map(Self::Notice).map_err(|_| error))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    #[serde(alias = "urgent", deserialize_with = "lane_or_urgent_flag")]
    pub lane: Lane,
    #[serde(alias = "entries")]
    pub jobs: Vec<Job>,
    /// How often handling these jobs has broken off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
}

pub(crate) fn queue_of(lane: Lane) -> Queue {
    match lane {
        Lane::Urgent => Queue::Urgent,
        Lane::High => Queue::High,
        Lane::Normal => Queue::Normal,
        Lane::Low => Queue::Low,
    }
}

/// A job on its way to a queue.
#[derive(Clone)]
pub(crate) struct Queued {
    pub job: Job,
    pub lane: Lane,
    /// The least delay, whenever the job is due.
    pub wait: Duration,
    pub failures: u32,
}

impl From<(Job, Lane)> for Queued {
    fn from((job, lane): (Job, Lane)) -> Self {
        Self::new(job, lane)
    }
}

impl Queued {
    pub fn new(job: Job, lane: Lane) -> Self {
        Self { job, lane, wait: Duration::ZERO, failures: 0 }
    }

    pub fn after(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }
}

impl Reminders {
    /// Makes sure that dispatch sees each job just before it is due: by a delayed message if SQS can delay that
    /// long, and otherwise by a schedule entry for that minute's fan-out.
    pub(crate) async fn enqueue(&self, jobs: Vec<Queued>) -> Result<()> {
        let now = self.now();
        let mut far = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for queued in jobs {
            let until_due = Duration::try_from(queued.job.due.duration_since(now) - ARRIVE_EARLY).unwrap_or_default();
            // Copies of a chain's link would multiply as messages, and as entries they are one.
            let is_a_link = queued.job.task == Task::Intervals && queued.job.due > now + LEAD;
            if is_a_link || (until_due > MAX_DELAY && queued.job.delivery().is_some()) {
                far.push(queued);
            } else {
                let delay = Duration::from_secs(until_due.max(queued.wait).as_secs());
                groups.entry((queued.lane, delay, queued.failures)).or_default().push(queued.job);
            }
        }
        let mut messages = BTreeMap::<_, Vec<_>>::new();
        for ((lane, delay, failures), jobs) in groups {
            let pages = jobs.chunks(JOBS_PER_PAGE).map(|jobs| Page { lane, jobs: jobs.to_vec(), failures });
            messages
                .entry(lane)
                .or_default()
                .extend(pages.map(|page| Outgoing::new(&Message::Page(page)).delayed(delay)));
        }
        try_join_all(messages.into_iter().map(|(lane, pages)| self.platform.queues.send(queue_of(lane), pages)))
            .await?;
        self.write_instant_entries(far).await
    }

    pub(crate) async fn send_message(&self, lane: Lane, message: &Message, delays: &[Duration]) -> Result<()> {
        let copies = delays.iter().map(|delay| Outgoing::new(message).delayed(*delay));
        self.platform.queues.send(queue_of(lane), copies.collect()).await
    }

    /// The message that goes before a write. See [`WRITE_AHEAD`].
    pub(crate) async fn enqueue_ahead(&self, jobs: &[Queued]) -> Result<()> {
        self.enqueue(jobs.iter().map(|queued| queued.clone().after(WRITE_AHEAD)).collect()).await
    }

    /// The prompt message after a write, for what the one sent at `ahead_at` would bring too late or too early.
    pub(crate) async fn enqueue_promptly(&self, mut jobs: Vec<Queued>, ahead_at: Timestamp) {
        let margin = Duration::from_secs(5);
        let now = self.now();
        if now < ahead_at + WRITE_AHEAD - margin {
            jobs.retain(|queued| queued.job.due < now + WRITE_AHEAD + margin);
        }
        if let Err(error) = self.enqueue(jobs).await {
            tracing::warn!(%error, "a push will wait for its delayed message");
        }
    }
}
