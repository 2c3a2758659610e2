//! Lambda's event source mapping, with the habits that a function must not count on being spared.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    sync::{Arc, Mutex, Weak},
    task::Poll,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use tasan_platform::{Batch, Queue, Record};
use tokio::task::JoinSet;

use super::{Broker, Handler};
use crate::{Function, Mapping, invocation::Invoker, lock};

// As AWS documents it: five batches at once, and 300 more a minute while messages wait, up to the account's limit.
const FIRST_CONCURRENCY: usize = 5;
const ONE_MORE_EVERY: Duration = Duration::from_millis(200);
const ACCOUNT_CONCURRENCY: usize = 1000;

// AWS gives no figures for these three.
/// From the end of an invocation until its place has the next batch: a delete and a receive.
const BETWEEN_POLLS: Duration = Duration::from_millis(50);
const COLD_START: Duration = Duration::from_millis(150);
const KEPT_WARM: Duration = Duration::from_mins(5);

/// For each function, when each of its idle execution environments was last used, oldest first.
#[derive(Default)]
pub(super) struct Environments(Mutex<BTreeMap<Function, Vec<Timestamp>>>);

impl Environments {
    fn take_warm(&self, function: Function, now: Timestamp) -> bool {
        let mut all = lock(&self.0);
        let idle = all.entry(function).or_default();
        idle.retain(|used| now < *used + KEPT_WARM);
        idle.pop().is_some()
    }

    fn put_back(&self, function: Function, now: Timestamp) {
        lock(&self.0).entry(function).or_default().push(now);
    }
}

/// A handler at work, where it can be reached from outside its task.
pub(super) type Handling = Weak<Mutex<Option<BoxFuture<'static, Vec<String>>>>>;

impl Broker {
    /// Drops the invocations under way at once, with any lock that they hold. A stopped poller's are otherwise dropped
    /// only when their runtime next runs.
    pub fn drop_invocations(&self) {
        lock(&self.handling).drain(..).filter_map(|it| it.upgrade()).for_each(|it| drop(lock(&it).take()));
    }

    fn within_reach(&self, handling: BoxFuture<'static, Vec<String>>) -> impl Future<Output = Vec<String>> + use<> {
        let (place, mut all) = (Arc::new(Mutex::new(Some(handling))), lock(&self.handling));
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&place));
        poll_fn(move |context| lock(&place).as_mut().map_or(Poll::Pending, |it| it.poll_unpin(context)))
    }

    /// Feeds the queue to its function until dropped, which also drops the invocations under way.
    pub(crate) async fn poll(self: Arc<Self>, queue: Queue, handler: Handler, invoker: Arc<Invoker>) {
        let mapping = Mapping::of(queue);
        let ceiling = mapping.max_concurrency.unwrap_or(ACCOUNT_CONCURRENCY);
        let (mut running, mut allowed, mut grows_at) = (JoinSet::new(), FIRST_CONCURRENCY, None);
        loop {
            while running.try_join_next().is_some() {}
            if running.len() >= allowed.min(ceiling) {
                let next_step = *grows_at.get_or_insert(self.clock.now() + ONE_MORE_EVERY);
                tokio::select! {
                    biased;
                    () = self.clock.sleep_until(next_step), if allowed < ceiling => {
                        (allowed, grows_at) = (allowed + 1, None);
                    }
                    _ = running.join_next() => {}
                }
                continue;
            }
            let messages = self.receive(queue).await.unwrap_or_else(|error| {
                tracing::error!(%error, ?queue, "cannot read the local queue");
                Vec::new()
            });
            if messages.is_empty() {
                self.bells[&queue].rung().await;
                while running.try_join_next().is_some() {}
                grows_at = None;
                if running.is_empty() {
                    allowed = FIRST_CONCURRENCY;
                }
            } else {
                running.spawn(self.clone().deliver(queue, messages, handler.clone(), invoker.clone()));
            }
        }
    }

    async fn deliver(self: Arc<Self>, queue: Queue, records: Vec<Record>, handler: Handler, invoker: Arc<Invoker>) {
        let done = self.invoke(queue, records, handler, &invoker).await;
        if !done.is_empty() {
            if let Err(error) = self.delete(queue, &done).await {
                tracing::error!(%error, ?queue, "cannot delete from the local queue");
            }
            if Mapping::of(queue).is_fifo() {
                self.bells[&queue].ring_at(self.clock.now() + BETWEEN_POLLS);
            }
        }
        self.clock.sleep(BETWEEN_POLLS).await;
    }

    /// Returns the records that the function has handled.
    async fn invoke(&self, queue: Queue, mut records: Vec<Record>, handler: Handler, invoker: &Invoker) -> Vec<Record> {
        let function = Mapping::of(queue).function;
        let wait = lock(&self.throttle).as_mut().map(|throttle| throttle(queue));
        if let Some(wait) = wait {
            self.clock.sleep(wait).await;
        }
        if !self.environments.take_warm(function, self.clock.now()) {
            self.clock.sleep(COLD_START).await;
        }
        let batch = Batch { records: records.clone(), deadline: self.clock.now() + function.timeout() };
        // An invocation that dies takes its environment with it.
        let Ok(failed) = invoker.run(function, self.within_reach(handler(batch))).await else { return Vec::new() };
        self.environments.put_back(function, self.clock.now());
        // To Lambda, a failed id that is not of the batch fails all of it.
        let are_known = failed.iter().all(|id| records.iter().any(|record| record.id == *id));
        records.retain(|record| are_known && !failed.contains(&record.id));
        records
    }
}
