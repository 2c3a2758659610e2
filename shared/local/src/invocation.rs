//! Runs a handler as Lambda would: with a time-out, and so that its death takes nothing else down.

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use futures::FutureExt;
use tokio::{
    sync::{Notify, Semaphore},
    time::Instant,
};

use crate::{
    Function, lock,
    usage::{Tally, Usage},
};

tokio::task_local! {
    static CURRENT: Arc<Invocation>;
}

/// One run of one function.
#[derive(Debug)]
pub struct Invocation {
    /// Counts up from 0 within a stack.
    pub id: u64,
    pub function: Function,
    pub ending: Ending,
    crashed: Notify,
}

/// Set when an invocation ends, unless it is stopped from outside.
pub type Ending = Arc<OnceLock<Result<(), Death>>>;

impl Invocation {
    pub(crate) fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    /// Drops the whole invocation where it stands, as when its machine dies.
    pub async fn crash<T>(&self) -> T {
        self.crashed.notify_one();
        match std::future::pending::<Infallible>().await {}
    }
}

/// Why an invocation gave no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Death {
    Crashed,
    TimedOut,
    Panicked,
    /// It was not started, because the account had no room.
    Throttled,
}

pub(crate) struct Invoker {
    started: AtomicU64,
    deaths: Option<Mutex<Vec<(Function, Death)>>>,
    usage: Arc<Usage>,
    room: Semaphore,
}

impl Invoker {
    pub fn new(usage: Arc<Usage>, record: bool, at_once: Option<usize>) -> Self {
        let room = Semaphore::new(at_once.unwrap_or(Semaphore::MAX_PERMITS));
        Self { room, started: AtomicU64::new(0), deaths: record.then(Mutex::default), usage }
    }

    pub async fn run<T>(&self, function: Function, handler: impl Future<Output = T>) -> Result<T, Death> {
        let Ok(_place) = self.room.try_acquire() else {
            self.deaths.iter().for_each(|deaths| lock(deaths).push((function, Death::Throttled)));
            return Err(Death::Throttled);
        };
        let id = self.started.fetch_add(1, Ordering::Relaxed);
        let invocation = Arc::new(Invocation { id, function, ending: Ending::default(), crashed: Notify::new() });
        let started = Instant::now();
        let handler = CURRENT.scope(invocation.clone(), AssertUnwindSafe(handler).catch_unwind());
        let result = tokio::select! {
            biased;
            () = invocation.crashed.notified() => Err(Death::Crashed),
            result = handler => result.map_err(|_| Death::Panicked),
            () = tokio::time::sleep(function.timeout()) => Err(Death::TimedOut),
        };
        invocation.ending.get_or_init(|| result.as_ref().map(drop).map_err(|death| *death));
        self.usage.add("lambda", function.name(), Tally::request(started.elapsed()));
        if let Err(death) = result {
            tracing::error!(function = function.name(), ?death, "an invocation died");
            self.deaths.iter().for_each(|deaths| lock(deaths).push((function, death)));
        }
        result
    }

    pub fn deaths(&self) -> Vec<(Function, Death)> {
        self.deaths.iter().flat_map(|deaths| lock(deaths).clone()).collect()
    }
}
