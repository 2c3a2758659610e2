//! What can happen, and how it is told.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_platform::{auth::Scope, random};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    DeliveryAnswered,
    DeliveryUndelivered,
    DeliveryEscalated,
    UserUnreachable,
    BroadcastFinished,
    TeamDrifted,
    TeamCorrected,
    TeamBlocked,
    TeamsBrake,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::DeliveryAnswered,
        Self::DeliveryUndelivered,
        Self::DeliveryEscalated,
        Self::UserUnreachable,
        Self::BroadcastFinished,
        Self::TeamDrifted,
        Self::TeamCorrected,
        Self::TeamBlocked,
        Self::TeamsBrake,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::DeliveryAnswered => "delivery.answered",
            Self::DeliveryUndelivered => "delivery.undelivered",
            Self::DeliveryEscalated => "delivery.escalated",
            Self::UserUnreachable => "user.unreachable",
            Self::BroadcastFinished => "broadcast.finished",
            Self::TeamDrifted => "team.drifted",
            Self::TeamCorrected => "team.corrected",
            Self::TeamBlocked => "team.blocked",
            Self::TeamsBrake => "teams.brake",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The scope that a key needs to subscribe to it.
    pub(crate) fn half(self) -> Scope {
        match self {
            Self::DeliveryAnswered
            | Self::DeliveryUndelivered
            | Self::DeliveryEscalated
            | Self::UserUnreachable
            | Self::BroadcastFinished => Scope::Reminders,
            Self::TeamDrifted | Self::TeamCorrected | Self::TeamBlocked | Self::TeamsBrake => Scope::Teams,
        }
    }
}

/// Something that happens if a write applies. Its data must hold no reminder text and no token.
#[derive(Debug, Clone)]
pub struct Event {
    pub kind: Kind,
    pub data: Value,
    pub(crate) owner: Option<Owner>,
}

/// The user that an event is about.
#[derive(Debug, Clone)]
pub(crate) struct Owner {
    pub partition: String,
    pub incarnation: String,
}

impl Event {
    pub fn new(kind: Kind, data: Value) -> Self {
        Self { kind, data, owner: None }
    }

    /// Keeps it among a user's own items, so that erasing the user removes it too.
    pub fn kept_with(self, partition: String, incarnation: &str) -> Self {
        Self { owner: Some(Owner { partition, incarnation: incarnation.into() }), ..self }
    }
}

/// The body of a request in the `json` format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Payload {
    /// Text, so that what a later release has stored is still sent.
    #[serde(rename = "type")]
    pub kind: String,
    pub timestamp: Timestamp,
    pub data: Value,
}

/// The type of what `POST /v1/endpoints/{id}/test` sends.
pub(crate) const TEST: &str = "endpoint.test";

pub(crate) fn new_id() -> String {
    format!("evt_{}", random::token(15))
}
