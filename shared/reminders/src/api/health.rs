//! What `tasan doctor` needs to know about the reminders half.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use futures::future::try_join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_platform::Result;
use tasan_push::Code;
use utoipa::ToSchema;

use super::{App, Reply};
use crate::{
    Reminders,
    domain::{Lane, Outage, Provider, Reason, Sending},
    store::{LargestMinute, Progress, keys},
};

/// The result of trying a provider without pushing anything.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProviderAccess)]
pub enum Access {
    Working,
    CredentialsRefused,
    Failing,
    /// APNs or FCM has no secret. That matters only if a device uses it.
    NotConfigured,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderHealth {
    pub provider: Provider,
    pub access: Access,
    /// Since when its pushes, other than urgent ones, wait because it fails.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub outage_since: Option<Timestamp>,
    pub outage_reason: Option<Reason>,
    /// Pushes a second. Null if it is not paced.
    pub rate: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
    pub version: String,
    /// The release of the time zone database, such as `2026c`.
    pub zone_rules: Option<String>,
    /// Expo's `access` in `providers`.
    pub expo: Access,
    /// Expo's `outage_since` in `providers`.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub outage_since: Option<Timestamp>,
    pub providers: Vec<ProviderHealth>,
    /// By queue, when `dispatch` last took the heartbeat that the sweep sends through it every five minutes.
    #[schema(value_type = BTreeMap<String, String>)]
    pub heartbeats: BTreeMap<Lane, Timestamp>,
    /// Null unless a minute of the last week had 200 users or more.
    pub largest_minute: Option<LargestMinute>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub planned_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub swept_at: Option<Timestamp>,
    pub sending: Sending,
    /// After a restore, nothing that was due up to this instant is sent.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub sent_until: Option<Timestamp>,
}

impl Reminders {
    async fn provider_health(&self, provider: Provider) -> Result<ProviderHealth> {
        let client = &self.providers[provider];
        let secret = self.platform.secrets.get(client.secret).await?;
        let access = if secret.is_none() && provider != Provider::Expo {
            Access::NotConfigured
        } else {
            match client.channel.check(secret.as_ref()).await {
                Ok(()) => Access::Working,
                Err(Code::CredentialsRefused) => Access::CredentialsRefused,
                Err(_) => Access::Failing,
            }
        };
        let stored = self.table().row(&keys::outage(provider)).await?.and_then(|row| row.open_or_skip::<Outage>());
        let outage = stored.map(|stored| stored.value).filter(|outage| outage.is_on(self.now()));
        let (outage_since, outage_reason) = outage.map(|outage| (outage.since, outage.reason)).unzip();
        Ok(ProviderHealth { provider, access, outage_since, outage_reason, rate: self.config.rate(provider) })
    }
}

/// Check planning, the sweep, the queues and the access to each provider.
#[utoipa::path(get, path = "/v1/health", tag = "operations",
    responses((status = OK, body = Health)))]
pub(super) async fn get_health(State(app): App) -> Reply<Json<Health>> {
    let providers = try_join_all(Provider::ALL.map(|provider| app.provider_health(provider))).await?;
    let expo = providers.iter().find(|it| it.provider == Provider::Expo).expect("Expo is a provider");
    let now = app.now();
    let items = [keys::last_planning(), keys::last_sweep(), keys::largest_minute()];
    let rows = app.table().rows(items.into_iter().chain(Lane::ALL.map(keys::heartbeat))).await?;
    let progress = |key| Some(rows.get(&key)?.open_or_skip::<Progress>()?.value.at);
    let largest_minute = rows.get(&keys::largest_minute()).and_then(|row| row.open_or_skip::<LargestMinute>());
    Ok(Json(Health {
        now,
        version: env!("CARGO_PKG_VERSION").into(),
        zone_rules: tasan_calendar::rules_version().map(Into::into),
        expo: expo.access,
        outage_since: expo.outage_since,
        providers,
        heartbeats: Lane::ALL.into_iter().filter_map(|lane| Some((lane, progress(keys::heartbeat(lane))?))).collect(),
        largest_minute: largest_minute.map(|stored| stored.value).filter(|it| it.is_recent(now)),
        planned_at: progress(keys::last_planning()),
        swept_at: progress(keys::last_sweep()),
        sent_until: app.config.sent_until,
        sending: app.settings().await?.sending,
    }))
}
