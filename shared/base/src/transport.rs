//! HTTP to providers, behind a seam where a fake can answer without a socket.

use std::{
    collections::HashMap,
    sync::{Mutex, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use axum::body::{Body, to_bytes};
use bytes::Bytes;
use http::{Method, Request, Response, uri::Authority};
use tokio::time::Instant;
use tower::ServiceExt;

use crate::lock;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A frozen Lambda does not see its connections close, and a request on a closed one ends in doubt.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(4);
/// A connection used this recently has most of its idle life left.
const WARM_FOR: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    #[error("no connection could be made")]
    NotSent,
    #[error("no answer in time")]
    TimedOut,
    #[error("the connection was cut")]
    Cut,
}

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: Request<Bytes>, timeout: Duration) -> Result<Response<Bytes>, TransportError>;

    /// Gets connections ready for about `count` requests like this one, which is not sent.
    async fn connect(&self, _like: Request<()>, _count: usize) -> Result<(), TransportError> {
        Ok(())
    }
}

/// The real network, over HTTP/1.1. It follows no redirects and repeats no request.
#[derive(Default)]
pub struct Network {
    // Built on first use: loading root certificates would slow every cold start.
    client: OnceLock<Option<reqwest::Client>>,
    last_answers: Mutex<HashMap<Authority, Instant>>,
}

impl Network {
    pub fn new() -> Self {
        Self::default()
    }

    fn client(&self) -> Option<&reqwest::Client> {
        let build = || {
            reqwest::Client::builder()
                .connect_timeout(CONNECT_TIMEOUT)
                .pool_idle_timeout(IDLE_CONNECTION_LIFE)
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .inspect_err(|error| tracing::error!(%error, "cannot build the HTTP client"))
                .ok()
        };
        self.client.get_or_init(build).as_ref()
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request<Bytes>, timeout: Duration) -> Result<Response<Bytes>, TransportError> {
        let client = self.client().ok_or(TransportError::NotSent)?;
        let host = request.uri().authority().cloned().ok_or(TransportError::NotSent)?;
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(timeout);
        let answer = client.execute(request).await?;
        let mut head = Response::new(());
        *head.status_mut() = answer.status();
        *head.headers_mut() = answer.headers().clone();
        let body = answer.bytes().await?;
        let mut last_answers = lock(&self.last_answers);
        last_answers.retain(|_, at| at.elapsed() < WARM_FOR);
        last_answers.insert(host, Instant::now());
        Ok(head.map(|()| body))
    }

    /// reqwest connects only for a request, so this asks for the head of the host's front page. Any answer will do.
    async fn connect(&self, like: Request<()>, _count: usize) -> Result<(), TransportError> {
        let (scheme, host) = like.uri().scheme().zip(like.uri().authority()).ok_or(TransportError::NotSent)?;
        if lock(&self.last_answers).get(host).is_some_and(|at| at.elapsed() < WARM_FOR) {
            return Ok(());
        }
        let request = Request::builder().method(Method::HEAD).uri(format!("{scheme}://{host}/")).body(Bytes::new());
        match self.send(request.map_err(|_| TransportError::NotSent)?, CONNECT_TIMEOUT).await {
            Err(TransportError::NotSent) => Err(TransportError::NotSent),
            // A front page that is slow or hangs up says nothing about the service behind it.
            _ => Ok(()),
        }
    }
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() || error.is_builder() {
            Self::NotSent
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Cut
        }
    }
}

/// Answers every request from a router in this process.
pub struct InProcess(pub axum::Router);

#[async_trait]
impl Transport for InProcess {
    async fn send(&self, request: Request<Bytes>, timeout: Duration) -> Result<Response<Bytes>, TransportError> {
        let exchange = async {
            let Ok(response) = self.0.clone().oneshot(request.map(Body::from)).await;
            let (head, body) = response.into_parts();
            let body = to_bytes(body, usize::MAX).await.map_err(|_| TransportError::Cut)?;
            Ok(Response::from_parts(head, body))
        };
        tokio::time::timeout(timeout, exchange).await.map_err(|_| TransportError::TimedOut)?
    }
}

#[cfg(test)]
mod tests {
    use std::{net::SocketAddr, sync::mpsc};

    use axum::{Router, extract::ConnectInfo};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_request_uses_the_connection_that_was_made_for_it() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/send", listener.local_addr().unwrap());
        let (note, seen) = mpsc::channel();
        let router = Router::new().fallback(async move |ConnectInfo::<SocketAddr>(peer), method: Method| {
            note.send((method, peer)).unwrap();
        });
        tokio::spawn(axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future());

        let network = Network::new();
        network.connect(Request::post(&url).body(()).unwrap(), 1).await.unwrap();
        network.send(Request::post(&url).body(Bytes::new()).unwrap(), CONNECT_TIMEOUT).await.unwrap();
        let seen: Vec<_> = seen.try_iter().collect();
        assert_eq!(seen, [(Method::HEAD, seen[0].1), (Method::POST, seen[0].1)]);
    }
}
