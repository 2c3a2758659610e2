//! The table's writes, with the events that follow from them. Without events, each is just the table's own.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, future::join, stream};
use jiff::Timestamp;
use serde_json::Value;
use tasan_platform::{
    Platform, Queue, Result, lock,
    table::{Contention, Expect, Item, Key, Outcome, Put, Stored, Write},
};

use crate::{
    Event, Kind,
    endpoint::Endpoints,
    event::{Payload, new_id},
    message::{self, Lane, Turn},
    store::{Unsent, endpoints_key, unsent_in},
};

/// Keeps a burst off the endpoints' item. Subscribing waits this long before it answers, so it misses nothing.
pub(crate) const ENDPOINTS_CACHED_FOR: Duration = Duration::from_secs(1);
/// Longer than a function that stores events can run. A message sent before a write, with this delay, arrives after
/// the write, so a crash between the write and the prompt message only makes the event late.
const WRITE_AHEAD: Duration = Duration::from_secs(65);
const TRANSACTIONS_AT_ONCE: usize = 32;

/// Is told of every event that happens, whether or not an endpoint wants it.
pub type Watcher = Arc<dyn Fn(&Event) + Send + Sync>;

/// An event's copies, with their keys.
type Copies = Vec<(Key, Unsent)>;
/// With when the read began.
type Cached = Option<(Timestamp, Arc<Endpoints>)>;

#[derive(Clone)]
pub struct Outbox {
    platform: Platform,
    cached: Arc<Mutex<Cached>>,
    watcher: Option<Watcher>,
}

impl Outbox {
    pub fn new(platform: Platform) -> Self {
        Self { platform, cached: Arc::default(), watcher: None }
    }

    pub fn watched_by(self, watcher: Option<Watcher>) -> Self {
        Self { watcher, ..self }
    }

    /// How many endpoints want any of these.
    pub async fn subscribers(&self, kinds: &[Kind]) -> Result<usize> {
        let endpoints = self.endpoints(!kinds.is_empty()).await?;
        Ok(endpoints.by_id.values().filter(|endpoint| endpoint.kinds().any(|kind| kinds.contains(&kind))).count())
    }

    /// Like [`tasan_platform::Table::transact`]. Each event adds a write for each endpoint that wants it, up to ten.
    pub async fn transact(&self, mut writes: Vec<Write>, events: Vec<Event>) -> Result<bool> {
        let endpoints = self.endpoints(!events.is_empty()).await?;
        let copies = self.copies(&endpoints, &events);
        self.queue_ahead(&copies).await?;
        writes.extend(writes_of(&copies));
        let applied = self.platform.table.transact(writes).await?;
        if applied {
            self.announce(&events, &copies).await;
        }
        Ok(applied)
    }

    /// Like [`tasan_platform::Table::update`], for a `change` that also says what happens with the new value.
    pub async fn update<T: Item>(
        &self,
        key: &Key,
        mut change: impl FnMut(Option<&T>) -> Option<(T, Vec<Event>)>,
    ) -> Result<Option<Stored<T>>> {
        let mut contention = Contention::default();
        loop {
            let current = self.platform.table.get::<T>(key).await?;
            let Some((value, events)) = change(current.as_ref().map(|stored| &stored.value)) else {
                return Ok(current);
            };
            let endpoints = self.endpoints(!events.is_empty()).await?;
            let copies = self.copies(&endpoints, &events);
            self.queue_ahead(&copies).await?;
            let write = Write::put(key.clone(), &value, Expect::of(current.as_ref()));
            if let Outcome::Applied(rev) = self.platform.table.write_with(write, writes_of(&copies)).await? {
                self.announce(&events, &copies).await;
                return Ok(Some(Stored { key: key.clone(), rev, value }));
            }
            contention.back_off().await?;
        }
    }

    /// Like [`tasan_platform::Table::put_each`]. A put that has no event cannot fail for the sake of one that has.
    pub async fn put_each(&self, puts: Vec<(Put, Vec<Event>)>) -> Vec<Result<Outcome>> {
        let (puts, events): (Vec<_>, Vec<_>) = puts.into_iter().unzip();
        let endpoints = self.endpoints(events.iter().any(|events| !events.is_empty())).await;
        let (mut outcomes, mut plain, mut eventful) = (Vec::new(), Vec::new(), Vec::new());
        for (at, put) in puts.into_iter().enumerate() {
            match endpoints.as_ref().map(|endpoints| self.copies(endpoints, &events[at])) {
                Err(error) if !events[at].is_empty() => outcomes.push((at, Err(error.clone()))),
                Ok(copies) if !copies.is_empty() => eventful.push((at, (put, copies))),
                _ => plain.push((at, put)),
            }
        }
        let (plain_at, plain): (Vec<_>, Vec<_>) = plain.into_iter().unzip();
        let (eventful_at, eventful): (Vec<_>, Vec<_>) = eventful.into_iter().unzip();
        let (plain, eventful) = join(self.platform.table.put_each(plain), self.put_with_copies(eventful)).await;
        outcomes.extend(plain_at.into_iter().zip(plain).chain(eventful_at.into_iter().zip(eventful)));
        outcomes.sort_by_key(|(at, _)| *at);
        for (at, outcome) in &outcomes {
            if outcome.as_ref().is_ok_and(Outcome::applied) {
                self.tell_watcher(&events[*at]);
            }
        }
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Edits the data of the events of one kind that wait in a user's partition, for the erasure of someone whom they name.
    pub async fn amend(&self, partition: String, kind: Kind, edit: impl Fn(&mut Value)) -> Result<()> {
        let amended = |stored: Option<&Unsent>| -> Result<_> {
            let Some(stored) = stored else { return Ok(None) };
            let mut unsent = stored.clone();
            edit(&mut unsent.event.data);
            Ok((unsent.event.data != stored.event.data).then_some(unsent))
        };
        for row in self.platform.table.query(&unsent_in(partition), None).await?.rows {
            if row.open_or_skip::<Unsent>().is_some_and(|stored| stored.value.event.kind == kind.name()) {
                self.platform.table.update(&row.key, &amended).await?;
            }
        }
        Ok(())
    }

    async fn put_with_copies(&self, puts: Vec<(Put, Copies)>) -> Vec<Result<Outcome>> {
        let (puts, copies): (Vec<_>, Vec<_>) = puts.into_iter().unzip();
        if let Err(error) = self.queue_ahead(&copies.concat()).await {
            return puts.iter().map(|_| Err(error.clone())).collect();
        }
        let mut transactions = Vec::new();
        for (put, copies) in puts.into_iter().zip(&copies) {
            transactions.push(self.platform.table.write_with(put.into(), writes_of(copies)));
        }
        let outcomes: Vec<_> = stream::iter(transactions).buffered(TRANSACTIONS_AT_ONCE).collect().await;
        let mut stored = Vec::new();
        for (outcome, copies) in outcomes.iter().zip(copies) {
            if outcome.as_ref().is_ok_and(Outcome::applied) {
                stored.extend(copies);
            }
        }
        self.announce(&[], &stored).await;
        outcomes
    }

    async fn endpoints(&self, are_needed: bool) -> Result<Arc<Endpoints>> {
        if !are_needed || !self.platform.queues.has(Queue::Events) {
            return Ok(Arc::default());
        }
        let now = self.platform.clock.now();
        let cached = lock(&self.cached).clone();
        if let Some((_, endpoints)) =
            cached.filter(|(read_at, _)| (*read_at..*read_at + ENDPOINTS_CACHED_FOR).contains(&now))
        {
            return Ok(endpoints);
        }
        // A damaged item must not stop answers and logouts.
        let stored = self.platform.table.row(&endpoints_key()).await?.and_then(|row| row.open_or_skip::<Endpoints>());
        let endpoints = Arc::new(stored.map(|stored| stored.value).unwrap_or_default());
        *lock(&self.cached) = Some((now, endpoints.clone()));
        Ok(endpoints)
    }

    fn copies(&self, endpoints: &Endpoints, events: &[Event]) -> Copies {
        let mut copies = Vec::new();
        for Event { kind, data, owner } in events {
            let mut shared = None;
            for endpoint in endpoints.by_id.values().filter(|endpoint| endpoint.wants(kind.name())) {
                let (id, timestamp) = shared.get_or_insert_with(|| (new_id(), crate::now(&self.platform))).clone();
                let copy = Unsent {
                    id,
                    endpoint: endpoint.handle.clone(),
                    event: Payload { kind: kind.name().into(), timestamp, data: data.clone() },
                    incarnation: owner.as_ref().map(|owner| owner.incarnation.clone()),
                    setback: None,
                };
                copies.push((copy.key(owner.as_ref().map(|owner| owner.partition.as_str())), copy));
            }
        }
        copies
    }

    async fn queue_ahead(&self, copies: &Copies) -> Result<()> {
        self.queue(Lane::Slow, copies, WRITE_AHEAD).await
    }

    async fn announce(&self, events: &[Event], copies: &Copies) {
        self.tell_watcher(events);
        if let Err(error) = self.queue(Lane::Prompt, copies, Duration::ZERO).await {
            tracing::warn!(%error, "an event will wait for its delayed message");
        }
    }

    async fn queue(&self, lane: Lane, copies: &Copies, delay: Duration) -> Result<()> {
        let turn = Turn { after_attempts: Some(0), due: crate::now(&self.platform) + delay };
        let events = copies.iter().map(|(key, copy)| (copy.endpoint.as_str(), turn, key)).collect();
        let messages = message::attempts(lane, events, &self.platform.clock);
        self.platform.queues.send(lane.queue(), messages).await
    }

    fn tell_watcher(&self, events: &[Event]) {
        if let Some(watcher) = &self.watcher {
            events.iter().for_each(|event| watcher(event));
        }
    }
}

fn writes_of(copies: &Copies) -> Vec<Write> {
    copies.iter().map(|(key, copy)| Write::put(key.clone(), copy, Expect::Absent)).collect()
}
