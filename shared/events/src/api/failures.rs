//! The events that an endpoint has failed to take.

use axum::{Json, extract::State, http::StatusCode};
use futures::future::try_join_all;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use tasan_platform::{
    http::{Listing, PageQuery, Params, Segments},
    table::Row,
};
use utoipa::ToSchema;

use super::{App, Author, EndpointPath, Reply, may_change, may_read};
use crate::{
    condition::Condition,
    event::Payload,
    store::{FAILED_SHARDS, Setback, Unsent, failed_events, position},
};

#[derive(Serialize, ToSchema)]
pub(super) struct FailedEvent {
    /// Its `webhook-id`.
    id: String,
    #[serde(rename = "type")]
    kind: String,
    #[schema(value_type = String, format = DateTime)]
    timestamp: Timestamp,
    data: Value,
    attempts: u32,
    /// Of the last attempt.
    error: String,
    /// Null once only a replay will send it.
    #[schema(required, value_type = Option<String>, format = DateTime)]
    next_attempt_at: Option<Timestamp>,
}

fn failed_event(row: &Row) -> Option<FailedEvent> {
    let Unsent { id, event: Payload { kind, timestamp, data }, setback, .. } = row.open_or_skip::<Unsent>()?.value;
    let Setback { attempts, error, next_attempt_at } = setback?;
    Some(FailedEvent { id, kind, timestamp, data, attempts, error, next_attempt_at })
}

/// List the events that have failed and are not yet delivered, newest first.
#[utoipa::path(get, path = "/v1/endpoints/{id}/failures", tag = "events", params(EndpointPath, PageQuery),
    responses((status = OK, body = Listing<FailedEvent>)))]
pub(super) async fn list_failed_events(
    State(app): App,
    caller: Author,
    Segments(path): Segments<EndpointPath>,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<FailedEvent>>> {
    let paging = query.paging()?;
    let endpoint = app.endpoint(&path.id, &caller, may_read).await?;
    let shard = |shard| failed_events(&endpoint.handle, shard, paging.limit).descending();
    let queries: Vec<_> = (0..FAILED_SHARDS).map(shard).collect();
    let reads: Vec<_> = queries.iter().map(|query| app.platform.table.query(query, paging.after.as_deref())).collect();
    let pages = try_join_all(reads).await?;

    let place = |row: &Row| row.indexed_as.as_ref().map(|key| key.sk.clone());
    let mut rows: Vec<_> = pages.iter().flat_map(|page| &page.rows).collect();
    let has_more = rows.len() > paging.limit || pages.iter().any(|page| page.next.is_some());
    rows.sort_by_cached_key(|row| std::cmp::Reverse(place(row)));
    rows.truncate(paging.limit);
    let next = rows.last().filter(|_| has_more).and_then(|row| place(row));
    let kept = rows.into_iter().filter(|row| !row.has_expired(app.now())).filter_map(failed_event);
    let items = kept.filter(|event| endpoint.wants(&event.kind)).collect();
    Ok(Json(Listing::fitting(items, next, |event| position(event.timestamp, &event.id))))
}

/// Try all the failed events again now, also those that were given up. Each keeps its id.
#[utoipa::path(post, path = "/v1/endpoints/{id}/replay", tag = "events", params(EndpointPath),
    responses((status = ACCEPTED)))]
pub(super) async fn replay_events(
    State(app): App,
    caller: Author,
    Segments(path): Segments<EndpointPath>,
) -> Reply<StatusCode> {
    let endpoint = app.endpoint(&path.id, &caller, may_change).await?;
    app.update_condition(&endpoint.handle, Condition::forgive).await?;
    app.start_replay(&endpoint.handle).await?;
    Ok(StatusCode::ACCEPTED)
}
