//! Writing and removing hints. They go in before the document, so a crash leaves a spare hint and never a reminder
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
    table::{Expect, Item, Key, Write},
};

use super::{Progress, SWEPT_PAST, minute_of};
use crate::{
    Reminders,
    domain::{Name, User, UserKey},
    store::keys,
    work::{Entry, Target, Wake},
};

/// A younger hint may belong to a save that has yet to write its document.
const REMOVABLE_AFTER: SignedDuration = SignedDuration::from_hours(1);

#[derive(Serialize, Deserialize)]
pub(super) struct ClockHint {
    /// They choose the queue.
    pub categories: BTreeSet<Name>,
    written_at: Timestamp,
}

impl Item for ClockHint {}

#[derive(Serialize, Deserialize)]
pub(super) struct InstantHint {
    pub entry: Entry,
    pub urgent: bool,
}

impl Item for InstantHint {
    fn expires(&self) -> Option<Timestamp> {
        MinuteMark { minute: self.entry.due }.expires()
    }
}

/// Says that a minute has instant hints.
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
        Write::put(Self::key(keys::WAKE_MINUTES, minute), &Self { minute }, Expect::Anything)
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

impl Reminders {
    /// Enters the user's new times in the directory, and gives the hints to write for them.
    pub(crate) async fn clock_hints(&self, old: Option<&User>, new: &User) -> Result<Vec<Write>> {
        let now = self.now();
        // A save trusts only hints that removal is still days away from, whatever the zones and clocks.
        let present = old.map(|old| old.slots(days_before(now, 0))).unwrap_or_default();
        let mut slots = new.slots(days_before(now, 2));
        slots.retain(|slot, categories| present.get(slot) != Some(categories));

        let mut times = BTreeMap::<_, Vec<_>>::new();
        slots.keys().for_each(|(zone, time)| times.entry(zone).or_default().push(*time));
        for (zone, times) in times {
            self.enter_in_directory(zone, &times).await?;
        }
        let user = new.key();
        let writes = slots.into_iter().map(|((zone, time), categories)| {
            let hint = ClockHint { categories, written_at: now };
            Write::put(keys::clock_hint(&zone, time, &user), &hint, Expect::Anything)
        });
        Ok(writes.collect())
    }

    /// `document` is the user's, read within the last minute.
    pub(crate) async fn remove_hint_if_unused(
        &self,
        user: &UserKey,
        document: Option<&User>,
        zone: &Zone,
        time: LocalTime,
    ) -> Result<()> {
        let now = self.now();
        if document.is_some_and(|document| document.slots(days_before(now, 3)).contains_key(&(zone.clone(), time))) {
            return Ok(());
        }
        let hint = self.table().get::<ClockHint>(&keys::clock_hint(zone, time, user)).await?;
        if let Some(hint) = hint.filter(|hint| hint.value.written_at + REMOVABLE_AFTER < now) {
            // A sweep that is catching up goes back in time, and may need the hint for a day when it was in use.
            let swept = self.table().row(&keys::last_sweep()).await?.and_then(|row| row.open_or_skip::<Progress>());
            if swept.is_none_or(|swept| swept.value.at + REMOVABLE_AFTER < now) {
                return Ok(());
            }
            self.table().write(Write::delete(hint.key, Expect::Rev(hint.rev))).await?;
        }
        Ok(())
    }

    /// These are minutes away, so none of their fan-outs has begun.
    pub(crate) async fn write_instant_hints(&self, wakes: Vec<Wake>) -> Result<()> {
        let minutes = self.marked_minutes.lacking(wakes.iter().map(|wake| minute_of(wake.entry.due)));
        let marks = minutes.iter().copied().map(MinuteMark::write);
        let hints = wakes.into_iter().filter_map(|Wake { entry, urgent, .. }| {
            let Target::Delivery(id) = &entry.target else { return None };
            let key = keys::instant_hint(entry.due, &entry.user, id);
            Some(Write::put(key, &InstantHint { entry, urgent }, Expect::Anything))
        });
        self.table().write_all(marks.chain(hints).collect::<Vec<_>>()).await?;
        self.plan(minutes.clone()).await?;
        self.marked_minutes.remember(minutes);
        Ok(())
    }
}
