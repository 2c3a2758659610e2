//! What `tasan verify` asks of the Teams half.

use axum::{Json, extract::State, http::StatusCode};
use tasan_platform::{
    Queue,
    http::{Problem, Segments},
    probe::{self, EXPIRED_RECEIPT, Probe, ProbePath, Progress},
};

use crate::Teams;

const QUEUES: [(&str, Queue); 2] = [("teams", Queue::Teams), ("teams-wake", Queue::TeamsWake)];

/// Send a probe through each queue, and try an expired receipt on SQS
#[utoipa::path(post, path = "/v1/teams/probes", tag = "teams", responses((status = 200, body = Progress)))]
pub(super) async fn start_teams_probe(State(teams): State<Teams>) -> Result<Json<Progress>, Problem> {
    let platform = &teams.platform;
    let mut queues = QUEUES.to_vec();
    // The other half's probe takes these, if it is deployed.
    if !platform.queues.has(Queue::Normal) {
        queues.extend(tasan_events::queues(platform));
    }
    let mut steps: Vec<_> = queues.iter().map(|(name, _)| *name).collect();
    steps.extend(platform.account.as_ref().map(|_| EXPIRED_RECEIPT));
    let probe = Probe::start(platform, platform.clock.now(), &steps).await?;
    probe.send(platform, &queues).await?;
    if let Some(account) = &platform.account {
        let fault = match account.refuses_expired_receipt().await {
            Ok(refuses) => (!refuses).then(|| "SQS accepted it".to_owned()),
            Err(error) => Some(error.to_string()),
        };
        probe.note(platform, EXPIRED_RECEIPT, fault).await?;
    }
    probe::progress(platform, &probe.id).await
}

/// See how far a probe has got
#[utoipa::path(
    get, path = "/v1/teams/probes/{probe}", tag = "teams", params(ProbePath),
    responses((status = 200, body = Progress)),
)]
pub(super) async fn get_teams_probe(
    State(teams): State<Teams>,
    Segments(path): Segments<ProbePath>,
) -> Result<Json<Progress>, Problem> {
    probe::progress(&teams.platform, &path.probe).await
}

/// Remove all that a probe has stored
#[utoipa::path(delete, path = "/v1/teams/probes/{probe}", tag = "teams", params(ProbePath), responses((status = 204)))]
pub(super) async fn remove_teams_probe(
    State(teams): State<Teams>,
    Segments(path): Segments<ProbePath>,
) -> Result<StatusCode, Problem> {
    probe::remove(&teams.platform, &path.probe).await
}
