//! Done, skip, opened and snooze.

use std::time::Duration;

use axum::{Json, extract::State};
use jiff::Timestamp;
use serde::Deserialize;
use tasan_platform::{
    http::{Body, Problem, Segments},
    table::{Contention, Expect, Stored, Write},
};
use utoipa::ToSchema;

use super::{
    App, Reply,
    deliveries::{DeliveryPath, DeliveryView, no_such_delivery},
};
use crate::{
    Reminders,
    domain::{Delivery, DeliveryId, Reaction, User},
    stats::Tally,
    store::keys,
};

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

/// The delivery of an occurrence that dispatch has not come to yet.
fn ahead_of_time(user: &User, id: &DeliveryId) -> Option<Delivery> {
    let reminder =
        user.reminders.get(&id.reminder().filter(|name| DeliveryId::of_occurrence(id.stamp(), name) == *id)?)?;
    let at = reminder.zone(user.zone()).instant(id.stamp());
    reminder.covers(id.stamp(), at).then(|| Delivery::new(user, id.clone(), reminder.spec.category.clone(), at))
}

fn snoozed(user: &User, parent: &Delivery, due: Timestamp) -> Delivery {
    Delivery {
        reminder: parent.reminder.clone(),
        content: parent.content.clone(),
        origin: parent.origin.clone().or_else(|| Some(parent.id.clone())),
        parent: Some(parent.id.clone()),
        ..Delivery::new(user, DeliveryId::single(due), parent.category.clone(), due)
    }
}

impl Reminders {
    async fn respond(
        &self,
        path: DeliveryPath,
        reaction: Reaction,
        snooze: Option<Duration>,
    ) -> Reply<Json<DeliveryView>> {
        let asked_at = self.now();
        let user = self.user(&path.user.key()).await?;
        let mut contention = Contention::default();
        loop {
            if let Some(delivery) = self.try_respond(&user, &path.id, reaction, asked_at, snooze).await? {
                return Ok(Json(delivery.into()));
            }
            contention.back_off().await?;
        }
    }

    /// `None` if another writer got in between.
    async fn try_respond(
        &self,
        user: &User,
        id: &DeliveryId,
        reaction: Reaction,
        asked_at: Timestamp,
        snooze: Option<Duration>,
    ) -> Reply<Option<Delivery>> {
        let key = user.key();
        let stored = self.table().get::<Delivery>(&keys::delivery(&key, id)).await?;
        let mut delivery = match &stored {
            Some(stored) => Some(stored.value.clone()).filter(|delivery| delivery.life == user.life),
            None => reaction.silences().and_then(|_| ahead_of_time(user, id)),
        }
        .ok_or_else(no_such_delivery)?;
        // The first occurrence holds the answer for its whole chain of snoozes and repeats.
        let origin = match delivery.origin.as_ref().filter(|_| reaction != Reaction::Opened) {
            Some(origin) => self.table().get::<Delivery>(&keys::delivery(&key, origin)).await?,
            None => None,
        };

        delivery.respond(reaction, asked_at);
        let is_snoozed = delivery.response.is_some_and(|response| response.reaction == Reaction::Snooze);
        let child = snooze.filter(|_| is_snoozed && delivery.snoozed_to.is_none());
        let child = child.map(|pause| snoozed(user, &delivery, asked_at.max(delivery.due_at) + pause));
        delivery.snoozed_to = delivery.snoozed_to.or(child.as_ref().map(|child| child.id.clone()));
        let answered_origin = origin.as_ref().map(|origin| {
            let mut answered = origin.value.clone();
            answered.respond(reaction, asked_at);
            answered
        });

        let (mut writes, mut tally) = (Vec::new(), Tally::default());
        let changes = [(stored.as_ref(), Some(&delivery)), (origin.as_ref(), answered_origin.as_ref())];
        for (old, new) in changes {
            if let Some(new) = new.filter(|new| old.is_none_or(|old: &Stored<Delivery>| old.value != **new)) {
                writes.push(Write::put(keys::delivery(&key, &new.id), new, Expect::of(old)));
                tally.note_write(old.map(|old| &old.value), new);
            }
        }
        let applied = match &child {
            Some(child) => {
                self.create_delivery(child, self.settings().await?.category(&child.category).urgent, writes).await?
            }
            None => self.table().transact(writes).await?,
        };
        if applied {
            self.count(tally).await;
        }
        Ok(applied.then_some(delivery))
    }
}

/// Mark an occurrence done. Nothing more is sent for it, also if it is yet to come.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/done", tag = "deliveries", params(DeliveryPath),
    responses((status = OK, body = DeliveryView)))]
pub(super) async fn mark_done(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
    _: Body<NoFields>,
) -> Reply<Json<DeliveryView>> {
    app.respond(path, Reaction::Done, None).await
}

/// Skip an occurrence. This also cancels a notification that has not been sent.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/skip", tag = "deliveries", params(DeliveryPath),
    responses((status = OK, body = DeliveryView)))]
pub(super) async fn mark_skipped(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
    _: Body<NoFields>,
) -> Reply<Json<DeliveryView>> {
    app.respond(path, Reaction::Skip, None).await
}

/// Note that the push was opened. Repeats go on.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/opened", tag = "deliveries", params(DeliveryPath),
    responses((status = OK, body = DeliveryView)))]
pub(super) async fn mark_opened(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
    _: Body<NoFields>,
) -> Reply<Json<DeliveryView>> {
    app.respond(path, Reaction::Opened, None).await
}

/// Send it again later, as a new delivery. A delivery is snoozed once: a second call changes nothing.
#[utoipa::path(post, path = "/v1/users/{user}/deliveries/{id}/snooze", tag = "deliveries", params(DeliveryPath),
    request_body = Snooze, responses((status = OK, body = DeliveryView)))]
pub(super) async fn snooze(
    State(app): App,
    Segments(path): Segments<DeliveryPath>,
    Body(Snooze { minutes }): Body<Snooze>,
) -> Reply<Json<DeliveryView>> {
    if !(1..=MAX_SNOOZE_MINUTES).contains(&minutes) {
        return Err(Problem::invalid("minutes", format!("must be from 1 to {MAX_SNOOZE_MINUTES}")));
    }
    app.respond(path, Reaction::Snooze, Some(Duration::from_secs(60 * u64::from(minutes)))).await
}
