//! Every step of a delivery in `dispatch`, as data: [`plan`] decides what happens next, and [`apply`] takes in what
//! has happened. Neither reads or writes anything.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tasan_push::Push;

use super::{
    Answer, Decision, Delivery, DeliveryId, Device, DeviceId, Facts, Job, Manifest, Reason, SendId, Slot, Status, Task,
    Template,
    claim::Unsettled,
    compose::compose,
    decide,
    doses::{answer_to_dose, silenced},
};

/// A partly sent delivery is not in the index of pending ones, so a release would not find it.
const PARTLY_SENT_CHECKED_EVERY: SignedDuration = SignedDuration::from_secs(20);

/// What [`plan`] knows besides the [`Facts`] of the decision.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub is_stored: bool,
    pub template: Option<&'a Template>,
    /// Those of its claim's sends that have one.
    pub manifests: &'a BTreeMap<SendId, Manifest>,
    /// What has used its category's cap on its day, once that has been asked for.
    pub under_cap: Option<&'a BTreeSet<DeliveryId>>,
}

pub(crate) enum Plan {
    /// A repeat of something that has been answered or erased. It leaves no record.
    NotDue,
    /// Do this, and plan again.
    Needs(Need),
    Ready(Box<Transition>),
}

/// Something that others compete for, and that must be won or lost before the plan is certain.
#[derive(Debug, PartialEq)]
pub(crate) enum Need {
    Fence(SendId),
    /// A place under the daily cap, on the local day of this instant.
    DailyCap(Timestamp),
    /// The day's one try of a device that was retired for repeated failures.
    Trial(DeviceId),
}

/// The delivery as it is to be stored, and then the pushes to send and the jobs to queue.
pub(crate) struct Transition {
    pub delivery: Delivery,
    pub send: Vec<Outbound>,
    pub jobs: Vec<Job>,
}

pub(crate) struct Outbound {
    pub device: DeviceId,
    pub push: Push,
}

pub(crate) enum Input<'a> {
    Claimed {
        until: Timestamp,
        slots: BTreeMap<DeviceId, Slot>,
    },
    /// The providers of all its devices are failing.
    Blocked {
        reason: Reason,
        until: Timestamp,
    },
    Answered {
        answers: &'a [(DeviceId, Answer)],
        sent_at: Timestamp,
    },
}

pub(crate) fn plan(mut delivery: Delivery, facts: Facts, known: Known, at: Timestamp) -> Plan {
    let Facts { user, category, related, .. } = facts;
    if let Some(origin) = delivery.origin.as_ref().filter(|_| !known.is_stored)
        && (related.iter().all(|other| other.id != *origin) || silenced(&delivery, user, related, at).is_some())
    {
        return Plan::NotDue;
    }
    match delivery.settle_claim(known.manifests, category.on_doubt, at) {
        Err(Unsettled::ToFence(send)) => return Plan::Needs(Need::Fence(send)),
        Err(Unsettled::Until(then)) => return ready(after(delivery, facts, then)),
        Ok(()) => {}
    }
    if delivery.status == Status::Pending {
        // What is still to be sent carries the reminder's present text, so it follows its present category too.
        delivery.category = category.name.clone();
    }
    while delivery.is_open() && delivery.start() <= at {
        let limit = limit_of(&delivery, facts);
        match decide(&delivery, facts, at) {
            Decision::Send => match delivery.retry_at.filter(|then| *then > at) {
                Some(then) => return ready(after(delivery, facts, then.min(limit))),
                None => return address(delivery, facts, known, at),
            },
            Decision::Skip(reason) => {
                if delivery.origin.is_none() {
                    delivery.response = answer_to_dose(&delivery, user, related).or(delivery.response);
                }
                delivery.close(Status::Skipped, reason);
            }
            Decision::Defer(end) => {
                delivery.deferred_to = Some(end);
                delivery.wait_for(Reason::QuietHours);
            }
            Decision::Hold if delivery.status == Status::Pending => {
                delivery.wait_for(Reason::Hold);
                delivery.parked_until = Some(limit);
                return ready(after(delivery, facts, limit));
            }
            Decision::Hold => return ready(after(delivery, facts, at + PARTLY_SENT_CHECKED_EVERY)),
            Decision::TooLate => delivery.expire(),
            Decision::Restored => delivery.close(Status::Unknown, Reason::Restored),
        }
    }
    ready(after(delivery, facts, at))
}

/// Chooses the devices of a delivery that is wanted now, and words their pushes.
fn address(mut delivery: Delivery, facts: Facts, known: Known, at: Timestamp) -> Plan {
    let Facts { user, category, .. } = facts;
    let end = |mut delivery: Delivery, status, reason| {
        delivery.close(status, reason);
        ready(after(delivery, facts, at))
    };
    let may_try = |device: &Device| {
        device.is_active() || (category.urgent && device.is_on_trial()) || device.has_trial_for(&delivery.id)
    };
    let waiting = user.devices.iter().filter(|(id, _)| delivery.awaits(id));
    let (muted, heard): (Vec<_>, Vec<_>) =
        waiting.filter(|(_, it)| may_try(it) || it.is_due_a_trial(at)).partition(|(_, it)| it.has_muted(category));
    if heard.is_empty() && muted.is_empty() {
        return end(delivery, Status::IsMissed, Reason::NoActiveDevice);
    }
    if !heard.is_empty() && category.caps(&delivery) {
        match known.under_cap {
            None => return Plan::Needs(Need::DailyCap(delivery.start())),
            Some(places) if !places.contains(&delivery.id) => return end(delivery, Status::Skipped, Reason::DailyCap),
            Some(_) => {}
        }
    }
    if let Some((id, _)) = heard.iter().find(|(_, device)| !may_try(device)) {
        return Plan::Needs(Need::Trial((*id).clone()));
    }

    delivery.address(&Vec::from_iter(heard.iter().chain(&muted).map(|(id, _)| *id)));
    let mut send = Vec::new();
    for (id, device) in heard.into_iter().chain(muted) {
        let wait = delivery.pending_device(id).and_then(|result| {
            result.retry_at.take_if(|then| *then <= at);
            result.retry_at
        });
        if wait.is_some() {
            continue;
        }
        let composed = match device.has_muted(category) {
            true => Err((Status::Skipped, Reason::ChannelMuted)),
            false => compose(&delivery, facts, device, known.template).map_err(|reason| (Status::Failed, reason)),
        };
        match composed {
            Ok((push, wording_error)) => {
                delivery.wording_error = wording_error.or(delivery.wording_error);
                send.push(Outbound { device: id.clone(), push });
            }
            Err((status, reason)) => delivery.pending_device(id).into_iter().for_each(|it| it.end(status, reason)),
        }
    }
    if send.is_empty() {
        delivery.sum_up();
        delivery.note_waits();
        let then = delivery.retry_at.map_or(at, |then| then.min(limit_of(&delivery, facts)));
        return ready(after(delivery, facts, then));
    }
    ready(Transition { delivery, send, jobs: Vec::new() })
}

pub(crate) fn apply(mut delivery: Delivery, input: Input, facts: Facts) -> Transition {
    match input {
        Input::Claimed { until, slots } => {
            delivery.claim(until, slots);
            Transition { delivery, send: Vec::new(), jobs: Vec::new() }
        }
        Input::Blocked { reason, until } => {
            delivery.wait_for(reason);
            let then = delivery.first_retry().map_or(until, |retry| retry.min(until)).min(limit_of(&delivery, facts));
            after(delivery, facts, then)
        }
        Input::Answered { answers, sent_at } => {
            delivery.record(answers, facts.category.on_doubt, sent_at);
            if delivery.claim.is_some() {
                // Whoever records its other send queues what follows.
                return Transition { delivery, send: Vec::new(), jobs: Vec::new() };
            }
            let then = delivery.retry_at.map_or(sent_at, |then| then.min(limit_of(&delivery, facts)));
            after(delivery, facts, then)
        }
    }
}

/// The first moment at which it is too late.
fn limit_of(delivery: &Delivery, facts: Facts) -> Timestamp {
    delivery.start() + facts.category.max_late() + SignedDuration::from_secs(1)
}

fn ready(transition: Transition) -> Plan {
    Plan::Ready(Box::new(transition))
}

/// Stores the delivery and, if it is open, looks at it again at `then`. Its repeat follows from the stored delivery
/// alone, so queueing that again is harmless.
fn after(delivery: Delivery, facts: Facts, then: Timestamp) -> Transition {
    let resume = delivery.is_open().then(|| (then.max(delivery.start()), Task::Resume(delivery.id.clone())));
    let has_no_try_left = delivery.is_open() && delivery.retry_at >= Some(limit_of(&delivery, facts));
    let repeat = facts.user.reminder_of(&delivery.id).and_then(|(_, reminder)| reminder.spec.repeat);
    let repeat =
        repeat.filter(|repeat| delivery.id.repeat_number() < repeat.times && (was_tried(&delivery) || has_no_try_left));
    let repeat = repeat.map(|repeat| {
        let late = delivery.sent_at.map_or(0, |sent_at| sent_at.duration_since(delivery.start()).as_secs());
        let due = delivery.start() + SignedDuration::from_secs(late + 60 * i64::from(repeat.every_minutes));
        (due, Task::Deliver(delivery.id.next_repeat()))
    });
    let jobs = resume.into_iter().chain(repeat).map(|(due, task)| Job::new(due, &facts.user.key(), task)).collect();
    Transition { delivery, send: Vec::new(), jobs }
}

/// A push that failed is the one that most needs its repeats.
fn was_tried(delivery: &Delivery) -> bool {
    match delivery.status {
        Status::Success | Status::Failed => true,
        Status::Unknown => delivery.reason != Some(Reason::Restored),
        Status::IsMissed => !matches!(delivery.reason, Some(Reason::TooLate | Reason::Hold | Reason::NoActiveDevice)),
        Status::Pending | Status::Skipped => false,
    }
}

#[cfg(test)]
mod tests;
