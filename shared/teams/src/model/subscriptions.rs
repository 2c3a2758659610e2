//! The subscriptions, and the keys for those whose notifications are encrypted.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UpkeepOrder {
    /// The ids of subscriptions that Graph wants renewed, however far their end is.
    pub renew: BTreeSet<String>,
    pub attempt: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upkeep {
    pub checked_at: Timestamp,
    pub error: Option<String>,
    /// `None` if the token does not show them.
    pub permissions: Option<Vec<String>>,
    pub subscriptions: Vec<Watch>,
    /// A digest of the URL and `clientState` that the subscriptions were made with, which Graph does not show.
    pub(crate) settings: String,
}

/// A subscription that should exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = GraphSubscription)]
pub struct Watch {
    pub resource: String,
    pub id: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    /// The id of the certificate with which its notifications are encrypted.
    pub certificate: Option<String>,
    pub error: Option<String>,
}

impl Watch {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at > Some(now)
    }
}

/// Newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Keyring {
    pub keys: Vec<SealedKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SealedKey {
    pub id: String,
    pub made_at: Timestamp,
    pub certificate: String,
    /// The private key, encrypted under the `clientState` so that the table alone does not give it away.
    pub sealed: String,
}
