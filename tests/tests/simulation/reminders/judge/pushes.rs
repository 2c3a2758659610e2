//! R1, R2 and R4: each push was on time, wanted and the only one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Evidence, SECOND, devices::may_be_retired, doses::may_be_superseded, records::occurrences_near};
use crate::{
    frame::{Verdict, require},
    reminders::{
        model::{
            CAPPED, DAILY_CAP, Life, Occurrence, Person, REPEAT_EVERY, REPEATS, RESENT, Span, instant_of,
            lateness_limit, wall_clock,
        },
        providers::Outcome,
        witness::Handover,
    },
};

const MOST_RESENDS: usize = 2;

pub(super) fn judge(evidence: &Evidence) -> Verdict {
    for (place, handover) in evidence.handovers.iter().enumerate() {
        wanted(evidence, handover)?;
        timely(evidence, handover)?;
        once(evidence, handover, &evidence.handovers[..place])?;
    }
    for (life, _) in evidence.people() {
        one_per_instant_and_under_the_cap(evidence, life)?;
        if evidence.healed.is_none() {
            punctual(evidence, life)?;
        }
    }
    Ok(())
}

fn wanted(evidence: &Evidence, handover: &Handover) -> Verdict {
    let Handover { delivery, at, .. } = handover;
    let allows = |(mode, person): (&str, &Person)| {
        let Some((category, wording)) = person.content_of(delivery) else { return false };
        mode == "live"
            && wording == handover.wording
            && [*at - SECOND - evidence.skew, *at, *at + evidence.skew].iter().any(|at| person.wants(category, *at))
            && person.phones.values().any(|phone| phone.token == handover.token && phone.muted != Some(category))
    };
    require!(evidence.senders_view(handover).any(allows), "R4: no one wanted {handover:?}");
    Ok(())
}

fn timely(evidence: &Evidence, handover: &Handover) -> Verdict {
    let Handover { life, delivery, at, .. } = handover;
    let by_the_fastest_clock = *at + evidence.skew;
    let has_come = evidence.timeline.of(*life).any(|(span, person)| match Occurrence::parse(delivery) {
        Some(Occurrence { local, reminder, repeat }) => person.reminders.get(&reminder).is_some_and(|reminder| {
            let due = instant_of(person.zone_of(reminder), local);
            let was_there = span.from <= *at && due - SECOND - evidence.skew <= span.to;
            let may_repeat = repeat == 0 || (reminder.repeats && repeat <= REPEATS);
            was_there && due + REPEAT_EVERY * repeat <= by_the_fastest_clock && (may_repeat || span.to < *at)
        }),
        // The API's clock sets the time, and dispatch's keeps it.
        None => person.singles.get(delivery).is_some_and(|single| single.due.0 <= by_the_fastest_clock + evidence.skew),
    });
    require!(has_come, "R1: {handover:?} is early");
    if let Some(record) = evidence.records.get(&(*life, delivery.clone())) {
        let categories = evidence.senders_view(handover).filter_map(|(_, person)| person.content_of(delivery));
        let limit = categories.map(|(category, _)| lateness_limit(category)).max().unwrap_or_default();
        let limit = limit.max(lateness_limit(&record.category));
        require!(*at <= record.start() + limit + evidence.skew, "R1: {handover:?} is past the lateness limit");
    }
    Ok(())
}

fn once(evidence: &Evidence, handover: &Handover, earlier: &[Handover]) -> Verdict {
    let devices = evidence.devices_of(handover);
    let to_the_same_device = |other: &&Handover| {
        (other.life, &other.delivery) == (handover.life, &handover.delivery)
            && other.may_have_arrived()
            && (other.token == handover.token || evidence.devices_of(other).iter().any(|id| devices.contains(id)))
    };
    let taken: Vec<_> = earlier.iter().filter(to_the_same_device).collect();
    let Some(first) = taken.first() else { return Ok(()) };
    let mut contents = evidence.timeline.of(handover.life).filter_map(|(_, person)| person.content_of(&first.delivery));
    let is_resent = contents.any(|(category, _)| category == RESENT);
    // Even a push that was accepted is in doubt if its invocation could not store that.
    let may_be_in_doubt = taken.iter().all(|it| {
        let run = &evidence.trail.runs[&it.run];
        it.outcome == Outcome::InDoubt || run.ending.get() != Some(&Ok(())) || run.lost_the_store >= Some(it.at)
    });
    require!(is_resent && may_be_in_doubt && taken.len() <= MOST_RESENDS, "R2: {handover:?} repeats {taken:?}");
    Ok(())
}

fn one_per_instant_and_under_the_cap(evidence: &Evidence, life: Life) -> Verdict {
    let person = &evidence.timeline.latest().people[&life];
    let (mut instants, mut per_day) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
    for ((_, id), record) in evidence.records.iter().filter(|((owner, _), _)| *owner == life) {
        let accepted = evidence.handovers_of(life, id).find(|it| it.outcome == Outcome::Accepted);
        let Some(accepted) = accepted.filter(|_| person.chain_of(id) == *id) else { continue };
        if let Some(Occurrence { local, reminder: name, .. }) = Occurrence::parse(id)
            && let Some(other) = instants.insert((name.clone(), record.due_at), local)
        {
            // Two times can also meet because the user has edited them, or has changed zones between them.
            let versions = evidence.timeline.of(life).filter_map(|(_, person)| person.reminders.get(&name));
            let was_edited = versions.map(|it| (&it.times, it.pinned)).collect::<BTreeSet<_>>().len() > 1;
            let zones = evidence.timeline.zones(life, Some(&name));
            let falls_then = |zone, local| instant_of(zone, local) == record.due_at;
            let are_apart = zones.into_iter().any(|zone| falls_then(zone, local) != falls_then(zone, other));
            require!(was_edited || are_apart, "R2: {record:?} shares its instant");
        }
        let spans = evidence.timeline.during(record.start().min(accepted.at) - SECOND - evidence.skew, accepted.at);
        let zones = spans.filter_map(|span| Some(span.state.people.get(&life)?.zone));
        let days = BTreeSet::from_iter(zones.map(|zone| wall_clock(zone, record.start()).date()));
        if let (CAPPED, [day]) = (record.category.as_str(), &Vec::from_iter(days)[..]) {
            let sent_that_day = per_day.entry(*day).or_default();
            *sent_that_day += 1;
            require!(*sent_that_day <= DAILY_CAP, "R4: {record:?} is over the daily cap");
        }
    }
    Ok(())
}

/// With nothing failing, whatever is wanted throughout the seconds around its time goes to every sound phone.
fn punctual(evidence: &Evidence, life: Life) -> Verdict {
    let last = &evidence.timeline.latest().people[&life];
    let mut due: Vec<(String, Timestamp)> =
        last.singles.iter().map(|(id, single)| (id.clone(), single.due.1)).collect();
    for (span, person) in evidence.timeline.of(life) {
        for (name, reminder) in &person.reminders {
            let zone = person.zone_of(reminder);
            for local in occurrences_near(reminder, span.from, span.to.min(evidence.end)) {
                let at = instant_of(zone, local);
                let shown = wall_clock(zone, at);
                let is_merged = shown != local && reminder.times.contains(&shown.time());
                let passed_elsewhere = evidence.timeline.of(life).any(|(earlier, person)| {
                    let zone = person.reminders.get(name).map(|reminder| person.zone_of(reminder));
                    earlier.from <= at && zone.is_some_and(|zone| instant_of(zone, local) < at)
                });
                if (span.from..span.to).contains(&at) && !is_merged && !passed_elsewhere {
                    due.push((Occurrence::id(local, name), at));
                }
            }
        }
    }
    for (id, at) in due.into_iter().filter(|(_, at)| *at + SECOND < evidence.end) {
        let has_it = |span: &&Span| span.state.people.get(&life).is_some_and(|person| person.content_of(&id).is_some());
        let spans: Vec<_> =
            evidence.timeline.during(at - SECOND, at + SECOND).skip_while(|span| !has_it(span)).collect();
        let Some(first) = spans.first().filter(|span| span.from <= at) else { continue };
        let person = &first.state.people[&life];
        let is_steady =
            spans.iter().all(|Span { state, .. }| state.mode == "live" && state.people.get(&life) == Some(person));
        let Some(category) = person.category_of(&id).filter(|category| person.wants(category, at)) else { continue };
        // Whether the cap was really used up is judged with the reasons.
        let is_capped =
            evidence.records.get(&(life, id.clone())).is_some_and(|it| it.reason.as_deref() == Some("daily_cap"));
        let is_superseded = evidence.ever(life, |person| may_be_superseded(evidence, life, person, &id, at));
        if !is_steady || is_capped || is_superseded || person.may_have_answered(&id) {
            continue;
        }
        for phone in person.phones.values().filter(|phone| phone.muted != Some(category)) {
            let has_failed = may_be_retired(evidence, &phone.token, at);
            let on_time = |it: &Handover| it.token == phone.token && it.at <= at + SECOND;
            let token = &phone.token;
            require!(
                has_failed || evidence.handovers_of(life, &id).any(on_time),
                "R1: {id} of life {life} was not sent to {token} at {at}"
            );
        }
    }
    Ok(())
}
