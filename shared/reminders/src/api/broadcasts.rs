use std::collections::BTreeMap;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_platform::{
    digest, format,
    http::{Body, Listing, Params, Problem, Segments},
    table::Contention,
};
use utoipa::{IntoParams, ToSchema};

use super::{
    App, Author, Fields, PageQuery, Reply,
    notifications::{checked_send_time, idempotency_key},
    responses::NoFields,
};
use crate::{
    Reminders,
    domain::{Audience, Broadcast, BroadcastState, Content, DeliveryId, Moment, Name},
    idempotency::KeyUse,
    store::{
        keys::{self, List},
        queries,
    },
};

/// Each can take some kilobytes, and a reply must stay under Lambda's six megabytes.
const BROADCASTS_PER_PAGE: usize = 200;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct BroadcastPath {
    id: DeliveryId,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewBroadcast {
    audience: Audience,
    category: Name,
    /// Defaults to now.
    send_at: Option<Moment>,
    /// Check it and count its audience, and send nothing.
    dry_run: Option<bool>,
    title: Option<String>,
    body: Option<String>,
    template: Option<Name>,
    vars: Option<BTreeMap<String, Value>>,
    url: Option<String>,
    #[schema(value_type = Option<BTreeMap<String, Value>>)]
    data: Option<Fields>,
    sound: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Broadcast)]
pub struct BroadcastView {
    /// Also the id of each user's delivery.
    pub id: DeliveryId,
    pub audience: Audience,
    pub category: Name,
    pub title: Option<String>,
    pub body: Option<String>,
    pub template: Option<Name>,
    #[schema(value_type = String, format = DateTime)]
    pub send_at: Timestamp,
    pub state: BroadcastState,
    /// Its deliveries so far, by status.
    pub counts: BTreeMap<String, i64>,
    pub updated_by: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
#[schema(as = BroadcastOrCount)]
pub enum Created {
    Broadcast(Box<BroadcastView>),
    DryRun {
        /// The users in the audience now, also those who have no device or do not want it.
        recipients: usize,
    },
}

impl BroadcastView {
    fn new(broadcast: Broadcast, counters: Option<&BTreeMap<String, i64>>) -> Self {
        let Broadcast { id, audience, category, content, send_at, state, updated_by } = broadcast;
        let counts = crate::broadcasts::by_status(counters);
        let Content { title, body, template, .. } = content;
        Self { id, audience, category, title, body, template, send_at, state, counts, updated_by }
    }
}

fn no_such_broadcast() -> Problem {
    Problem::not_found("id: there is no such broadcast")
}

type Counted = (Broadcast, BTreeMap<String, i64>);

impl Reminders {
    async fn show_broadcast(&self, id: &DeliveryId) -> Reply<BroadcastView> {
        let broadcast = self.table().get(&keys::broadcast(id)).await?.ok_or_else(no_such_broadcast)?.value;
        Ok(BroadcastView::new(broadcast, Some(&self.broadcast_counts(id).await?)))
    }

    /// Newest first.
    pub(super) async fn broadcasts(&self, limit: usize, after: Option<&str>) -> Reply<(Vec<Counted>, Option<String>)> {
        let page = self.table().query(&queries::broadcasts(limit.min(BROADCASTS_PER_PAGE)).descending(), after).await?;
        let kept = page.rows.iter().filter(|row| !row.has_expired(self.now()));
        let found: Vec<_> = kept.filter_map(|row| Some(row.open_or_skip::<Broadcast>()?.value)).collect();
        let mut counts =
            self.table().rows(Vec::from_iter(found.iter().map(|it| keys::broadcast_counts(&it.id)))).await?;
        let counted = found.into_iter().map(|broadcast| {
            let counters = counts.remove(&keys::broadcast_counts(&broadcast.id)).map(|row| row.counters);
            (broadcast, counters.unwrap_or_default())
        });
        Ok((counted.collect(), page.next))
    }
}

/// Send one push to everyone or to a tag, now or at `send_at`.
#[utoipa::path(post, path = "/v1/broadcasts", tag = "broadcasts", request_body = NewBroadcast,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat with this key sends nothing")),
    responses((status = ACCEPTED, body = Created), (status = OK, body = Created, description = "A dry run")))]
pub(super) async fn create_broadcast(
    State(app): App,
    author: Author,
    headers: HeaderMap,
    Body(new): Body<NewBroadcast>,
) -> Reply<(StatusCode, Json<Created>)> {
    let NewBroadcast { audience, category, send_at, dry_run, title, body, template, vars, url, data, sound } = new;
    let content =
        Content { title, body, template, vars: vars.unwrap_or_default(), url, data: data.unwrap_or_default(), sound };
    let request = digest::of(&[&format::seal(&(&audience, &category, &content, send_at))]);
    let key = idempotency_key(&headers)?.map(|key| keys::broadcast_idempotency(&key));
    let send_at = send_at.map_or(Ok(app.now()), |send_at| checked_send_time(send_at.0, app.now()))?;
    let (id, state, updated_by) = (DeliveryId::of_broadcast(send_at), BroadcastState::Scheduled, author.name().into());
    let broadcast = Broadcast { id, audience, category, content, send_at, state, updated_by };
    broadcast.check(&app.settings().await?)?;
    app.check_wording(&broadcast.content).await?;
    if dry_run == Some(true) {
        let recipients = app.count_members(List::with_tag(broadcast.audience.tag.as_ref())).await?;
        return Ok((StatusCode::OK, Json(Created::DryRun { recipients })));
    }

    let mut contention = Contention::default();
    let view = loop {
        let writes = match app.use_key(key.as_ref(), "", &request, &broadcast.id, send_at).await? {
            KeyUse::Repeat(earlier) => break app.show_broadcast(&earlier).await?,
            KeyUse::First(writes) => writes,
        };
        // With no key, only our own write, repeated by the SDK, can be in the way.
        if app.create_broadcast(&broadcast, writes).await? || key.is_none() {
            break BroadcastView::new(broadcast, None);
        }
        contention.back_off().await?;
    };
    Ok((StatusCode::ACCEPTED, Json(Created::Broadcast(Box::new(view)))))
}

/// List the broadcasts, the latest `send_at` first.
#[utoipa::path(get, path = "/v1/broadcasts", tag = "broadcasts", params(PageQuery),
    responses((status = OK, body = Listing<BroadcastView>)))]
pub(super) async fn list_broadcasts(
    State(app): App,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<BroadcastView>>> {
    let paging = query.paging()?;
    let (found, next) = app.broadcasts(paging.limit, paging.after.as_deref()).await?;
    Ok(Json(Listing::new(found.into_iter().map(|(it, counts)| BroadcastView::new(it, Some(&counts))).collect(), next)))
}

/// Read a broadcast and its progress.
#[utoipa::path(get, path = "/v1/broadcasts/{id}", tag = "broadcasts", params(BroadcastPath),
    responses((status = OK, body = BroadcastView)))]
pub(super) async fn get_broadcast(
    State(app): App,
    Segments(path): Segments<BroadcastPath>,
) -> Reply<Json<BroadcastView>> {
    app.show_broadcast(&path.id).await.map(Json)
}

/// Stop a broadcast. What has left cannot be called back.
#[utoipa::path(post, path = "/v1/broadcasts/{id}/cancel", tag = "broadcasts", params(BroadcastPath),
    responses((status = OK, body = BroadcastView)))]
pub(super) async fn cancel_broadcast(
    State(app): App,
    Segments(path): Segments<BroadcastPath>,
    _: Body<NoFields>,
) -> Reply<Json<BroadcastView>> {
    let broadcast =
        app.set_broadcast_state(&path.id, BroadcastState::Cancelled).await?.ok_or_else(no_such_broadcast)?;
    if broadcast.state == BroadcastState::Finished {
        return Err(Problem::conflict("id: this broadcast has finished, so there is nothing left to cancel"));
    }
    app.show_broadcast(&path.id).await.map(Json)
}
