//! What is coming for a user, and what would keep it from being sent.

use std::collections::{BTreeMap, BTreeSet};

use axum::{Json, extract::State};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_platform::{
    http::{Listing, Paging, Params, Segments},
    table::Key,
};
use utoipa::{IntoParams, ToSchema};

use super::{App, Reply, UserPath};
use crate::{
    Reminders,
    domain::{
        Decision, Delivery, DeliveryId, Facts, MAX_REMINDERS, Moment, Name, Reason, Settings, Status, User, decide,
        related_to, same_dose,
    },
    store::{DailyCount, keys, queries},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct UpcomingQuery {
    /// Defaults to now.
    from: Option<Moment>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Upcoming {
    pub reminder: Name,
    pub category: Name,
    /// The id that its delivery will have, for marking it done beforehand.
    pub delivery: DeliveryId,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    #[schema(example = "2027-03-01T09:00")]
    pub local: String,
    #[schema(required)]
    pub suppressed_by: Option<Reason>,
    /// The end of the quiet hours that it will wait for.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub deferred_to: Option<Timestamp>,
}

type Deliveries = BTreeMap<DeliveryId, Delivery>;

/// Asks what dispatch will ask. `stored` has the deliveries that may speak for it.
fn describe(
    user: &User,
    settings: &Settings,
    stored: &Deliveries,
    mut delivery: Delivery,
    reminder: &Name,
) -> Upcoming {
    let category = settings.category(&delivery.category);
    let related = related_to(&delivery, user, delivery.due_at);
    let related: Vec<_> = related.iter().filter_map(|id| stored.get(id).cloned()).collect();
    let facts = Facts {
        user,
        category: &category,
        mode: settings.mode(&category.name),
        related: &related,
        broadcast: None,
        sent_until: None,
    };
    let suppressed_by = loop {
        match decide(&delivery, facts, delivery.start()) {
            Decision::Defer(end) => delivery.deferred_to = Some(end),
            Decision::Skip(reason) => break Some(reason),
            Decision::Hold => break Some(Reason::Hold),
            Decision::Send | Decision::TooLate | Decision::Restored => break None,
        }
    };
    let skipped = stored.get(&delivery.id).filter(|stored| stored.status == Status::Skipped);
    let suppressed_by = skipped.and_then(|stored| stored.reason).or(suppressed_by);
    Upcoming {
        reminder: reminder.clone(),
        at: delivery.due_at,
        local: delivery.id.stamp().strftime("%Y-%m-%dT%H:%M").to_string(),
        suppressed_by,
        deferred_to: delivery.deferred_to.filter(|_| suppressed_by.is_none()),
        category: delivery.category,
        delivery: delivery.id,
    }
}

impl Reminders {
    /// The stored deliveries from the earliest time that any of these doses has had to the latest.
    async fn deliveries_around(&self, user: &User, doses: &[(Delivery, &Name)]) -> Reply<Deliveries> {
        let stamps = doses.iter().flat_map(|(dose, _)| same_dose(user, &dose.id)).map(|id| id.stamp());
        let Some((first, last)) = stamps.minmax().into_option() else { return Ok(Deliveries::new()) };
        let page = self.table().query(&queries::deliveries_between(&user.key(), first, last, usize::MAX), None).await?;
        Ok(queries::deliveries_on(&page, user).into_iter().map(|delivery| (delivery.id.clone(), delivery)).collect())
    }
}

/// List a user's coming occurrences in time order.
#[utoipa::path(get, path = "/v1/users/{user}/upcoming", tag = "reminders", params(UserPath, UpcomingQuery),
    responses((status = OK, body = Listing<Upcoming>)))]
pub(super) async fn list_upcoming(
    State(app): App,
    Segments(path): Segments<UserPath>,
    Params(query): Params<UpcomingQuery>,
) -> Reply<Json<Listing<Upcoming>>> {
    let paging = Paging::new(query.limit, query.cursor.as_deref())?;
    let position = |text: &str| {
        text.split_once(' ').and_then(|(at, id)| Some((Moment::try_from(at.to_owned()).ok()?.0, id.to_owned())))
    };
    let after = paging.after.as_deref().map(|text| position(text).ok_or_else(Paging::bad_cursor)).transpose()?;
    let now = app.now();
    let start = after.unwrap_or((query.from.map_or(now, |from| from.0), String::new()));
    let is_listed = |at: Timestamp, id: &Name| (at, id.as_str()) > (start.0, start.1.as_str());
    let key = path.user.key();
    let (user, settings) = futures::try_join!(app.user(&key), async { Ok(app.settings().await?) })?;

    // What comes earlier on the first day uses up its caps, although it is not listed.
    let has_cap = |category: &Name| settings.category(category).daily_cap.is_some();
    let day_began = (start.0 - jiff::SignedDuration::from_hours(48)).max(now).min(start.0);
    let earlier = user.occurrences(day_began).take_while(|(at, id, _)| !is_listed(*at, id));
    let earlier = earlier.filter(|(_, id, _)| has_cap(&user.reminders[*id].spec.category));
    let listed = user.occurrences(start.0).filter(|(at, id, _)| is_listed(*at, id)).take(paging.limit + MAX_REMINDERS);
    let dose = |(at, name, local)| {
        let category = user.reminders[name].spec.category.clone();
        (Delivery::new(&user, DeliveryId::of_occurrence(local, name), category, at), name)
    };
    let doses: Vec<_> = earlier.chain(listed).map(dose).collect();
    let stored = app.deliveries_around(&user, &doses).await?;
    let mut items: Vec<_> =
        doses.into_iter().map(|(dose, name)| describe(&user, &settings, &stored, dose, name)).collect();

    let count_key = |item: &Upcoming| {
        keys::daily_count(&key, user.zone().local(item.deferred_to.unwrap_or(item.at)).date(), &item.category)
    };
    let counts: Vec<_> = items.iter().filter(|item| has_cap(&item.category)).map(count_key).collect();
    let counts = app.table().rows(counts).await?;
    let counts = counts.values().filter_map(|row| row.open_or_skip::<DailyCount>());
    let own = counts.filter(|count| count.value.incarnation == user.incarnation);
    let mut used: BTreeMap<Key, BTreeSet<DeliveryId>> = own.map(|count| (count.key, count.value.deliveries)).collect();

    // After a journey west, today's reminder can lie ahead although it has ended.
    let examined = items.last().map(|last| (last.at, last.reminder.clone()));
    items.retain(|item| {
        let has_ended =
            |it: &Delivery| !matches!(it.status, Status::Pending | Status::Skipped) && !it.is_due_again(item.at);
        item.at < now || !stored.get(&item.delivery).is_some_and(has_ended)
    });
    for item in &mut items {
        if let Some(cap) = settings.category(&item.category).daily_cap.filter(|_| item.suppressed_by.is_none()) {
            let used = used.entry(count_key(item)).or_default();
            if used.len() < cap as usize {
                used.insert(item.delivery.clone());
            }
            item.suppressed_by = (!used.contains(&item.delivery)).then_some(Reason::DailyCap);
        }
    }
    items.retain(|item| is_listed(item.at, &item.reminder));
    items.truncate(paging.limit);
    let end = items.get(paging.limit - 1).map(|last| (last.at, last.reminder.clone())).or(examined);
    let is_followed = |end: &(Timestamp, Name)| {
        user.occurrences(end.0).any(|(at, id, _)| (at, id) > (end.0, &end.1) && is_listed(at, id))
    };
    let next = end.filter(is_followed).map(|(at, id)| format!("{at} {id}"));
    Ok(Json(Listing::new(items, next)))
}
