use axum::{Json, extract::State};
use jiff::Timestamp;
use serde::Deserialize;
use tasan_platform::http::{Listing, Paging, Params, Problem, Segments};
use utoipa::IntoParams;

use super::{PageQuery, team_id};
use crate::{Teams, model::Change, store::Event};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct ChangesQuery {
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Timestamp>,
    /// Not included.
    #[param(value_type = Option<String>, format = DateTime)]
    to: Option<Timestamp>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List the changes made to teams, newest first
#[utoipa::path(
    get, path = "/v1/teams/changes", tag = "teams", params(ChangesQuery),
    responses((status = 200, body = Listing<Change>)),
)]
pub(super) async fn list_team_changes(
    State(teams): State<Teams>,
    Params(query): Params<ChangesQuery>,
) -> Result<Json<Listing<Change>>, Problem> {
    let paging = Paging::new(query.limit, query.cursor.as_deref())?;
    let (from, to) = (query.from.unwrap_or(Timestamp::MIN), query.to.unwrap_or(Timestamp::MAX));
    if from > to {
        return Err(Problem::invalid("from", "is after `to`"));
    }
    let (changes, next) = teams.store.changes((from, to), paging.limit, paging.after.as_deref(), teams.now()).await?;
    Ok(Json(Listing::new(changes, next)))
}

/// List a team's notifications and changes, newest first
#[utoipa::path(
    get, path = "/v1/teams/{team}/events", tag = "teams", params(("team" = String, Path, format = "uuid"), PageQuery),
    responses((status = 200, body = Listing<Event>)),
)]
pub(super) async fn list_team_events(
    State(teams): State<Teams>,
    Segments(team): Segments<String>,
    Params(query): Params<PageQuery>,
) -> Result<Json<Listing<Event>>, Problem> {
    let (team, paging) = (team_id(&team)?, query.paging()?);
    let position = paging.after.as_deref().map(|after| {
        let split = after.split_once(' ').and_then(|(sort_key, shown)| Some((sort_key, shown.parse().ok()?)));
        split.ok_or_else(Paging::bad_cursor)
    });
    let position = position.transpose()?;
    let (events, next) = teams.store.events(&team, paging.limit, position, teams.now()).await?;
    Ok(Json(Listing::new(events, next)))
}
