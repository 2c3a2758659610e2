use axum::{Extension, Json, extract::State, http::StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_graph::{AppId, TeamId};
use tasan_platform::{
    auth::Caller,
    http::{Listing, Paging, Params, Problem, Segments},
};
use utoipa::{IntoParams, ToSchema};

use super::{SyncRequest, team_id};
use crate::{
    Teams,
    message::Message,
    model::{Cause, Finding, Kind, Look, Status, TeamState, Timing, Trouble},
    store::Filter,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Team)]
pub struct TeamView {
    #[schema(value_type = String, format = "uuid")]
    pub id: TeamId,
    pub name: String,
    pub status: Status,
    pub findings: Vec<Finding>,
    /// The names of the rules that hold for it.
    pub rules: Vec<String>,
    /// The policy that it was last compared with; null if there was none.
    pub policy_version: Option<u64>,
    /// The last read that succeeded.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub checked_at: Option<Timestamp>,
    #[schema(value_type = Vec<String>)]
    pub apps: Vec<AppId>,
    /// These two are null if Graph has not shown them.
    pub owners: Option<u32>,
    pub guests: Option<u32>,
    /// Set while Graph fails for this team and it is being tried again.
    pub retrying: Option<Trouble>,
}

impl TeamView {
    fn new(state: TeamState, timing: Timing, policy_version: u64) -> Self {
        Self {
            status: state.status(policy_version),
            owners: state.snapshot.owners,
            guests: state.snapshot.guests,
            id: state.id,
            name: state.snapshot.name,
            findings: state.findings,
            rules: state.rules,
            policy_version: Some(state.policy_version).filter(|version| *version > 0),
            checked_at: timing.checked_at,
            apps: state.snapshot.apps.into_iter().collect(),
            retrying: timing.trouble,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct TeamsQuery {
    #[param(inline)]
    status: Option<Status>,
    /// Part of the name, in any letter case.
    name: Option<String>,
    /// Teams with a finding of this kind.
    #[param(inline)]
    finding: Option<Kind>,
    /// Only teams whose last read or correction failed, or was held back.
    in_trouble: Option<bool>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List teams, in the order of their ids
///
/// A filtered page can be short, or empty, although more follow.
#[utoipa::path(
    get, path = "/v1/teams", tag = "teams", params(TeamsQuery),
    responses((status = 200, body = Listing<TeamView>)),
)]
pub(super) async fn list_teams(
    State(teams): State<Teams>,
    Params(query): Params<TeamsQuery>,
) -> Result<Json<Listing<TeamView>>, Problem> {
    let paging = Paging::new(query.limit, query.cursor.as_deref())?;
    let policy_version = teams.store.current_version().await?;
    let name = query.name.filter(|part| !part.trim().is_empty());
    let in_trouble = query.in_trouble.unwrap_or_default();
    let filter = Filter { status: query.status, name, finding: query.finding, in_trouble, policy_version };
    let (states, next) = teams.store.find(&filter, paging.limit, paging.after.as_deref()).await?;
    let timings = teams.store.timings(&states.iter().map(|state| state.id.clone()).collect::<Vec<_>>()).await?;
    let views = states.into_iter().zip(timings).map(|(state, timing)| TeamView::new(state, timing, policy_version));
    Ok(Json(Listing::fitting(views.collect(), next, |team| team.id.to_string())))
}

/// Get a team's status and findings
#[utoipa::path(
    get, path = "/v1/teams/{team}", tag = "teams", params(("team" = String, Path, format = "uuid")),
    responses((status = 200, body = TeamView)),
)]
pub(super) async fn get_team(
    State(teams): State<Teams>,
    Segments(team): Segments<String>,
) -> Result<Json<TeamView>, Problem> {
    let team = team_id(&team)?;
    let (policy, mut known) = teams.store.load(&[&team]).await?;
    let known = known.remove(0);
    match (known.state()?, &known.timing.trouble) {
        (Some(state), _) => Ok(Json(TeamView::new(state.value, known.timing, policy.version))),
        (None, Some(trouble)) => {
            Err(Problem::not_found(format!("team {team} could not be read yet: {}", trouble.error)))
        }
        (None, None) => Err(Problem::not_found(format!("team {team} has not been seen"))),
    }
}

/// Read one team now and correct it
#[utoipa::path(
    post, path = "/v1/teams/{team}/sync", tag = "teams", params(("team" = String, Path, format = "uuid")),
    responses((status = 202, body = SyncRequest)),
)]
pub(super) async fn sync_team(
    State(teams): State<Teams>,
    Extension(caller): Extension<Caller>,
    Segments(team): Segments<String>,
) -> Result<(StatusCode, Json<SyncRequest>), Problem> {
    let (team, at) = (team_id(&team)?, teams.now());
    teams
        .enqueue(vec![Message::Team(Look { team, at, cause: Cause::Manual { by: caller.name().to_owned() } })])
        .await?;
    Ok((StatusCode::ACCEPTED, Json(SyncRequest { requested_at: at })))
}
