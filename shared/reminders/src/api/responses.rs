//! Done, skip, opened, snooze and undo, and logging a dose.

use std::time::Duration;

use axum::{Json, extract::State};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tasan_platform::http::{Body, Problem, Segments};
use utoipa::ToSchema;

use super::{
    App, Author, Reply,
    deliveries::{DeliveryPath, DeliveryView, no_such_delivery},
    reminders::{ReminderPath, no_such_reminder},
};
use crate::{
    Reminders,
    domain::{Delivery, DeliveryId, Moment, Reaction, User},
    responses::Said,
    store::HISTORY_KEPT_FOR,
};

/// A time that is ahead by less than this is read as now.
const PHONE_CLOCK_AHEAD: SignedDuration = SignedDuration::from_secs(30);
const MAX_SNOOZE_MINUTES: u32 = 1440;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Snooze {
    #[schema(minimum = 1, maximum = 1440)]
    minutes: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoFields {}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Intake {
    /// When the dose was really taken. Defaults to now.
    at: Option<Moment>,
}

impl Intake {
    fn checked(&self, now: Timestamp) -> Reply<Option<Timestamp>> {
        match self.at.map(|at| at.0) {
            Some(at) if at > now + PHONE_CLOCK_AHEAD => Err(Problem::invalid("at", "is in the future")),
            Some(at) if at < now - HISTORY_KEPT_FOR => Err(Problem::invalid("at", "is more than 90 days ago")),
            at => Ok(at.map(|at| at.min(now))),
        }
    }
}

impl Reminders {
    async fn answer(&self, path: DeliveryPath, said: Said) -> Reply<Json<DeliveryView>> {
        self.answer_for(&self.user(&path.user.key()).await?, &path.id, said).await
    }

    async fn answer_for(&self, user: &User, id: &DeliveryId, said: Said) -> Reply<Json<DeliveryView>> {
        Ok(Json(self.respond(user, id, said).await?.ok_or_else(no_such_delivery)?.into()))
    }
}

/// Mark an occurrence done. Nothing more is sent for it, also if it is yet to come.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/done", tag = "deliveries", params(DeliveryPath),
    request_body = Option<Intake>, responses((status = OK, body = DeliveryView)))]
pub(super) async fn mark_done(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
    Body(intake): Body<Intake>,
) -> Reply<Json<DeliveryView>> {
    app.answer(path, intake.checked(app.now())?.map_or(Said::Reaction(Reaction::Done), Said::TakenAt)).await
}

/// Log a dose that was taken outside the schedule. Undoing the response of the delivery that it gives removes it.
#[utoipa::path(post, path = "/v1/users/{user}/reminders/{id}/log", tag = "deliveries", params(ReminderPath),
    request_body = Option<Intake>, responses((status = OK, body = DeliveryView)))]
pub(super) async fn log_dose(
    State(app): App,
    Segments(path): Segments<ReminderPath>,
    Body(intake): Body<Intake>,
) -> Reply<Json<DeliveryView>> {
    let now = app.now();
    let taken_at = intake.checked(now)?.unwrap_or(now);
    let user = app.user(&path.user.key()).await?;
    let log = Delivery::log(&user, &path.id, taken_at, now).ok_or_else(no_such_reminder)?;
    Ok(Json(app.log_dose(&user, &log).await?.unwrap_or(log).into()))
}

/// Skip an occurrence. This also cancels a notification that has not been sent.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/skip", tag = "deliveries", params(DeliveryPath),
    responses((status = OK, body = DeliveryView)))]
pub(super) async fn mark_skipped(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
    _: Body<NoFields>,
) -> Reply<Json<DeliveryView>> {
    app.answer(path, Said::Reaction(Reaction::Skip)).await
}

/// Note that the push was opened. Repeats go on.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/opened", tag = "deliveries", params(DeliveryPath),
    responses((status = OK, body = DeliveryView)))]
pub(super) async fn mark_opened(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
    _: Body<NoFields>,
) -> Reply<Json<DeliveryView>> {
    app.answer(path, Said::Reaction(Reaction::Opened)).await
}

/// Send it again later, as a new delivery. A delivery is snoozed once: a second call changes nothing.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/snooze", tag = "deliveries", params(DeliveryPath),
    request_body = Snooze, responses((status = OK, body = DeliveryView)))]
pub(super) async fn snooze(
    State(app): App,
    author: Author,
    Segments(path): Segments<DeliveryPath>,
    Body(Snooze { minutes }): Body<Snooze>,
) -> Reply<Json<DeliveryView>> {
    if !(1..=MAX_SNOOZE_MINUTES).contains(&minutes) {
        return Err(Problem::invalid("minutes", format!("must be from 1 to {MAX_SNOOZE_MINUTES}")));
    }
    let user = app.user(&path.user.key()).await?;
    app.spend_allowance(&author, &user, 1).await?;
    app.answer_for(&user, &path.id, Said::Snooze(Duration::from_mins(minutes.into()))).await
}

/// Take back a "done" or a "skip". An occurrence that is still ahead is then sent.
#[utoipa::path(delete, path = "/v1/users/{user}/deliveries/{id}/response", tag = "deliveries", params(DeliveryPath),
    responses((status = OK, body = DeliveryView)))]
pub(super) async fn undo_response(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
) -> Reply<Json<DeliveryView>> {
    app.answer(path, Said::Undo).await
}
