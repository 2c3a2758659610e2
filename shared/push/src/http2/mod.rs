//! HTTP/2 for APNs and FCM, on connections that can be opened early and pinged.
//!
//! A request is repeated only if the server says that it did not process it (RFC 9113, section 8.7).

mod connection;
mod dial;
mod pool;

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use connection::Failure;
pub use dial::is_confidential;
use dial::{Dialer, Origin};
use http::{Request, Response};
use pool::Pool;
use rustls::pki_types::CertificateDer;
use tasan_base::{Backoff, Clock, Transport, TransportError, lock};
use tokio::time::{Instant, timeout_at};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const AFTER_REFUSAL: Backoff = Backoff { first: Duration::from_millis(2), longest: Duration::from_millis(500) };

/// As an extension of a request, asks for HTTP/2 on connections that no other session uses. They close when the last
/// clone is dropped. APNs needs this, since it ties a connection to the first key that it sees there.
#[derive(Debug, Clone, Default)]
pub struct Session(Arc<()>);

/// Carries the requests that have a [`Session`], and passes all others on. It starts nothing until the first.
pub struct Http2 {
    others: Arc<dyn Transport>,
    dialer: Arc<Dialer>,
    pools: Mutex<Vec<(Weak<()>, Arc<Pool>)>>,
}

impl Http2 {
    /// Trusts the system's root certificates.
    pub fn new(others: Arc<dyn Transport>, clock: Clock) -> Self {
        Self { others, dialer: Arc::new(Dialer::new(clock, None)), pools: Mutex::default() }
    }

    /// Trusts this certificate alone.
    pub fn trusting(root: CertificateDer<'static>, others: Arc<dyn Transport>, clock: Clock) -> Self {
        Self { others, dialer: Arc::new(Dialer::new(clock, Some(root))), pools: Mutex::default() }
    }

    fn pool<B>(&self, session: &Session, request: &Request<B>) -> Result<Arc<Pool>, TransportError> {
        let mut pools = lock(&self.pools);
        pools.retain(|(owner, _)| owner.strong_count() > 0);
        let owner = Arc::downgrade(&session.0);
        if let Some((_, pool)) = pools.iter().find(|(its, pool)| its.ptr_eq(&owner) && pool.origin.has(request.uri())) {
            return Ok(pool.clone());
        }
        let origin = Origin::of(request.uri()).ok_or(TransportError::NotSent)?;
        let pool = Arc::new(Pool::new(origin, self.dialer.clone()));
        pools.push((owner, pool.clone()));
        Ok(pool)
    }
}

#[async_trait]
impl Transport for Http2 {
    async fn send(&self, mut request: Request<Bytes>, timeout: Duration) -> Result<Response<Bytes>, TransportError> {
        let Some(session) = request.extensions_mut().remove::<Session>() else {
            return self.others.send(request, timeout).await;
        };
        let pool = self.pool(&session, &request)?;
        let started = Instant::now();
        // A request that left any later would have too little time for its answer, and end in doubt.
        let leave_by = started + timeout / 2;
        let mut refusals = 0;
        while Instant::now() < leave_by {
            let stream = timeout_at(leave_by, pool.stream()).await.map_err(|_| TransportError::NotSent)??;
            match timeout_at(started + timeout, stream.connection.exchange(&request)).await {
                Ok(Ok(response)) => return Ok(response),
                Ok(Err(Failure::NotProcessed)) => {}
                Ok(Err(Failure::Unanswered)) => return Err(TransportError::Cut),
                Err(_) => {
                    stream.connection.retire();
                    return Err(TransportError::TimedOut);
                }
            }
            drop(stream);
            self.dialer.clock.sleep(AFTER_REFUSAL.after(refusals)).await;
            refusals += 1;
        }
        Err(TransportError::NotSent)
    }

    async fn connect(&self, like: Request<()>, count: usize) -> Result<(), TransportError> {
        let Some(session) = like.extensions().get::<Session>() else { return self.others.connect(like, count).await };
        let pool = self.pool(session, &like)?;
        tokio::time::timeout(CONNECT_TIMEOUT, pool.prepare(count)).await.map_err(|_| TransportError::NotSent)?
    }
}
