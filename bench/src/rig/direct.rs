//! The fakes of APNs and FCM on sockets, over TLS.

use std::{fs, sync::Arc, time::Duration};

use anyhow::Result;
use tasan_fake_push::{Certificate, FakePush};
use tasan_local::Options;
use tasan_platform::{Clock, Network, Secret, Transport};
use tasan_push::Http2;
use tempfile::NamedTempFile;
use tokio::sync::oneshot;

use super::{Server, on_own_thread, phones::Phones};
use crate::Bench;

const LATENCY: Duration = Duration::from_millis(50);
const FCM_QUOTA: usize = 600_000;

pub struct Service {
    pub fake: FakePush,
    pub url: String,
    pub secret: String,
}

/// Serves until dropped.
pub struct Direct {
    pub apns: Service,
    pub fcm: Service,
    pub phones: Phones,
    /// The certificate, for other processes.
    pub trusted: NamedTempFile,
    certificate: Certificate,
    clock: Clock,
    _login: Server,
    _stop: oneshot::Sender<()>,
}

impl Direct {
    /// On a thread of their own, so that a busy stack cannot hold up their clock readings.
    pub async fn start(bench: &Bench, clock: &Clock) -> Result<Self> {
        let (fakes, phones) = ([FakePush::apns(clock.clone()), FakePush::fcm(clock.clone())], Phones::default());
        for fake in &fakes {
            fake.set_latency(LATENCY);
            fake.keep_newest(0);
            fake.subscribe(phones.subscriber());
        }
        let [apns, fcm] = fakes.clone();
        fcm.set_quota(Some(FCM_QUOTA));
        let (certificate, trusted) = (Certificate::generate()?, NamedTempFile::with_prefix_in("run-", &bench.work)?);
        fs::write(&trusted, &certificate.pem)?;

        let ((started, urls), (stop, stopped), shown) = (oneshot::channel(), oneshot::channel(), certificate.clone());
        tokio::spawn(on_own_thread(false, async move || {
            let servers = [fakes[0].serve(Some(&shown)).await?, fakes[1].serve(Some(&shown)).await?];
            let _ = started.send(servers.each_ref().map(|server| server.url.clone()));
            Ok(stopped.await?)
        }));
        let [apns_url, fcm_url] = urls.await?;
        // Google's token service is asked once, and by a client that trusts only the system's certificates.
        let login = Server::apart(fcm.router())?;
        let service = |fake: FakePush, url| Service { secret: fake.secret(&login.url), fake, url };
        let (apns, fcm) = (service(apns, apns_url), service(fcm, fcm_url));
        Ok(Self { apns, fcm, phones, trusted, certificate, clock: clock.clone(), _login: login, _stop: stop })
    }

    pub fn transport(&self) -> Arc<dyn Transport> {
        Arc::new(Http2::trusting(self.certificate.der.clone(), Arc::new(Network::new()), self.clock.clone()))
    }

    /// For a stack that sends to these.
    pub fn options(&self) -> Options {
        let secrets = [(Secret::ApnsKey, &self.apns), (Secret::FcmServiceAccount, &self.fcm)];
        Options {
            clock: self.clock.clone(),
            apns_url: Some(self.apns.url.clone()),
            fcm_url: Some(self.fcm.url.clone()),
            secrets: secrets.map(|(name, service)| (name, service.secret.as_str().into())).into(),
            network: self.transport(),
            ..Options::default()
        }
    }

    /// For a function binary that sends to these.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("TASAN_APNS_URL", self.apns.url.clone()),
            ("TASAN_FCM_URL", self.fcm.url.clone()),
            ("SSL_CERT_FILE", self.trusted.path().display().to_string()),
        ]
    }
}
