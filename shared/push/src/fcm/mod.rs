//! Google's push service, Firebase Cloud Messaging, with a service account.

pub(crate) mod account;
mod answer;
pub(crate) mod payload;

use std::{sync::Arc, time::Duration};

use account::Account;
use async_trait::async_trait;
use bytes::Bytes;
use http::{
    HeaderValue, Request, Response, Uri, Version,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use tasan_base::{Clock, Transport};

use crate::{
    Address, Channel, Code, Limits, Outcome, Provider, Push, Session,
    direct::{self, Answer, Direct, Stale},
};

const URL: &str = "https://fcm.googleapis.com";
/// For the token and the connections together, however many callers wait in line.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);
/// While the token service is down and the old token is still good.
const RENEW_AGAIN_AFTER: SignedDuration = SignedDuration::from_secs(60);

pub(crate) struct Fcm {
    url: String,
    transport: Arc<dyn Transport>,
    clock: Clock,
    session: Session,
    /// Held while a token is fetched, so that one fetch serves all who wait.
    login: tokio::sync::Mutex<Option<Login>>,
}

struct Login {
    secret: SecretString,
    account: Account,
    access: Option<Arc<Access>>,
    renew_at: Timestamp,
}

pub(crate) struct Access {
    url: Uri,
    authorization: HeaderValue,
    expires_at: Timestamp,
}

impl Fcm {
    pub fn new(url: Option<&str>, transport: Arc<dyn Transport>, clock: Clock) -> Self {
        let url = url.unwrap_or(URL).trim_end_matches('/').into();
        Self { url, transport, clock, session: Session::default(), login: Default::default() }
    }

    async fn use_secret(&self, secret: Option<&SecretString>) {
        let mut login = self.login.lock().await;
        if login.as_ref().map(|login| login.secret.expose_secret()) != secret.map(ExposeSecret::expose_secret) {
            *login = secret.and_then(|secret| {
                let account = Account::parse(secret)
                    .inspect_err(|cause| tracing::error!(cause, "the FCM service account is unusable"));
                Some(Login { secret: secret.clone(), account: account.ok()?, access: None, renew_at: Timestamp::MIN })
            });
        }
    }

    fn post<B>(&self, access: &Access, body: B) -> Request<B> {
        let request = Request::post(access.url.clone())
            .version(Version::HTTP_2)
            .extension(self.session.clone())
            .header(AUTHORIZATION, access.authorization.clone())
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        request.body(body).expect("every part is already parsed")
    }
}

impl Direct for Fcm {
    const PROVIDER: Provider = Provider::Fcm;
    type Access = Arc<Access>;

    fn transport(&self) -> &dyn Transport {
        self.transport.as_ref()
    }

    async fn access(&self) -> Result<Arc<Access>, Code> {
        let mut login = self.login.lock().await;
        let Login { account, access, renew_at, .. } = login.as_mut().ok_or(Code::CredentialsRefused)?;
        let now = self.clock.now();
        let current = access.clone().filter(|access| now < access.expires_at);
        if let Some(current) = current.clone().filter(|_| now < *renew_at) {
            return Ok(current);
        }
        match account.grant(self.transport(), now).await {
            Ok(grant) => {
                *renew_at = now + grant.life * 3 / 4;
                let url = format!("{}/v1/projects/{}/messages:send", self.url, account.project_id);
                let url = url.parse().map_err(|_| Code::Unavailable)?;
                let fresh = Access { url, authorization: grant.authorization, expires_at: now + grant.life };
                Ok(access.insert(Arc::new(fresh)).clone())
            }
            Err(code) => {
                *renew_at = now + RENEW_AGAIN_AFTER;
                current.ok_or(code)
            }
        }
    }

    async fn discard(&self, used: &Arc<Access>, _: Stale) {
        if let Some(login) = self.login.lock().await.as_mut() {
            login.access.take_if(|access| Arc::ptr_eq(access, used));
        }
    }

    fn request(&self, access: &Arc<Access>, push: &Push) -> Result<Request<Bytes>, Outcome> {
        let now = self.clock.now();
        Ok(self.post(access, payload::json(push, push.to.layout, push.to.token.expose(), now).into()))
    }

    fn read(&self, response: &Response<Bytes>) -> Answer {
        answer::read(response, self.clock.now())
    }
}

#[async_trait]
impl Channel for Fcm {
    fn limits(&self) -> Limits {
        direct::LIMITS
    }

    async fn connect(&self, secret: Option<&SecretString>, to: &[&Address]) -> Result<(), Code> {
        let connect = async {
            self.use_secret(secret).await;
            let like = self.post(&*self.access().await?, ());
            self.transport.connect(like, to.len()).await.map_err(|_| Code::Unavailable)
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connect).await.unwrap_or(Err(Code::Unavailable))
    }

    async fn send(&self, pushes: &[&Push]) -> Vec<Outcome> {
        direct::send(self, pushes).await
    }

    /// A dry run also shows whether the account may send, which a token alone does not.
    async fn check(&self, secret: Option<&SecretString>) -> Result<(), Code> {
        const DRY_RUN: &[u8] = br#"{"validate_only":true,"message":{"topic":"tasan-check"}}"#;
        self.connect(secret, &[]).await?;
        let access = self.access().await?;
        let request = self.post(&access, Bytes::from_static(DRY_RUN));
        let response = self.transport.send(request, direct::LIMITS.timeout).await.map_err(|_| Code::Unavailable)?;
        let answer = answer::read(&response, self.clock.now());
        if let Some(stale) = answer.stale {
            self.discard(&access, stale).await;
        }
        match answer.outcome {
            // It was let in before it was judged.
            Outcome::Accepted(_) | Outcome::Rejected(_) => Ok(()),
            Outcome::Retry(code, _) => Err(code),
            _ => Err(Code::Unavailable),
        }
    }
}
