//! What `tasan doctor` needs to know about the reminders half.

use axum::{Json, extract::State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_expo::SendError;
use tasan_platform::Secret;
use utoipa::ToSchema;

use super::{App, Reply};
use crate::{dispatch::Outage, domain::Sending, schedule::Progress, store::keys};

/// Asking for a receipt that does not exist tests the access and pushes nothing.
const NO_SUCH_TICKET: &str = "00000000-0000-4000-8000-000000000000";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExpoAccess {
    Working,
    CredentialsRefused,
    Failing,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
    pub version: String,
    /// The release of the time zone database, such as `2026c`.
    pub zone_rules: Option<String>,
    pub expo: ExpoAccess,
    /// Since when normal pushes are held back because Expo fails.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub outage_since: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub planned_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub swept_at: Option<Timestamp>,
    pub sending: Sending,
}

/// Check planning, the sweep and the access to Expo.
#[utoipa::path(get, path = "/v1/health", tag = "operations",
    responses((status = OK, body = Health)))]
pub(super) async fn get_health(State(app): App) -> Reply<Json<Health>> {
    let token = app.platform.secrets.get(Secret::ExpoAccessToken).await?;
    let expo = match app.expo.receipts(&[NO_SUCH_TICKET.to_owned()], token.as_ref()).await {
        Ok(_) => ExpoAccess::Working,
        Err(SendError::Unauthorized) => ExpoAccess::CredentialsRefused,
        Err(_) => ExpoAccess::Failing,
    };
    let now = app.now();
    let rows = app.table().rows([keys::outage(), keys::last_planning(), keys::last_sweep()]).await?;
    let progress = |key| Some(rows.get(&key)?.open_or_skip::<Progress>()?.value.at);
    let outage = rows.get(&keys::outage()).and_then(|row| row.open_or_skip::<Outage>()).map(|stored| stored.value);
    Ok(Json(Health {
        now,
        version: env!("CARGO_PKG_VERSION").into(),
        zone_rules: tasan_calendar::rules_version().map(Into::into),
        expo,
        outage_since: outage.filter(|outage| outage.is_on(now)).map(|outage| outage.since),
        planned_at: progress(keys::last_planning()),
        swept_at: progress(keys::last_sweep()),
        sending: app.settings().await?.sending,
    }))
}
