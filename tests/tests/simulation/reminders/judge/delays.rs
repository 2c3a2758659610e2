//! A delivery may run out of time only if something stood in its way from first to last.

use jiff::{SignedDuration, Timestamp};

use super::{Evidence, Record};
use crate::reminders::{
    model::{Life, Occurrence, instant_of, lateness_limit},
    providers::Outcome,
};

/// For a message to come, and for its push to be read and claimed.
const GETTING_UNDER_WAY: SignedDuration = SignedDuration::from_secs(5);
/// For a release to reach what was held.
const RELEASE: SignedDuration = SignedDuration::from_secs(30);
/// A request's time-out, the longest pause between two tries, and the longest that a provider asks for.
pub(super) const NEXT_TRY: SignedDuration = SignedDuration::from_secs(15 + 120 + 60);

/// The instants at which it is too late, under each category that the delivery has had.
pub(super) fn limits(evidence: &Evidence, life: Life, record: &Record) -> Vec<Timestamp> {
    let categories = evidence.timeline.of(life).filter_map(|(_, person)| person.category_of(&record.id));
    let mut limits = Vec::from_iter(categories.map(lateness_limit));
    limits.push(lateness_limit(&record.category));
    limits.into_iter().map(|limit| record.start() + limit).collect()
}

pub(super) fn had_no_chance(evidence: &Evidence, life: Life, record: &Record) -> bool {
    let held = evidence.timeline.since(Timestamp::MIN).filter(|span| span.state.mode != "live");
    let held = held.map(|span| (span.from, span.to.min(evidence.end) + RELEASE));
    // What befell another push counts only if it may have been the provider's trouble, and not the phone's.
    let refused = evidence.handovers.iter().filter(|it| match &it.outcome {
        Outcome::Accepted => false,
        Outcome::Refused(code) if (it.life, &it.delivery) != (life, &record.id) => {
            matches!(code.as_str(), "ExpoError" | "ProviderError")
        }
        _ => true,
    });
    let refused = refused.map(|it| it.at).chain(evidence.failed_logins.iter().map(|(at, _)| *at));
    let refused = refused.map(|at| (at, at + NEXT_TRY));
    let mut obstacles: Vec<_> = held.chain(refused).chain(evidence.hindrances.iter().copied()).collect();
    obstacles.sort();

    let mut free_from = known_from(evidence, life, record);
    for (from, to) in obstacles {
        if from <= free_from + GETTING_UNDER_WAY {
            free_from = free_from.max(to);
        }
    }
    limits(evidence, life, record).into_iter().any(|limit| limit <= free_from + GETTING_UNDER_WAY)
}

/// When the stack could first know that it was due: at its time, when it was asked for, or when a journey jumped it.
fn known_from(evidence: &Evidence, life: Life, record: &Record) -> Timestamp {
    let occurrence = Occurrence::parse(&record.id);
    let not_yet_due = evidence.timeline.of(life).filter(|(span, person)| match &occurrence {
        Some(Occurrence { local, reminder, repeat: 0 }) => person.reminders.get(reminder).is_some_and(|reminder| {
            let due_there = instant_of(person.zone_of(reminder), *local);
            due_there > record.due_at && due_there + evidence.skew >= span.from
        }),
        Some(_) => false,
        None => !person.singles.contains_key(&record.id),
    });
    // A repeat cannot come before the push that it follows has ended.
    let before = occurrence.as_ref().filter(|it| it.repeat > 0).map(|it| match it.repeat {
        1 => Occurrence::id(it.local, &it.reminder),
        repeat => format!("{}~{}", Occurrence::id(it.local, &it.reminder), repeat - 1),
    });
    let ended = before.iter().flat_map(|id| evidence.handovers_of(life, id)).map(|it| it.at);
    not_yet_due.map(|(span, _)| span.to.min(evidence.end)).chain(ended).fold(record.start(), Timestamp::max)
}
