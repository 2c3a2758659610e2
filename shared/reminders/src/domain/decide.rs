//! Whether a delivery is wanted at an instant. Sending and the list of what is coming both ask here.

use jiff::Timestamp;

use super::{
    Broadcast, BroadcastState, Category, Delivery, Mode, Reason, User, doses::silenced, escalation::called_off,
};

/// What the decision rests on, besides the delivery itself.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub user: &'a User,
    pub category: &'a Category,
    pub mode: Mode,
    /// Those of [`super::related_to`] that are stored and, for a caregiver, the patient's dose.
    pub related: &'a [Delivery],
    pub broadcast: Option<&'a Broadcast>,
    /// See [`crate::Config::sent_until`].
    pub sent_until: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Decision {
    Send,
    Skip(Reason),
    /// To the end of the quiet hours.
    Defer(Timestamp),
    Hold,
    TooLate,
    /// The record of whether it was sent is lost.
    Restored,
}

/// `at` is not before the delivery's start. After `Defer`, ask again with the new start.
pub(crate) fn decide(delivery: &Delivery, facts: Facts, at: Timestamp) -> Decision {
    let Facts { user, category, mode, related, sent_until, broadcast } = facts;
    let (preferences, start) = (&user.preferences, delivery.start());
    let withdrawn = match broadcast {
        Some(broadcast) => (broadcast.state == BroadcastState::Cancelled).then_some(Reason::Cancelled),
        None => (!is_still_scheduled(delivery, user)).then_some(Reason::ReminderRemoved),
    };
    let objection = silenced(delivery, user, related, at)
        .or(withdrawn)
        .or_else(|| called_off(delivery, related))
        .or_else(|| preferences.objection(category, start))
        .or((mode == Mode::Shadow).then_some(Reason::Shadow));
    if let Some(reason) = objection {
        Decision::Skip(reason)
    } else if let Some(end) = preferences.deferral(category, start) {
        // What was due in quiet hours is deferred from then, however late we come to it.
        Decision::Defer(end)
    } else if sent_until.is_some_and(|until| first_asked_at(delivery, related) <= until) {
        Decision::Restored
    } else if at > start + category.max_late() {
        Decision::TooLate
    } else if let Some(end) = preferences.deferral(category, at) {
        Decision::Defer(end)
    } else if let Some(reason) = preferences.objection(category, at) {
        Decision::Skip(reason)
    } else if mode == Mode::Hold {
        Decision::Hold
    } else {
        Decision::Send
    }
}

/// A repeat only asks again for its dose. A snooze is a new wish of the user's.
fn first_asked_at(delivery: &Delivery, related: &[Delivery]) -> Timestamp {
    let repeated = delivery.origin.as_ref().filter(|_| delivery.parent.is_none());
    related.iter().find(|other| Some(&other.id) == repeated).unwrap_or(delivery).start()
}

/// False if its reminder is gone, switched off or no longer has this time. A snooze has a time of its own.
pub(super) fn is_still_scheduled(delivery: &Delivery, user: &User) -> bool {
    let Some(name) = &delivery.reminder else { return delivery.content.is_some() };
    user.reminders.get(name).is_some_and(|reminder| {
        reminder.spec.enabled && (delivery.parent.is_some() || reminder.schedule().includes(delivery.id.stamp()))
    })
}
