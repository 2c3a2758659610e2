//! What scenarios are built from: servers, seeded stacks and child processes, all on loopback.

pub mod bullmq;
pub mod direct;
pub mod expo;
pub mod lambda;
pub mod phones;
pub mod population;
pub mod process;
pub mod site;
pub mod tenant;

use std::{net::Ipv4Addr, time::Duration};

use anyhow::{Result, bail};
use axum::{Router, serve::ListenerExt};
use tokio::{net::TcpListener, sync::oneshot, time::Instant};

/// A scenario that waits longer than this for one thing fails, and the next one runs.
pub const PATIENCE: Duration = Duration::from_mins(4);

/// Serves until dropped.
pub struct Server {
    pub url: String,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// On the caller's runtime.
    pub fn beside(router: Router) -> Result<Self> {
        let (server, serving) = Self::bind(router)?;
        tokio::spawn(serving);
        Ok(server)
    }

    /// On a thread of its own, so that a busy stack cannot hold up a fake's clock readings.
    pub fn apart(router: Router) -> Result<Self> {
        let (server, serving) = Self::bind(router)?;
        tokio::spawn(on_own_thread(false, || serving));
        Ok(server)
    }

    fn bind(router: Router) -> Result<(Self, impl Future<Output = Result<()>>)> {
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        let (stop, stopped) = oneshot::channel();
        let server = Self { url: format!("http://{}", socket.local_addr()?), _stop: stop };
        Ok((server, async move {
            let listener = TcpListener::from_std(socket)?.tap_io(|connection| drop(connection.set_nodelay(true)));
            Ok(axum::serve(listener, router).with_graceful_shutdown(async { drop(stopped.await) }).await?)
        }))
    }
}

/// With `virtual_time`, every sleep there ends as soon as nothing else can run.
pub async fn on_own_thread<T: Send + 'static, F: Future<Output = Result<T>>>(
    virtual_time: bool,
    work: impl FnOnce() -> F + Send + 'static,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(virtual_time).build()?;
    let (done, outcome) = oneshot::channel();
    std::thread::spawn(move || drop(done.send(runtime.block_on(work()))));
    outcome.await?
}

pub async fn wait_until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !holds().await? {
        if started.elapsed() > PATIENCE {
            bail!("gave up waiting until {what}");
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

pub fn http_client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().build()?)
}
