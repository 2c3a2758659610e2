//! Per zone, the minutes of the day that any reminder has used. It only grows, so it can be cached for ever, and it
//! is bounded by zones and minutes, not by users.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{
    Error, Result, lock,
    table::{Expect, Item, Row, Write},
};

use super::{MINUTE, minute_of};
use crate::{
    Reminders,
    store::{keys, queries},
};

/// What a save plans for a minute that it brings in. The sweep plans the rest.
const PLANNED_BY_A_SAVE: SignedDuration = SignedDuration::from_mins(60);

#[derive(Clone, Serialize, Deserialize)]
struct ZoneMinutes {
    zone: Zone,
    /// When the zone came into use.
    since: Timestamp,
    /// A bit for each minute of the day, a word for each hour.
    hours: [u64; 24],
}

impl Item for ZoneMinutes {}

impl ZoneMinutes {
    /// Stands in for an unreadable item: a minute too many costs an empty fan-out, and one too few loses reminders.
    fn every_minute(zone: Zone) -> Self {
        Self { zone, since: Timestamp::UNIX_EPOCH, hours: [(1 << 60) - 1; 24] }
    }

    fn of(row: &Row) -> Option<Self> {
        row.open_or_skip().map(|stored| stored.value).or_else(|| Zone::parse(&row.key.sk).ok().map(Self::every_minute))
    }

    fn place(time: LocalTime) -> (usize, u64) {
        (usize::from(time.minute_of_day() / 60), 1 << (time.minute_of_day() % 60))
    }

    fn has(&self, time: LocalTime) -> bool {
        let (hour, bit) = Self::place(time);
        self.hours[hour] & bit != 0
    }

    fn with(mut self, times: &[LocalTime]) -> Self {
        times.iter().map(|time| Self::place(*time)).for_each(|(hour, bit)| self.hours[hour] |= bit);
        self
    }
}

pub(super) struct ActiveMinutes(Vec<ZoneMinutes>);

impl ActiveMinutes {
    /// The wall-clock times in use that fall on this minute.
    pub fn slots_at(&self, minute: Timestamp) -> impl Iterator<Item = (&Zone, DateTime)> {
        self.0.iter().flat_map(move |used| {
            let locals = used.zone.locals_at(minute).into_iter();
            locals.filter(|local| used.has(LocalTime::of(*local))).map(|local| (&used.zone, local))
        })
    }

    /// After `from`, up to and including `to`.
    pub fn minutes(&self, from: Timestamp, to: Timestamp) -> BTreeSet<Timestamp> {
        let Some(first_used) = self.0.iter().map(|used| used.since).min() else { return BTreeSet::new() };
        let first = minute_of(from.max(first_used - MINUTE)) + MINUTE;
        let minutes = std::iter::successors(Some(first), |minute| Some(*minute + MINUTE));
        minutes.take_while(|minute| *minute <= to).filter(|minute| self.slots_at(*minute).next().is_some()).collect()
    }
}

#[derive(Clone, Default)]
pub(crate) struct KnownMinutes(Arc<Mutex<BTreeMap<Zone, ZoneMinutes>>>);

impl KnownMinutes {
    fn lacking(&self, zone: &Zone, times: &[LocalTime]) -> Vec<LocalTime> {
        let known = lock(&self.0);
        times.iter().copied().filter(|time| !known.get(zone).is_some_and(|used| used.has(*time))).collect()
    }

    fn remember(&self, used: ZoneMinutes) {
        lock(&self.0).insert(used.zone.clone(), used);
    }
}

impl Reminders {
    pub(super) async fn active_minutes(&self) -> Result<ActiveMinutes> {
        let page = self.table().query(&queries::active_minutes(), None).await?;
        Ok(ActiveMinutes(page.rows.iter().filter_map(ZoneMinutes::of).collect()))
    }

    /// Plans before it writes, so that an active minute is never without its next schedule.
    pub(super) async fn activate_minutes(&self, zone: &Zone, times: &[LocalTime]) -> Result<()> {
        let new = self.known_minutes.lacking(zone, times);
        if new.is_empty() {
            return Ok(());
        }
        let now = self.now();
        let added = ZoneMinutes { zone: zone.clone(), since: now, hours: [0; 24] }.with(&new);
        let plan =
            |used: &ZoneMinutes| self.plan(ActiveMinutes(vec![used.clone()]).minutes(now, now + PLANNED_BY_A_SAVE));
        plan(&added).await?;

        let merge = |stored: Option<&ZoneMinutes>| {
            Ok::<_, Error>(match stored {
                Some(stored) if new.iter().all(|time| stored.has(*time)) => None,
                Some(stored) => Some(stored.clone().with(&new)),
                None => Some(added.clone()),
            })
        };
        let key = keys::active_minutes(zone);
        let used = match self.table().update(&key, merge).await {
            Err(error @ Error::Unreadable { .. }) => {
                tracing::error!(%error, "the zone counts as using every minute from now on");
                let all = ZoneMinutes::every_minute(zone.clone());
                plan(&all).await?;
                // No other writer can have a minute that this one lacks.
                self.table().write(Write::put(key, &all, Expect::Anything)).await?;
                Some(all)
            }
            updated => updated?.map(|stored| stored.value),
        };
        used.into_iter().for_each(|used| self.known_minutes.remember(used));
        Ok(())
    }
}
