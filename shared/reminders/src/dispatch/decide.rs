//! Whether a delivery goes out now. No I/O.

use std::time::Duration;

use jiff::Timestamp;

use crate::domain::{Category, Content, Delivery, DeviceId, Mode, Reaction, Reason, Status, User};

const HOLD_CHECKED_EVERY: Duration = Duration::from_secs(20);

pub(super) struct Facts<'a> {
    pub user: &'a User,
    pub category: &'a Category,
    pub mode: Mode,
    /// The first occurrence, if this is a snooze or a repeat.
    pub origin: Option<&'a Delivery>,
    pub unused_claim: Option<&'a str>,
    /// When it would be sent.
    pub at: Timestamp,
}

pub(super) enum Step {
    /// Store the delivery. If it is still open, look again after this wait, and not before its start.
    Settle(Duration),
    Send(Box<Content>, Vec<DeviceId>),
}

pub(super) fn decide(delivery: &mut Delivery, facts: &Facts) -> Step {
    if let Some(claim) = &delivery.claim {
        if Some(claim.owner.as_str()) == facts.unused_claim {
            delivery.claim = None;
        } else if facts.at < claim.until {
            return Step::Settle(claim.until.duration_since(facts.at).unsigned_abs());
        } else {
            delivery.give_up_on_claim(facts.category.on_doubt);
        }
    }
    if !delivery.is_open() || delivery.start() > facts.at {
        return Step::Settle(Duration::ZERO);
    }
    next_step(delivery, facts).unwrap_or_else(|(status, reason)| {
        delivery.close(status, reason);
        Step::Settle(Duration::ZERO)
    })
}

/// The error is how the delivery ends.
fn next_step(delivery: &mut Delivery, facts: &Facts) -> Result<Step, (Status, Reason)> {
    let Facts { user, category, at, .. } = *facts;
    let wishes = &user.preferences;
    let content = content_of(delivery, user).ok_or((Status::Skipped, Reason::ReminderRemoved))?;
    let objection = answered(delivery, facts.origin)
        .or_else(|| wishes.objection(category, delivery.start()))
        .or((facts.mode == Mode::Shadow).then_some(Reason::Shadow));
    if let Some(reason) = objection {
        return Err((Status::Skipped, reason));
    }
    // What was due in quiet hours is deferred from then, however late we come to it.
    if let Some(end) = wishes.deferral(category, delivery.start()) {
        delivery.deferred_to = Some(end);
    }
    if at > delivery.start() + category.max_late() {
        let cause = delivery.reason.filter(|reason| *reason != Reason::QuietHours);
        return Err((Status::IsMissed, cause.unwrap_or(Reason::TooLate)));
    }
    if let Some(end) = wishes.deferral(category, at) {
        delivery.deferred_to = Some(end);
    }
    if delivery.start() > at {
        delivery.wait_for(Reason::QuietHours);
        return Ok(Step::Settle(Duration::ZERO));
    }
    if let Some(reason) = wishes.objection(category, at) {
        return Err((Status::Skipped, reason));
    }
    if facts.mode == Mode::Hold {
        delivery.wait_for(Reason::Hold);
        return Ok(Step::Settle(HOLD_CHECKED_EVERY));
    }
    let usable = user.devices.iter().filter(|(_, device)| device.is_active() || device.is_due_a_trial(at));
    let devices: Vec<_> = usable.map(|(id, _)| id).filter(|id| delivery.awaits(id)).cloned().collect();
    if devices.is_empty() {
        return Err((Status::IsMissed, Reason::NoActiveDevice));
    }
    Ok(Step::Send(Box::new(content), devices))
}

/// `None` if the reminder is gone, switched off or no longer has this time.
fn content_of(delivery: &Delivery, user: &User) -> Option<Content> {
    let Some(id) = &delivery.reminder else { return delivery.content.clone().filter(|_| delivery.life == user.life) };
    let spec = &user.reminders.get(id)?.spec;
    let is_snooze = delivery.parent.is_some();
    (spec.enabled && (is_snooze || spec.schedule.includes(delivery.id.stamp()))).then(|| spec.content())
}

/// A snooze of the chain ends its repeats, but not the snooze itself.
pub(super) fn answered(delivery: &Delivery, origin: Option<&Delivery>) -> Option<Reason> {
    let own = delivery.response.and_then(|response| response.reaction.silences());
    let of_chain = origin.and_then(|origin| origin.response).map(|response| response.reaction);
    own.or(of_chain
        .filter(|reaction| *reaction != Reaction::Snooze || delivery.parent.is_none())
        .and_then(Reaction::silences))
}
