//! Across users: the counts, and the deliveries that did not succeed.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::http::{Listing, Paging, Params, Problem};
use utoipa::{IntoParams, ToSchema};

use super::{App, DeliveryView, Reply};
use crate::{
    domain::{Delivery, Moment, Status},
    store::{
        keys, queries,
        stats::{LATENESS_BANDS, LATENESS_SUM},
    },
};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const MAX_STATS_DAYS: i32 = 100;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct StatsQuery {
    /// Defaults to a day before `to`.
    from: Option<Moment>,
    /// Defaults to now.
    to: Option<Moment>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub success: i64,
    pub failed: i64,
    pub is_missed: i64,
    pub skipped: i64,
    pub unknown: i64,
    /// Accepted pushes by how late they left: `within_250ms`, `within_1s`, `within_1m`, `within_10m` and `later`.
    pub lateness: BTreeMap<String, i64>,
    pub mean_lateness_ms: Option<i64>,
    #[serde(skip)]
    total_lateness_ms: i64,
}

impl Counts {
    fn add(&mut self, counters: &BTreeMap<String, i64>) {
        let count = |name: &str| counters.get(name).copied().unwrap_or(0);
        self.success += count(Status::Success.as_str());
        self.failed += count(Status::Failed.as_str());
        self.is_missed += count(Status::IsMissed.as_str());
        self.skipped += count(Status::Skipped.as_str());
        self.unknown += count(Status::Unknown.as_str());
        for (band, _) in LATENESS_BANDS {
            *self.lateness.entry(band.to_owned()).or_default() += count(band);
        }
        self.total_lateness_ms += count(LATENESS_SUM);
        self.mean_lateness_ms = self.total_lateness_ms.checked_div(self.lateness.values().sum());
    }
}

/// Deliveries by the hour in which they were due.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Stats {
    pub total: Counts,
    pub categories: BTreeMap<String, Counts>,
    /// By the instant at which the hour starts. Hours with nothing are left out.
    pub hours: BTreeMap<String, Counts>,
}

fn range(from: Option<Moment>, to: Timestamp) -> Reply<(Timestamp, Timestamp)> {
    let from = from.map_or(to - DAY, |from| from.0);
    if from > to { Err(Problem::invalid("from", "is after `to`")) } else { Ok((from, to)) }
}

/// Count deliveries and their lateness, in whole hours.
#[utoipa::path(get, path = "/v1/stats", tag = "operations", params(StatsQuery),
    responses((status = OK, body = Stats)))]
pub(super) async fn get_stats(State(app): App, Params(query): Params<StatsQuery>) -> Reply<Json<Stats>> {
    let (from, to) = range(query.from, query.to.map_or(app.now(), |to| to.0))?;
    if to.duration_since(from) > DAY * MAX_STATS_DAYS {
        return Err(Problem::invalid("from", format!("the range is longer than the limit of {MAX_STATS_DAYS} days")));
    }
    let query = queries::stats(from, to, 2000);
    let (mut stats, mut after) = (Stats::default(), None);
    loop {
        let page = app.table().query(&query, after.as_deref()).await?;
        for row in page.rows {
            let Some((hour, category)) = row.key.sk.split_once('#') else { continue };
            stats.total.add(&row.counters);
            stats.categories.entry(category.to_owned()).or_default().add(&row.counters);
            stats.hours.entry(hour.replace('Z', ":00Z")).or_default().add(&row.counters);
        }
        after = page.next;
        if after.is_none() {
            return Ok(Json(stats));
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct UnsuccessfulQuery {
    /// Defaults to a day before `to`.
    from: Option<Moment>,
    /// Defaults to now.
    to: Option<Moment>,
    /// Defaults to every status but `success`.
    status: Option<Status>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List the deliveries of all users that did not succeed, newest first. It can lag a second behind.
#[utoipa::path(get, path = "/v1/deliveries", tag = "operations", params(UnsuccessfulQuery),
    responses((status = OK, body = Listing<DeliveryView>)))]
pub(super) async fn list_unsuccessful(
    State(app): App,
    Params(query): Params<UnsuccessfulQuery>,
) -> Reply<Json<Listing<DeliveryView>>> {
    let paging = Paging::new(query.limit, query.cursor.as_deref())?;
    let now = app.now();
    let (from, to) = range(query.from, query.to.map_or(now, |to| to.0))?;
    let statuses = match query.status {
        Some(Status::Success) => return Err(Problem::invalid("status", "successes are listed per user only")),
        Some(status) => vec![status],
        None => Status::UNSUCCESSFUL.into(),
    };
    let shards = statuses.iter().flat_map(|status| (0..keys::UNSENT_SHARDS).map(|shard| (*status, shard)));
    let in_range = |(status, shard)| queries::unsent(status, shard, from, to, paging.limit).descending();
    let queries: Vec<_> = shards.map(in_range).collect();
    let pages = try_join_all(queries.iter().map(|query| app.table().query(query, paging.after.as_deref()))).await?;

    let some_go_on = pages.iter().any(|page| page.next.is_some());
    let rows = pages.into_iter().flat_map(|page| page.rows);
    let rows: BTreeMap<_, _> = rows.filter_map(|row| Some((row.indexed_as.clone()?.sk, row))).collect();
    let page: Vec<_> = rows.iter().rev().take(paging.limit).collect();
    let next = page.last().filter(|_| some_go_on || rows.len() > page.len()).map(|(position, _)| (*position).clone());
    let kept = page.into_iter().map(|(_, row)| row).filter(|row| !row.has_expired(now));
    let items = kept.filter_map(|row| Some(row.open_or_skip::<Delivery>()?.value.into())).collect();
    Ok(Json(Listing::new(items, next)))
}
