//! Rotating an endpoint's secret.

use std::time::Duration;

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use tasan_platform::http::{Body, Problem, Segments};
use utoipa::ToSchema;

use super::{App, Author, EndpointPath, Reply, may_change, no_such_endpoint};
use crate::{
    endpoint::Endpoints,
    signature::{MAX_OLD_SECRETS, Secrets},
};

const DAY_IN_MINUTES: u64 = 24 * 60;
const MAX_MINUTES: u64 = 7 * DAY_IN_MINUTES;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rotation {
    /// How long earlier secrets go on signing beside the new one. The default is a day, and 0 ends them now.
    #[schema(maximum = 10080)]
    keep_old_minutes: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct NewSecret {
    secret: String,
}

/// Give an endpoint a new secret.
#[utoipa::path(post, path = "/v1/endpoints/{id}/rotate", tag = "events", params(EndpointPath),
    request_body = Option<Rotation>, responses((status = OK, body = NewSecret)))]
pub(super) async fn rotate_secret(
    State(app): App,
    caller: Author,
    Segments(path): Segments<EndpointPath>,
    Body(rotation): Body<Rotation>,
) -> Reply<Json<NewSecret>> {
    let minutes = rotation.keep_old_minutes.unwrap_or(DAY_IN_MINUTES);
    if minutes > MAX_MINUTES {
        return Err(Problem::invalid("keep_old_minutes", format!("must be from 0 to {MAX_MINUTES}")));
    }
    let (fresh, now) = (Secrets::generate(), app.now());
    let rotate = |endpoints: &mut Endpoints| -> Reply<()> {
        let endpoint = endpoints.by_id.get_mut(&path.id).ok_or_else(no_such_endpoint)?;
        may_change(&caller, endpoint)?;
        let too_many =
            format!("keep_old_minutes: {MAX_OLD_SECRETS} earlier secrets still sign; wait, or end them with 0");
        let secrets = endpoint.secrets.replaced_by(&fresh, now + Duration::from_mins(minutes), now);
        endpoint.secrets = secrets.ok_or_else(|| Problem::conflict(too_many))?;
        endpoint.updated_by = caller.name().into();
        Ok(())
    };
    app.update_endpoints(rotate).await?;
    Ok(Json(NewSecret { secret: fresh.expose() }))
}
