//! A fake on a loopback port, over HTTP/2 with the provider's limit of streams. It takes HTTP/1.1 too, for logins.

use std::{net::Ipv4Addr, sync::Arc};

use axum::{Router, http::Request};
use hyper::body::Incoming;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
    service::TowerToHyperService,
};
use rustls::{ServerConfig, pki_types::CertificateDer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::{FakePush, Kind, apns::ConnectionToken};

/// Self-signed, for `localhost` and 127.0.0.1.
#[derive(Clone)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub pem: String,
    pub key_pem: String,
    acceptor: TlsAcceptor,
}

impl Certificate {
    pub fn generate() -> anyhow::Result<Self> {
        let made = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()])?;
        let (der, pem, key_pem) = (made.cert.der().clone(), made.cert.pem(), made.signing_key.serialize_pem());
        let mut config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![der.clone()], made.signing_key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { der, pem, key_pem, acceptor: Arc::new(config).into() })
    }
}

/// Dropping it closes the port and every connection.
pub struct Server {
    pub url: String,
    _task: JoinSet<()>,
}

impl FakePush {
    /// Without a certificate, HTTP/2 is spoken in the clear.
    pub async fn serve(&self, certificate: Option<&Certificate>) -> std::io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("{}://{}", if certificate.is_some() { "https" } else { "http" }, listener.local_addr()?);
        self.service().url = Some(url.clone());
        let acceptor = certificate.map(|certificate| certificate.acceptor.clone());
        Ok(Server { url, _task: JoinSet::from_iter([self.clone().accept(listener, acceptor)]) })
    }

    async fn accept(self, listener: TcpListener, acceptor: Option<TlsAcceptor>) {
        let streams = match self.kind {
            Kind::Apns => 1000,
            Kind::Fcm => 100,
        };
        let mut connections = JoinSet::new();
        while let Ok((socket, _)) = listener.accept().await {
            self.service().counts.connections += 1;
            let _ = socket.set_nodelay(true);
            let (router, acceptor) = (self.router(), acceptor.clone());
            while connections.try_join_next().is_some() {}
            connections.spawn(async move {
                match acceptor {
                    Some(acceptor) => converse(acceptor.accept(socket).await.ok()?, router, streams).await,
                    None => converse(socket, router, streams).await,
                }
            });
        }
    }
}

async fn converse(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    streams: u32,
) -> Option<()> {
    let token = ConnectionToken::default();
    let service = router.map_request(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(token.clone());
        request
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http2().max_concurrent_streams(streams);
    builder.serve_connection(TokioIo::new(socket), TowerToHyperService::new(service)).await.ok()
}
