//! A schedule entry says that a user may have something due in a minute: a clock entry every day at a local time, and
//! an instant entry once. They go in before the document, so a crash leaves a spare entry and never a reminder
//! without one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};
use serde::{Deserialize, Serialize};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{
    Result, lock,
    table::{Contention, Expect, Item, Key, Outcome, Put, Row, Write},
};

use super::{SWEPT_PAST, minute_of};
use crate::{
    Reminders,
    domain::{Job, Lane, Name, User, UserKey},
    queue::Queued,
    store::{Progress, keys, upgrades::lane_or_urgent_flag},
};

/// A younger entry may belong to a save that has yet to write its document.
const REMOVABLE_AFTER: SignedDuration = SignedDuration::from_hours(1);

#[derive(Serialize, Deserialize)]
pub(super) struct ClockEntry {
    /// The most important of them chooses the queue. One too many costs a hop to the right queue, and one too few
    /// would leave a reminder in a slow one.
    pub categories: BTreeSet<Name>,
    written_at: Timestamp,
}

impl Item for ClockEntry {}

#[derive(Serialize, Deserialize)]
pub(super) struct InstantEntry {
    #[serde(rename = "entry")]
    pub job: Job,
    #[serde(alias = "urgent", deserialize_with = "lane_or_urgent_flag")]
    pub lane: Lane,
}

impl Item for InstantEntry {
    fn expires(&self) -> Option<Timestamp> {
        MinuteMark { minute: self.job.due }.expires()
    }
}

/// Says that a minute has instant entries.
#[derive(Serialize, Deserialize)]
pub(super) struct MinuteMark {
    pub minute: Timestamp,
}

impl Item for MinuteMark {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.minute + SWEPT_PAST + SignedDuration::from_hours(24))
    }
}

impl MinuteMark {
    pub fn key(partition: &str, minute: Timestamp) -> Key {
        Key::new(partition, keys::minute_label(minute))
    }

    fn write(minute: Timestamp) -> Write {
        Write::put(Self::key(keys::INSTANT_MINUTES, minute), &Self { minute }, Expect::Anything)
    }
}

/// The minutes that this process has marked and planned. Without it, every notification of a campaign would write
/// the same mark, and an item takes only 1,000 writes a second.
#[derive(Clone, Default)]
pub(crate) struct MarkedMinutes(Arc<Mutex<BTreeSet<Timestamp>>>);

impl MarkedMinutes {
    const MOST: usize = 10_000;

    fn lacking(&self, minutes: impl Iterator<Item = Timestamp>) -> BTreeSet<Timestamp> {
        let known = lock(&self.0);
        minutes.filter(|minute| !known.contains(minute)).collect()
    }

    fn remember(&self, minutes: BTreeSet<Timestamp>) {
        let mut known = lock(&self.0);
        if known.len() > Self::MOST {
            known.clear();
        }
        known.extend(minutes);
    }
}

fn days_before(now: Timestamp, days: i64) -> Date {
    Offset::UTC.to_datetime(now - SignedDuration::from_hours(24 * days)).date()
}

pub(crate) fn needs_entry(user: &User, zone: &Zone, time: LocalTime, now: Timestamp) -> bool {
    user.uses_slot(zone, time, days_before(now, 3))
}

impl Reminders {
    /// For edits from an old document to a new one, which may yet fail.
    pub(crate) async fn write_clock_entries(&self, edits: &[(Option<&User>, &User)]) -> Result<()> {
        let now = self.now();
        let (mut wanted, mut times) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (old, new) in edits {
            // A save trusts only entries that removal is still days away from, whatever the zones and clocks.
            let mut present = old.map(|old| old.slots(days_before(now, 0))).unwrap_or_default();
            let user = new.key();
            for (slot, categories) in new.slots(days_before(now, 2)) {
                let had = present.remove(&slot).unwrap_or_default();
                if !categories.is_subset(&had) {
                    wanted.push((keys::clock_entry(&slot.0, slot.1, &user), &categories | &had, None));
                    times.entry(slot.0).or_default().insert(slot.1);
                }
            }
        }
        for (zone, times) in times {
            self.activate_minutes(&zone, &Vec::from_iter(times)).await?;
        }
        self.merge_clock_entries(wanted).await
    }

    /// Each has its key, its categories, and what is known to be stored there. Another save's categories stay.
    async fn merge_clock_entries(&self, mut open: Vec<(Key, BTreeSet<Name>, Option<Row>)>) -> Result<()> {
        let (now, mut contention) = (self.now(), Contention::default());
        while !open.is_empty() {
            let puts = open.iter().map(|(key, categories, row)| {
                let stored = row.as_ref().and_then(Row::open_or_skip::<ClockEntry>);
                let recent = stored.as_ref().filter(|stored| now <= stored.value.written_at + REMOVABLE_AFTER);
                let categories = recent.map_or_else(|| categories.clone(), |it| categories | &it.value.categories);
                let rev = stored.as_ref().map(|stored| &stored.rev).or(row.as_ref().map(|row| &row.rev));
                Put::new(key.clone(), &ClockEntry { categories, written_at: now }, rev)
            });
            let outcomes = self.table().put_each(puts.collect()).await;
            let mut was_a_race = false;
            for ((key, categories, known), outcome) in std::mem::take(&mut open).into_iter().zip(outcomes) {
                if let Outcome::Lost(row) = outcome? {
                    was_a_race |= known.is_some();
                    open.push((key, categories, row));
                }
            }
            if was_a_race {
                contention.back_off().await?;
            }
        }
        Ok(())
    }

    /// For entries that a document, read within the last minute, does not need.
    pub(crate) async fn remove_entries(&self, unused: Vec<(UserKey, Zone, LocalTime)>) -> Result<()> {
        if unused.is_empty() {
            return Ok(());
        }
        let wanted = unused.iter().map(|(user, zone, time)| keys::clock_entry(zone, *time, user));
        let mut rows = self.table().rows(Vec::from_iter(wanted.chain([keys::last_sweep()]))).await?;
        let is_old = |at: Timestamp| at + REMOVABLE_AFTER < self.now();
        // A sweep that is catching up goes back in time, and may need an entry for a day when it was in use.
        let swept = rows.remove(&keys::last_sweep()).and_then(|row| row.open_or_skip::<Progress>());
        if swept.is_none_or(|swept| is_old(swept.value.at)) {
            return Ok(());
        }
        rows.retain(|_, row| row.open_or_skip::<ClockEntry>().is_some_and(|entry| is_old(entry.value.written_at)));
        self.delete_unless_rewritten(rows.into_values().collect()).await
    }

    /// These are minutes away, so none of their fan-outs has begun.
    pub(crate) async fn write_instant_entries(&self, jobs: Vec<Queued>) -> Result<()> {
        let minutes = self.marked_minutes.lacking(jobs.iter().map(|queued| minute_of(queued.job.due)));
        let marks = minutes.iter().copied().map(MinuteMark::write);
        let entries = jobs.into_iter().map(|Queued { job, lane, .. }| {
            Write::put(keys::instant_entry(&job), &InstantEntry { job, lane }, Expect::Anything)
        });
        self.table().write_all(marks.chain(entries).collect::<Vec<_>>()).await?;
        self.plan(minutes.clone()).await?;
        self.marked_minutes.remember(minutes);
        Ok(())
    }
}
