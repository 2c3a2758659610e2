//! What is coming for a user, and what would keep it from being sent.

use std::collections::{BTreeMap, BTreeSet};

use axum::{Json, extract::State};
use jiff::{Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    http::{Listing, Paging, Params, Segments},
    table::Key,
};
use utoipa::{IntoParams, ToSchema};

use super::{App, Reply, UserPath};
use crate::{
    dispatch::DailyCount,
    domain::{Delivery, DeliveryId, LAST_YEAR, MAX_REMINDERS, Mode, Moment, Name, Reason, Settings, Status, User},
    store::keys,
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

/// The occurrences of all enabled reminders from `from` on, in order of time and then of id.
fn occurrences(user: &User, from: Timestamp) -> impl Iterator<Item = (Timestamp, &Name, DateTime)> {
    let enabled = user.reminders.iter().filter(|(_, reminder)| reminder.spec.enabled);
    let streams = enabled.map(move |(id, reminder)| {
        let created = reminder.earlier.last().map_or(reminder.since, |(_, since)| *since);
        let all = reminder.spec.schedule.occurrences(reminder.zone(user.zone()), from.max(created));
        let all = all.take_while(|next| next.local.year() <= LAST_YEAR);
        all.filter(|next| reminder.covers(next.local, next.at)).map(move |next| (next.at, id, next.local))
    });
    itertools::kmerge(streams)
}

fn describe(user: &User, settings: &Settings, (at, id, local): (Timestamp, &Name, DateTime)) -> Upcoming {
    let category = settings.category(&user.reminders[id].spec.category);
    let by_mode = match settings.mode(&category.name) {
        Mode::Live => None,
        Mode::Shadow => Some(Reason::Shadow),
        Mode::Hold => Some(Reason::Hold),
    };
    let suppressed_by = user.preferences.objection(&category, at).or(by_mode);
    Upcoming {
        reminder: id.clone(),
        delivery: DeliveryId::of_occurrence(local, id),
        at,
        local: local.strftime("%Y-%m-%dT%H:%M").to_string(),
        suppressed_by,
        deferred_to: user.preferences.deferral(&category, at).filter(|_| suppressed_by.is_none()),
        category: category.name,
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
    let earlier = occurrences(&user, day_began).take_while(|(at, id, _)| !is_listed(*at, id));
    let earlier = earlier.filter(|(_, id, _)| has_cap(&user.reminders[*id].spec.category));
    let listed =
        occurrences(&user, start.0).filter(|(at, id, _)| is_listed(*at, id)).take(paging.limit + MAX_REMINDERS);
    let mut items: Vec<_> = earlier.chain(listed).map(|occurrence| describe(&user, &settings, occurrence)).collect();

    let count_key = |item: &Upcoming| {
        keys::daily_count(&key, user.zone().local(item.deferred_to.unwrap_or(item.at)).date(), &item.category)
    };
    let counts: Vec<_> = items.iter().filter(|item| has_cap(&item.category)).map(count_key).collect();
    let counts = app.table().rows(counts).await?;
    let stored = app.deliveries_between(&key, items.iter().map(|item| item.delivery.stamp()).collect()).await?;
    let mut used = BTreeMap::<Key, BTreeSet<DeliveryId>>::new();
    used.extend(
        counts.values().filter_map(|row| row.open_or_skip::<DailyCount>()).map(|it| (it.key, it.value.deliveries)),
    );

    // After a journey west, today's reminder can lie ahead although it has ended.
    let examined = items.last().map(|last| (last.at, last.reminder.clone()));
    items.retain(|item| {
        let has_ended =
            |it: &Delivery| !matches!(it.status, Status::Pending | Status::Skipped) && !it.is_due_again(item.at);
        item.at < now || !stored.get(&item.delivery).is_some_and(has_ended)
    });
    for item in &mut items {
        let skipped = stored.get(&item.delivery).filter(|delivery: &&Delivery| delivery.status == Status::Skipped);
        item.suppressed_by = skipped.and_then(|delivery| delivery.reason).or(item.suppressed_by);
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
        occurrences(&user, end.0).any(|(at, id, _)| (at, id) > (end.0, &end.1) && is_listed(at, id))
    };
    let next = end.filter(is_followed).map(|(at, id)| format!("{at} {id}"));
    Ok(Json(Listing::new(items, next)))
}
