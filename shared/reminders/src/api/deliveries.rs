//! A user's history.

use std::{cmp::Reverse, collections::BTreeMap};

use axum::{Json, extract::State};
use jiff::{SignedDuration, Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};
use tasan_platform::http::{Listing, Paging, Params, Problem, Segments};
use utoipa::{IntoParams, ToSchema};

use super::{App, PageQuery, Reply, UserPath};
use crate::{
    Reminders,
    domain::{Delivery, DeliveryId, DeviceResult, Moment, Name, Reaction, Reason, Status, User, UserId},
    store::{keys, queries},
};

/// Deliveries are stored by local time and listed by instant. These bound how far the two can differ: by the zone,
/// and for a repeat by the length of its chain.
const STAMP_AHEAD: SignedDuration = SignedDuration::from_hours(15);
const STAMP_BEHIND: SignedDuration = SignedDuration::from_hours(48);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct DeliveryPath {
    pub user: UserId,
    pub id: DeliveryId,
}

/// What became of one occurrence.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryView {
    pub id: DeliveryId,
    pub user: UserId,
    /// Null for a notification.
    #[schema(required)]
    pub reminder: Option<Name>,
    pub category: Name,
    /// The delivery that this one is a snooze or a repeat of.
    pub parent: Option<DeliveryId>,
    #[schema(value_type = String, format = DateTime)]
    pub due_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub deferred_to: Option<Timestamp>,
    #[schema(required, value_type = Option<String>, format = DateTime)]
    pub sent_at: Option<Timestamp>,
    pub status: Status,
    #[schema(required)]
    pub reason: Option<Reason>,
    /// Why the push had the generic text in place of its own.
    pub wording_error: Option<Reason>,
    pub attempts: u32,
    pub devices: Vec<DeviceResult>,
    #[schema(required)]
    pub response: Option<Reaction>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub responded_at: Option<Timestamp>,
    /// When the dose was taken: as the user said, or else when they answered "done".
    #[schema(value_type = Option<String>, format = DateTime)]
    pub taken_at: Option<Timestamp>,
    /// When its caregivers were told.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub escalated_at: Option<Timestamp>,
    /// The delivery that a snooze made.
    pub snoozed_to: Option<DeliveryId>,
}

impl From<Delivery> for DeliveryView {
    fn from(delivery: Delivery) -> Self {
        Self {
            taken_at: delivery.taken().map(|taken| taken.at),
            escalated_at: delivery.escalated_at,
            id: delivery.id,
            user: delivery.user,
            reminder: delivery.reminder,
            category: delivery.category,
            parent: delivery.parent.or(delivery.origin),
            due_at: delivery.due_at,
            deferred_to: delivery.deferred_to,
            sent_at: delivery.sent_at,
            status: delivery.status,
            reason: delivery.reason,
            wording_error: delivery.wording_error,
            attempts: delivery.attempts,
            devices: delivery.devices,
            response: delivery.response.map(|response| response.reaction),
            responded_at: delivery.response.map(|response| response.at),
            snoozed_to: delivery.snoozed_to,
        }
    }
}

pub(super) fn no_such_delivery() -> Problem {
    Problem::not_found("id: this user has no such delivery")
}

pub(super) fn position(due_at: Timestamp, id: &DeliveryId) -> String {
    format!("{due_at} {id}")
}

impl Reminders {
    /// A page of those that `is_listed`, and the position to go on from.
    pub(super) async fn newest_deliveries(
        &self,
        user: &User,
        paging: &Paging,
        is_listed: impl Fn(&Delivery) -> bool,
    ) -> Reply<(Vec<Delivery>, Option<String>)> {
        let parse = |text: &str| {
            let (due_at, id) = text.split_once(' ')?;
            Some((Moment::try_from(due_at.to_owned()).ok()?.0, id.parse::<DeliveryId>().ok()?))
        };
        let before = paging.after.as_deref().map(|text| parse(text).ok_or_else(Paging::bad_cursor)).transpose()?;
        let now = self.now();

        let query = queries::deliveries(&user.key(), paging.limit + 100).descending();
        let mut after =
            before.as_ref().map(|(due_at, _)| keys::deliveries_at(Offset::UTC.to_datetime(*due_at + STAMP_AHEAD)));
        let mut newest = BTreeMap::new();
        loop {
            let page = self.table().query(&query, after.as_deref()).await?;
            for row in page.rows.iter().filter(|row| !row.has_expired(now)) {
                let Some(delivery) = row.open_or_skip::<Delivery>().map(|stored| stored.value) else { continue };
                let place = (delivery.due_at, delivery.id.clone());
                if delivery.belongs_to(user)
                    && is_listed(&delivery)
                    && before.as_ref().is_none_or(|before| place < *before)
                {
                    newest.insert(Reverse(place), delivery);
                }
                if newest.len() > paging.limit + 1 {
                    newest.pop_last();
                }
            }
            let enough = newest.values().nth(paging.limit).map(|first_left_out| first_left_out.due_at - STAMP_BEHIND);
            let enough = enough.map(|instant| keys::deliveries_at(Offset::UTC.to_datetime(instant)));
            after = page.next.filter(|next| Some(next) > enough.as_ref());
            if after.is_none() {
                break;
            }
        }
        let has_more = newest.len() > paging.limit;
        let items: Vec<_> = newest.into_values().take(paging.limit).collect();
        let next = items.last().filter(|_| has_more).map(|last| position(last.due_at, &last.id));
        Ok((items, next))
    }
}

/// List a user's deliveries, newest first.
#[utoipa::path(get, path = "/v1/users/{user}/deliveries", tag = "deliveries", params(UserPath, PageQuery),
    responses((status = OK, body = Listing<DeliveryView>)))]
pub(super) async fn list_deliveries(
    State(app): App,
    Segments(path): Segments<UserPath>,
    Params(query): Params<PageQuery>,
) -> Reply<Json<Listing<DeliveryView>>> {
    let paging = query.paging()?;
    let user = app.user(&path.user.key()).await?;
    let (deliveries, next) = app.newest_deliveries(&user, &paging, |_| true).await?;
    Ok(Json(Listing::new(deliveries.into_iter().map(Into::into).collect(), next)))
}

/// Read one delivery.
#[utoipa::path(get, path = "/v1/users/{user}/deliveries/{id}", tag = "deliveries", params(DeliveryPath),
    responses((status = OK, body = DeliveryView)))]
pub(super) async fn get_delivery(State(app): App, Segments(path): Segments<DeliveryPath>) -> Reply<Json<DeliveryView>> {
    let user = app.user(&path.user.key()).await?;
    let row = app.table().row(&keys::delivery(&user.key(), &path.id)).await?;
    let delivery =
        row.filter(|row| !row.has_expired(app.now())).ok_or_else(no_such_delivery)?.open::<Delivery>()?.value;
    delivery.belongs_to(&user).then(|| Json(delivery.into())).ok_or_else(no_such_delivery)
}
