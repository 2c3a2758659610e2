//! What `tasan verify` asks of the reminders half.

use std::time::Duration;

use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Queue, format,
    http::Segments,
    probe::{self, CLAIM, Probe, ProbePath, Progress, SCHEDULE},
    table::Throughput,
};
use utoipa::{IntoParams, ToSchema};

use super::{App, Reply};
use crate::{
    domain::Lane,
    schedule::{FIRES_AHEAD, Tick},
};

/// Longer than creating a schedule can take, so that its time is not in the past.
const UNTIL_THE_SCHEDULE: Duration = Duration::from_secs(10);
const RECEIPTS: &str = "receipts";

/// Send a probe through a schedule and each queue. It is due in about two minutes, and pushes nothing.
#[utoipa::path(post, path = "/v1/probes", tag = "operations", responses((status = OK, body = Progress)))]
pub(super) async fn start_probe(State(app): App) -> Reply<Json<Progress>> {
    let fires_at = app.now() + UNTIL_THE_SCHEDULE;
    let others = [vec![(RECEIPTS, Queue::Receipts)], tasan_events::queues(&app.platform)].concat();
    let names: Vec<_> = others.iter().map(|(name, _)| *name).collect();
    let steps = [&[SCHEDULE][..], &Lane::ALL.map(Lane::as_str), &names, &[CLAIM]].concat();
    let probe = Probe::start(&app.platform, fires_at + FIRES_AHEAD, &steps).await?;
    let (name, input) = (format!("probe-{}", probe.id), format::seal(&Tick::Probe(probe.clone())));
    if let Err(error) = app.platform.timers.create(&name, fires_at, input).await {
        probe.note(&app.platform, SCHEDULE, Some(error.to_string())).await?;
    }
    probe.send(&app.platform, &others).await?;
    probe::progress(&app.platform, &probe.id).await
}

/// See how far a probe has got.
#[utoipa::path(get, path = "/v1/probes/{probe}", tag = "operations", params(ProbePath),
    responses((status = OK, body = Progress)))]
pub(super) async fn get_probe(State(app): App, Segments(path): Segments<ProbePath>) -> Reply<Json<Progress>> {
    probe::progress(&app.platform, &path.probe).await
}

/// Remove all that a probe has stored.
#[utoipa::path(delete, path = "/v1/probes/{probe}", tag = "operations", params(ProbePath),
    responses((status = NO_CONTENT)))]
pub(super) async fn remove_probe(State(app): App, Segments(path): Segments<ProbePath>) -> Reply<StatusCode> {
    probe::remove(&app.platform, &path.probe).await
}

#[derive(Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Path)]
pub struct Echo {
    pub text: String,
}

/// See what a piece of a path has become on its way through the gateway.
#[utoipa::path(get, path = "/v1/echo/{text}", tag = "operations", params(Echo), responses((status = OK, body = Echo)))]
pub(super) async fn echo(Segments(path): Segments<Echo>) -> Json<Echo> {
    Json(path)
}

/// Each is null on the local stack.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Capacity {
    /// Lambda's limit for the account and Region, less what other functions have reserved.
    pub functions_at_once: Option<u64>,
    /// What the table serves without scaling first.
    pub table: Option<Throughput>,
}

/// Ask AWS for the limits that decide whether a burst is on time.
#[utoipa::path(get, path = "/v1/capacity", tag = "operations", responses((status = OK, body = Capacity)))]
pub(super) async fn get_capacity(State(app): App) -> Reply<Json<Capacity>> {
    let Some(account) = &app.platform.account else { return Ok(Json(Capacity::default())) };
    let (functions, table) =
        futures::try_join!(account.functions_at_once(&app.platform), app.table().warm_throughput())?;
    Ok(Json(Capacity { functions_at_once: Some(functions), table }))
}
