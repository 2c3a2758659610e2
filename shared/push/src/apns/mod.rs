//! Apple's push service, with a token signed by the team's key.

mod answer;
pub(crate) mod key;
pub(crate) mod payload;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join_all;
use http::{HeaderName, HeaderValue, Request, Response, Version, header::AUTHORIZATION, request::Builder};
use jiff::{SignedDuration, Timestamp};
use key::Key;
use secrecy::{ExposeSecret, SecretString};
use tasan_base::{Clock, Transport, lock};

use crate::{
    Address, Channel, Code, Environment, Limits, Outcome, Provider, Push, Session,
    direct::{self, Answer, Direct, Stale},
    token, wire,
};

const PRODUCTION_URL: &str = "https://api.push.apple.com";
const SANDBOX_URL: &str = "https://api.sandbox.push.apple.com";
/// Apple refuses a token that is an hour old, and a new one on the same connection within 20 minutes.
const TOKEN_LIFE: SignedDuration = SignedDuration::from_mins(40);

const TOPIC: HeaderName = HeaderName::from_static("apns-topic");
const PUSH_TYPE: HeaderName = HeaderName::from_static("apns-push-type");
const PRIORITY: HeaderName = HeaderName::from_static("apns-priority");
const EXPIRATION: HeaderName = HeaderName::from_static("apns-expiration");
const COLLAPSE_ID: HeaderName = HeaderName::from_static("apns-collapse-id");

pub(crate) struct Apns {
    /// In place of both of Apple's services.
    url: Option<String>,
    transport: Arc<dyn Transport>,
    clock: Clock,
    signer: Mutex<Option<Signer>>,
}

struct Signer {
    secret: SecretString,
    key: Key,
    access: Option<Arc<Access>>,
}

/// A provider token, and the connections that have seen no other.
pub(crate) struct Access {
    authorization: HeaderValue,
    signed_at: Timestamp,
    session: Session,
}

impl Apns {
    pub fn new(url: Option<&str>, transport: Arc<dyn Transport>, clock: Clock) -> Self {
        let url = url.map(|url| url.trim_end_matches('/')).filter(|url| *url != PRODUCTION_URL).map(str::to_owned);
        Self { url, transport, clock, signer: Mutex::default() }
    }

    fn use_secret(&self, secret: Option<&SecretString>) {
        let mut signer = lock(&self.signer);
        if signer.as_ref().map(|signer| signer.secret.expose_secret()) != secret.map(ExposeSecret::expose_secret) {
            *signer = secret.and_then(|secret| {
                let key = Key::parse(secret).inspect_err(|cause| tracing::error!(cause, "the APNs key is unusable"));
                Some(Signer { secret: secret.clone(), key: key.ok()?, access: None })
            });
        }
    }

    fn post(&self, access: &Access, environment: Environment, token: &str) -> Builder {
        let base = self.url.as_deref().unwrap_or(match environment {
            Environment::Production => PRODUCTION_URL,
            Environment::Sandbox => SANDBOX_URL,
        });
        Request::post([base, "/3/device/", token].concat())
            .version(Version::HTTP_2)
            .extension(access.session.clone())
            .header(AUTHORIZATION, access.authorization.clone())
            .header(PUSH_TYPE, HeaderValue::from_static("alert"))
    }

    /// Apple has no dry run. But it refuses a token of one byte as a token only after it has accepted the key.
    async fn probe(&self, environment: Environment) -> Result<(), Code> {
        let access = self.access().await?;
        let request = self.post(&access, environment, "00").header(TOPIC, "invalid.tasan.check");
        let request = request.body(Bytes::from_static(br#"{"aps":{}}"#)).map_err(|_| Code::Unavailable)?;
        self.transport.connect(request.clone().map(drop), 1).await.map_err(|_| Code::Unavailable)?;
        let response = self.transport.send(request, direct::LIMITS.timeout).await.map_err(|_| Code::Unavailable)?;
        let answer = answer::read(&response, self.clock.now());
        if let Some(stale) = answer.stale {
            self.discard(&access, stale).await;
        }
        match answer.outcome {
            Outcome::Retry(Code::MessageRateExceeded, _) | Outcome::Rejected(Code::BadToken | Code::WrongApp) => Ok(()),
            Outcome::Accepted(_) | Outcome::Gone(_) => Ok(()),
            Outcome::Retry(code, _) => Err(code),
            _ => Err(Code::Unavailable),
        }
    }
}

impl Direct for Apns {
    const PROVIDER: Provider = Provider::Apns;
    type Access = Arc<Access>;

    fn transport(&self) -> &dyn Transport {
        self.transport.as_ref()
    }

    async fn access(&self) -> Result<Arc<Access>, Code> {
        let now = self.clock.now();
        let mut signer = lock(&self.signer);
        let Signer { key, access, .. } = signer.as_mut().ok_or(Code::CredentialsRefused)?;
        if let Some(access) = access.as_ref().filter(|it| now.duration_since(it.signed_at).abs() < TOKEN_LIFE) {
            return Ok(access.clone());
        }
        let fresh = Access { authorization: key.authorization(now)?, signed_at: now, session: Session::default() };
        Ok(access.insert(Arc::new(fresh)).clone())
    }

    async fn discard(&self, used: &Arc<Access>, stale: Stale) {
        let mut signer = lock(&self.signer);
        let Some(Signer { access, .. }) = signer.as_mut() else { return };
        if access.take_if(|access| Arc::ptr_eq(access, used)).is_some() && stale == Stale::Connections {
            let (authorization, signed_at) = (used.authorization.clone(), used.signed_at);
            *access = Some(Arc::new(Access { authorization, signed_at, session: Session::default() }));
        }
    }

    fn request(&self, access: &Arc<Access>, push: &Push) -> Result<Request<Bytes>, Outcome> {
        let Address { token, app, environment, layout, .. } = &push.to;
        // It becomes part of the path, and a stored one has not been checked on its way here.
        if !token::is_hex(token.expose()) {
            return Err(Outcome::Rejected(Code::BadToken));
        }
        let invalid = || Outcome::Rejected(Code::InvalidMessage);
        let mut expiration = HeaderValue::from(self.clock.now().as_second() + i64::from(push.ttl));
        expiration.set_sensitive(true);
        let mut request = self
            .post(access, *environment, token.expose())
            .header(TOPIC, app.as_deref().ok_or(Outcome::Rejected(Code::WrongApp))?)
            .header(PRIORITY, HeaderValue::from_static("10"))
            .header(EXPIRATION, expiration);
        if !push.collapse_id.is_empty() {
            request = request.header(COLLAPSE_ID, wire::unindexed(&push.collapse_id).ok_or_else(invalid)?);
        }
        request.body(payload::json(push, *layout).into()).map_err(|_| invalid())
    }

    fn read(&self, response: &Response<Bytes>) -> Answer {
        answer::read(response, self.clock.now())
    }
}

#[async_trait]
impl Channel for Apns {
    fn limits(&self) -> Limits {
        direct::LIMITS
    }

    async fn connect(&self, secret: Option<&SecretString>, to: &[&Address]) -> Result<(), Code> {
        self.use_secret(secret);
        let access = self.access().await?;
        let sandbox = to.iter().filter(|address| address.environment == Environment::Sandbox).count();
        let production = if to.is_empty() { 1 } else { to.len() - sandbox };
        let counts = [(Environment::Production, production), (Environment::Sandbox, sandbox)];
        let connect = async |(environment, count)| {
            self.transport.connect(self.post(&access, environment, "").body(()).ok()?, count).await.ok()
        };
        let connected = join_all(counts.into_iter().filter(|(_, count)| *count > 0).map(connect)).await;
        // One environment's outage does not hold the other back.
        connected.into_iter().flatten().next().ok_or(Code::Unavailable)
    }

    async fn send(&self, pushes: &[&Push]) -> Vec<Outcome> {
        direct::send(self, pushes).await
    }

    async fn check(&self, secret: Option<&SecretString>) -> Result<(), Code> {
        self.use_secret(secret);
        self.probe(Environment::Production).await
    }
}
