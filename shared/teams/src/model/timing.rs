//! When a team is read: coalescing, rest and backoff. Pure decisions on one small item per team.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasan_graph::TeamId;
use tasan_platform::{Backoff, random};
use utoipa::ToSchema;

use super::{CLOCK_SKEW, Cause, Left, Look, Notification, OpenWrite, Standing, Trigger, UndoRequest};
use crate::resource::{self, Subject};

const REST: SignedDuration = SignedDuration::from_secs(2);
const AFTER_FAILURE: Backoff = Backoff { first: Duration::from_secs(4), longest: Duration::from_secs(300) };
const AFTER_DEFERRAL: Backoff = Backoff { first: Duration::from_secs(4), longest: Duration::from_secs(60) };
/// Graph sends some passing outages as 400 or 403, so a refusal is tried again this many seconds after the first.
const SETBACK_RETRIES: [i64; 4] = [3, 15, 120, 720];
/// A refusal that has outlasted two of those is shown as an obstacle.
const SETBACK_LASTS: SignedDuration = SignedDuration::from_secs(SETBACK_RETRIES[1]);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// How long a new team may be missing, and Graph may fail, before that is taken for a fact.
pub const PATIENCE: SignedDuration = SignedDuration::from_mins(15);
const HOUR: SignedDuration = SignedDuration::from_hours(1);
const REPAIRS_PER_HOUR: usize = 10;
/// What keeps returning is still corrected, this seldom.
const SLOW_REPAIR: SignedDuration = SignedDuration::from_mins(5);

/// A team's timing. Only its own FIFO group writes it, and an out-of-date one costs no more than an extra read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// Runs that left nothing to do.
    pub runs: u64,
    /// When the read of the last such run began, and under which policy.
    pub finished: Option<(Timestamp, u64)>,
    /// The last read that succeeded, and whether one has failed since.
    pub checked_at: Option<Timestamp>,
    pub read_failed: bool,
    /// The last run had a slow call, or ran out of time.
    pub slow: bool,
    pub rest_until: Timestamp,
    /// The end of a backoff, which a manual sync lifts.
    pub retry_at: Option<Timestamp>,
    /// When the wake and the recheck that are on their way are due.
    pub wake_at: Option<Timestamp>,
    pub recheck_at: Option<Timestamp>,
    /// What the next run is for.
    pub trigger: Option<Trigger>,
    pub requested_by: Option<String>,
    pub trouble: Option<Trouble>,
    /// Runs in a row that got no turn at Graph.
    pub deferrals: u32,
    pub created_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
    pub missing_since: Option<Timestamp>,
    /// The next run is for an installation whose team was guessed.
    pub guessed: bool,
    /// The start of the last sync that reached the team.
    pub synced: Option<Timestamp>,
    /// When the team was last counted as having lost an app, and when towards the brake's limit.
    pub removal_at: Option<Timestamp>,
    pub counted_at: Option<Timestamp>,
    /// The brake keeps a place for a removal from this team.
    pub has_brake_place: bool,
    /// The corrections of the last hour, by subject.
    pub repairs: Vec<(String, Timestamp)>,
    pub open_writes: Vec<OpenWrite>,
    /// Since when a subject has been refused, or its writes have not held.
    pub setbacks: BTreeMap<String, Timestamp>,
    /// By subject.
    pub left: BTreeMap<String, Left>,
    /// The subjects whose writes have ended a run, the latest last. Their steps go last, in this order.
    pub halting: Vec<String>,
    /// Undos with something left to do.
    pub undos: Vec<UndoRequest>,
    /// By version, the start of the last undo that reached the team.
    pub undos_seen: BTreeMap<String, Timestamp>,
    /// What a later release stored. This item is written in batches, in which the table cannot keep that.
    #[serde(flatten)]
    pub unknown: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TeamTrouble)]
pub struct Trouble {
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    pub attempts: u32,
    pub error: String,
}

/// Doubles with each attempt, with jitter.
pub fn backoff(attempts: u32) -> Duration {
    random::jitter(AFTER_FAILURE.after(attempts.saturating_sub(1)))
}

/// When Graph wants to be called again.
pub fn retry_time(now: Timestamp, retry_after: Option<Duration>) -> Timestamp {
    now + retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER)
}

impl Timing {
    /// After the clock is set back, a read dated in the future would seem to cover every notification.
    pub fn unless_ahead_of(self, now: Timestamp) -> Self {
        let past = [self.checked_at, self.synced, self.trouble.as_ref().map(|trouble| trouble.since)];
        if past.into_iter().any(|at| at > Some(now + CLOCK_SKEW)) { Self::default() } else { self }
    }

    /// Takes in a look, and says whether it still needs a read.
    pub fn note(&mut self, look: &Look, policy_version: u64) -> bool {
        let trigger = match &look.cause {
            Cause::Notified(notifications) => {
                notifications.iter().for_each(|notification| self.hear(notification, look.at));
                let is_guess = |it: &Notification| !it.decrypted && resource::is_guess(&it.resource);
                self.guessed |= !self.covers(look, policy_version) && notifications.iter().any(is_guess);
                // News does not wait behind background work that got no turn.
                if self.trouble.is_none() && self.trigger.is_some_and(|waiting| waiting < Trigger::ExceptionEnded) {
                    self.retry_at = None;
                }
                Some(Trigger::Notification)
            }
            Cause::Sync => {
                self.synced = self.synced.max(Some(look.at));
                Some(Trigger::Sync)
            }
            Cause::Manual { by } => {
                (self.retry_at, self.finished, self.requested_by) = (None, None, Some(by.clone()));
                self.repairs.clear();
                Some(Trigger::Manual)
            }
            Cause::Wake { .. } => {
                self.wake_at.take_if(|due| *due <= look.at);
                None
            }
            Cause::Recheck => {
                self.recheck_at.take_if(|due| *due <= look.at);
                Some(Trigger::Retry)
            }
            Cause::ExceptionEnded => Some(Trigger::ExceptionEnded),
            Cause::Undo(request) => {
                self.undos.retain(|earlier| earlier.version != request.version);
                self.undos.push(request.clone());
                self.undos_seen.insert(request.version.to_string(), request.at);
                self.finished = None;
                Some(Trigger::Undo)
            }
            Cause::Other(_) => Some(Trigger::Notification),
        };
        let needed = !self.covers(look, policy_version);
        self.trigger = self.trigger.max(trigger.filter(|_| needed));
        needed
    }

    fn hear(&mut self, notification: &Notification, at: Timestamp) {
        if matches!(resource::subject(&notification.resource), Subject::Team(_)) {
            match notification.change_type.as_str() {
                "created" => (self.created_at, self.deleted_at) = (Some(at), None),
                "deleted" => (self.deleted_at, self.retry_at) = (Some(at), None),
                _ => {}
            }
        }
        let concerned = self.open_writes.iter_mut().filter(|write| write.may_be_subject_of(notification, at));
        let (echoes, others): (Vec<_>, Vec<_>) =
            concerned.partition(|write| !write.echoed && write.could_cause(notification));
        if echoes.is_empty() {
            others.into_iter().for_each(|write| write.overtaken = true);
        }
        echoes.into_iter().for_each(|write| write.echoed = true);
    }

    fn covers(&self, look: &Look, policy_version: u64) -> bool {
        let Some((read_began, _)) = self.finished.filter(|(_, version)| *version == policy_version) else {
            return false;
        };
        match look.cause {
            Cause::Wake { runs } => runs < self.runs,
            _ => look.at + CLOCK_SKEW < read_began,
        }
    }

    /// The team's "not before" time.
    pub fn ready_at(&self) -> Timestamp {
        self.retry_at.map_or(self.rest_until, |retry_at| retry_at.max(self.rest_until))
    }

    /// Whether the next run only repeats what has failed, and so keeps to the retries' share of Graph.
    pub fn is_retry(&self) -> bool {
        let only_confirms = self.trouble.is_none() && self.setbacks.is_empty() && !self.open_writes.is_empty();
        (self.trouble.is_some() && self.retry_at.is_some()) || (self.trigger == Some(Trigger::Retry) && !only_confirms)
    }

    /// The subjects that someone was seen to change after our last write to them.
    pub fn overtaken(&self) -> BTreeSet<String> {
        self.left.iter().filter(|(_, left)| left.is_overtaken).map(|(subject, _)| subject.clone()).collect()
    }

    /// When a wake must bring the team back, unless one is on its way for that time.
    pub fn claim_wake(&mut self) -> Option<Timestamp> {
        let due = self.ready_at();
        (self.wake_at.replace(due) != Some(due)).then_some(due)
    }

    pub fn claim_recheck(&mut self, due: Timestamp) -> Option<Timestamp> {
        (self.recheck_at.replace(due) != Some(due)).then_some(due)
    }

    pub fn finish(&mut self, read_began: Timestamp, policy_version: u64, now: Timestamp) {
        *self = Self {
            runs: self.runs + 1,
            finished: Some((read_began, policy_version)),
            rest_until: now + REST,
            retry_at: None,
            wake_at: None,
            // The read that confirms background work is background work too.
            trigger: self.trigger.filter(|trigger| *trigger <= Trigger::Undo && !self.open_writes.is_empty()),
            requested_by: None,
            trouble: None,
            deferrals: 0,
            guessed: false,
            halting: Vec::new(),
            ..std::mem::take(self)
        };
    }

    pub fn fail(&mut self, error: String, retry_after: Option<Duration>, now: Timestamp) {
        let (since, attempts) = self.trouble.take().map_or((now, 1), |old| (old.since, old.attempts.saturating_add(1)));
        self.trouble = Some(Trouble { since, attempts, error });
        self.deferrals = 0;
        self.rest_until = retry_time(now, retry_after).max(now + REST);
        self.retry_at = Some(now + backoff(attempts));
        // What the last finished run saw may since have been changed by this one.
        self.finished = None;
    }

    /// The run had to stop through no fault of the team's.
    pub fn defer(&mut self, now: Timestamp) {
        self.rest_until = now + REST;
        self.retry_at = Some(now + random::jitter(AFTER_DEFERRAL.after(self.deferrals)));
        self.deferrals = self.deferrals.saturating_add(1);
        self.finished = None;
    }

    pub fn has_long_failed(&self, now: Timestamp) -> bool {
        self.trouble.as_ref().is_some_and(|trouble| trouble.since + PATIENCE <= now)
    }

    /// Parts of a new team answer 403 and 404 while Microsoft is still setting it up.
    pub fn is_new(&self, now: Timestamp) -> bool {
        self.created_at.is_some_and(|created| now < created + PATIENCE)
    }

    /// Notes a refusal. Says whether it has lasted, and when to try again, if at all.
    pub fn set_back(&mut self, subject: &str, now: Timestamp) -> (bool, Option<Timestamp>) {
        let since = *self.setbacks.entry(subject.to_owned()).or_insert(now);
        let mut retries = SETBACK_RETRIES.into_iter().map(|seconds| since + SignedDuration::from_secs(seconds));
        (since + SETBACK_LASTS <= now, retries.find(|due| now < *due))
    }

    pub(crate) fn standing_with_brake(&self, now: Timestamp) -> Standing {
        let recent = |at: Option<Timestamp>| at.filter(|at| now < *at + HOUR);
        let has_lost_an_app = recent(self.removal_at).is_some();
        Standing { has_lost_an_app, counted_at: recent(self.counted_at), has_place: self.has_brake_place }
    }

    /// A correction in doubt leaves its finding standing, which says as much. An undo has no finding.
    pub fn awaits_confirmation(&self) -> bool {
        self.open_writes.iter().any(|write| !write.is_in_doubt() || write.change.undoes.is_some())
    }

    /// Until when a subject that keeps returning is left alone.
    pub fn repair_held_until(&self, subject: &str, now: Timestamp) -> Option<Timestamp> {
        let recent = self.repairs.iter().filter(|(repaired, at)| repaired == subject && now < *at + HOUR);
        let (earlier, (_, last)) = recent.enumerate().last()?;
        Some(*last + SLOW_REPAIR).filter(|until| earlier + 1 >= REPAIRS_PER_HOUR && now < *until)
    }

    pub fn forget_old_repairs(&mut self, now: Timestamp) {
        self.repairs.retain(|(_, at)| now < *at + HOUR);
    }

    /// Whether the sync that began at `started` need wait no longer for this team.
    pub fn is_done_with_sync(&self, started: Timestamp) -> bool {
        self.synced >= Some(started) && self.has_had_its_turn(started)
    }

    pub fn has_seen(&self, undo: &UndoRequest) -> bool {
        self.undos_seen.get(&undo.version.to_string()) >= Some(&undo.at)
    }

    pub fn is_done_with_undo(&self, undo: &UndoRequest) -> bool {
        self.has_seen(undo) && self.has_had_its_turn(undo.at)
    }

    fn has_had_its_turn(&self, asked: Timestamp) -> bool {
        let read_since = self.finished.is_some_and(|(read_began, _)| read_began > asked);
        self.wake_at.is_none() || self.trouble.is_some() || read_since
    }

    pub fn was_read_since(&self, start: Timestamp) -> bool {
        !self.read_failed && self.checked_at.is_some_and(|at| start <= at + CLOCK_SKEW)
    }
}

/// The retries of slow teams that are running, each with when it must have ended. One holds its whole batch, so
/// without a bound hanging teams would take every function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlowRetries {
    running: BTreeMap<TeamId, Timestamp>,
}

impl SlowRetries {
    const AT_ONCE: usize = 6;

    pub(crate) fn enter(&mut self, team: &TeamId, now: Timestamp) -> bool {
        const LONGEST_RUN: SignedDuration = SignedDuration::from_secs(60);
        self.running.retain(|other, ends| other != team && now < *ends && *ends <= now + LONGEST_RUN + CLOCK_SKEW);
        let has_room = self.running.len() < Self::AT_ONCE;
        self.running.extend(has_room.then(|| (team.clone(), now + LONGEST_RUN)));
        has_room
    }

    pub(crate) fn leave(&mut self, team: &TeamId) {
        self.running.remove(team);
    }
}

#[cfg(test)]
mod tests;
