//! Saving, reading, deleting and testing endpoints.

use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tasan_platform::{
    Queue,
    auth::Caller,
    http::{Body, Listing, PageQuery, Params, Problem, Segments},
    random,
    table::{Expect, Write},
};
use url::Url;
use utoipa::ToSchema;

use super::{App, Author, EndpointPath, Reply, may_change, may_read};
use crate::{
    Events,
    condition::{Condition, Failing, Room},
    endpoint::{Endpoint, Endpoints, Format, MAX_ENDPOINTS, check_patterns},
    event::{Payload, TEST, new_id},
    outbox::ENDPOINTS_CACHED_FOR,
    signature::Secrets,
    store::condition_key,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EndpointRequest {
    /// HTTPS. `tasan dev` also takes loopback.
    url: String,
    /// Names of events, or patterns such as `delivery.*` and `*`.
    events: Vec<String>,
    #[serde(default)]
    format: Format,
    /// This and the next two are taken so that what `GET` returns can be saved again.
    id: Option<String>,
    #[serde(rename = "updated_by")]
    _updated_by: Option<String>,
    #[serde(rename = "failing")]
    _failing: Option<Failing>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Endpoint)]
pub(super) struct EndpointView {
    id: String,
    /// A key that may only read is shown just the host, since a channel's URL is its password.
    url: String,
    events: Vec<String>,
    format: Format,
    updated_by: String,
    #[schema(required)]
    failing: Option<Failing>,
    /// Only in the reply that creates the endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = EndpointTest)]
pub(super) struct TestResult {
    /// The `webhook-id` that was sent.
    id: String,
    delivered: bool,
    #[schema(required)]
    error: Option<String>,
}

impl Events {
    async fn views(&self, endpoints: Vec<(String, Endpoint)>, caller: &Caller) -> Reply<Vec<EndpointView>> {
        let keys: Vec<_> = endpoints.iter().map(|(_, endpoint)| condition_key(&endpoint.handle)).collect();
        let rows = self.platform.table.rows(keys).await?;
        let view = |(id, endpoint): (String, Endpoint)| {
            let condition = rows.get(&condition_key(&endpoint.handle)).and_then(|row| row.open_or_skip::<Condition>());
            let host = || Url::parse(&endpoint.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
            let url = if may_change(caller, &endpoint).is_ok() { endpoint.url.clone() } else { host() + "/…" };
            let Endpoint { events, format, updated_by, .. } = endpoint;
            let failing = condition.and_then(|stored| stored.value.failing);
            EndpointView { id, url, events, format, updated_by, failing, secret: None }
        };
        Ok(endpoints.into_iter().map(view).collect())
    }

    async fn view(&self, id: String, endpoint: Endpoint, caller: &Caller) -> Reply<EndpointView> {
        Ok(self.views(vec![(id, endpoint)], caller).await?.remove(0))
    }

    /// As it is if it is new.
    fn checked(&self, id: &str, request: EndpointRequest, caller: &Caller) -> Reply<Endpoint> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
        if !(1..=64).contains(&id.len()) || !id.bytes().all(is_allowed) || matches!(id, "." | "..") {
            return Err(Problem::invalid("id", "a name has 1 to 64 characters: letters, digits, and - _ . :"));
        }
        if request.id.is_some_and(|in_body| in_body != id) {
            return Err(Problem::invalid("id", "differs from the one in the path"));
        }
        check_patterns(&request.events).map_err(|cause| Problem::invalid("events", cause))?;
        let endpoint = Endpoint {
            handle: random::token(9),
            url: self.reach.check(&request.url).map_err(|cause| Problem::invalid("url", cause))?,
            events: request.events,
            format: request.format,
            secrets: Secrets::generate(),
            updated_by: caller.name().into(),
        };
        may_change(caller, &endpoint).map(|()| endpoint)
    }
}

/// List the endpoints.
#[utoipa::path(get, path = "/v1/endpoints", tag = "events", params(PageQuery),
    responses((status = OK, body = Listing<EndpointView>)))]
pub(super) async fn list_endpoints(
    State(app): App,
    caller: Author,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<EndpointView>>> {
    let paging = query.paging()?;
    let mut endpoints = app.endpoints().await?.by_id;
    endpoints.retain(|_, endpoint| may_read(&caller, endpoint).is_ok());
    let views = app.views(Vec::from_iter(endpoints), &caller).await?;
    Ok(Json(paging.slice(views, |view| view.id.as_str())))
}

/// Read an endpoint.
#[utoipa::path(get, path = "/v1/endpoints/{id}", tag = "events", params(EndpointPath),
    responses((status = OK, body = EndpointView)))]
pub(super) async fn get_endpoint(
    State(app): App,
    caller: Author,
    Segments(path): Segments<EndpointPath>,
) -> Reply<Json<EndpointView>> {
    let endpoint = app.endpoint(&path.id, &caller, may_read).await?;
    app.view(path.id, endpoint, &caller).await.map(Json)
}

/// Save an endpoint. It gets every event that happens after the reply.
#[utoipa::path(put, path = "/v1/endpoints/{id}", tag = "events", params(EndpointPath), request_body = EndpointRequest,
    responses((status = OK, body = EndpointView)))]
pub(super) async fn put_endpoint(
    State(app): App,
    caller: Author,
    Segments(EndpointPath { id }): Segments<EndpointPath>,
    Body(request): Body<EndpointRequest>,
) -> Reply<Json<EndpointView>> {
    let fresh = app.checked(&id, request, &caller)?;
    if !app.platform.queues.has(Queue::Events) {
        return Err(Problem::conflict("this stack has no events; deploy it with the parameter Events=enabled"));
    }
    let save = |endpoints: &mut Endpoints| -> Reply<(Endpoint, bool)> {
        let old = endpoints.by_id.get(&id);
        let saved = match old {
            Some(old) => {
                may_change(&caller, old)?;
                Endpoint { handle: old.handle.clone(), secrets: old.secrets.clone(), ..fresh.clone() }
            }
            None if endpoints.by_id.len() >= MAX_ENDPOINTS => {
                return Err(Problem::conflict(format!("id: a stack can have at most {MAX_ENDPOINTS} endpoints")));
            }
            None => fresh.clone(),
        };
        let takes_more = old.is_none_or(|old| saved.kinds().any(|kind| !old.wants(kind.name())));
        endpoints.by_id.insert(id.clone(), saved.clone());
        Ok((saved, takes_more))
    };
    let (saved, takes_more) = app.update_endpoints(save).await?;
    if takes_more {
        app.platform.clock.sleep(ENDPOINTS_CACHED_FOR).await;
    }
    let secret = (saved.handle == fresh.handle).then(|| saved.secrets.expose());
    Ok(Json(EndpointView { secret, ..app.view(id, saved, &caller).await? }))
}

/// Delete an endpoint, with the events that it has not taken.
#[utoipa::path(delete, path = "/v1/endpoints/{id}", tag = "events", params(EndpointPath),
    responses((status = NO_CONTENT)))]
pub(super) async fn delete_endpoint(
    State(app): App,
    caller: Author,
    Segments(path): Segments<EndpointPath>,
) -> Reply<StatusCode> {
    let remove = |endpoints: &mut Endpoints| -> Reply<Option<Endpoint>> {
        let removed = endpoints.by_id.remove(&path.id);
        removed.iter().try_for_each(|endpoint| may_change(&caller, endpoint))?;
        Ok(removed)
    };
    if let Some(Endpoint { handle, .. }) = app.update_endpoints(remove).await? {
        app.platform.table.write(Write::delete(condition_key(&handle), Expect::Anything)).await?;
        if app.platform.queues.has(Queue::Events) {
            // It finds them unwanted, and deletes them before they expire.
            app.start_replay(&handle).await?;
        }
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Send one `endpoint.test` event now, and say how that went. It is not tried again.
#[utoipa::path(post, path = "/v1/endpoints/{id}/test", tag = "events", params(EndpointPath),
    responses((status = OK, body = TestResult)))]
pub(super) async fn test_endpoint(
    State(app): App,
    caller: Author,
    Segments(path): Segments<EndpointPath>,
) -> Reply<Json<TestResult>> {
    let endpoint = app.endpoint(&path.id, &caller, may_change).await?;
    let (id, event) =
        (new_id(), Payload { kind: TEST.into(), timestamp: app.now(), data: json!({"endpoint": path.id}) });
    let error = app.post(&endpoint, &id, &event, Room::Plenty).await.err().map(|failure| failure.to_string());
    Ok(Json(TestResult { id, delivered: error.is_none(), error }))
}
