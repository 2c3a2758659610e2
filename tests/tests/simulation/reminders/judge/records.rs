//! R3: every occurrence ends in a stored status, and the status is true.

use jiff::{SignedDuration, Timestamp, civil::DateTime};

use super::{DeviceRecord, Evidence, Record, SECOND, doses::may_be_superseded};
use crate::{
    frame::{Verdict, require},
    reminders::{
        model::{Life, Occurrence, Person, REPEAT_EVERY, REPEATS, Reminder, instant_of, wall_clock},
        providers::Outcome,
        troubles::Arrival,
        witness::Handover,
    },
};

/// What fell due this recently may still be waiting for a late schedule, a sweep or a redelivery.
const STILL_ON_ITS_WAY: SignedDuration = SignedDuration::from_mins(11);

/// The reminder's local times on every date that some zone shows between the two instants.
pub(super) fn occurrences_near(reminder: &Reminder, from: Timestamp, to: Timestamp) -> Vec<DateTime> {
    let (first, last) = (wall_clock("Etc/GMT+12", from).date(), wall_clock("Etc/GMT-14", to).date());
    let dates = first.series(jiff::Span::new().days(1)).take_while(|date| *date <= last);
    dates.flat_map(|date| reminder.times.iter().map(move |time| date.to_datetime(*time))).collect()
}

pub(super) fn judge(evidence: &Evidence) -> Verdict {
    for (life, person) in evidence.people() {
        for id in must_be_recorded(evidence, life, person) {
            require!(evidence.records.contains_key(&(life, id.clone())), "R3: {id} of life {life} has vanished");
        }
    }
    for ((life, _), record) in &evidence.records {
        is_final(evidence, *life, record)?;
        status_is_true(evidence, *life, record)?;
    }
    Ok(())
}

/// A reminder that is removed before a late dispatch comes to it leaves no record, so only those that stayed count.
fn must_be_recorded(evidence: &Evidence, life: Life, last: &Person) -> Vec<String> {
    let horizon = evidence.end - STILL_ON_ITS_WAY;
    let mut ids: Vec<_> = last.singles.keys().cloned().collect();
    ids.extend(evidence.handovers.iter().filter(|it| it.life == life).map(|it| it.delivery.clone()));
    for (name, reminder) in last.reminders.iter().filter(|(_, reminder)| reminder.enabled) {
        let zone = last.zone_of(reminder);
        let signed_up = evidence.timeline.of(life).next().unwrap().0.from;
        for local in occurrences_near(reminder, signed_up, horizon) {
            let has_it = |person: &Person| {
                let same =
                    |it: &Reminder| it.enabled && it.pinned == reminder.pinned && it.times.contains(&local.time());
                person.reminders.get(name).is_some_and(same)
            };
            let (without, _) = evidence.timeline.of(life).filter(|(_, person)| !has_it(person)).last().unwrap();
            let asked_for = without.to + evidence.skew;
            let was_ahead = evidence.timeline.during(without.to, without.to).all(|span| {
                span.state.people.get(&life).is_none_or(|person| {
                    let zone = person.zone_of(reminder);
                    instant_of(zone, local) > asked_for && local > wall_clock(zone, asked_for)
                })
            });
            let may_be_merged = evidence.timeline.of(life).any(|(_, person)| {
                let shown = wall_clock(person.zone_of(reminder), instant_of(person.zone_of(reminder), local));
                shown != local && person.reminders.get(name).is_some_and(|it| it.times.contains(&shown.time()))
            });
            if was_ahead && !may_be_merged && instant_of(zone, local) <= horizon {
                ids.push(Occurrence::id(local, name));
            }
        }
    }
    ids.extend(
        evidence
            .records
            .iter()
            .filter_map(|((owner, _), record)| next_repeat(evidence, life, record).filter(|_| *owner == life)),
    );
    ids
}

fn next_repeat(evidence: &Evidence, life: Life, record: &Record) -> Option<String> {
    let Occurrence { local, reminder, repeat } = Occurrence::parse(&record.id)?;
    let sent = evidence.handovers_of(life, &record.id).last()?.at;
    let goes_on = evidence.timeline.since(record.due_at - SECOND).all(|span| {
        span.state
            .people
            .get(&life)
            .is_some_and(|person| person.content_of(&record.id).is_some() && person.reminders[&reminder].repeats)
    });
    // One that failed at its limit has ended later than its last try.
    let due =
        evidence.writes_of(life, &record.id).last().filter(|_| record.status == "failed").map_or(sent, |it| it.at)
            + REPEAT_EVERY;
    let was_tried = matches!(record.status.as_str(), "success" | "unknown" | "failed");
    let next = format!("{}~{}", Occurrence::id(local, &reminder), repeat + 1);
    // It may have been held up for as long as there were faults.
    let leaves = evidence.healed.map_or(due, |healed| due.max(healed + STILL_ON_ITS_WAY)) + SECOND;
    let is_ended =
        evidence.ever(life, |it| it.may_have_answered(&next) || may_be_superseded(evidence, life, it, &next, leaves));
    (was_tried && repeat < REPEATS && due + STILL_ON_ITS_WAY < evidence.end && goes_on && !is_ended).then_some(next)
}

fn is_final(evidence: &Evidence, life: Life, record: &Record) -> Verdict {
    let is_open = record.status == "pending" || record.devices.iter().any(|device| device.status == "pending");
    // A phone that keeps refusing is tried until the lateness limit.
    let last_try = evidence.handovers_of(life, &record.id).last().map_or(Timestamp::MIN, |handover| handover.at);
    let is_under_way = record.start().max(last_try) > evidence.end - STILL_ON_ITS_WAY;
    require!(!is_open || is_under_way, "R3: life {life} is left with {record:?}");
    Ok(())
}

fn status_is_true(evidence: &Evidence, life: Life, record: &Record) -> Verdict {
    let mut handovers = evidence.handovers_of(life, &record.id);
    let arrived = evidence.arrivals.iter().any(|it| it.life == life && it.delivery == record.id);
    let is_true = match record.status.as_str() {
        "success" => {
            let was_sent_then = |it: &Handover| {
                let (from, to) = (it.at - SECOND, it.answered_at.unwrap_or(it.at) + SECOND);
                it.outcome == Outcome::Accepted && record.sent_at.is_some_and(|at| (from..=to).contains(&at))
            };
            handovers.clone().any(was_sent_then)
                && handovers.any(|it| it.outcome == Outcome::Accepted && it.error().is_none())
        }
        "unknown" | "pending" => true,
        _ => !arrived && !handovers.any(|it| it.outcome == Outcome::InDoubt && it.answered_at.is_some()),
    };
    let shows_what_came = |arrival: &Arrival| {
        let mut sent = evidence.handovers_of(life, &record.id).filter(|it| it.token == arrival.token);
        let owns_up = |it: &DeviceRecord| matches!(it.status.as_str(), "success" | "unknown" | "pending");
        sent.any(|it| {
            record.devices.iter().any(|result| owns_up(result) && evidence.devices_of(it).contains(&result.id.as_str()))
        })
    };
    let mut arrivals = evidence.arrivals.iter().filter(|it| it.life == life && it.delivery == record.id);
    require!(
        is_true && arrivals.all(shows_what_came),
        "R3: life {life} shows {record:?} after {:?}",
        Vec::from_iter(evidence.handovers_of(life, &record.id))
    );
    Ok(())
}
