use std::collections::BTreeMap;

use axum::{Extension, Json, extract::State, http::StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_platform::{
    auth::Caller,
    http::{Body, Listing, Params, Problem},
};
use utoipa::ToSchema;

use super::PageQuery;
use crate::{
    Teams,
    checks::missing_permissions,
    message::Message,
    metric,
    model::{Approval, Brake, BrakeCause, Progress, Reason, Status, Sync, Upkeep, UpkeepOrder, Watch},
    policy::{Mode, Policy},
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TeamsOverview)]
pub struct Overview {
    /// The stack's clock, against which to read the other instants.
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
    /// Teams by status.
    pub counts: BTreeMap<Status, i64>,
    /// Teams whose last read failed.
    pub unreadable: i64,
    /// Teams that differ from the policy in force in something that it enforces.
    pub uncorrected: i64,
    /// Those of them in which the last attempt at a correction failed, or was held back.
    pub failing: i64,
    pub policy_version: Option<u64>,
    /// The policy's own mode, which a rule can override.
    pub mode: Mode,
    /// The names of the rules that write.
    pub enforced_rules: Vec<String>,
    /// A later release saved the policy, and this one cannot read all of it and so enforces nothing.
    pub policy_too_new: bool,
    /// The policy's `notify` user no longer exists.
    pub notify_missing: bool,
    /// The running sync, or the last.
    pub sync: Option<Progress>,
    /// Null until Graph has been tried, which happens every quarter of an hour and with each manual sync.
    pub graph: Option<GraphAccess>,
    /// What the policy needs and the Entra app has not been granted.
    pub missing_permissions: Vec<String>,
    pub subscriptions: Vec<Watch>,
    pub brake: BrakeStatus,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GraphAccess {
    pub ok: bool,
    #[schema(value_type = String, format = DateTime)]
    pub checked_at: Timestamp,
    pub error: Option<String>,
    /// Null if the token does not show them.
    pub permissions: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BrakeStatus {
    pub engaged: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub engaged_at: Option<Timestamp>,
    /// How things stood when it engaged.
    pub cause: Option<BrakeCause>,
    /// Teams that have lost an app in the last hour.
    pub teams_this_hour: u32,
    /// Those of them that count towards the limit: since the last release, and without an approval.
    pub counted: u32,
    /// That of the policy in force.
    pub limit: u32,
    /// While this is set, removals are not counted.
    pub approval: Option<Approval>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AppSeen {
    /// The catalog id, as a policy names it.
    pub id: String,
    pub name: Option<String>,
    pub teams: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SyncRequest {
    #[schema(value_type = String, format = DateTime)]
    pub requested_at: Timestamp,
}

/// The version of the policy that the caller has looked at.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShownVersion {
    /// The request gets 409 if another version is in force.
    pub policy_version: Option<u64>,
}

impl ShownVersion {
    pub(super) fn check(&self, in_force: &Policy) -> Result<(), Problem> {
        match self.policy_version.filter(|shown| *shown != in_force.version) {
            Some(shown) => {
                Err(Problem::conflict(format!("policy_version: {} is in force, not {shown}", in_force.version)))
            }
            None => Ok(()),
        }
    }
}

/// Get counts by status, and the state of the sync, subscriptions, permissions and brake
#[utoipa::path(get, path = "/v1/teams/status", tag = "teams", responses((status = 200, body = Overview)))]
pub(super) async fn get_teams_status(State(teams): State<Teams>) -> Result<Json<Overview>, Problem> {
    let store = &teams.store;
    let (counts, policy, sync, upkeep, brake) = futures::try_join!(
        store.status_counts(),
        store.current_policy(),
        store.get::<Sync>(),
        store.get::<Upkeep>(),
        store.get::<Brake>(),
    )?;
    let (now, brake) = (teams.now(), brake.map(|stored| stored.value).unwrap_or_default());
    let upkeep = upkeep.map(|stored| stored.value);
    let notify_missing = match &policy.notify {
        Some(user) => !teams.can_notify(user).await?,
        None => false,
    };
    let granted = upkeep.as_ref().and_then(|upkeep| upkeep.permissions.as_ref());
    Ok(Json(Overview {
        now,
        counts: counts.by_status,
        unreadable: counts.unreadable,
        uncorrected: counts.uncorrected,
        failing: counts.failing,
        policy_version: Some(policy.version).filter(|version| *version > 0),
        mode: policy.mode,
        enforced_rules: policy.enforced_rules().map(|rule| rule.name.clone()).collect(),
        policy_too_new: policy.is_partly_unknown,
        notify_missing,
        sync: sync.map(|sync| sync.value.progress),
        missing_permissions: granted.map(|granted| missing_permissions(&policy, granted)).unwrap_or_default(),
        subscriptions: upkeep.as_ref().map(|upkeep| upkeep.subscriptions.clone()).unwrap_or_default(),
        graph: upkeep.map(|upkeep| GraphAccess {
            ok: upkeep.error.is_none(),
            checked_at: upkeep.checked_at,
            error: upkeep.error,
            permissions: upkeep.permissions,
        }),
        brake: BrakeStatus {
            engaged: brake.engaged_at.is_some(),
            engaged_at: brake.engaged_at,
            teams_this_hour: brake.teams_this_hour(now),
            cause: brake.cause.clone(),
            counted: brake.counted(now),
            limit: policy.removal_limit(),
            approval: brake.approval_for(&policy, now).cloned(),
        },
    }))
}

/// List the apps installed in teams, with how many have each
#[utoipa::path(
    get, path = "/v1/teams/apps", tag = "teams", params(PageQuery),
    responses((status = 200, body = Listing<AppSeen>)),
)]
pub(super) async fn list_apps_seen(
    State(teams): State<Teams>,
    Params(query): Params<PageQuery>,
) -> Result<Json<Listing<AppSeen>>, Problem> {
    let paging = query.paging()?;
    let counts = teams.store.app_counts().await?.0.into_iter();
    let apps = counts.map(|(id, count)| AppSeen { id, name: count.name, teams: count.teams });
    Ok(Json(paging.slice(apps, |app| &app.id)))
}

/// Start a sync of every team, and check the subscriptions
#[utoipa::path(post, path = "/v1/teams/sync", tag = "teams", responses((status = 202, body = SyncRequest)))]
pub(super) async fn sync_all_teams(
    State(teams): State<Teams>,
    Extension(caller): Extension<Caller>,
) -> Result<(StatusCode, Json<SyncRequest>), Problem> {
    let requested_at = teams.now();
    let sync = teams.start_sync(Reason::Manual, Some(caller.name()));
    teams.enqueue(vec![Message::Upkeep(UpkeepOrder::default()), sync]).await?;
    Ok((StatusCode::ACCEPTED, Json(SyncRequest { requested_at })))
}

/// Release the brake and start a sync
///
/// Removals under the current policy version are then not counted for 24 hours.
#[utoipa::path(
    post, path = "/v1/teams/resume", tag = "teams", request_body = Option<ShownVersion>,
    responses((status = 202, body = SyncRequest)),
)]
pub(super) async fn resume_removals(
    State(teams): State<Teams>,
    Extension(caller): Extension<Caller>,
    Body(shown): Body<ShownVersion>,
) -> Result<(StatusCode, Json<SyncRequest>), Problem> {
    let (policy, requested_at) = (teams.store.current_policy().await?, teams.now());
    shown.check(&policy)?;
    teams.store.update(|brake: &mut Brake| brake.resume(&policy, caller.name(), requested_at)).await?;
    teams.platform.metrics.gauge(metric::BRAKE, 0);
    teams.enqueue(vec![teams.start_sync(Reason::Resume, Some(caller.name()))]).await?;
    Ok((StatusCode::ACCEPTED, Json(SyncRequest { requested_at })))
}
