use std::collections::{BTreeMap, BTreeSet};

use axum::{Extension, Json, extract::State, http::StatusCode};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use tasan_platform::{
    auth::Caller,
    http::{Body, Listing, Params, Problem, Segments},
};

use super::{PageQuery, ShownVersion, SyncRequest};
use crate::{
    Teams,
    message::Message,
    model::{Change, ChangeOutcome, Snapshot, TeamState, UndoOrder, UndoProgress, UndoRequest},
    planner::{self, Reversal},
};

/// Each team on a page costs a query of its own.
const MAX_CHANGES_PER_PAGE: usize = 250;
const QUERIES_AT_ONCE: usize = 16;
/// Longer than a run that began under one version can go on under the next, and than clocks differ.
const MARGIN: SignedDuration = SignedDuration::from_mins(2);

/// When the version can have made changes.
async fn span_of(teams: &Teams, version: u64) -> Result<(Timestamp, Timestamp), Problem> {
    let store = &teams.store;
    let (own, next) =
        futures::try_join!(store.policy_version(version), store.policy_version(version.saturating_add(1)))?;
    let own = own.ok_or_else(|| Problem::not_found(format!("the policy has no version {version}")))?;
    let end = next.and_then(|next| next.saved_at).map_or(Timestamp::MAX, |replaced| replaced + MARGIN);
    Ok((own.saved_at.map_or(Timestamp::UNIX_EPOCH, |saved| saved - MARGIN), end))
}

/// The team as last read, with the writes that have been made since.
fn expected(state: &TeamState, history: &[Change]) -> Snapshot {
    let mut team = state.snapshot.clone();
    let unseen = history.iter().filter(|change| state.unconfirmed && change.outcome == ChangeOutcome::Accepted);
    unseen.for_each(|change| team.set(change, &change.after));
    team
}

/// Show what undoing a version would do
///
/// One item for each thing that the version changed in a team, judged by the team as it was last read. A page can be
/// short, or empty, although more follow.
#[utoipa::path(
    get, path = "/v1/teams/policy/versions/{version}/undo/plan", tag = "teams",
    params(("version" = u64, Path), PageQuery), responses((status = 200, body = Listing<Reversal>)),
)]
pub(super) async fn plan_undo(
    State(teams): State<Teams>,
    Segments(version): Segments<u64>,
    Params(query): Params<PageQuery>,
) -> Result<Json<Listing<Reversal>>, Problem> {
    let (paging, span, now) = (query.paging()?, span_of(&teams, version).await?, teams.now());
    let (store, limit) = (&teams.store, paging.limit.min(MAX_CHANGES_PER_PAGE));
    let (mut changes, next) = store.changes(span, limit, paging.after.as_deref(), now).await?;
    changes.retain(|change| change.may_be_work_of(version));
    let changed: BTreeSet<_> = changes.iter().map(|change| change.team.clone()).collect();
    let (policy, states) = futures::try_join!(store.current_policy(), store.states(&changed))?;
    let states: BTreeMap<_, _> = states.iter().filter(|state| !state.deleted).map(|state| (&state.id, state)).collect();

    let changed = Vec::from_iter(changed);
    let timings: BTreeMap<_, _> = changed.iter().cloned().zip(store.timings(&changed).await?).collect();

    let histories = stream::iter(changed).map(|team| async move { store.changes_to(&team, span.0).await });
    let histories: Vec<_> = histories.buffered(QUERIES_AT_ONCE).try_collect().await?;
    let reversals = histories.iter().flat_map(|history| {
        let team = history.first().and_then(|change| states.get(&change.team)).map(|state| expected(state, history));
        let overtaken = history.first().map(|change| timings[&change.team].overtaken()).unwrap_or_default();
        planner::reversals(version, history, team.as_ref(), &overtaken, &policy, now)
    });
    let on_this_page = reversals.filter(|reversal| changes.iter().any(|change| change.id == reversal.change.id));
    Ok(Json(Listing::new(on_this_page.collect(), next)))
}

/// Reverse what a version changed
///
/// The version must no longer be in force. Each team is read again, and only what is still to be reversed is written.
#[utoipa::path(
    post, path = "/v1/teams/policy/versions/{version}/undo", tag = "teams", params(("version" = u64, Path)),
    request_body = Option<ShownVersion>, responses((status = 202, body = SyncRequest)),
)]
pub(super) async fn start_undo(
    State(teams): State<Teams>,
    Extension(caller): Extension<Caller>,
    Segments(version): Segments<u64>,
    Body(shown): Body<ShownVersion>,
) -> Result<(StatusCode, Json<SyncRequest>), Problem> {
    let policy = teams.store.current_policy().await?;
    let span = span_of(&teams, version).await?;
    shown.check(&policy)?;
    if policy.version <= version {
        let cause = "it is in force and would make its changes again; first roll back, or save a corrected policy";
        return Err(Problem::conflict(format!("version {version}: {cause}")));
    }
    if policy.is_partly_unknown {
        return Err(Problem::conflict("a later release saved the policy in force; apply a policy file with this one"));
    }
    let request =
        UndoRequest { version, span, in_force: policy.version, by: caller.name().to_owned(), at: teams.now() };
    let requested_at = request.at;
    teams.enqueue(vec![Message::Undo(UndoOrder::Start(request))]).await?;
    Ok((StatusCode::ACCEPTED, Json(SyncRequest { requested_at })))
}

/// Get the progress of a version's last undo
#[utoipa::path(
    get, path = "/v1/teams/policy/versions/{version}/undo", tag = "teams", params(("version" = u64, Path)),
    responses((status = 200, body = UndoProgress)),
)]
pub(super) async fn get_undo(
    State(teams): State<Teams>,
    Segments(version): Segments<u64>,
) -> Result<Json<UndoProgress>, Problem> {
    let undo = teams.store.undo(version).await?.map(|stored| Json(stored.value.progress));
    undo.ok_or_else(|| Problem::not_found(format!("no undo of version {version} has begun")))
}
