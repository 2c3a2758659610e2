//! Opening a connection: TCP, TLS and the HTTP/2 handshake.

use std::{
    error::Error,
    io,
    net::IpAddr,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
    time::Duration,
};

use http::{
    Uri,
    uri::{Authority, Scheme},
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, ServerName},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tasan_base::Clock;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::connection::Connection;

const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) type DialError = Box<dyn Error + Send + Sync>;

pub(super) struct Origin {
    scheme: Scheme,
    pub authority: Authority,
}

impl Origin {
    pub fn of(url: &Uri) -> Option<Self> {
        Some(Self { scheme: url.scheme()?.clone(), authority: url.authority()?.clone() })
    }

    pub fn has(&self, url: &Uri) -> bool {
        url.scheme() == Some(&self.scheme) && url.authority() == Some(&self.authority)
    }
}

/// Whether credentials may go to this URL: it has TLS, or stays on this machine.
pub fn is_confidential(url: &str) -> bool {
    url.parse().ok().as_ref().and_then(Origin::of).is_some_and(|origin| {
        origin.scheme == Scheme::HTTPS || origin.scheme == Scheme::HTTP && is_loopback(host(&origin.authority))
    })
}

fn host(authority: &Authority) -> &str {
    authority.host().trim_matches(['[', ']'])
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(super) struct Dialer {
    pub clock: Clock,
    root: Option<CertificateDer<'static>>,
    // Built on first use: loading root certificates would slow every cold start.
    tls: OnceLock<Result<TlsConnector, rustls::Error>>,
}

impl Dialer {
    pub fn new(clock: Clock, root: Option<CertificateDer<'static>>) -> Self {
        Self { clock, root, tls: OnceLock::new() }
    }

    pub async fn dial(&self, origin: &Origin) -> Result<Connection, DialError> {
        tokio::time::timeout(TIMEOUT, self.open(origin)).await?
    }

    async fn open(&self, Origin { scheme, authority }: &Origin) -> Result<Connection, DialError> {
        let (host, has_tls) = (host(authority), *scheme == Scheme::HTTPS);
        if !has_tls && !is_loopback(host) {
            return Err("HTTP/2 without TLS is for loopback only".into());
        }
        let socket = TcpStream::connect((host, authority.port_u16().unwrap_or(if has_tls { 443 } else { 80 }))).await?;
        socket.set_nodelay(true)?;
        if !has_tls {
            return Connection::open(socket, self.clock.clone()).await;
        }
        let tls = self.tls.get_or_init(|| self.connector()).clone()?;
        let stream = tls.connect(ServerName::try_from(host.to_owned())?, socket).await?;
        Connection::open(Unvectored(stream), self.clock.clone()).await
    }

    fn connector(&self) -> Result<TlsConnector, rustls::Error> {
        let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?;
        let builder = match self.root.clone() {
            None => builder.with_platform_verifier()?,
            Some(root) => {
                let mut roots = RootCertStore::empty();
                roots.add(root)?;
                builder.with_root_certificates(roots)
            }
        };
        let mut config = builder.with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// Hides vectored writes. Where h2 sees them, each body over 256 bytes gets a TLS record and a system call of its own.
/// Without them, it gathers bodies of up to 1,024 bytes.
struct Unvectored(TlsStream<TcpStream>);

impl AsyncRead for Unvectored {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Unvectored {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
