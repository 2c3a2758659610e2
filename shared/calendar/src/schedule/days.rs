//! Which local dates a schedule chooses. A date must pass every filter.

use std::iter;

use jiff::{SignedDuration, civil::Date};

use super::{
    form::{Cycle, MonthWeekday, Weekday},
    validate::SEARCHED_DATES,
};

const HOURS_PER_DAY: i64 = 24;

/// A filter that would pass everything is left empty, so that equal rules compare equal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Days {
    pub start: Date,
    pub end: Option<Date>,
    pub every: i64,
    pub cycle: Option<Cycle>,
    pub weekdays: Vec<Weekday>,
    pub month_days: Vec<i64>,
    pub month_weekday: Option<MonthWeekday>,
    /// Ascending.
    pub except: Vec<Date>,
}

impl Days {
    pub fn includes(&self, date: Date) -> bool {
        date >= self.start
            && self.end.is_none_or(|end| date <= end)
            && self.days_to_wait(date) == 0
            && (self.weekdays.is_empty() || self.weekdays.contains(&Weekday::of(date)))
            && (self.month_days.is_empty() || self.month_days.iter().any(|day| is_month_day(date, *day)))
            && self.month_weekday.is_none_or(|wanted| is_month_weekday(date, wanted))
            && self.except.binary_search(&date).is_err()
    }

    /// The chosen dates from `first` on.
    pub fn starting(&self, first: Date) -> impl Iterator<Item = Date> {
        self.candidates(first).filter(|date| self.includes(*date))
    }

    pub fn has_two_in_a_row(&self) -> bool {
        let mut chosen = self.candidates(self.start).take(SEARCHED_DATES).filter(|date| self.includes(*date));
        chosen.any(|date| date.tomorrow().is_ok_and(|next| self.includes(next)))
    }

    /// The dates worth testing. Leaping over rests keeps the search short for sparse schedules.
    pub fn candidates(&self, first: Date) -> impl Iterator<Item = Date> {
        let next = |date: &Date| {
            let leap = self.days_to_wait(*date).max(1);
            date.checked_add(SignedDuration::from_hours(leap * HOURS_PER_DAY)).ok()
        };
        iter::successors(Some(first.max(self.start)), next).take_while(|date| self.end.is_none_or(|end| *date <= end))
    }

    /// How many days from `date` on are surely ruled out by `every` or `cycle`.
    fn days_to_wait(&self, date: Date) -> i64 {
        let elapsed = date.duration_since(self.start).as_hours() / HOURS_PER_DAY;
        let for_cycle = self.cycle.map_or(0, |Cycle { on, off }| match elapsed.rem_euclid(on + off) {
            day if day < on => 0,
            day => on + off - day,
        });
        (-elapsed).rem_euclid(self.every).max(for_cycle)
    }
}

fn is_month_day(date: Date, wanted: i64) -> bool {
    let length = i64::from(date.days_in_month());
    i64::from(date.day()) == if wanted < 0 { length + 1 + wanted } else { wanted.min(length) }
}

fn is_month_weekday(date: Date, MonthWeekday { nth, day }: MonthWeekday) -> bool {
    let from_start = i64::from(date.day() - 1) / 7 + 1;
    let from_end = i64::from(date.days_in_month() - date.day()) / 7 + 1;
    Weekday::of(date) == day && (nth == from_start || -nth == from_end)
}
