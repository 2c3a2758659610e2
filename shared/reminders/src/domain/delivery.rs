//! The record of one occurrence, and every step that it can take.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    http::Problem,
    table::{Item, Key},
};
use utoipa::ToSchema;

use super::{
    Content, DeliveryId, DeviceId, MAX_DEVICES, Moment, Name, OnDoubt, Reason, Settings, Status, User, UserId,
    is_default,
};
use crate::store::keys;

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);
const MAX_RESENDS: u8 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeviceResult {
    pub id: DeviceId,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// Requests that may or may not have reached the provider.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts: u8,
    /// The failure counts towards retiring the device.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strike: bool,
}

impl DeviceResult {
    /// Nothing that comes later can make it certain that a doubtful request did not arrive.
    fn end(&mut self, status: Status, reason: Reason) {
        self.status = if self.doubts > 0 { Status::Unknown } else { status };
        let doubt = self.reason.filter(|reason| *reason == Reason::Interrupted).unwrap_or(Reason::NoClearAnswer);
        self.reason = Some(if self.doubts > 0 && status != Status::Unknown { doubt } else { reason });
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reaction {
    Opened,
    Snooze,
    Skip,
    Done,
}

impl Reaction {
    /// Why nothing more is sent after it. Opening the app is no answer.
    pub fn silences(self) -> Option<Reason> {
        match self {
            Self::Opened => None,
            Self::Snooze => Some(Reason::Snoozed),
            Self::Skip => Some(Reason::SkippedByUser),
            Self::Done => Some(Reason::AlreadyDone),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub reaction: Reaction,
    pub at: Timestamp,
}

/// While a delivery has one, its pending devices are in its owner's request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub owner: String,
    pub until: Timestamp,
}

/// What became of one message.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Accepted {
        ticket: Option<String>,
    },
    Refused {
        reason: Reason,
        strike: bool,
    },
    /// The provider surely does not have it. There is no reason if we held it back ourselves.
    NotTaken(Option<Reason>),
    InDoubt(Reason),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub user: UserId,
    pub life: String,
    pub id: DeliveryId,
    #[serde(skip_serializing_if = "is_default")]
    pub reminder: Option<Name>,
    pub category: Name,
    /// Only a notification has its own; a reminder's is read when sending.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Option<Content>,
    /// The first occurrence of a chain of snoozes and repeats. It holds the chain's response.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<DeliveryId>,
    /// The occurrence that was snoozed to make this one.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<DeliveryId>,
    #[serde(skip_serializing_if = "is_default")]
    pub snoozed_to: Option<DeliveryId>,
    pub due_at: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub deferred_to: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub sent_at: Option<Timestamp>,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub devices: Vec<DeviceResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub claim: Option<Claim>,
    #[serde(skip_serializing_if = "is_default")]
    pub response: Option<Response>,
}

impl Item for Delivery {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.due_at + KEPT_FOR)
    }

    /// A plain claim and a success stay out of the index, which would double their cost.
    fn indexed_as(&self) -> Option<Key> {
        self.reason.filter(|_| self.status != Status::Success)?;
        let user = self.user.key();
        let shard = keys::shard_of(&user, keys::UNSENT_SHARDS);
        let position = format!("{}#{user}#{}", keys::instant_label(self.due_at), self.id);
        Some(Key::new(keys::unsent(self.status, shard), position))
    }
}

impl Delivery {
    pub fn new(user: &User, id: DeliveryId, category: Name, due_at: Timestamp) -> Self {
        Self {
            user: user.id.clone(),
            life: user.life.clone(),
            reminder: id.reminder(),
            origin: id.repeated(),
            id,
            category,
            content: None,
            parent: None,
            snoozed_to: None,
            due_at,
            deferred_to: None,
            sent_at: None,
            status: Status::Pending,
            reason: None,
            attempts: 0,
            devices: Vec::new(),
            claim: None,
            response: None,
        }
    }

    pub(crate) fn check_imported(&self, user: &UserId, settings: &Settings) -> Result<(), Problem> {
        if self.user != *user {
            return Err(Problem::invalid("user", "differs from the row's"));
        }
        if self.devices.len() > 10 * MAX_DEVICES || self.claim.as_ref().is_some_and(|claim| claim.owner.len() > 64) {
            return Err(Problem::invalid("devices", "more than an export holds"));
        }
        if self.attempts > 1_000_000 || self.devices.iter().any(|result| result.doubts > MAX_RESENDS + 1) {
            return Err(Problem::invalid("attempts", "more than an export holds"));
        }
        settings.check_known("category", &self.category)?;
        self.content.iter().try_for_each(Content::check)?;
        let lease = self.claim.as_ref().map(|claim| claim.until);
        Moment::check_all("due_at", [Some(self.due_at), self.deferred_to, self.sent_at, lease])
    }

    /// When it should go out. Lateness counts from here.
    pub fn start(&self) -> Timestamp {
        self.deferred_to.unwrap_or(self.due_at)
    }

    /// Something may still be sent. One device can be waiting for a retry although another has succeeded.
    pub fn is_open(&self) -> bool {
        self.status == Status::Pending || self.devices.iter().any(|device| device.status == Status::Pending)
    }

    /// It was missed untried, and the user's zone has since moved it on to `due`, where it gets another chance.
    pub fn is_due_again(&self, due: Timestamp) -> bool {
        (self.status, self.reason) == (Status::IsMissed, Some(Reason::TooLate))
            && (self.attempts, self.response, &self.origin) == (0, None, &None)
            && self.start() < due
    }

    /// Whether this device may still be given the push.
    pub fn awaits(&self, device: &DeviceId) -> bool {
        match self.devices.iter().find(|result| result.id == *device) {
            Some(result) => result.status == Status::Pending,
            // A new device may be a reinstalled app on a phone that already has it.
            None => !self.devices.iter().any(|result| result.status.may_have_arrived()),
        }
    }

    pub fn claim(&mut self, claim: Claim, targets: &[&DeviceId]) {
        let waiting = self.devices.iter_mut().filter(|result| result.status == Status::Pending);
        // A new device may be the same phone, so it goes on counting the resends of the one that it replaces.
        let mut doubts = 0;
        for gone in waiting.filter(|result| !targets.contains(&&result.id)) {
            doubts = doubts.max(gone.doubts);
            gone.end(Status::IsMissed, Reason::NoActiveDevice);
        }
        for &id in targets {
            if self.devices.iter().all(|result| result.id != *id) {
                let (status, reason) = (Status::Pending, None);
                self.devices.push(DeviceResult { id: id.clone(), status, reason, doubts, strike: false });
            }
        }
        self.attempts += 1;
        self.claim = Some(claim);
    }

    /// Ends the claim with what the provider said about each device.
    pub fn record(&mut self, answers: &[(DeviceId, Answer)], on_doubt: OnDoubt, at: Timestamp) {
        for (id, answer) in answers {
            let waiting = |result: &&mut DeviceResult| result.id == *id && result.status == Status::Pending;
            let Some(result) = self.devices.iter_mut().find(waiting) else { continue };
            match *answer {
                Answer::Accepted { .. } => (result.status, result.reason) = (Status::Success, None),
                Answer::Refused { reason, strike } => {
                    result.strike = strike;
                    result.end(Status::Failed, reason);
                }
                Answer::NotTaken(reason) => result.reason = reason.or(result.reason),
                Answer::InDoubt(reason) => {
                    result.doubts += 1;
                    result.reason = Some(reason);
                    if on_doubt == OnDoubt::Hold || result.doubts > MAX_RESENDS {
                        result.status = Status::Unknown;
                    }
                }
            }
            if !matches!(answer, Answer::NotTaken(_)) {
                self.sent_at.get_or_insert(at);
            }
        }
        self.claim = None;
        self.sum_up();
    }

    /// Ends a claim whose owner never reported back.
    pub fn give_up_on_claim(&mut self, on_doubt: OnDoubt) {
        let in_doubt = |result: &DeviceResult| (result.id.clone(), Answer::InDoubt(Reason::Interrupted));
        let sent_at = self.sent_at;
        self.record(&Vec::from_iter(self.devices.iter().map(in_doubt)), on_doubt, self.start());
        self.sent_at = sent_at;
    }

    /// Sends nothing more. What a device has or may have got still decides the status.
    pub fn close(&mut self, status: Status, reason: Reason) {
        let waiting = self.devices.iter_mut().filter(|result| result.status == Status::Pending);
        waiting.for_each(|result| result.end(status, reason));
        if self.devices.iter().any(|result| result.status.may_have_arrived()) {
            self.sum_up();
        } else {
            (self.status, self.reason) = (status, Some(reason));
        }
    }

    pub fn wait_for(&mut self, reason: Reason) {
        if self.status == Status::Pending {
            self.reason = Some(reason);
        }
    }

    pub fn fail_by_receipt(&mut self, device: &DeviceId, reason: Reason, strike: bool) {
        let accepted = |result: &&mut DeviceResult| result.id == *device && result.status == Status::Success;
        if let Some(result) = self.devices.iter_mut().find(accepted) {
            result.strike = strike;
            result.end(Status::Failed, reason);
            self.sum_up();
        }
    }

    /// An answer is never replaced by a mere opening, nor "done" or "skip" by a snooze.
    pub fn respond(&mut self, reaction: Reaction, at: Timestamp) {
        let stays = |old: Response| {
            old.reaction == reaction
                || reaction == Reaction::Opened
                || (reaction == Reaction::Snooze && old.reaction != Reaction::Opened)
        };
        if !self.response.is_some_and(stays) {
            self.response = Some(Response { reaction, at });
        }
        if let Some(reason) = reaction.silences().filter(|_| self.is_open() && self.claim.is_none()) {
            self.close(Status::Skipped, reason);
        }
    }

    fn sum_up(&mut self) {
        let by_weight = [Status::Success, Status::Pending, Status::Unknown, Status::Failed, Status::IsMissed];
        let decisive = by_weight.iter().find_map(|status| self.devices.iter().find(|result| result.status == *status));
        if let Some(result) = decisive {
            (self.status, self.reason) = (result.status, result.reason);
        }
    }
}
