//! The routes under `/v1/endpoints`. `api` serves them, or `teams-api` when that half is alone.

mod endpoints;
mod failures;
mod secrets;

use axum::{Extension, http::StatusCode};
use serde::Deserialize;
use tasan_platform::{
    auth::{Caller, Scope, guard_any},
    http::Problem,
};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Events,
    endpoint::{Endpoint, Endpoints},
    store::endpoints_key,
};

type App = axum::extract::State<Events>;
type Author = Extension<Caller>;
type Reply<T> = Result<T, Problem>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct EndpointPath {
    id: String,
}

impl Events {
    pub fn routes(&self) -> OpenApiRouter {
        let routes = OpenApiRouter::new()
            .routes(routes!(endpoints::list_endpoints))
            .routes(routes!(endpoints::get_endpoint, endpoints::put_endpoint, endpoints::delete_endpoint))
            .routes(routes!(endpoints::test_endpoint))
            .routes(routes!(secrets::rotate_secret))
            .routes(routes!(failures::list_failed_events))
            .routes(routes!(failures::replay_events));
        guard_any(routes.with_state(self.clone()), &self.platform, &[Scope::Reminders, Scope::Teams])
    }

    /// The endpoint, if `may` lets the caller at it.
    async fn endpoint(&self, id: &str, caller: &Caller, may: fn(&Caller, &Endpoint) -> Reply<()>) -> Reply<Endpoint> {
        let endpoint = self.endpoints().await?.by_id.remove(id).ok_or_else(no_such_endpoint)?;
        may(caller, &endpoint).map(|()| endpoint)
    }

    async fn update_endpoints<R>(&self, change: impl Fn(&mut Endpoints) -> Reply<R>) -> Reply<R> {
        self.update(&endpoints_key(), change).await
    }
}

fn no_such_endpoint() -> Problem {
    Problem::not_found("id: there is no such endpoint")
}

/// A key of one half must not send itself, or silence, the events of the other.
fn may_change(caller: &Caller, endpoint: &Endpoint) -> Reply<()> {
    let Some(kind) = endpoint.kinds().find(|kind| !caller.has(kind.half())) else { return Ok(()) };
    let detail = format!("Authorization: `{}` needs a key with the scope `{}`", kind.name(), kind.half().name());
    Err(Problem::new(StatusCode::FORBIDDEN, detail))
}

fn may_read(caller: &Caller, endpoint: &Endpoint) -> Reply<()> {
    if caller.has(Scope::Read) { Ok(()) } else { may_change(caller, endpoint) }
}
