//! The queues, embedded or modelled, with their dead letters.

mod embedded;
mod journal;
mod model;
mod poller;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
pub(crate) use embedded::{Rustack, url};
use futures::future::BoxFuture;
use jiff::Timestamp;
use tasan_platform::{Batch, Clock, Outgoing, Queue, Record, random};

use crate::{
    Mapping,
    bell::Bell,
    lock,
    topology::BATCH_SIZE,
    usage::{Tally, Usage},
};

const ROUND_TRIP: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueKind {
    /// The production SQS adapter on rustack, with a journal in the data directory. For real time.
    Embedded,
    /// A model of SQS in memory, exact in virtual time. As on AWS, a FIFO batch may hold several records of a group.
    Model,
}

/// A message as a queue took it.
#[derive(Debug, Clone)]
pub struct Queued {
    pub queue: Queue,
    pub at: Timestamp,
    pub message: Outgoing,
}

/// Each queue's bell, which a backend rings for when a message that it has taken becomes visible.
type Bells = Arc<BTreeMap<Queue, Bell>>;

#[async_trait]
trait Backend: Send + Sync {
    async fn send(&self, queue: Queue, messages: Vec<Outgoing>) -> anyhow::Result<()>;
    /// Does not wait for messages.
    async fn receive(&self, queue: Queue, most: usize) -> anyhow::Result<Vec<Record>>;
    async fn keep_hidden(&self, queue: Queue, records: &[Record]) -> anyhow::Result<()>;
    async fn delete(&self, queue: Queue, messages: &[Record]) -> anyhow::Result<()>;
    async fn depth(&self, queue: Queue) -> anyhow::Result<usize>;
}

pub(crate) type Handler = Arc<dyn Fn(Batch) -> BoxFuture<'static, Vec<String>> + Send + Sync>;

type Throttle = Box<dyn FnMut(Queue) -> Duration + Send>;

pub struct Broker {
    clock: Clock,
    backend: Box<dyn Backend>,
    pub(crate) rustack: Option<Arc<Rustack>>,
    bells: Bells,
    sent: Option<Mutex<Vec<Queued>>>,
    dead: Mutex<Vec<(Queue, Record)>>,
    throttle: Mutex<Option<Throttle>>,
    environments: poller::Environments,
    handling: Mutex<Vec<poller::Handling>>,
    usage: Arc<Usage>,
}

impl Broker {
    pub(crate) async fn open(
        kind: QueueKind,
        journal: Option<&Path>,
        clock: Clock,
        usage: Arc<Usage>,
        record: bool,
    ) -> anyhow::Result<Self> {
        let bells = Arc::new(BTreeMap::from(Queue::ALL.map(|queue| (queue, Bell::new(clock.clone())))));
        let (backend, rustack): (Box<dyn Backend>, _) = match kind {
            QueueKind::Model => (Box::new(model::Model::new(clock.clone(), bells.clone())), None),
            QueueKind::Embedded => {
                let embedded = embedded::Embedded::open(journal, clock.clone(), bells.clone(), usage.clone()).await?;
                let rustack = embedded.rustack.clone();
                (Box::new(embedded), Some(rustack))
            }
        };
        Ok(Self {
            clock,
            backend,
            rustack,
            bells,
            sent: record.then(Mutex::default),
            dead: Mutex::default(),
            throttle: Mutex::default(),
            environments: poller::Environments::default(),
            handling: Mutex::default(),
            usage,
        })
    }

    pub async fn send(&self, queue: Queue, messages: Vec<Outgoing>) -> anyhow::Result<()> {
        if let Some(sent) = &self.sent {
            let at = self.clock.now();
            lock(sent).extend(messages.iter().map(|message| Queued { queue, at, message: message.clone() }));
        }
        messages.chunks(BATCH_SIZE).for_each(|_| self.count("SendMessageBatch"));
        self.backend.send(queue, messages).await
    }

    /// What one call gets. A message that has been handed out too often goes to the dead letters instead.
    pub(crate) async fn receive(&self, queue: Queue) -> anyhow::Result<Vec<Record>> {
        let mapping = Mapping::of(queue);
        loop {
            // SQS may hand over fewer messages than are waiting.
            let size = 1 + random::below(BATCH_SIZE as u64) as usize;
            let mut records = self.backend.receive(queue, size).await?;
            let dead: Vec<_> = records.extract_if(.., |record| record.receive_count > mapping.max_receives).collect();
            if !dead.is_empty() {
                tracing::error!(?queue, count = dead.len(), "messages became dead letters");
                self.backend.delete(queue, &dead).await?;
                lock(&self.dead).extend(dead.iter().map(|record| (queue, record.clone())));
            }
            if !records.is_empty() {
                self.count("ReceiveMessage");
                self.bells[&queue].ring_at(self.clock.now() + mapping.visibility);
            }
            if !records.is_empty() || dead.is_empty() {
                return Ok(records);
            }
        }
    }

    /// For a function's own call, which takes its time and is billed also when it gets nothing.
    pub(crate) async fn receive_for_function(&self, queue: Queue) -> anyhow::Result<Vec<Record>> {
        self.clock.sleep(ROUND_TRIP).await;
        let records = self.receive(queue).await?;
        if records.is_empty() {
            self.count("ReceiveMessage");
        }
        Ok(records)
    }

    pub(crate) async fn delete(&self, queue: Queue, records: &[Record]) -> anyhow::Result<()> {
        self.count("DeleteMessageBatch");
        self.backend.delete(queue, records).await
    }

    pub(crate) async fn keep_hidden(&self, queue: Queue, records: &[Record]) -> anyhow::Result<()> {
        self.count("ChangeMessageVisibilityBatch");
        self.backend.keep_hidden(queue, records).await?;
        self.bells[&queue].ring_at(self.clock.now() + Mapping::of(queue).visibility);
        Ok(())
    }

    /// From now on each batch waits this long between leaving its queue and its invocation, as when Lambda throttles.
    pub fn throttle(&self, wait: impl FnMut(Queue) -> Duration + Send + 'static) {
        *lock(&self.throttle) = Some(Box::new(wait));
    }

    /// Every message so far. Kept only with [`crate::Options::record`].
    pub fn sent(&self) -> Vec<Queued> {
        self.sent.iter().flat_map(|sent| lock(sent).clone()).collect()
    }

    /// Messages that are waiting, delayed or being handled.
    pub async fn depth(&self, queue: Queue) -> anyhow::Result<usize> {
        self.backend.depth(queue).await
    }

    pub fn dead_letters(&self) -> Vec<(Queue, Record)> {
        lock(&self.dead).clone()
    }

    /// Puts back what is in this queue's dead-letter queue, and says how many letters there were.
    pub async fn redrive(&self, queue: Queue) -> anyhow::Result<usize> {
        let is_chosen = |(from, _): &mut (Queue, Record)| Mapping::share_dead_letters(*from, queue);
        let letters: Vec<_> = lock(&self.dead).extract_if(.., is_chosen).collect();
        let count = letters.len();
        for (queue, Record { body, group, .. }) in letters {
            self.send(queue, vec![Outgoing { body, group, delay: Duration::ZERO }]).await?;
        }
        Ok(count)
    }

    fn count(&self, operation: &str) {
        self.usage.add("sqs", operation, Tally::request(Duration::ZERO));
    }
}

#[cfg(test)]
mod tests;
