use axum::{
    Extension, Json,
    extract::State,
    http::{HeaderName, header::ETAG},
};
use serde::{Deserialize, Serialize};
use tasan_graph::TeamId;
use tasan_platform::{
    auth::Caller,
    http::{Body, Listing, Params, Preconditions, Problem, Segments},
};
use utoipa::ToSchema;

use super::PageQuery;
use crate::{
    Teams,
    message::Message,
    model::{Finding, Reason, Status, UpkeepOrder},
    planner,
    policy::Policy,
};

/// A version can be 300 kB, and Lambda answers with at most 6 MB.
const MAX_VERSIONS_PER_PAGE: usize = 15;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PlannedTeam {
    #[schema(value_type = String, format = "uuid")]
    pub id: TeamId,
    pub name: String,
    /// The rules that would hold for it.
    pub rules: Vec<String>,
    /// The enforced ones would be corrected.
    pub findings: Vec<Finding>,
}

async fn checked(teams: &Teams, policy: Policy) -> Result<Policy, Problem> {
    policy.check().map_err(|mistake| Problem::invalid(&mistake.place, mistake.cause))?;
    if policy.is_partly_unknown {
        let cause = "a later release saved this version, and this copy lacks parts that may narrow its rules";
        return Err(Problem::invalid("is_partly_unknown", cause));
    }
    match &policy.notify {
        // One who is named already and has since been erased must not stand in the way of a rollback.
        Some(user) if !teams.can_notify(user).await? && teams.store.current_policy().await?.notify != policy.notify => {
            Err(Problem::invalid("notify", "this stack's reminders half has no such user, so no push would arrive"))
        }
        _ => Ok(policy),
    }
}

type WithEtag = ([(HeaderName, String); 1], Json<Policy>);

fn etag(version: u64) -> String {
    format!("\"{version}\"")
}

fn with_etag(policy: Policy) -> WithEtag {
    ([(ETAG, etag(policy.version))], Json(policy))
}

/// Get the policy
#[utoipa::path(
    get, path = "/v1/teams/policy", tag = "teams",
    responses((status = 200, body = Policy, headers(("ETag" = String, description = "The version, in quotes")))),
)]
pub(super) async fn get_policy(State(teams): State<Teams>) -> Result<WithEtag, Problem> {
    let policy = teams.store.current_policy().await?;
    if policy.version == 0 {
        Err(Problem::not_found("no policy has been saved"))
    } else {
        Ok(with_etag((*policy).clone()))
    }
}

/// Replace the policy and start a sync
///
/// Honours `If-Match` and `If-None-Match`, with 412. The `ETag` is the version, in quotes.
#[utoipa::path(
    put, path = "/v1/teams/policy", tag = "teams", request_body = Policy,
    responses((status = 200, body = Policy)),
)]
pub(super) async fn put_policy(
    State(teams): State<Teams>,
    Extension(caller): Extension<Caller>,
    preconditions: Preconditions,
    Body(policy): Body<Policy>,
) -> Result<WithEtag, Problem> {
    let policy = checked(&teams, policy).await?;
    let policy = Policy { saved_at: Some(teams.now()), saved_by: Some(caller.name().to_owned()), ..policy };
    let allow = |current| preconditions.check_etag((current > 0).then(|| etag(current)));
    let saved = teams.store.save_policy(policy, allow).await?;
    let sync = teams.start_sync(Reason::Policy, Some(caller.name()));
    teams.enqueue(vec![Message::Upkeep(UpkeepOrder::default()), sync]).await?;
    Ok(with_etag(saved))
}

/// Show what a policy would change
///
/// Compares the policy with each team as it was last read. Nothing is saved, and Graph is not called.
#[utoipa::path(
    post, path = "/v1/teams/policy/plan", tag = "teams", params(PageQuery), request_body = Policy,
    responses((status = 200, body = Listing<PlannedTeam>)),
)]
pub(super) async fn plan_policy(
    State(teams): State<Teams>,
    Params(query): Params<PageQuery>,
    Body(policy): Body<Policy>,
) -> Result<Json<Listing<PlannedTeam>>, Problem> {
    let (policy, paging) = (checked(&teams, policy).await?, query.paging()?);
    let (states, next) = teams.store.list(Status::EXISTING, paging.limit, paging.after.as_deref()).await?;
    let planned = states.into_iter().map(|state| {
        let planner::Plan { rules, findings } = match state.unreadable() {
            Some(unreadable) => planner::Plan { rules: Vec::new(), findings: vec![unreadable.clone()] },
            None => planner::plan(&policy, &state.id, &state.snapshot, teams.now()),
        };
        PlannedTeam { id: state.id, name: state.snapshot.name, rules, findings }
    });
    Ok(Json(Listing::fitting(planned.collect(), next, |team| team.id.to_string())))
}

/// List the policy's versions, newest first
#[utoipa::path(
    get, path = "/v1/teams/policy/versions", tag = "teams", params(PageQuery),
    responses((status = 200, body = Listing<Policy>)),
)]
pub(super) async fn list_policy_versions(
    State(teams): State<Teams>,
    Params(query): Params<PageQuery>,
) -> Result<Json<Listing<Policy>>, Problem> {
    let paging = query.paging()?;
    let limit = paging.limit.min(MAX_VERSIONS_PER_PAGE);
    let (versions, next) = teams.store.policy_versions(limit, paging.after.as_deref()).await?;
    Ok(Json(Listing::new(versions, next)))
}

/// Get one version of the policy
#[utoipa::path(
    get, path = "/v1/teams/policy/versions/{version}", tag = "teams", params(("version" = u64, Path)),
    responses((status = 200, body = Policy)),
)]
pub(super) async fn get_policy_version(
    State(teams): State<Teams>,
    Segments(version): Segments<u64>,
) -> Result<Json<Policy>, Problem> {
    let policy = teams.store.policy_version(version).await?;
    policy.map(Json).ok_or_else(|| Problem::not_found(format!("the policy has no version {version}")))
}
