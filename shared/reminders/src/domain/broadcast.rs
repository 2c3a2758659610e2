//! One push to many users. Its text is stored once, and each user's delivery has the broadcast's id.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Content, DeliveryId, Invalid, Moment, Name, Settings, is_default};

/// Google asks senders to take a minute from nothing to their full rate, whose default quota this is.
const RAMP_SECONDS: f64 = 60.0;
const USERS_PER_SECOND: f64 = 10_000.0;

/// Give exactly one of the two.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Audience {
    #[serde(default, skip_serializing_if = "is_default")]
    pub all: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub tag: Option<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BroadcastState {
    Scheduled,
    Sending,
    Finished,
    Cancelled,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Broadcast {
    pub id: DeliveryId,
    pub audience: Audience,
    pub category: Name,
    pub content: Content,
    pub send_at: Timestamp,
    pub state: BroadcastState,
    pub updated_by: String,
}

impl Broadcast {
    pub(crate) fn check(&self, settings: &Settings) -> Result<(), Invalid> {
        if self.audience.all == self.audience.tag.is_some() {
            return Err(Invalid::new("audience", r#"give either {"all": true} or a `tag`"#));
        }
        if !self.id.is_broadcast() {
            return Err(Invalid::new("id", "not the id of a broadcast"));
        }
        if self.is_open() {
            settings.check_known("category", &self.category)?;
        }
        Moment::check_all("send_at", [Some(self.send_at)])?;
        self.content.check()
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, BroadcastState::Scheduled | BroadcastState::Sending)
    }

    /// How long after the start the user with this number is due, in whole seconds.
    pub(crate) fn ramp(number: usize) -> SignedDuration {
        let at_full_rate = number as f64 / USERS_PER_SECOND;
        let seconds = match at_full_rate < RAMP_SECONDS / 2.0 {
            true => (2.0 * RAMP_SECONDS * at_full_rate).sqrt(),
            false => at_full_rate + RAMP_SECONDS / 2.0,
        };
        SignedDuration::from_secs(seconds as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broadcast_reaches_its_full_rate_after_a_minute() {
        let seconds = [0, 83, 84, 75_000, 300_000, 1_000_000].map(|number| Broadcast::ramp(number).as_secs());
        assert_eq!(seconds, [0, 0, 1, 30, 60, 130]);
    }
}
