//! The routes under `/v1/teams`, and the shapes of their answers.

mod history;
mod policy;
mod probes;
mod queues;
mod status;
mod teams;
mod undo;

use tasan_graph::TeamId;
use tasan_platform::{
    auth::{Scope, guard},
    http::{PageQuery, Problem},
};
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::{
    policy::PlannedTeam,
    status::{AppSeen, BrakeStatus, GraphAccess, Overview, ShownVersion, SyncRequest},
    teams::TeamView,
};
use crate::Teams;

fn team_id(text: &str) -> Result<TeamId, Problem> {
    text.parse().map_err(|cause| Problem::invalid("team", cause))
}

impl Teams {
    /// The routes of the `teams-api` function.
    pub fn api_routes(&self) -> OpenApiRouter {
        let routes = OpenApiRouter::new()
            .routes(routes!(policy::get_policy, policy::put_policy))
            .routes(routes!(policy::plan_policy))
            .routes(routes!(policy::list_policy_versions))
            .routes(routes!(policy::get_policy_version))
            .routes(routes!(undo::get_undo, undo::start_undo))
            .routes(routes!(undo::plan_undo))
            .routes(routes!(status::get_teams_status))
            .routes(routes!(status::list_apps_seen))
            .routes(routes!(status::sync_all_teams))
            .routes(routes!(status::resume_removals))
            .routes(routes!(probes::start_teams_probe))
            .routes(routes!(probes::get_teams_probe, probes::remove_teams_probe))
            .routes(routes!(queues::get_teams_queues))
            .routes(routes!(queues::redrive_teams))
            .routes(routes!(history::list_team_changes))
            .routes(routes!(history::list_team_events))
            .routes(routes!(teams::list_teams))
            .routes(routes!(teams::get_team))
            .routes(routes!(teams::sync_team));
        guard(routes.with_state(self.clone()), &self.platform, Scope::Teams)
    }
}
