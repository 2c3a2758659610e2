use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_calendar::Zone;
use tasan_expo::PushToken;
use tasan_platform::http::Problem;
use utoipa::ToSchema;

use super::{Locale, Moment, Name, is_default, null_as_empty};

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
    pub token: PushToken,
    pub platform: Option<DevicePlatform>,
    pub time_zone: Option<Zone>,
    pub locale: Option<Locale>,
    /// The Android channels that the app has created.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub channels: BTreeSet<Name>,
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
    pub token: Option<PushToken>,
    #[serde(skip_serializing_if = "is_default")]
    pub platform: Option<DevicePlatform>,
    #[serde(skip_serializing_if = "is_default")]
    pub time_zone: Option<Zone>,
    #[serde(skip_serializing_if = "is_default")]
    pub locale: Option<Locale>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: BTreeSet<Name>,
    /// The digest of the revoke token. It is new at every registration, which a late receipt must not undo.
    pub registration: String,
    pub registered_at: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub inactive: Option<Inactive>,
    #[serde(skip_serializing_if = "is_default")]
    pub inactive_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_trial: Option<Timestamp>,
}

impl Device {
    pub fn new(spec: DeviceSpec, registration: String, now: Timestamp) -> Result<Self, Problem> {
        let device = Self {
            token: Some(spec.token),
            platform: spec.platform,
            time_zone: spec.time_zone,
            locale: spec.locale,
            channels: spec.channels,
            registration,
            registered_at: now,
            inactive: None,
            inactive_since: None,
            last_trial: None,
        };
        device.check().map(|()| device)
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.channels.len() > MAX_CHANNELS {
            return Err(Problem::invalid("channels", format!("more than the limit of {MAX_CHANNELS}")));
        }
        if self.is_active() && self.token.is_none() {
            return Err(Problem::invalid("token", "an active device needs one"));
        }
        if self.registration.len() > 64 {
            return Err(Problem::invalid("registration", "not one that an export gave"));
        }
        Moment::check_all("registered_at", [Some(self.registered_at), self.inactive_since, self.last_trial])
    }

    pub fn is_active(&self) -> bool {
        self.inactive.is_none()
    }

    /// Repeated failures are weak evidence, so such a token gets one try a day for a week.
    pub fn is_due_a_trial(&self, now: Timestamp) -> bool {
        let Some(since) = self.inactive_since.filter(|_| self.inactive == Some(Inactive::RepeatedFailures)) else {
            return false;
        };
        now <= since + TRIAL_PERIOD && now >= self.last_trial.unwrap_or(since) + BETWEEN_TRIALS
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
        (self.inactive, self.inactive_since, self.last_trial) = (None, None, None);
    }
}
