//! While a provider fails, its pushes wait unclaimed and single ones probe, so that a burst ends late and not lost.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_base::Backoff;

use super::{Reason, is_default};

const BETWEEN_PROBES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };
/// With nothing left to probe with, an outage is forgotten, so that it cannot delay the next burst.
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_secs(120);
const LONGEST_PAUSE_ASKED_FOR: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub since: Timestamp,
    /// What the waiting deliveries say.
    pub reason: Reason,
    pub next_probe: Timestamp,
    probes: u32,
    /// The last probe was a push that had been refused before, which may be that push's own fault.
    #[serde(default, skip_serializing_if = "is_default")]
    is_suspect: bool,
}

impl Outage {
    pub fn beginning(reason: Reason, now: Timestamp) -> Self {
        Self { since: now, reason, next_probe: now + BETWEEN_PROBES.first, probes: 0, is_suspect: false }
    }

    pub fn is_on(&self, now: Timestamp) -> bool {
        now < self.next_probe + FORGOTTEN_AFTER
    }

    /// The provider has failed again, and may have said how long to stay away.
    pub fn renewed(&self, reason: Reason, pause: Duration, now: Timestamp) -> Self {
        let next_probe = self.next_probe.max(now + pause.min(LONGEST_PAUSE_ASKED_FOR));
        Self { reason, next_probe, is_suspect: self.is_suspect && pause.is_zero(), ..*self }
    }

    /// The outage after a probe now, if one is due. A few bad tokens must not make an untried push wait.
    pub fn probed(&self, is_untried: bool, now: Timestamp) -> Option<Self> {
        let probes = self.probes + 1;
        let is_suspect = !is_untried && self.reason.can_be_one_pushs_fault();
        let probed = Self { next_probe: now + BETWEEN_PROBES.after(probes), probes, is_suspect, ..*self };
        (now >= self.next_probe || (is_untried && self.is_suspect)).then_some(probed)
    }
}
