//! R5 and R6: dead tokens rest, live ones stay, and each has one owner.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Evidence, SECOND};
use crate::{
    frame::{Verdict, require},
    reminders::{
        model::{Life, wall_clock},
        providers::{DEAD, Outcome},
        witness::Handover,
    },
};

const BLAMED_ON_THE_DEVICE: [&str; 4] = ["DeveloperError", "ExpoError", "ProviderError", "other_provider_error"];
const DAYS_TO_RETIRE: usize = 3;
/// A receipt whose check broke off is fetched again after the queue's visibility time-out.
const REDELIVERY: SignedDuration = SignedDuration::from_mins(3);
const LONGEST_INVOCATION: SignedDuration = SignedDuration::from_secs(60);

pub(super) fn judge(evidence: &Evidence) -> Verdict {
    for (life, person) in evidence.people() {
        let is_ended = |reason: &Option<String>| matches!(reason.as_deref(), Some("logged_out" | "replaced"));
        let held: Vec<_> = evidence.devices[&life].iter().filter(|device| !is_ended(&device.reason)).collect();
        let ids: BTreeSet<_> = held.iter().map(|device| &device.id).collect();
        require!(ids == person.phones.keys().collect(), "R6: life {life} holds {ids:?}, not {:?}", person.phones);
        for device in held {
            let phone = &person.phones[&device.id];
            let is_it = |(_, person): &(_, &super::Person)| person.phones.get(&device.id) == Some(phone);
            let registered = evidence.timeline.of(life).find(is_it).unwrap().0.from;
            let since = evidence.handovers.iter().filter(|it| it.token == phone.token && it.at >= registered);
            let mut errors = since.clone().filter_map(Handover::error);
            let is_deserved = match device.reason.as_deref() {
                Some(DEAD) => errors.any(|code| code == DEAD),
                Some(_) => has_failed_for_days(evidence, &phone.token, registered - 2 * evidence.skew),
                None => since.clone().all(|it| known_dead_by(evidence, it).is_none_or(|known| known > evidence.end)),
            };
            require!(is_deserved, "R5: life {life} shows {device:?} after {:?}", Vec::from_iter(since));
        }
    }
    for dead in evidence.handovers {
        let Some(known) = known_dead_by(evidence, dead) else { continue };
        let again = evidence.handovers.iter().find(|later| later.token == dead.token && later.at > known);
        require!(again.is_none(), "R5: {again:?} follows {dead:?}");
    }
    Ok(())
}

/// Whether anything that a provider had said by then could have retired this token.
pub(super) fn may_be_retired(evidence: &Evidence, token: &str, by: Timestamp) -> bool {
    evidence.handovers.iter().any(|it| it.token == token && it.at <= by && it.error() == Some(DEAD))
        || has_failed_for_days(evidence, token, Timestamp::MIN)
}

/// On the user's own days.
fn has_failed_for_days(evidence: &Evidence, token: &str, since: Timestamp) -> bool {
    let failures = evidence.handovers.iter().filter(|it| it.token == token && it.at >= since);
    let blamed = failures.filter(|it| it.error().is_some_and(|code| BLAMED_ON_THE_DEVICE.contains(&code)));
    let mut zones = blamed.clone().flat_map(|it| evidence.timeline.zones(it.life, None));
    zones.any(|zone| {
        BTreeSet::from_iter(blamed.clone().map(|it| wall_clock(zone, it.at).date())).len() >= DAYS_TO_RETIRE
    })
}

/// When the stack must have acted on the provider's word that this token is dead. Never, if it was registered again since.
fn known_dead_by(evidence: &Evidence, handover: &Handover) -> Option<Timestamp> {
    if handover.error() != Some(DEAD) || !is_last_registration(evidence, handover.life, handover) {
        return None;
    }
    let by_ticket = matches!(handover.outcome, Outcome::Refused(_));
    let told = if by_ticket { handover.at } else { handover.receipt.as_ref()?.0 };
    let Some(healed) = evidence.healed else { return Some(told + 2 * SECOND) };
    if !by_ticket {
        return Some(told.max(healed) + REDELIVERY);
    }
    // A crash can lose a ticket altogether. One that was recorded must have been acted on.
    let record = evidence.records.get(&(handover.life, handover.delivery.clone()))?;
    let devices = evidence.devices_of(handover);
    let mut results = record.devices.iter().filter(|result| devices.contains(&result.id.as_str()));
    let is_last_try = evidence.handovers_of(handover.life, &handover.delivery).last()?.at == handover.at;
    (is_last_try && results.any(|result| result.reason.as_deref() == Some(DEAD))).then(|| told + LONGEST_INVOCATION)
}

fn is_last_registration(evidence: &Evidence, life: Life, handover: &Handover) -> bool {
    let people = evidence.timeline.since(handover.at - SECOND).flat_map(|span| &span.state.people);
    let phones = people.flat_map(|(owner, person)| person.phones.values().map(move |phone| (*owner, phone)));
    let holders = phones.filter(|(_, phone)| phone.token == handover.token);
    let registrations: BTreeSet<_> = holders.map(|(owner, phone)| (owner, phone.registration)).collect();
    // A registration that is repeated for want of an answer can take effect twice.
    let was_settled = evidence.timeline.during(handover.at - SECOND, handover.at).all(|span| {
        span.state.people.get(&life).is_some_and(|person| person.phones.values().any(|it| it.token == handover.token))
    });
    registrations.len() == 1 && was_settled
}
