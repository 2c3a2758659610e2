//! SQS's rules for delay, visibility and FIFO groups, on the injected clock.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Mutex,
};

use anyhow::ensure;
use async_trait::async_trait;
use jiff::Timestamp;
use tasan_platform::{Clock, Outgoing, Queue, Record, queues::MAX_DELAY};

use super::{Backend, Bells};
use crate::{Mapping, lock, topology::BATCH_SIZE};

const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Messages that leave in order: a FIFO group, or one message of a standard queue.
struct Lane {
    records: VecDeque<Record>,
    visible_at: Timestamp,
    in_flight: usize,
}

#[derive(Default)]
struct Lanes {
    by_name: BTreeMap<String, Lane>,
    by_visibility: BTreeSet<(Timestamp, String)>,
    sent: u64,
}

impl Lanes {
    fn take(&mut self, name: &str) -> Option<Lane> {
        let (name, lane) = self.by_name.remove_entry(name)?;
        self.by_visibility.remove(&(lane.visible_at, name));
        Some(lane)
    }

    fn put(&mut self, name: String, lane: Lane) {
        if !lane.records.is_empty() {
            self.by_visibility.insert((lane.visible_at, name.clone()));
            self.by_name.insert(name, lane);
        }
    }
}

pub(super) struct Model {
    clock: Clock,
    queues: BTreeMap<Queue, Mutex<Lanes>>,
    bells: Bells,
}

impl Model {
    pub fn new(clock: Clock, bells: Bells) -> Self {
        Self { clock, queues: Queue::ALL.map(|queue| (queue, Mutex::default())).into(), bells }
    }
}

#[async_trait]
impl Backend for Model {
    async fn send(&self, queue: Queue, messages: Vec<Outgoing>) -> anyhow::Result<()> {
        let fifo = Mapping::of(queue).is_fifo();
        for batch in messages.chunks(BATCH_SIZE) {
            let bytes: usize = batch.iter().map(|message| message.body.len()).sum();
            ensure!(bytes <= MAX_REQUEST_BYTES, "a batch is over 1 MiB");
        }
        for message in &messages {
            ensure!(message.group.is_some() == fifo, "a group belongs on every FIFO message and on no other");
            ensure!(!message.body.contains(['\u{fffe}', '\u{ffff}']), "SQS refuses this character");
            ensure!(message.delay <= MAX_DELAY && (!fifo || message.delay.is_zero()), "SQS refuses this delay");
        }
        let now = self.clock.now();
        let mut lanes = lock(&self.queues[&queue]);
        for Outgoing { body, delay, group } in messages {
            lanes.sent += 1;
            let id = format!("{:012}", lanes.sent);
            let name = group.clone().unwrap_or_else(|| id.clone());
            let visible_at = now + delay;
            let mut lane = lanes.take(&name).unwrap_or(Lane { records: VecDeque::new(), visible_at, in_flight: 0 });
            lane.records.push_back(Record {
                id,
                body,
                group,
                sent_at: now,
                first_received_at: Timestamp::MAX,
                receive_count: 0,
                receipt: name.clone(),
            });
            lanes.put(name, lane);
            self.bells[&queue].ring_at(visible_at);
        }
        Ok(())
    }

    async fn receive(&self, queue: Queue, most: usize) -> anyhow::Result<Vec<Record>> {
        let now = self.clock.now();
        let mut lanes = lock(&self.queues[&queue]);
        let mut batch = Vec::new();
        while batch.len() < most
            && let Some((_, name)) = lanes.by_visibility.first().filter(|(visible_at, _)| *visible_at <= now).cloned()
            && let Some(mut lane) = lanes.take(&name)
        {
            lane.in_flight = lane.records.len().min(most - batch.len());
            lane.visible_at = now + Mapping::of(queue).visibility;
            for record in lane.records.iter_mut().take(lane.in_flight) {
                record.receive_count += 1;
                record.first_received_at = record.first_received_at.min(now);
                batch.push(record.clone());
            }
            lanes.put(name, lane);
        }
        Ok(batch)
    }

    async fn keep_hidden(&self, queue: Queue, records: &[Record]) -> anyhow::Result<()> {
        let now = self.clock.now();
        let mut lanes = lock(&self.queues[&queue]);
        for record in records {
            let is_this_delivery = |held: &Record| held.id == record.id && held.receive_count == record.receive_count;
            let is_hidden = |lane: &Lane| now < lane.visible_at && lane.records.iter().any(is_this_delivery);
            ensure!(lanes.by_name.get(&record.receipt).is_some_and(is_hidden), "the receipt handle has expired");
            if let Some(lane) = lanes.take(&record.receipt) {
                lanes.put(record.receipt.clone(), Lane { visible_at: now + Mapping::of(queue).visibility, ..lane });
            }
        }
        Ok(())
    }

    async fn delete(&self, queue: Queue, messages: &[Record]) -> anyhow::Result<()> {
        let mut lanes = lock(&self.queues[&queue]);
        for record in messages {
            let Some(mut lane) = lanes.take(&record.receipt) else { continue };
            if let Some(position) = lane.records.iter().take(lane.in_flight).position(|held| held.id == record.id) {
                lane.records.remove(position);
                lane.in_flight -= 1;
            }
            if lane.in_flight == 0 {
                lane.visible_at = self.clock.now();
            }
            lanes.put(record.receipt.clone(), lane);
        }
        Ok(())
    }

    async fn depth(&self, queue: Queue) -> anyhow::Result<usize> {
        Ok(lock(&self.queues[&queue]).by_name.values().map(|lane| lane.records.len()).sum())
    }
}
