use std::collections::BTreeMap;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tasan_platform::http::{Body, Problem, Segments};
use utoipa::ToSchema;

use super::{App, Author, DeliveryView, Fields, Reply, UserPath, only_for_server_keys};
use crate::{
    domain::{Content, Moment, Name},
    notify,
};

const FURTHEST_AHEAD: SignedDuration = SignedDuration::from_hours(2 * 366 * 24);
const FURTHEST_BACK: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Notification {
    category: Name,
    /// Defaults to now.
    send_at: Option<Moment>,
    title: Option<String>,
    body: Option<String>,
    template: Option<Name>,
    vars: Option<BTreeMap<String, Value>>,
    url: Option<String>,
    #[schema(value_type = Option<BTreeMap<String, Value>>)]
    data: Option<Fields>,
    sound: Option<String>,
    /// An operator's test, which the daily cap neither counts nor stops. For server keys only.
    test: Option<bool>,
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Reply<Option<String>> {
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    if key.as_ref().is_some_and(|key| !(1..=255).contains(&key.len())) {
        return Err(Problem::invalid("Idempotency-Key", "must have 1 to 255 bytes"));
    }
    Ok(key)
}

pub(super) fn checked_send_time(send_at: Timestamp, now: Timestamp) -> Reply<Timestamp> {
    if !(now - FURTHEST_BACK..=now + FURTHEST_AHEAD).contains(&send_at) {
        return Err(Problem::invalid("send_at", "must be at most a week ago and at most two years ahead"));
    }
    let to_next_millisecond = (1_000_000 - send_at.subsec_nanosecond() % 1_000_000) % 1_000_000;
    Ok(send_at + SignedDuration::from_nanos(to_next_millisecond.into()))
}

/// Send one push, now or at `send_at`.
#[utoipa::path(post, path = "/v1/users/{user}/notifications", tag = "deliveries", request_body = Notification,
    params(UserPath, ("Idempotency-Key" = Option<String>, Header, description = "A repeat with this key sends nothing")),
    responses((status = ACCEPTED, body = DeliveryView)))]
pub(super) async fn send_notification(
    State(app): App,
    author: Author,
    Segments(path): Segments<UserPath>,
    headers: HeaderMap,
    Body(notification): Body<Notification>,
) -> Reply<(StatusCode, Json<DeliveryView>)> {
    let Notification { category, send_at, title, body, template, vars, url, data, sound, test } = notification;
    let test = test.unwrap_or(false);
    if test {
        only_for_server_keys(&author, "test")?;
    }
    let content =
        Content { title, body, template, vars: vars.unwrap_or_default(), url, data: data.unwrap_or_default(), sound };
    content.check()?;
    let send_at = send_at.map(|send_at| checked_send_time(send_at.0, app.now())).transpose()?;
    let key = idempotency_key(&headers)?;
    let user = path.user.key();
    let (user, settings, ()) =
        futures::try_join!(app.user(&user), async { Ok(app.settings().await?) }, app.check_wording(&content))?;
    settings.check_known("category", &category)?;
    app.spend_allowance(&author, &user, 1).await?;
    let notification = notify::Notification { category: settings.category(&category), content, send_at, test };
    let delivery = app.notify(&user, notification, key.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(delivery.into())))
}
