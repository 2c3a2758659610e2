//! The validation tokens that come with encrypted notifications, and show that Graph sent them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use http::Request;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;
use tasan_base::{Clock, Transport};
use tokio::sync::Mutex;

use crate::{Error, Reply, ids::is_guid};

/// The app id of Graph's change notifications.
const PUBLISHER: &str = "0bf30f3b-4a52-48df-9a82-234910c4a086";
const KEYS_KEPT: SignedDuration = SignedDuration::from_hours(12);
const PAUSE_BETWEEN_FETCHES: SignedDuration = SignedDuration::from_secs(10);
/// Graph wants its notification answered within three seconds.
const FETCH_TIMEOUT: Duration = Duration::from_secs(2);
const SKEW_SECONDS: i64 = 300;

#[derive(Deserialize)]
struct Claims {
    aud: String,
    iss: String,
    tid: Option<String>,
    exp: i64,
    nbf: Option<i64>,
    ver: Option<String>,
    appid: Option<String>,
    azp: Option<String>,
}

#[derive(Default)]
struct SigningKeys {
    by_id: BTreeMap<String, DecodingKey>,
    fetched_at: Timestamp,
    last_attempt: Option<(Timestamp, Result<(), Error>)>,
}

pub struct Validator {
    login_url: String,
    tenant_id: String,
    client_id: String,
    transport: Arc<dyn Transport>,
    clock: Clock,
    keys: Mutex<SigningKeys>,
}

impl Validator {
    pub fn new(login_url: &str, tenant_id: &str, client_id: &str, transport: Arc<dyn Transport>, clock: Clock) -> Self {
        let login_url = login_url.trim_end_matches('/').to_owned();
        let (tenant_id, client_id) = (tenant_id.to_lowercase(), client_id.to_owned());
        Self { login_url, tenant_id, client_id, transport, clock, keys: Mutex::default() }
    }

    /// Whether Graph made the token for this app and tenant. An error means that it cannot be told just now.
    pub async fn accepts(&self, token: &str) -> Result<bool, Error> {
        let Some(id) = jsonwebtoken::decode_header(token).ok().and_then(|header| header.kid) else { return Ok(false) };
        let Some(key) = self.key(&id).await? else { return Ok(false) };
        // The library would read the system clock, so it checks only the signature.
        let mut signature = Validation::new(Algorithm::RS256);
        (signature.validate_exp, signature.validate_aud) = (false, false);
        Ok(jsonwebtoken::decode(token, &key, &signature).is_ok_and(|token| self.is_ours(&token.claims)))
    }

    fn is_ours(&self, claims: &Claims) -> bool {
        // A tenant may be configured by its domain, which no token names. The audience is a single-tenant app.
        let tenant = claims.tid.as_ref().filter(|_| !is_guid(&self.tenant_id)).unwrap_or(&self.tenant_id);
        let issuers = [
            format!("https://sts.windows.net/{tenant}/"),
            format!("https://login.microsoftonline.com/{tenant}/v2.0"),
            format!("{}/{tenant}/v2.0", self.login_url),
        ];
        let caller = if claims.ver.as_deref() == Some("2.0") { &claims.azp } else { &claims.appid };
        let now = self.clock.now().as_second();
        claims.aud.eq_ignore_ascii_case(&self.client_id)
            && issuers.contains(&claims.iss)
            && caller.as_deref() == Some(PUBLISHER)
            && now - SKEW_SECONDS < claims.exp
            && claims.nbf.is_none_or(|start| start <= now + SKEW_SECONDS)
    }

    async fn key(&self, id: &str) -> Result<Option<DecodingKey>, Error> {
        let mut keys = self.keys.lock().await;
        let now = self.clock.now();
        let is_known = keys.by_id.contains_key(id) && now < keys.fetched_at + KEYS_KEPT;
        let may_fetch = keys.last_attempt.as_ref().is_none_or(|(at, _)| *at + PAUSE_BETWEEN_FETCHES <= now);
        if !is_known && may_fetch {
            let outcome = self.fetch().await.map(|fetched| (keys.by_id, keys.fetched_at) = (fetched, now));
            keys.last_attempt = Some((now, outcome));
        }
        match (keys.by_id.get(id), &keys.last_attempt) {
            (Some(key), _) => Ok(Some(key.clone())),
            (None, Some((_, Err(error)))) => Err(error.clone()),
            (None, _) if may_fetch => Ok(None),
            (None, _) => Err(Error::Unreadable("its signing key may be newer than the list just fetched".into())),
        }
    }

    async fn fetch(&self) -> Result<BTreeMap<String, DecodingKey>, Error> {
        let request = Request::get(format!("{}/common/discovery/v2.0/keys", self.login_url)).body(Bytes::new());
        let response = self.transport.send(request.map_err(|_| Error::BadAddress)?, FETCH_TIMEOUT).await?;
        if !response.status().is_success() {
            return Err(Error::SignIn(Reply::read(&response, self.clock.now())));
        }
        let set: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let read = |key: &Value| {
            let public = DecodingKey::from_rsa_components(key["n"].as_str()?, key["e"].as_str()?).ok()?;
            Some((key["kid"].as_str()?.to_owned(), public))
        };
        let keys: BTreeMap<_, _> = set["keys"].as_array().into_iter().flatten().filter_map(read).collect();
        if keys.is_empty() { Err(Error::Unreadable("it lists no signing key".into())) } else { Ok(keys) }
    }
}
