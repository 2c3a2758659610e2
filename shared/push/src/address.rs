//! Where a push goes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Token;

/// Apple's limit for a bundle id.
const MAX_APP_BYTES: usize = 155;

/// The service that carries pushes to a device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    #[default]
    Expo,
    Apns,
    Fcm,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Expo, Self::Apns, Self::Fcm];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Expo => "expo",
            Self::Apns => "apns",
            Self::Fcm => "fcm",
        }
    }

    /// As it is written in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Expo => "Expo",
            Self::Apns => "APNs",
            Self::Fcm => "FCM",
        }
    }
}

/// Which of Apple's two services issued a token. Development builds use the sandbox.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Environment {
    #[default]
    Production,
    Sandbox,
}

/// Where a push carries its data: where expo-notifications reads it, or where native apps do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    #[default]
    Expo,
    Plain,
}

/// One app on one phone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub provider: Provider,
    pub token: Token,
    /// The bundle id, which APNs requires.
    pub app: Option<String>,
    pub environment: Environment,
    pub layout: Layout,
}

/// A bundle id becomes a header, so nothing but what Apple allows may be in it.
pub fn check_app(bundle_id: &str) -> Result<(), &'static str> {
    let is_part = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    if bundle_id.len() > MAX_APP_BYTES {
        Err("a bundle id is at most 155 bytes long")
    } else if bundle_id.split('.').all(is_part) {
        Ok(())
    } else {
        Err("a bundle id has only letters, digits, hyphens and dots, such as com.example.app")
    }
}
