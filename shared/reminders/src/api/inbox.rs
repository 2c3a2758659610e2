//! What a user has been sent, with its text, since an offline phone keeps only one push.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_platform::{
    http::{Listing, Paging, Params, Segments},
    table::{Item, Key},
};
use utoipa::{IntoParams, ToSchema};

use super::{App, Fields, Reply, UserPath, deliveries::position};
use crate::{
    Reminders,
    domain::{
        Broadcast, Delivery, DeliveryId, Name, Reason, Status, Template, Text, User, content_of, generic_text, word,
    },
    store::keys,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct InboxQuery {
    /// Only what has no response yet.
    unread: Option<bool>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct InboxItem {
    delivery: DeliveryId,
    category: Name,
    #[schema(value_type = String, format = DateTime)]
    due_at: Timestamp,
    title: String,
    body: String,
    #[schema(required)]
    url: Option<String>,
    #[schema(value_type = BTreeMap<String, serde_json::Value>)]
    data: Fields,
    read: bool,
}

/// One item per dose that the user was meant to see, also if its push did not get through.
fn is_in_inbox(delivery: &Delivery, user: &User, now: Timestamp) -> bool {
    let was_meant = match delivery.status {
        Status::Success | Status::Unknown | Status::Failed | Status::IsMissed => true,
        Status::Skipped => matches!(delivery.reason, Some(Reason::ChannelMuted | Reason::Snoozed)),
        Status::Pending => delivery.attempts > 0,
    };
    let has_text = delivery.reminder.as_ref().is_none_or(|name| user.reminders.contains_key(name));
    was_meant && has_text && delivery.origin.is_none() && delivery.due_at <= now
}

impl Reminders {
    async fn readable<T: Item>(&self, keys: Vec<Key>) -> Reply<BTreeMap<Key, T>> {
        let rows = self.table().rows(keys).await?.into_values();
        Ok(rows.filter_map(|row| row.open_or_skip()).map(|stored| (stored.key, stored.value)).collect())
    }
}

/// List what a user has been sent, newest first. A reminder's items have its present wording.
#[utoipa::path(get, path = "/v1/users/{user}/inbox", tag = "deliveries", params(UserPath, InboxQuery),
    responses((status = OK, body = Listing<InboxItem>)))]
pub(super) async fn list_inbox(
    State(app): App,
    Segments(path): Segments<UserPath>,
    Params(query): Params<InboxQuery>,
) -> Reply<Json<Listing<InboxItem>>> {
    let paging = Paging::new(query.limit, query.cursor.as_deref())?;
    let (user, now) = (app.user(&path.user.key()).await?, app.now());
    let is_listed =
        |it: &Delivery| is_in_inbox(it, &user, now) && !(query.unread == Some(true) && it.response.is_some());
    let (deliveries, next) = app.newest_deliveries(&user, &paging, is_listed).await?;

    let broadcasts = deliveries.iter().filter(|it| it.id.is_broadcast()).map(|it| keys::broadcast(&it.id));
    let broadcasts = app.readable::<Broadcast>(broadcasts.collect()).await?;
    let content = |it: &Delivery| content_of(it, &user, broadcasts.get(&keys::broadcast(&it.id)));
    let found: Vec<_> = deliveries.into_iter().filter_map(|delivery| Some((content(&delivery)?, delivery))).collect();
    let templates = found.iter().filter_map(|(content, _)| content.template.as_ref()).map(keys::template);
    let templates = app.readable::<Template>(templates.collect()).await?;

    let newest_device = user.devices.values().max_by_key(|device| device.registered_at);
    let locale = user.preferences.locale.as_ref().or(newest_device.and_then(|device| device.locale.as_ref()));
    let items = found.into_iter().map(|(content, delivery)| {
        let template = content.template.as_ref().and_then(|name| templates.get(&keys::template(name)));
        let Text { title, body } = word(&content, template, locale).unwrap_or_else(|_| generic_text());
        let (Delivery { id, category, due_at, .. }, read) = (delivery.clone(), delivery.response.is_some());
        InboxItem { delivery: id, category, due_at, title, body, url: content.url, data: content.data, read }
    });
    Ok(Json(Listing::fitting(items.collect(), next, |item| position(item.due_at, &item.delivery))))
}
