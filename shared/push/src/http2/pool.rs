//! The connections of one session to one server. More are opened when all their streams are in use.

use std::{
    sync::{Arc, Mutex, MutexGuard, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::future::join_all;
use tasan_base::{TransportError, lock};
use tokio::{sync::Notify, time::Instant};

use super::{
    connection::Connection,
    dial::{Dialer, Origin},
};

/// FCM allows 100 streams on each, and its whole quota needs about ten.
const MAX_CONNECTIONS: usize = 32;
/// While some connections work, a server that refuses more is left alone for this long.
const REST_AFTER_FAILED_DIAL: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    pub origin: Origin,
    dialer: Arc<Dialer>,
    state: Mutex<State>,
    /// Requests wait here in order. Only the first looks for a stream, and waits for `changed`.
    line: tokio::sync::Mutex<()>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    connections: Vec<Arc<Connection>>,
    dialing: usize,
    /// When the newest dial that failed was begun.
    failed_dial: Option<Instant>,
}

/// The right to have one request open on a connection.
pub(super) struct Stream<'a> {
    pub connection: Arc<Connection>,
    pool: &'a Pool,
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.connection.streams_in_use.fetch_sub(1, Relaxed);
        self.pool.changed.notify_one();
    }
}

impl Pool {
    pub fn new(origin: Origin, dialer: Arc<Dialer>) -> Self {
        Self { origin, dialer, state: Mutex::default(), line: Default::default(), changed: Notify::new() }
    }

    /// Returns once a connection is known to be alive, and starts to open enough for `count` requests at once.
    pub async fn prepare(self: &Arc<Self>, count: usize) -> Result<(), TransportError> {
        let connections = lock(&self.state).connections.clone();
        join_all(connections.iter().map(|connection| connection.ping_if_silent())).await;
        if self.usable().connections.is_empty() {
            self.stream().await?;
        }
        let mut state = self.usable();
        let limit = state.connections.first().map_or(count, |connection| connection.stream_limit());
        while state.may_grow() && state.connections.len() + state.dialing < count.div_ceil(limit.max(1)) {
            self.dial(&mut state);
        }
        Ok(())
    }

    pub async fn stream(self: &Arc<Self>) -> Result<Stream<'_>, TransportError> {
        let asked = Instant::now();
        let _first_in_line = self.line.lock().await;
        loop {
            if let Some(connection) = self.take_or_grow(asked)? {
                return Ok(Stream { connection, pool: self });
            }
            self.changed.notified().await;
        }
    }

    fn take_or_grow(self: &Arc<Self>, asked: Instant) -> Result<Option<Arc<Connection>>, TransportError> {
        let mut state = self.usable();
        if let Some(free) = state.connections.iter().find(|it| it.streams_in_use.load(Relaxed) < it.stream_limit()) {
            free.streams_in_use.fetch_add(1, Relaxed);
            return Ok(Some(free.clone()));
        }
        let has_none = state.connections.is_empty();
        // An older failure proves nothing: the function may have been frozen during it.
        if has_none && state.failed_dial.is_some_and(|begun| begun >= asked) {
            return Err(TransportError::NotSent);
        }
        if state.dialing == 0 && (has_none || state.may_grow()) {
            self.dial(&mut state);
        }
        Ok(None)
    }

    fn usable(&self) -> MutexGuard<'_, State> {
        let now = self.dialer.clock.now();
        let mut state = lock(&self.state);
        state.connections.retain(|connection| connection.is_usable(now));
        state
    }

    /// In the background, so that requests can meanwhile take the streams that come free.
    fn dial(self: &Arc<Self>, state: &mut State) {
        state.dialing += 1;
        let (pool, begun) = (self.clone(), Instant::now());
        tokio::spawn(async move {
            let dialed = pool.dialer.dial(&pool.origin).await;
            let mut state = lock(&pool.state);
            state.dialing -= 1;
            match dialed {
                Ok(connection) => state.connections.push(Arc::new(connection)),
                Err(error) => {
                    tracing::warn!(%error, host = pool.origin.authority.host(), "cannot connect");
                    state.failed_dial = state.failed_dial.max(Some(begun));
                }
            }
            pool.changed.notify_one();
        });
    }
}

impl State {
    fn may_grow(&self) -> bool {
        self.connections.len() + self.dialing < MAX_CONNECTIONS
            && !self.connections.iter().any(|connection| connection.may_widen())
            && self.failed_dial.is_none_or(|begun| begun.elapsed() > REST_AFTER_FAILED_DIAL)
    }
}
