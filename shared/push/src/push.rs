//! One push to one phone.

use std::fmt;

use serde_json::{Map, Value};

use crate::{Address, Layout, Provider, apns, fcm};

/// What Apple and Google accept.
pub const MAX_PAYLOAD_BYTES: usize = 4096;

/// Expo adds the project's names and ids to each payload, and does not document how much that takes.
const EXPO_OVERHEAD_BYTES: usize = 256;

#[derive(Clone, PartialEq)]
pub struct Push {
    pub to: Address,
    pub title: String,
    pub body: String,
    pub data: Map<String, Value>,
    /// Seconds for which Apple or Google keep trying.
    pub ttl: u32,
    pub sound: Option<String>,
    pub channel_id: Option<String>,
    pub category_id: Option<String>,
    /// A later push with the same id replaces this one on the phone. Apple accepts up to 64 bytes.
    pub collapse_id: String,
    /// Breaks through Focus on iOS.
    pub time_sensitive: bool,
}

impl Push {
    /// A cautious size to compare with [`MAX_PAYLOAD_BYTES`]. It depends on the provider and layout, not on the token.
    pub fn payload_bytes(&self) -> usize {
        let on_ios = |layout| apns::payload::bytes(self, layout);
        let on_android = |layout| fcm::payload::bytes(self, layout);
        match self.to.provider {
            Provider::Apns => on_ios(self.to.layout),
            Provider::Fcm => on_android(self.to.layout),
            // An Expo token does not say which of the two it leads to.
            Provider::Expo => on_ios(Layout::Expo).max(on_android(Layout::Expo)).saturating_add(EXPO_OVERHEAD_BYTES),
        }
    }

    /// The same for a token that is known to lead to an iPhone, which carries the text once.
    pub fn payload_bytes_on_ios(&self) -> usize {
        match self.to.provider {
            Provider::Expo => apns::payload::bytes(self, Layout::Expo).saturating_add(EXPO_OVERHEAD_BYTES),
            _ => self.payload_bytes(),
        }
    }
}

impl fmt::Debug for Push {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Push").field("to", &self.to).field("collapse_id", &self.collapse_id).finish_non_exhaustive()
    }
}
