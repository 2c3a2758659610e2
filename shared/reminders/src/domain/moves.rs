//! Which dose an edit of a schedule has moved where, so that it keeps its answer.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_calendar::{Occurrence, Schedule, Zone};

/// On each side of the edit, this many doses are followed although they have no answer yet: it may be on its way.
const NEARBY: usize = 8;
/// A dose's snoozes and repeats are over by then.
const MATTERS_FOR: SignedDuration = SignedDuration::from_hours(48);
const MOST_FORMER_TIMES: usize = 8;

/// A schedule in the zone that applies to it.
#[derive(Clone, Copy)]
pub(super) struct Timetable<'a> {
    pub schedule: &'a Schedule,
    pub zone: &'a Zone,
}

impl Timetable<'_> {
    fn from(self, at: Timestamp) -> impl Iterator<Item = Occurrence> {
        self.schedule.occurrences(self.zone, at)
    }

    /// The last occurrences before `at`, newest first: up to `count`, and at least one if a year has any.
    fn before(self, at: Timestamp, count: usize) -> Vec<Occurrence> {
        let within = |days: i64| {
            let recent = self.from(at - SignedDuration::from_hours(24 * days)).take_while(|next| next.at < at);
            Vec::from_iter(Vec::from_iter(recent).into_iter().rev().take(count))
        };
        [2, 40, 400].into_iter().map(within).find(|found| !found.is_empty()).unwrap_or_default()
    }
}

/// For each moved dose, by its present local time, the times that it had before, newest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Moves(BTreeMap<DateTime, Vec<DateTime>>);

impl Moves {
    /// Every time that the dose at `local` has had, the present one first.
    pub fn times_of(&self, local: DateTime) -> Vec<DateTime> {
        let moved = self.0.get_key_value(&local).or_else(|| self.0.iter().find(|(_, former)| former.contains(&local)));
        moved.map_or_else(|| vec![local], |(present, former)| [&[*present], former.as_slice()].concat())
    }

    pub fn present_times(&self) -> impl Iterator<Item = DateTime> {
        self.0.keys().copied()
    }

    /// After an edit from `old` to `new`. `answered` are the times of doses that were answered ahead of time, and
    /// `last_dose` is the one that `old` counts from, which is no longer among its times.
    pub(super) fn after_edit(
        &self,
        old: Timetable,
        new: Timetable,
        answered: &[DateTime],
        last_dose: Option<DateTime>,
        now: Timestamp,
    ) -> Self {
        let coming = old.from(now).take(NEARBY).enumerate();
        let coming = coming.take_while(|(index, next)| *index == 0 || next.at < now + MATTERS_FOR);
        let nearby = old.before(now, NEARBY).into_iter().chain(coming.map(|(_, next)| next)).map(|it| it.local);
        let doses: BTreeSet<_> =
            nearby.chain(answered.iter().copied()).chain(last_dose).chain(self.present_times()).collect();

        let mut moves = self.0.clone();
        let was_there = |dose: DateTime| old.schedule.includes(dose) || Some(dose) == last_dose;
        for from in doses.into_iter().filter(|dose| was_there(*dose) && !new.schedule.includes(*dose)) {
            let former = moves.remove(&from).unwrap_or_default();
            if let Some(to) = destinations(from, old, new, now).into_iter().find(|to| !moves.contains_key(to)) {
                moves.insert(to, [from].into_iter().chain(former).take(MOST_FORMER_TIMES).collect());
            }
        }
        // A former time that is back in the schedule and still ahead is a dose of its own.
        let is_own_dose = |time: &DateTime| new.schedule.includes(*time) && new.zone.instant(*time) >= now;
        moves.retain(|present, former| {
            former.retain(|time| time != present && !is_own_dose(time));
            !former.is_empty() && new.zone.instant(*present) > now - MATTERS_FOR
        });
        Self(moves)
    }
}

/// The added times that the removed dose at `from` may have moved to, nearest first. They are at most half-way to
/// the old schedule's next dose on that side.
fn destinations(from: DateTime, old: Timetable, new: Timetable, now: Timestamp) -> Vec<DateTime> {
    let has_passed = old.zone.instant(from) < now;
    // The user edits times of day, so a change of the clocks must not bring them nearer or put them further apart.
    let utc = Zone::utc();
    let [old, new] = [old, new].map(|it| if old.zone == new.zone { Timetable { zone: &utc, ..it } } else { it });
    let at = old.schedule.instant(old.zone, from);
    let gap_before = old.before(at, 1).first().map(|previous| at.duration_since(previous.at));
    let gap_after = old.from(at).find(|next| next.at > at).map(|next| next.at.duration_since(at));
    // A single time has no gap. Once it has passed, setting it hours ahead asks for the next dose.
    let no_gap = SignedDuration::from_hours(if has_passed { 2 } else { 24 });
    let earliest = at - gap_before.or(gap_after).unwrap_or(no_gap) / 2;
    let latest = at + gap_after.or(gap_before).unwrap_or(no_gap) / 2;
    let within_reach = new.from(earliest).take_while(|next| next.at <= latest);
    let mut added: Vec<_> = within_reach.filter(|next| !old.schedule.includes(next.local)).collect();
    // A course that only begins later has no dose that an earlier one could be. Its own gap says how near counts.
    added.retain(|next| {
        let begins_later = next.at > at && new.before(next.at, 1).is_empty();
        let own_gap = new.from(next.at).nth(1).map(|second| second.at.duration_since(next.at));
        !(begins_later && has_passed && own_gap.is_some_and(|gap| next.at.duration_since(at) > gap / 2))
    });
    added.sort_by_key(|next| (next.at.duration_since(at).abs(), next.local.date() != from.date(), next.at < at));
    added.into_iter().map(|next| next.local).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Where the dose at `from` is after the edits, which are made on Monday 2027-03-01 at 08:10.
    fn moved(from: &str, schedules: &[Value]) -> String {
        let (zone, now) = (&Zone::utc(), "2027-03-01T08:10:00Z".parse().unwrap());
        let schedules: Vec<Schedule> = serde_json::from_value(schedules.into()).unwrap();
        let from = format!("2027-03-{from}").parse().unwrap();
        let moves = schedules.windows(2).fold(Moves::default(), |moves, edit| {
            let [old, new] = [&edit[0], &edit[1]].map(|schedule| Timetable { schedule, zone });
            moves.after_edit(old, new, &[from], None, now)
        });
        moves.times_of(from)[0].strftime("%dT%H:%M").to_string()
    }

    #[test]
    fn a_removed_time_moves_to_the_nearest_added_one_within_half_the_gap() {
        let daily = |times: &[&str]| json!({"times": times});
        let weekly = |day| json!({"times": ["08:00"], "days": [day]});
        let once = |at: &str| json!({"at": format!("2027-03-{at}")});
        let cases = [
            ("01T08:00", vec![daily(&["08:00"]), daily(&["08:30"])], "01T08:30"),
            ("01T08:00", vec![daily(&["08:00"]), daily(&["08:30", "09:00"])], "01T08:30"),
            ("01T08:00", vec![daily(&["08:00"]), daily(&["08:00", "08:30"])], "01T08:00"),
            ("01T08:00", vec![daily(&["08:00"]), daily(&["20:00"])], "01T20:00"),
            ("02T08:00", vec![daily(&["08:00"]), daily(&["21:00"])], "01T21:00"),
            ("01T23:30", vec![daily(&["23:30"]), daily(&["00:15"])], "02T00:15"),
            ("01T08:00", vec![daily(&["08:00", "12:00"]), daily(&["10:01", "12:00"])], "01T08:00"),
            ("01T09:00", vec![daily(&["08:00", "09:00"]), daily(&["08:00", "11:00"])], "01T11:00"),
            ("01T08:00", vec![daily(&["08:00"]), daily(&["08:30"]), daily(&["09:00"])], "01T09:00"),
            ("25T08:00", vec![daily(&["08:00"]), daily(&["08:30"])], "25T08:30"),
            ("01T08:00", vec![weekly("mon"), weekly("wed")], "03T08:00"),
            ("01T08:00", vec![weekly("mon"), weekly("fri")], "01T08:00"),
            ("01T08:00", vec![weekly("mon"), json!({"times": ["08:00"], "start": "2027-03-04"})], "01T08:00"),
            ("01T08:00", vec![weekly("mon"), json!({"times": ["09:00"], "start": "2027-03-01"})], "01T09:00"),
            ("01T08:00", vec![once("01T08:00"), once("01T08:30")], "01T08:30"),
            ("01T08:00", vec![once("01T08:00"), once("01T14:00")], "01T08:00"),
            ("01T09:00", vec![once("01T09:00"), once("01T14:00")], "01T14:00"),
        ];
        for (from, schedules, to) in cases {
            assert_eq!(moved(from, &schedules), to, "{from} through {schedules:?}");
        }
    }
}
