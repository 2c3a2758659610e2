use std::collections::BTreeMap;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_platform::{
    auth::Caller,
    http::{Body, Problem, Segments},
    table::Item,
};
use utoipa::ToSchema;

use super::{App, Author, DeliveryView, Fields, Reply, UserPath};
use crate::{
    Reminders,
    domain::{Content, Moment, Name, User},
    store::keys,
};

const FURTHEST_AHEAD: SignedDuration = SignedDuration::from_hours(2 * 366 * 24);
const FURTHEST_BACK: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Anyone can sign up and get a user token, and must not be able to take Expo's rate from everyone else with it.
const PER_HOUR_WITH_A_USER_TOKEN: u32 = 60;

#[derive(Serialize, Deserialize)]
struct Allowance {
    life: String,
    used: u32,
    until: Timestamp,
}

impl Item for Allowance {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.until)
    }
}

impl Reminders {
    async fn spend_allowance(&self, user: &User) -> Reply<()> {
        let now = self.now();
        let spend = |stored: Option<&Allowance>| {
            let running = stored.filter(|allowance| allowance.until > now);
            let (used, until) = running.map_or((0, now + SignedDuration::from_hours(1)), |it| (it.used, it.until));
            if used >= PER_HOUR_WITH_A_USER_TOKEN {
                let cause = format!("a user's token may send {used} notifications an hour; try again at {until}");
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, format!("Authorization: {cause}")));
            }
            Ok(Some(Allowance { life: user.life.clone(), used: used + 1, until }))
        };
        self.table().update(&keys::allowance(&user.key()), spend).await.map(drop)
    }
}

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
}

fn checked_send_time(send_at: Timestamp, now: Timestamp) -> Reply<Timestamp> {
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
    let Notification { category, send_at, title, body, template, vars, url, data, sound } = notification;
    let content =
        Content { title, body, template, vars: vars.unwrap_or_default(), url, data: data.unwrap_or_default(), sound };
    content.check()?;
    let send_at = send_at.map(|send_at| checked_send_time(send_at.0, app.now())).transpose()?;
    let key = headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()));
    if key.as_ref().is_some_and(|key| !(1..=255).contains(&key.len())) {
        return Err(Problem::invalid("Idempotency-Key", "must have 1 to 255 bytes"));
    }
    let user = path.user.key();
    let (user, settings, ()) = futures::try_join!(
        app.user(&user),
        async { Ok(app.settings().await?) },
        app.check_template_exists(content.template.as_ref())
    )?;
    settings.check_known("category", &category)?;
    if matches!(*author, Caller::User { .. }) {
        app.spend_allowance(&user).await?;
    }
    let delivery = app.notify(&user, &settings.category(&category), content, send_at, key.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(delivery.into())))
}
