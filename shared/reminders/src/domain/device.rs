use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_calendar::Zone;
use tasan_push::{Address, Environment, Layout, Provider, Token, check_app};
use utoipa::ToSchema;

use super::{Category, DeliveryId, Invalid, Locale, Moment, Name, is_default, null_as_empty};

pub const MAX_DEVICES: usize = 20;
const MAX_CHANNELS: usize = 100;
const TRIAL_PERIOD: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Under a day, so that a daily reminder that is a moment early or on summer time still gets its try.
const BETWEEN_TRIALS: SignedDuration = SignedDuration::from_hours(22);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DevicePlatform {
    Ios,
    Android,
}

/// What an app registers.
#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceSpec {
    #[schema(value_type = String, example = "ExponentPushToken[xxxxxxxxxxxxxxxxxxxxxx]")]
    pub token: Token,
    pub provider: Option<Provider>,
    /// For APNs: the bundle id.
    pub app: Option<String>,
    /// For APNs.
    pub environment: Option<Environment>,
    /// For APNs and FCM: where the push carries its data.
    pub layout: Option<Layout>,
    pub platform: Option<DevicePlatform>,
    pub time_zone: Option<Zone>,
    pub locale: Option<Locale>,
    /// The Android channels that the app has created.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub channels: BTreeSet<Name>,
    /// The Android channels that the user has switched off.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub muted_channels: BTreeSet<Name>,
}

/// Why a device gets no pushes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Inactive {
    LoggedOut,
    /// The device or its token was registered elsewhere.
    Replaced,
    #[serde(rename = "DeviceNotRegistered")]
    DeviceNotRegistered,
    RepeatedFailures,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    /// Gone after a logout or a replacement. While it is here, the owner items name this user.
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<Token>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider: Provider,
    #[serde(skip_serializing_if = "is_default")]
    pub app: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub environment: Environment,
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
    #[serde(skip_serializing_if = "is_default")]
    pub platform: Option<DevicePlatform>,
    #[serde(skip_serializing_if = "is_default")]
    pub time_zone: Option<Zone>,
    #[serde(skip_serializing_if = "is_default")]
    pub locale: Option<Locale>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: BTreeSet<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub muted_channels: BTreeSet<Name>,
    /// The digest of the revoke token. It is new at every registration, which a late receipt must not undo.
    pub registration: String,
    pub registered_at: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub inactive: Option<Inactive>,
    #[serde(skip_serializing_if = "is_default")]
    pub inactive_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_trial: Option<Timestamp>,
    /// The delivery that had that try.
    #[serde(skip_serializing_if = "is_default")]
    pub trial_for: Option<DeliveryId>,
}

impl Device {
    pub fn new(spec: DeviceSpec, registration: String, now: Timestamp) -> Result<Self, Invalid> {
        let provider = spec.provider.unwrap_or_default();
        if spec.environment.is_some() && provider != Provider::Apns {
            return Err(Invalid::new("environment", "goes only with the provider `apns`"));
        }
        if spec.layout == Some(Layout::Plain) && provider == Provider::Expo {
            return Err(Invalid::new("layout", "`plain` goes only with the providers `apns` and `fcm`"));
        }
        let device = Self {
            token: Some(Token::parse(provider, spec.token.expose()).map_err(|error| Invalid::new("token", error))?),
            provider,
            app: spec.app,
            environment: spec.environment.unwrap_or_default(),
            layout: spec.layout.unwrap_or_default(),
            muted_channels: spec.muted_channels,
            platform: spec.platform,
            time_zone: spec.time_zone,
            locale: spec.locale,
            channels: spec.channels,
            registration,
            registered_at: now,
            inactive: None,
            inactive_since: None,
            last_trial: None,
            trial_for: None,
        };
        device.check().map(|()| device)
    }

    pub fn check(&self) -> Result<(), Invalid> {
        for (field, channels) in [("channels", &self.channels), ("muted_channels", &self.muted_channels)] {
            if channels.len() > MAX_CHANNELS {
                return Err(Invalid::new(field, format!("more than the limit of {MAX_CHANNELS}")));
            }
        }
        if let Some(token) = &self.token
            && Token::parse(self.provider, token.expose()).map_err(|error| Invalid::new("token", error))? != *token
        {
            return Err(Invalid::new("token", "not as an export gives it"));
        }
        match (self.provider, &self.app) {
            (Provider::Apns, Some(app)) => check_app(app).map_err(|cause| Invalid::new("app", cause))?,
            (Provider::Apns, None) => return Err(Invalid::new("app", "an APNs device needs the app's bundle id")),
            (_, Some(_)) => return Err(Invalid::new("app", "goes only with the provider `apns`")),
            (_, None) => {}
        }
        if self.is_active() && self.token.is_none() {
            return Err(Invalid::new("token", "an active device needs one"));
        }
        if self.registration.len() > 64 {
            return Err(Invalid::new("registration", "not one that an export gave"));
        }
        Moment::check_all("registered_at", [Some(self.registered_at), self.inactive_since, self.last_trial])
    }

    pub fn is_active(&self) -> bool {
        self.inactive.is_none()
    }

    pub fn address(&self) -> Option<Address> {
        let Self { provider, environment, layout, .. } = *self;
        Some(Address { provider, token: self.token.clone()?, app: self.app.clone(), environment, layout })
    }

    pub fn has_muted(&self, category: &Category) -> bool {
        category.channel.as_ref().is_some_and(|channel| self.muted_channels.contains(channel))
    }

    /// Repeated failures are weak evidence, so such a token gets every urgent push, and one other a day for a week.
    pub fn is_on_trial(&self) -> bool {
        self.inactive == Some(Inactive::RepeatedFailures)
    }

    pub fn is_due_a_trial(&self, now: Timestamp) -> bool {
        let Some(since) = self.inactive_since.filter(|_| self.is_on_trial()) else { return false };
        now <= since + TRIAL_PERIOD && now >= self.last_trial.unwrap_or(since) + BETWEEN_TRIALS
    }

    pub fn has_trial_for(&self, delivery: &DeliveryId) -> bool {
        self.is_on_trial() && self.trial_for.as_ref() == Some(delivery)
    }

    pub fn take_trial(&mut self, delivery: &DeliveryId, now: Timestamp) {
        if self.is_due_a_trial(now) {
            (self.last_trial, self.trial_for) = (Some(now), Some(delivery.clone()));
        }
    }

    pub fn deactivate(&mut self, reason: Inactive, now: Timestamp) {
        if matches!(reason, Inactive::LoggedOut | Inactive::Replaced) {
            self.token = None;
        }
        if self.inactive != Some(reason) {
            (self.inactive, self.inactive_since) = (Some(reason), Some(now));
        }
    }

    pub fn revive(&mut self) {
        if self.is_on_trial() {
            (self.inactive, self.inactive_since, self.last_trial, self.trial_for) = (None, None, None, None);
        }
    }
}
