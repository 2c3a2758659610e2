//! The record of one occurrence: what became of it, and of each device's push.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    About, Claim, Content, DeliveryId, DeviceId, Invalid, MAX_DEVICES, Moment, Name, Reason, Response, Settings,
    Status, User, UserId, claim::MAX_RESENDS, is_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeviceResult {
    pub id: DeviceId,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// Requests that may or may not have reached the provider.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts: u8,
    /// The provider refused this device alone. If the push ends `failed`, that counts towards retiring it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strike: bool,
    /// After a refusal, its next try is not before this.
    #[serde(skip_serializing_if = "is_default")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub retry_at: Option<Timestamp>,
}

impl DeviceResult {
    pub(super) fn is_pending(&self) -> bool {
        self.status == Status::Pending
    }

    /// Nothing that comes later can make it certain that a doubtful request did not arrive.
    pub(super) fn end(&mut self, status: Status, reason: Reason) {
        self.status = if self.doubts > 0 { Status::Unknown } else { status };
        let doubt = self.reason.filter(|reason| *reason == Reason::Interrupted).unwrap_or(Reason::NoClearAnswer);
        self.reason = Some(if self.doubts > 0 { doubt } else { reason });
        self.retry_at = None;
        self.strike &= self.status == Status::Failed;
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub user: UserId,
    #[serde(rename = "life")]
    pub incarnation: String,
    pub id: DeliveryId,
    #[serde(skip_serializing_if = "is_default")]
    pub reminder: Option<Name>,
    pub category: Name,
    /// Only a notification has its own; a reminder's is read when sending.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Option<Content>,
    /// An operator's test push, which the daily cap neither counts nor stops.
    #[serde(default, skip_serializing_if = "is_default")]
    pub test: bool,
    /// The dose that this is a snooze or a repeat of. It holds the response for all of them.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<DeliveryId>,
    /// The delivery that was snoozed to make this one.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<DeliveryId>,
    #[serde(skip_serializing_if = "is_default")]
    pub snoozed_to: Option<DeliveryId>,
    /// The first id of a dose that an edit has moved.
    #[serde(skip_serializing_if = "is_default")]
    pub moved_from: Option<DeliveryId>,
    /// In a caregiver's delivery.
    #[serde(skip_serializing_if = "is_default")]
    pub about: Option<About>,
    /// When its caregivers would be told, so that an erasure finds that minute's schedule entry.
    #[serde(skip_serializing_if = "is_default")]
    pub escalates_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub escalated_at: Option<Timestamp>,
    pub due_at: Timestamp,
    #[serde(skip_serializing_if = "is_default")]
    pub deferred_to: Option<Timestamp>,
    /// Until then, no device may be tried again.
    #[serde(skip_serializing_if = "is_default")]
    pub retry_at: Option<Timestamp>,
    /// When a hold would end it. It outlasts the hold, so that an erasure finds that minute's schedule entry.
    #[serde(skip_serializing_if = "is_default")]
    pub parked_until: Option<Timestamp>,
    /// When it was first accepted or, until then, last handed over.
    #[serde(skip_serializing_if = "is_default")]
    pub sent_at: Option<Timestamp>,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<Reason>,
    /// Why the push had the generic text.
    #[serde(skip_serializing_if = "is_default")]
    pub wording_error: Option<Reason>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub devices: Vec<DeviceResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub claim: Option<Claim>,
    #[serde(skip_serializing_if = "is_default")]
    pub response: Option<Response>,
}

impl Delivery {
    pub fn new(user: &User, id: DeliveryId, category: Name, due_at: Timestamp) -> Self {
        Self {
            user: user.id.clone(),
            incarnation: user.incarnation.clone(),
            reminder: id.reminder(),
            origin: id.repeated(),
            id,
            category,
            content: None,
            test: false,
            parent: None,
            snoozed_to: None,
            moved_from: None,
            about: None,
            escalates_at: None,
            escalated_at: None,
            due_at,
            deferred_to: None,
            retry_at: None,
            parked_until: None,
            sent_at: None,
            status: Status::Pending,
            reason: None,
            wording_error: None,
            attempts: 0,
            devices: Vec::new(),
            claim: None,
            response: None,
        }
    }

    pub(crate) fn check_imported(&self, user: &UserId, settings: &Settings) -> Result<(), Invalid> {
        if self.user != *user {
            return Err(Invalid::new("user", "differs from the row's"));
        }
        if self.devices.len() > 10 * MAX_DEVICES {
            return Err(Invalid::new("devices", "more than an export holds"));
        }
        if self.attempts > 1_000_000 || self.devices.iter().any(|result| result.doubts > MAX_RESENDS + 1) {
            return Err(Invalid::new("attempts", "more than an export holds"));
        }
        if self.is_open() {
            settings.check_known("category", &self.category)?;
        }
        if self.about.as_ref().is_some_and(|about| about.dose.len() > 20) {
            return Err(Invalid::new("about", "more than an export holds"));
        }
        let taken = self.taken().map(|taken| taken.at);
        Moment::check_all("response", [taken, self.escalates_at, self.escalated_at])?;
        self.devices.iter().try_for_each(|result| Moment::check_all("devices", [result.retry_at]))?;
        self.content.iter().try_for_each(Content::check_shape)?;
        let lease = self.claim.as_ref().map(|claim| claim.until);
        let instants = [Some(self.due_at), self.deferred_to, self.retry_at, self.parked_until, self.sent_at, lease];
        Moment::check_all("due_at", instants)
    }

    /// As it is stored for `user` after an import. Its sends stayed behind, so a claim is in doubt.
    pub(crate) fn imported(&self, user: &User) -> Self {
        let claim = self.claim.as_ref().map(|claim| Claim { slots: Default::default(), ..*claim });
        Self { incarnation: user.incarnation.clone(), claim, ..self.clone() }
    }

    /// What an erasure has yet to purge belongs to nobody, although a new user may have the same id.
    pub fn belongs_to(&self, user: &User) -> bool {
        self.incarnation == user.incarnation
    }

    /// The first delivery of the dose that this one is about.
    pub fn dose(&self) -> &DeliveryId {
        self.origin.as_ref().unwrap_or(&self.id)
    }

    /// When it should go out. Lateness counts from here.
    pub fn start(&self) -> Timestamp {
        self.deferred_to.unwrap_or(self.due_at)
    }

    /// Something may still be sent. One device can be waiting for a retry although another has succeeded.
    pub fn is_open(&self) -> bool {
        self.status == Status::Pending || self.devices.iter().any(DeviceResult::is_pending)
    }

    /// It waits for the end of a hold, and is found again through the index of pending deliveries.
    pub fn is_parked(&self) -> bool {
        (self.status, self.reason, &self.claim) == (Status::Pending, Some(Reason::Hold), &None)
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
            Some(result) => result.is_pending(),
            // A new device may be a reinstalled app on a phone that already has it.
            None => !self.devices.iter().any(|result| result.status.may_have_arrived()),
        }
    }

    /// Makes `targets` the devices that wait for the push.
    pub(super) fn address(&mut self, targets: &[&DeviceId]) {
        // A new device may be the same phone, so it goes on counting the resends of the one that it replaces.
        let mut doubts = 0;
        for gone in self.devices.iter_mut().filter(|result| result.is_pending() && !targets.contains(&&result.id)) {
            doubts = doubts.max(gone.doubts);
            gone.end(Status::IsMissed, Reason::NoActiveDevice);
        }
        for &id in targets {
            if self.devices.iter().all(|result| result.id != *id) {
                let (status, reason) = (Status::Pending, None);
                self.devices.push(DeviceResult {
                    id: id.clone(),
                    status,
                    reason,
                    doubts,
                    strike: false,
                    retry_at: None,
                });
            }
        }
    }

    /// The earliest end of a wait that a provider has asked of one of its devices.
    pub(super) fn first_retry(&self) -> Option<Timestamp> {
        self.devices.iter().filter_map(|result| result.retry_at).min()
    }

    /// One provider's wait must not hold up the user's other devices.
    pub(super) fn note_waits(&mut self) {
        self.retry_at =
            self.devices.iter().filter(|result| result.is_pending()).map(|result| result.retry_at).min().flatten();
    }

    pub(super) fn pending_device(&mut self, device: &DeviceId) -> Option<&mut DeviceResult> {
        self.devices.iter_mut().find(|result| result.id == *device && result.is_pending())
    }

    /// Sends nothing more. What a device has or may have got still decides the status.
    pub(super) fn close(&mut self, status: Status, reason: Reason) {
        self.devices.iter_mut().filter(|result| result.is_pending()).for_each(|result| result.end(status, reason));
        self.retry_at = None;
        if self.devices.iter().any(|result| result.status.may_have_arrived()) {
            self.sum_up();
        } else {
            (self.status, self.reason) = (status, Some(reason));
        }
    }

    /// Ends it at its lateness limit. A device that the provider went on refusing has failed, and the rest is missed.
    pub(super) fn expire(&mut self) {
        let cause = self.reason.filter(|reason| *reason != Reason::QuietHours).unwrap_or(Reason::TooLate);
        let mut has_failed = false;
        for result in self.devices.iter_mut().filter(|result| result.is_pending() && result.strike) {
            result.end(Status::Failed, result.reason.unwrap_or(cause));
            has_failed = true;
        }
        self.close(Status::IsMissed, cause);
        if has_failed {
            self.sum_up();
        }
    }

    pub(super) fn wait_for(&mut self, reason: Reason) {
        if self.status == Status::Pending {
            self.reason = Some(reason);
        }
    }

    pub(crate) fn fail_by_receipt(&mut self, device: &DeviceId, reason: Reason, strike: bool) {
        let accepted = |result: &&mut DeviceResult| result.id == *device && result.status == Status::Success;
        if let Some(result) = self.devices.iter_mut().find(accepted) {
            result.strike = strike;
            result.end(Status::Failed, reason);
            self.sum_up();
        }
    }

    /// The delivery has the best status that any device has.
    pub(super) fn sum_up(&mut self) {
        use Status::*;
        let by_weight = [Success, Pending, Unknown, Failed, IsMissed, Skipped];
        let decisive = by_weight.iter().find_map(|status| self.devices.iter().find(|result| result.status == *status));
        if let Some(result) = decisive {
            (self.status, self.reason) = (result.status, result.reason);
        }
    }
}
