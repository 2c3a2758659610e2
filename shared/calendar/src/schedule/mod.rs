//! When a reminder recurs.

mod days;
mod form;
mod occurrences;
mod series;
mod validate;

use std::sync::{Arc, LazyLock};

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
};
use serde::{Deserialize, Serialize};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};

use self::{days::Days, form::Form, series::Series};
pub use self::{
    occurrences::Occurrence,
    validate::{MAX_EXCEPT_DATES, ScheduleError},
};
use crate::{LocalTime, Zone, local_time::MINUTES_PER_DAY};

/// A valid schedule. It serialises as it was written, with its lists in order, and compares by what it means:
/// naming all seven weekdays equals naming none.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Form")]
pub struct Schedule {
    form: Arc<Form>,
    /// Ascending minutes from the midnight that starts a chosen day. A window across midnight goes past 1440.
    minutes: Vec<u16>,
    days: Days,
    series: Option<Series>,
}

static UTC: LazyLock<Zone> = LazyLock::new(Zone::utc);

impl Schedule {
    /// The zone that this schedule stays on when its user travels.
    pub fn pinned_zone(&self) -> Option<&Zone> {
        if self.is_interval() { Some(&UTC) } else { self.form.time_zone.as_ref() }
    }

    /// Whether it counts real time, by `interval_minutes` or `after_done_minutes`. Its zone is then UTC.
    pub fn is_interval(&self) -> bool {
        self.series.is_some()
    }

    /// The `after_done_minutes`, if it has them.
    pub fn gap_after_dose(&self) -> Option<SignedDuration> {
        self.series.filter(|series| series.follows_doses).map(Series::step)
    }

    /// What an `after_done_minutes` schedule comes to once the last dose was taken at `taken`.
    pub fn after_dose(&self, taken: Timestamp) -> Option<Self> {
        let first_at = Some((taken + self.gap_after_dose()?).max(self.series?.first));
        Form { first_at, ..Form::clone(&self.form) }.try_into().ok()
    }

    /// When the occurrence at `local` falls. That of an interval can be at any second of its minute.
    pub fn instant(&self, zone: &Zone, local: DateTime) -> Timestamp {
        self.series.and_then(|series| series.in_minute(local)).map_or_else(|| zone.instant(local), |found| found.at)
    }

    /// Every wall-clock time that the schedule can use, ascending. For an interval, only its first.
    pub fn times(&self) -> Vec<LocalTime> {
        let mut times: Vec<_> = self.minutes.iter().copied().map(LocalTime::wrapping).collect();
        times.sort();
        times
    }

    /// Whether the schedule names this local time, whatever the zone makes of it.
    pub fn includes(&self, local: DateTime) -> bool {
        if let Some(series) = self.series {
            return series.in_minute(local).is_some();
        }
        let time = LocalTime::of(local);
        let names = |minute: u16| self.minutes.binary_search(&minute).is_ok();
        let today = || names(time.minute_of_day()) && self.days.includes(local.date());
        let since_yesterday = || {
            names(time.minute_of_day() + MINUTES_PER_DAY)
                && local.date().yesterday().is_ok_and(|day| self.days.includes(day))
        };
        time.on(local.date()) == local && (today() || since_yesterday())
    }

    /// Whether this local time gives a push. When a gap moves one of the schedule's times onto another, the one
    /// that the wall clock shows is kept.
    pub fn occurs_at(&self, zone: &Zone, local: DateTime) -> bool {
        self.includes(local)
            && zone.checked_instant(local).is_some_and(|at| {
                let shown = zone.local(at);
                shown == local || !self.includes(shown)
            })
    }

    /// The occurrences at or after `from`, in order, one for each instant. `zone` is the zone in effect: the caller
    /// chooses between the pinned one and the user's.
    pub fn occurrences(&self, zone: &Zone, from: Timestamp) -> impl Iterator<Item = Occurrence> {
        let earliest = zone.locals_at(from).first().copied().unwrap_or_else(|| zone.local(from));
        let is_on_the_clock = !self.is_interval() && !self.minutes.is_empty();
        let on_the_clock = is_on_the_clock.then(|| occurrences::resolve(self.locals_from(earliest), zone));
        let on_the_clock = on_the_clock.into_iter().flatten().filter(move |occurrence| occurrence.at >= from);
        on_the_clock.chain(self.series.into_iter().flat_map(move |series| series.from(from)))
    }

    /// The date after which nothing occurs, or `None` if the schedule is endless. For a window across midnight
    /// that is the day after `end`.
    pub fn last_date(&self) -> Option<Date> {
        if let Some(series) = self.series {
            return Some(series.nth(series.count? - 1)?.local.date());
        }
        let end = self.days.end?;
        Some(if self.crosses_midnight() { end.tomorrow().unwrap_or(end) } else { end })
    }

    /// For an `every_minutes` window that starts again sooner after its last time than its step: that gap and the
    /// step, in minutes on the wall clock. Every 300 minutes over the whole day gives `(240, 300)`.
    pub fn restart_gap_minutes(&self) -> Option<(u32, u32)> {
        let step = u32::try_from(self.form.every_minutes?).ok()?;
        let gap = u32::from(self.minutes.first()? + MINUTES_PER_DAY - self.minutes.last()?);
        // A step is at most a day, so a day of rest always makes room for it.
        (gap < step && self.days.has_two_in_a_row()).then_some((gap, step))
    }

    /// Whether it was written with an `end` or a `count`.
    pub fn has_end(&self) -> bool {
        self.form.end.is_some() || self.form.count.is_some()
    }

    fn crosses_midnight(&self) -> bool {
        self.minutes.last().is_some_and(|last| *last >= MINUTES_PER_DAY)
    }

    /// The local times that the schedule names, ascending.
    fn locals_from(&self, earliest: DateTime) -> impl Iterator<Item = DateTime> {
        let today = earliest.date();
        let first_day = if self.crosses_midnight() { today.yesterday().unwrap_or(today) } else { today };
        let on = |day: Date, minute: u16| {
            let date = if minute < MINUTES_PER_DAY { day } else { day.tomorrow().ok()? };
            Some(LocalTime::wrapping(minute).on(date))
        };
        self.days
            .starting(first_day)
            .flat_map(move |day| self.minutes.iter().filter_map(move |minute| on(day, *minute)))
            .skip_while(move |local| *local < earliest)
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        self.series == other.series
            && self.minutes == other.minutes
            && self.days == other.days
            && self.pinned_zone() == other.pinned_zone()
    }
}

impl Eq for Schedule {}

impl Serialize for Schedule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.form.serialize(serializer)
    }
}

impl PartialSchema for Schedule {
    fn schema() -> RefOr<Schema> {
        Form::schema()
    }
}

impl ToSchema for Schedule {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        Form::schemas(schemas);
    }
}
