//! Who may send a delivery, and how anyone can later tell whether it left.
//!
//! A *send* is one request to a provider. A claim gives each device a slot in a send, and the send's manifest is
//! stored just before the request leaves. Whoever finds an expired claim with no manifest stores one that says
//! "fenced" under the same key. Only one of the two writes can win, so the manifest always tells the truth.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_base::{Backoff, random};

use super::{Delivery, DeviceId, OnDoubt, Reason, Status, is_default};

pub(super) const MAX_RESENDS: u8 = 2;
/// So that a provider's bad moment does not use up all the resends.
const BEFORE_THE_LAST_RESEND: Duration = Duration::from_secs(45);
const BETWEEN_TRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(120) };
/// Longer than SQS keeps any message. The manifest of an older claim may have expired, so its absence proves nothing.
const MANIFEST_TRUSTED_FOR: SignedDuration = SignedDuration::from_hours(20 * 24);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SendId(String);

impl SendId {
    pub fn random() -> Self {
        Self(random::token(12))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slot(pub SendId, pub usize);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Its owner has ended by then.
    pub until: Timestamp,
    /// Empty in an imported claim and in one of version 0.1.
    #[serde(default)]
    pub slots: BTreeMap<DeviceId, Slot>,
    /// It has been counted in `attempts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: bool,
}

/// Which slots of a send left. It lists the exceptions, so that it is small, and names no user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub at: Timestamp,
    /// Nothing left, and nothing can any more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fenced: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: BTreeSet<usize>,
}

impl Manifest {
    pub fn fence(at: Timestamp) -> Self {
        Self { at, fenced: true, withheld: BTreeSet::new() }
    }

    pub fn kept_until(&self) -> Timestamp {
        self.at + MANIFEST_TRUSTED_FOR + SignedDuration::from_hours(24)
    }
}

/// What became of one device's push.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Answer {
    Accepted,
    /// For good.
    Rejected {
        reason: Reason,
        strike: bool,
    },
    /// The provider surely does not have it, and asks for at least this wait.
    Retry {
        reason: Reason,
        strike: bool,
        wait: Duration,
    },
    /// We did not send it.
    Withheld,
    InDoubt {
        reason: Reason,
        wait: Duration,
    },
}

/// Why a claim that was found cannot be ended yet.
#[derive(Debug, PartialEq)]
pub(super) enum Unsettled {
    /// Its owner may be alive. Look again then.
    Until(Timestamp),
    ToFence(SendId),
}

impl Delivery {
    pub(super) fn claim(&mut self, until: Timestamp, slots: BTreeMap<DeviceId, Slot>) {
        self.claim = Some(Claim { until, slots, counted: false });
        self.retry_at = None;
        // Whatever it waited for is over, and without a reason it leaves the index.
        self.reason.take_if(|reason| matches!(reason, Reason::Hold | Reason::QuietHours));
    }

    /// Those that its claim names.
    pub(crate) fn sends(&self) -> BTreeSet<SendId> {
        self.claim.iter().flat_map(|claim| claim.slots.values()).map(|slot| slot.0.clone()).collect()
    }

    pub(crate) fn is_claimed_for(&self, send: &SendId) -> bool {
        self.sends().contains(send)
    }

    /// Ends the slots of one send with the answers for their devices.
    pub(super) fn record(&mut self, answers: &[(DeviceId, Answer)], on_doubt: OnDoubt, sent_at: Timestamp) {
        let Some(mut claim) = self.claim.take() else { return };
        if !claim.counted && answers.iter().any(|(_, answer)| *answer != Answer::Withheld) {
            self.attempts += 1;
            claim.counted = true;
        }
        for (device, answer) in answers {
            claim.slots.remove(device);
            self.take_answer(device, *answer, on_doubt, sent_at);
        }
        self.claim = Some(claim).filter(|claim| !claim.slots.is_empty());
        self.note_waits();
        if answers.iter().any(|(_, answer)| *answer != Answer::Withheld) {
            self.sum_up();
        }
    }

    fn take_answer(&mut self, device: &DeviceId, answer: Answer, on_doubt: OnDoubt, sent_at: Timestamp) {
        let was_accepted = self.devices.iter().any(|result| result.status == Status::Success);
        let earlier_tries = self.attempts.saturating_sub(1);
        let Some(result) = self.pending_device(device) else { return };
        let mut least_wait = Duration::ZERO;
        match answer {
            Answer::Withheld => return,
            Answer::Accepted => (result.status, result.reason, result.strike) = (Status::Success, None, false),
            Answer::Rejected { reason, strike } => {
                result.strike = strike;
                result.end(Status::Failed, reason);
            }
            Answer::Retry { reason, strike, wait } => {
                (result.reason, result.strike, least_wait) = (Some(reason), strike, wait);
            }
            Answer::InDoubt { reason, wait } => {
                let is_before_the_last = result.doubts + 1 == MAX_RESENDS && reason != Reason::Interrupted;
                least_wait = if is_before_the_last { wait.max(BEFORE_THE_LAST_RESEND) } else { wait };
                (result.reason, result.strike, result.doubts) = (Some(reason), false, result.doubts + 1);
                if on_doubt == OnDoubt::Hold || result.doubts > MAX_RESENDS {
                    result.status = Status::Unknown;
                }
            }
        }
        if result.is_pending() {
            let wait = BETWEEN_TRIES.after(earlier_tries).max(least_wait);
            result.retry_at = Some(whole_second_after(sent_at, wait));
        }
        if !was_accepted
            && !matches!(answer, Answer::Retry { .. } | Answer::InDoubt { reason: Reason::Interrupted, .. })
        {
            self.sent_at = Some(sent_at);
        }
    }

    /// Ends someone else's claim, as far as the manifests of its sends tell what became of it.
    pub(super) fn settle_claim(
        &mut self,
        manifests: &BTreeMap<SendId, Manifest>,
        on_doubt: OnDoubt,
        now: Timestamp,
    ) -> Result<(), Unsettled> {
        let Some(claim) = self.claim.clone() else { return Ok(()) };
        let doubt = || match now < claim.until {
            true => Err(Unsettled::Until(claim.until)),
            false => Ok(Answer::InDoubt { reason: Reason::Interrupted, wait: Duration::ZERO }),
        };
        let fate = |Slot(send, place): &Slot| match manifests.get(send) {
            Some(manifest) if manifest.fenced || manifest.withheld.contains(place) => Ok(Answer::Withheld),
            None if now < claim.until => Err(Unsettled::Until(whole_second_after(now, Duration::from_secs(3)))),
            None if now < claim.until + MANIFEST_TRUSTED_FOR => Err(Unsettled::ToFence(send.clone())),
            _ => doubt(),
        };
        let answers: Result<Vec<_>, _> = if claim.slots.is_empty() {
            self.devices.iter().map(|result| Ok((result.id.clone(), doubt()?))).collect()
        } else {
            claim.slots.iter().map(|(device, slot)| Ok((device.clone(), fate(slot)?))).collect()
        };
        let answers = answers?;
        // Version 0.1 counted an attempt when it claimed.
        self.claim = Some(Claim { counted: claim.counted || claim.slots.is_empty(), ..claim });
        self.record(&answers, on_doubt, self.start());
        Ok(())
    }
}

/// Whole, so that deliveries which wait about as long share a message and a request. No wait is over a day.
fn whole_second_after(from: Timestamp, wait: Duration) -> Timestamp {
    let end = from + wait.min(Duration::from_hours(24));
    Timestamp::from_second(end.as_second() + i64::from(end.subsec_nanosecond() > 0)).unwrap_or(end)
}
