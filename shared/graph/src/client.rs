//! The requests.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tasan_base::{Clock, Transport, lock};
use url::Url;

use crate::{
    AppId, Certificate, Credentials, Error, Installation, Link, Member, NewSubscription, Pages, Permission, Receipt,
    Reply, Settings, Subscription, Team, TeamId, error,
    token::{self, Grant},
};

/// Short, since a team that hangs holds the others of its batch.
const QUICK_READ_TIMEOUT: Duration = Duration::from_secs(4);
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// Graph answers a new subscription only after its handshakes, for which it allows ten seconds.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(20);
/// A failed sign-in stands for this long, so that a burst of teams makes one attempt.
const FAILURE_KEPT: SignedDuration = SignedDuration::from_secs(2);
/// Consent shows only in a token issued after it, so a token that meets 403 is kept no longer than this.
const DENIED_TOKEN_KEPT: SignedDuration = SignedDuration::from_secs(30);
const TEAMS_PER_PAGE: u32 = 200;

/// One tenant's Graph, with its cached token.
pub struct Graph {
    graph_url: String,
    login_url: String,
    transport: Arc<dyn Transport>,
    clock: Clock,
    cached: Mutex<Option<Cached>>,
    signing_in: tokio::sync::Mutex<()>,
}

struct Cached {
    token: Result<SecretString, Error>,
    since: Timestamp,
    until: Timestamp,
}

impl Graph {
    /// The addresses choose the cloud, such as `https://graph.microsoft.us` and `https://login.microsoftonline.us`.
    pub fn new(graph_url: &str, login_url: &str, transport: Arc<dyn Transport>, clock: Clock) -> Self {
        Self {
            graph_url: graph_url.trim_end_matches('/').to_owned(),
            login_url: login_url.trim_end_matches('/').to_owned(),
            transport,
            clock,
            cached: Mutex::default(),
            signing_in: tokio::sync::Mutex::default(),
        }
    }

    /// A session on the cached token, or on a new one when that is near its end.
    pub async fn sign_in(&self, credentials: &Credentials) -> Result<Session<'_>, Error> {
        let _one_at_a_time = self.signing_in.lock().await;
        let now = self.clock.now();
        let cached = self.cached().as_ref().filter(|cached| now < cached.until).map(|cached| cached.token.clone());
        let token = match cached {
            Some(token) => token,
            None => {
                let grant = self.request_token(credentials).await;
                let until = match &grant {
                    Ok(grant) => now + SignedDuration::from_secs(grant.expires_in.into()) * 9 / 10,
                    Err(_) => self.clock.now() + FAILURE_KEPT,
                };
                let token = grant.map(|grant| grant.access_token);
                *self.cached() = Some(Cached { token: token.clone(), since: now, until });
                token
            }
        };
        Ok(Session { graph: self, token: token?, read_timeout: READ_TIMEOUT })
    }

    /// Makes the next sign-in ask for a new token, if the cached one is older than `age`.
    pub fn shorten_token(&self, age: SignedDuration) {
        if let Some(cached) = self.cached().as_mut() {
            cached.until = cached.until.min(cached.since + age);
        }
    }

    fn cached(&self) -> MutexGuard<'_, Option<Cached>> {
        lock(&self.cached)
    }

    async fn request_token(&self, credentials: &Credentials) -> Result<Grant, Error> {
        let url = join(&self.login_url, &[&credentials.tenant_id, "oauth2", "v2.0", "token"])?;
        let request = Request::post(url.as_str())
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(credentials.form(&format!("{}/.default", self.graph_url)).into())
            .map_err(|_| Error::BadAddress)?;
        let response = self.transport.send(request, READ_TIMEOUT).await?;
        if !response.status().is_success() {
            return Err(Error::SignIn(Reply::read(&response, self.clock.now())));
        }
        // The parser's own message could quote the token.
        parse(&response).map_err(|_| Error::Unreadable("the token service sent no usable token".into()))
    }
}

/// Graph, signed in.
pub struct Session<'a> {
    graph: &'a Graph,
    token: SecretString,
    read_timeout: Duration,
}

impl Session<'_> {
    /// Gives up on reads sooner from now on.
    pub fn hurry(&mut self) {
        self.read_timeout = QUICK_READ_TIMEOUT;
    }

    /// The application permissions granted, if the token shows them.
    pub fn permissions(&self) -> Option<Vec<String>> {
        token::roles(&self.token)
    }

    pub async fn teams(&self, pages: &mut Pages) -> Result<Vec<TeamId>, Error> {
        let page = self.page(&["teams"], Some(&format!("$select=id&$top={TEAMS_PER_PAGE}")), pages).await?;
        Ok(page.iter().filter_map(|team| team["id"].as_str()?.parse().ok()).collect())
    }

    pub async fn team(&self, team: &TeamId) -> Result<Team, Error> {
        let response = self.send(Method::GET, self.url(&["teams", team.as_str()])?, None, self.read_timeout).await?;
        parse(&response).map(Team::read)
    }

    pub async fn installed_apps(&self, team: &TeamId, pages: &mut Pages) -> Result<Vec<Installation>, Error> {
        let path = ["teams", team.as_str(), "installedApps"];
        let page = self.page(&path, Some("$expand=teamsApp,teamsAppDefinition"), pages).await?;
        Ok(page.iter().filter_map(Installation::read).collect())
    }

    pub async fn members(&self, team: &TeamId, pages: &mut Pages) -> Result<Vec<Member>, Error> {
        typed(self.page(&["teams", team.as_str(), "members"], None, pages).await?)
    }

    /// The resource-specific permissions that an app asks for, if the catalog lists it.
    pub async fn permissions_asked(&self, app: &AppId) -> Result<Option<Vec<Permission>>, Error> {
        let query = format!("$filter=id eq '{app}'&$expand=appDefinitions($select=id,publishingState,authorization)");
        let page = self.page(&["appCatalogs", "teamsApps"], Some(&query), &mut Pages::default()).await?;
        Ok(page.first().and_then(Permission::asked_by))
    }

    pub async fn patch_settings(&self, team: &TeamId, settings: &Settings) -> Result<Receipt, Error> {
        self.write(Method::PATCH, &["teams", team.as_str()], Some(json!(settings))).await
    }

    /// Grants `consent`, which Graph takes only if it is exactly what the app asks for.
    pub async fn install(&self, team: &TeamId, app: &AppId, consent: &[Permission]) -> Result<Receipt, Error> {
        let mut body = json!({"teamsApp@odata.bind": self.url(&["appCatalogs", "teamsApps", app.as_str()])?.as_str()});
        if !consent.is_empty() {
            body["consentedPermissionSet"] = json!({"resourceSpecificPermissions": consent});
        }
        self.write(Method::POST, &["teams", team.as_str(), "installedApps"], Some(body)).await
    }

    pub async fn uninstall(&self, team: &TeamId, installation: &str) -> Result<Receipt, Error> {
        self.write(Method::DELETE, &["teams", team.as_str(), "installedApps", installation], None).await
    }

    pub async fn subscriptions(&self, pages: &mut Pages) -> Result<Vec<Subscription>, Error> {
        typed(self.page(&["subscriptions"], None, pages).await?)
    }

    pub async fn subscribe(&self, subscription: &NewSubscription<'_>) -> Result<Subscription, Error> {
        let (url, mut body) = (self.url(&["subscriptions"])?, json!(subscription));
        body["includeResourceData"] = subscription.certificate.is_some().into();
        parse(&self.send(Method::POST, url, Some(body), SUBSCRIBE_TIMEOUT).await?)
    }

    /// Moves a subscription's end, which also reauthorizes it, and gives it the certificate to use from now on.
    pub async fn renew(
        &self,
        subscription: &str,
        until: Timestamp,
        certificate: Option<&Certificate>,
    ) -> Result<Subscription, Error> {
        let (url, mut body) = (self.url(&["subscriptions", subscription])?, json!(certificate));
        body["expirationDateTime"] = json!(until);
        parse(&self.send(Method::PATCH, url, Some(body), WRITE_TIMEOUT).await?)
    }

    pub async fn unsubscribe(&self, subscription: &str) -> Result<Receipt, Error> {
        self.write(Method::DELETE, &["subscriptions", subscription], None).await
    }

    fn url(&self, path: &[&str]) -> Result<Url, Error> {
        join(&format!("{}/v1.0", self.graph.graph_url), path)
    }

    async fn page(&self, path: &[&str], query: Option<&str>, pages: &mut Pages) -> Result<Vec<Value>, Error> {
        let mut url = self.url(path)?;
        url.set_query(query);
        if let Some(Link(link)) = &pages.next {
            // The request carries our token, which no other host may see.
            url = Url::parse(link).ok().filter(|link| link.origin() == url.origin()).ok_or(Error::ForeignLink)?;
        }
        pages.turn(parse(&self.send(Method::GET, url, None, self.read_timeout).await?)?)
    }

    async fn write(&self, method: Method, path: &[&str], body: Option<Value>) -> Result<Receipt, Error> {
        let response = self.send(method, self.url(path)?, body, WRITE_TIMEOUT).await?;
        Ok(Receipt { request_id: error::header(&response, "request-id").map(str::to_owned) })
    }

    async fn send(
        &self,
        method: Method,
        url: Url,
        body: Option<Value>,
        timeout: Duration,
    ) -> Result<Response<Bytes>, Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(url.as_str())
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token.expose_secret()));
        if body.is_some() {
            request = request.header(header::CONTENT_TYPE, "application/json");
        }
        let body = body.map(|body| Bytes::from(body.to_string())).unwrap_or_default();
        let response = self.graph.transport.send(request.body(body).map_err(|_| Error::BadAddress)?, timeout).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        match response.status() {
            StatusCode::UNAUTHORIZED => self.graph.shorten_token(SignedDuration::ZERO),
            StatusCode::FORBIDDEN => self.graph.shorten_token(DENIED_TOKEN_KEPT),
            _ => {}
        }
        Err(Error::Refused(Reply::read(&response, self.graph.clock.now())))
    }
}

/// Escapes each segment, so that none can add a level or a query.
fn join(base: &str, path: &[&str]) -> Result<Url, Error> {
    // These would vanish from the path, and turn a call for one item into a call for its list.
    if path.iter().any(|segment| matches!(*segment, "" | "." | "..")) {
        return Err(Error::Unreadable("an id is empty".into()));
    }
    let mut url = Url::parse(base).map_err(|_| Error::BadAddress)?;
    url.path_segments_mut().map_err(|()| Error::BadAddress)?.pop_if_empty().extend(path);
    Ok(url)
}

fn parse<T: DeserializeOwned>(response: &Response<Bytes>) -> Result<T, Error> {
    serde_json::from_slice(response.body()).map_err(|error| Error::Unreadable(error.to_string()))
}

fn typed<T: DeserializeOwned>(items: Vec<Value>) -> Result<Vec<T>, Error> {
    serde_json::from_value(items.into()).map_err(|error| Error::Unreadable(error.to_string()))
}
