//! When one delivery's answer speaks for another. A dose is an occurrence with its snoozes and repeats.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Delivery, DeliveryId, Reaction, Reason, Response, User};

/// Of the doses since the one that a snooze or a repeat is about, the latest are looked at.
const MOST_LATER_DOSES: usize = 300;

/// The ids that this dose has had through edits of its schedule, the present one first.
pub(crate) fn same_dose(user: &User, dose: &DeliveryId) -> Vec<DeliveryId> {
    let Some((name, reminder)) = user.reminder_of(dose) else { return vec![dose.clone()] };
    reminder.moves.times_of(dose.stamp()).into_iter().map(|time| DeliveryId::of_occurrence(time, name)).collect()
}

/// The other deliveries whose answers can keep this one from being sent at `at`. Most have none.
pub(crate) fn related_to(delivery: &Delivery, user: &User, at: Timestamp) -> BTreeSet<DeliveryId> {
    let mut related = BTreeSet::from_iter(same_dose(user, delivery.dose()));
    if let Some((origin, (name, reminder))) = delivery.origin.as_ref().zip(user.reminder_of(delivery.dose())) {
        let zone = reminder.zone(user.zone());
        // After a journey west, the clock may have been further than it is now.
        let reached = user.left.iter().map(|(left, _)| left.reached(at)).fold(zone.reached(at), Ord::max);
        let schedules = reminder.earlier.iter().map(|(schedule, _)| schedule).chain([reminder.schedule()]);
        let later = schedules.flat_map(|schedule| {
            let since = schedule.occurrences(zone, zone.instant(origin.stamp()));
            since.map(|next| next.local).take_while(|local| *local <= reached)
        });
        let latest = BTreeSet::from_iter(later).into_iter().rev().take(MOST_LATER_DOSES);
        related.extend(latest.map(|time| DeliveryId::of_occurrence(time, name)));
    }
    related.remove(&delivery.id);
    related
}

/// The "done" or "skip" that this delivery's dose has got at any of its times.
pub(super) fn answer_to_dose(delivery: &Delivery, user: &User, related: &[Delivery]) -> Option<Response> {
    if related.is_empty() {
        return delivery.final_response();
    }
    let ids = same_dose(user, delivery.dose());
    let of_dose = related.iter().filter(|other| ids.contains(&other.id)).chain([delivery]);
    of_dose.filter_map(Delivery::final_response).max_by_key(|response| response.at)
}

/// Why the user's answers leave nothing for this delivery to ask at `at`.
pub(super) fn silenced(delivery: &Delivery, user: &User, related: &[Delivery], at: Timestamp) -> Option<Reason> {
    if let Some(answer) = answer_to_dose(delivery, user, related) {
        return answer.reaction.silences();
    }
    let reminder = delivery.reminder.as_ref().and_then(|name| user.reminders.get(name));
    if reminder.is_some_and(|reminder| reminder.is_too_soon(at)) {
        return Some(Reason::Superseded);
    }
    let reacted = |delivery: &Delivery, reaction| delivery.response.is_some_and(|it| it.reaction == reaction);
    if reacted(delivery, Reaction::Snooze) {
        return Some(Reason::Snoozed);
    }
    let origin = related.iter().find(|other| Some(&other.id) == delivery.origin.as_ref())?;
    // A snooze ends the dose's repeats, but not the snooze itself.
    if reacted(origin, Reaction::Snooze) && delivery.parent.is_none() {
        return Some(Reason::Snoozed);
    }
    let supersedes =
        |later: &Delivery| reacted(later, Reaction::Done) && origin.due_at < later.due_at && later.due_at <= at;
    related.iter().any(supersedes).then_some(Reason::Superseded)
}
