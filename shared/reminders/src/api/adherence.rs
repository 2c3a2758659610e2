use axum::{Json, extract::State};
use jiff::{SignedDuration, tz::Offset};
use serde::Deserialize;
use tasan_platform::http::{Listing, Params, Problem, Segments};
use utoipa::IntoParams;

use super::{App, Reply, UserPath};
use crate::{
    domain::{Adherence, Doses, Moment},
    store::queries,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const DELIVERIES_PER_READ: usize = 2000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct AdherenceQuery {
    /// Defaults to 30 days before `to`. History goes back 90 days.
    from: Option<Moment>,
    /// Not included. Without it, everything that has been due so far is.
    to: Option<Moment>,
}

/// Count each reminder's doses by their answers.
#[utoipa::path(get, path = "/v1/users/{user}/adherence", tag = "deliveries", params(UserPath, AdherenceQuery),
    responses((status = OK, body = Listing<Adherence>)))]
pub(super) async fn get_adherence(
    State(app): App,
    Segments(path): Segments<UserPath>,
    Params(query): Params<AdherenceQuery>,
) -> Reply<Json<Listing<Adherence>>> {
    let now = app.now();
    let to = query.to.map_or(now + SignedDuration::from_millis(1), |to| to.0);
    let from = query.from.map_or(to - DAY * 30, |from| from.0);
    if from > to {
        return Err(Problem::invalid("from", "is after `to`"));
    }
    let user = app.user(&path.user.key()).await?;
    // Ids hold local times, which are less than a day from UTC.
    let [first, last] = [from - DAY, to + DAY].map(|at| Offset::UTC.to_datetime(at));
    let query = queries::deliveries_between(&user.key(), first, last, DELIVERIES_PER_READ);
    let (mut doses, mut after) = (Doses::default(), None);
    loop {
        let mut page = app.table().query(&query, after.as_deref()).await?;
        page.rows.retain(|row| !row.has_expired(now));
        let in_range = queries::deliveries_on(&page, &user).into_iter().filter(|it| (from..to).contains(&it.due_at));
        in_range.for_each(|delivery| doses.add(delivery, now));
        after = page.next;
        if after.is_none() {
            return Ok(Json(Listing::new(doses.sum_up(user.reminders.keys()), None)));
        }
    }
}
