//! One HTTP/2 connection, and what is known of its health.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use h2::{Ping, PingPong, Reason, client::SendRequest};
use http::{Request, Response};
use jiff::{SignedDuration, Timestamp};
use tasan_base::{Clock, lock};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinHandle,
};

use super::dial::DialError;

/// Lambda drops the connections of a frozen function without a word, so after this much silence a ping must be answered.
const PING_AFTER: SignedDuration = SignedDuration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// After this much, a connection that nobody pinged is not used.
const DISTRUST_AFTER: SignedDuration = SignedDuration::from_secs(60);
/// For a server that sets no limit. It is what Apple allows.
const MAX_STREAMS: usize = 1000;
/// Room for the answers on all streams, so that the server never waits for us.
const WINDOW_BYTES: u32 = 1 << 20;
/// Errors are short. Only a proxy's page is longer.
const MAX_ANSWER_BYTES: usize = 16 << 10;

pub(super) enum Failure {
    NotProcessed,
    Unanswered,
}

pub(super) struct Connection {
    sender: SendRequest<Bytes>,
    pings: tokio::sync::Mutex<PingPong>,
    driver: Driver,
    clock: Clock,
    /// By the wall clock, which goes on while a function is frozen.
    last_heard: Mutex<Timestamp>,
    has_answered: AtomicBool,
    is_retired: AtomicBool,
    pub streams_in_use: AtomicUsize,
}

/// The task that reads and writes the socket. Stopping it closes even a connection whose peer has gone silent.
struct Driver(JoinHandle<Result<(), h2::Error>>);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Connection {
    pub async fn open(
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        clock: Clock,
    ) -> Result<Self, DialError> {
        let mut builder = h2::client::Builder::new();
        builder.enable_push(false).initial_connection_window_size(WINDOW_BYTES);
        let (sender, mut connection) = builder.handshake(socket).await?;
        let mut pings = connection.ping_pong().expect("it is taken only here");
        let driver = Driver(tokio::spawn(connection));
        // The server's settings come before its answer, so the stream limit is known from here on.
        pings.ping(Ping::opaque()).await?;
        Ok(Self {
            sender,
            pings: pings.into(),
            driver,
            last_heard: Mutex::new(clock.now()),
            clock,
            has_answered: AtomicBool::new(false),
            is_retired: AtomicBool::new(false),
            streams_in_use: AtomicUsize::new(0),
        })
    }

    pub fn stream_limit(&self) -> usize {
        self.sender.current_max_send_streams().min(MAX_STREAMS)
    }

    /// APNs allows one stream until a request has authenticated, and then many.
    pub fn may_widen(&self) -> bool {
        !self.has_answered.load(Relaxed) && self.stream_limit() <= 1
    }

    pub fn is_usable(&self, now: Timestamp) -> bool {
        !self.is_retired.load(Relaxed) && !self.driver.0.is_finished() && self.silence(now) < DISTRUST_AFTER
    }

    /// It takes no more requests. Those under way go on.
    pub fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    fn silence(&self, now: Timestamp) -> SignedDuration {
        now.duration_since(*lock(&self.last_heard)).abs()
    }

    pub async fn ping_if_silent(&self) {
        let mut pings = self.pings.lock().await;
        if self.is_retired.load(Relaxed) || self.silence(self.clock.now()) < PING_AFTER {
            return;
        }
        match tokio::time::timeout(PING_TIMEOUT, pings.ping(Ping::opaque())).await {
            Ok(Ok(_)) => *lock(&self.last_heard) = self.clock.now(),
            _ => self.retire(),
        }
    }

    pub async fn exchange(&self, request: &Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        let mut head = Request::new(());
        *head.method_mut() = request.method().clone();
        *head.uri_mut() = request.uri().clone();
        *head.headers_mut() = request.headers().clone();
        let (answer, mut stream) = self.sender.clone().send_request(head, false).map_err(|_| {
            self.retire();
            Failure::NotProcessed
        })?;
        // If this fails the stream has ended, and the answer says how.
        let _ = stream.send_data(request.body().clone(), true);
        let (head, mut frames) = answer.await.map_err(|error| self.failure(&error))?.into_parts();
        self.has_answered.store(true, Relaxed);
        *lock(&self.last_heard) = self.clock.now();

        // The status stands, even if the rest is cut off.
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER_BYTES
            && let Some(Ok(frame)) = frames.data().await
        {
            let _ = frames.flow_control().release_capacity(frame.len());
            body.extend_from_slice(&frame);
        }
        Ok(Response::from_parts(head, body.into()))
    }

    /// h2 reports the server's GOAWAY only on the streams above its last id.
    fn failure(&self, error: &h2::Error) -> Failure {
        if !error.is_reset() {
            self.retire();
        }
        if error.is_remote() && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM)) {
            Failure::NotProcessed
        } else {
            Failure::Unanswered
        }
    }
}
