//! From the written form to a schedule, or the reason why not.

use std::{ops::RangeInclusive, sync::Arc};

use jiff::civil::Date;

use super::{
    Schedule,
    days::Days,
    form::{Cycle, Form},
    series::{Series, minute_of},
};
use crate::{LocalTime, local_time::MINUTES_PER_DAY};

/// Every five minutes around the clock.
const MAX_TIMES_PER_DAY: usize = 288;
pub const MAX_EXCEPT_DATES: usize = 1000;
/// For `every_days` and for each half of a `cycle`: ten years.
const MAX_PERIOD_DAYS: i64 = 3660;
pub(super) const FIRST_YEAR: i16 = 1970;

/// Dates tested before deciding that none will do. They span 55 years or more, about twice the 28 in which
/// weekdays and months line up again.
pub(super) const SEARCHED_DATES: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error(
        "give one of `times`, `every_minutes` with `between`, `at`, `interval_minutes`, `after_done_minutes` or `as_needed`"
    )]
    NoTime,
    #[error("`{0}` needs `{1}`")]
    Needs(&'static str, &'static str),
    #[error("`{0}` cannot be combined with `{1}`")]
    Conflict(&'static str, &'static str),
    #[error("`at` happens once, so it goes with no other field but `time_zone`")]
    AtIsAlone,
    #[error("`{0}` ignores the wall clock, so it goes with no times, days or zone")]
    NotOnTheClock(&'static str),
    #[error("`{0}` is empty, so the schedule can never occur")]
    Empty(&'static str),
    #[error("`{field}` is {value}, but must be from {} to {}", range.start(), range.end())]
    OutOfRange { field: &'static str, value: i64, range: RangeInclusive<i64> },
    #[error("`{0}` cannot be 0; count from 1, or from -1 for the last")]
    Zero(&'static str),
    #[error("`{field}` gives {count} {what}; the limit is {limit}")]
    TooMany { field: &'static str, what: &'static str, count: usize, limit: usize },
    #[error("`between` takes two different times; for the whole day write [\"00:00\", \"23:59\"]")]
    Window,
    #[error("`end` is before `start`, so the schedule can never occur")]
    EndBeforeStart,
    #[error("the schedule can never occur: no date satisfies {0}")]
    Never(String),
}

impl TryFrom<Form> for Schedule {
    type Error = ScheduleError;

    fn try_from(mut form: Form) -> Result<Self, ScheduleError> {
        put_in_order(&mut form.times);
        put_in_order(&mut form.days);
        put_in_order(&mut form.except);
        if let Some(days) = &mut form.month_days {
            days.sort_by_key(|day| (*day < 0, *day));
            days.dedup();
        }
        form.as_needed.take_if(|as_needed| !*as_needed);
        let series = Series::of(&form)?;
        let minutes = match series {
            Some(series) => vec![LocalTime::of(minute_of(series.first)).minute_of_day()],
            None => minutes(&form)?,
        };
        let days = days(&form)?;
        // A course can be stopped before its first day, so `end` is left to `check_end`.
        if !has_a_date(&Days { end: None, ..days.clone() }) {
            return Err(ScheduleError::Never(day_fields(&form)));
        }
        Ok(Self { form: Arc::new(form), minutes, days, series })
    }
}

impl Schedule {
    /// Refuses an `end` that leaves no date. That is a mistake in a new schedule, and a way to stop an old one.
    pub fn check_end(&self) -> Result<(), ScheduleError> {
        if self.days.end.is_some_and(|end| end < self.days.start) {
            return Err(ScheduleError::EndBeforeStart);
        }
        if has_a_date(&self.days) { Ok(()) } else { Err(ScheduleError::Never(day_fields(&self.form))) }
    }
}

fn has_a_date(days: &Days) -> bool {
    days.candidates(days.start).take(SEARCHED_DATES).any(|date| days.includes(date))
}

fn put_in_order<T: Ord>(list: &mut Option<Vec<T>>) {
    if let Some(list) = list {
        list.sort();
        list.dedup();
    }
}

fn minutes(form: &Form) -> Result<Vec<u16>, ScheduleError> {
    if form.as_needed.is_some() {
        let alone = *form == Form { as_needed: form.as_needed, ..Form::default() };
        return if alone { Ok(Vec::new()) } else { Err(ScheduleError::NotOnTheClock("as_needed")) };
    }
    if let Some(at) = form.at {
        let alone = *form == Form { at: form.at, time_zone: form.time_zone.clone(), ..Form::default() };
        return if alone { Ok(vec![LocalTime::of(at.0).minute_of_day()]) } else { Err(ScheduleError::AtIsAlone) };
    }
    let (field, minutes): (_, Vec<_>) = match (&form.times, form.every_minutes, &form.between) {
        (None, None, None) => return Err(ScheduleError::NoTime),
        (Some(_), Some(_), _) => return Err(ScheduleError::Conflict("times", "every_minutes")),
        (Some(_), None, Some(_)) => return Err(ScheduleError::Conflict("times", "between")),
        (None, Some(_), None) => return Err(ScheduleError::Needs("every_minutes", "between")),
        (None, None, Some(_)) => return Err(ScheduleError::Needs("between", "every_minutes")),
        (Some(_), None, None) => ("times", listed("times", &form.times)?.iter().map(|t| t.minute_of_day()).collect()),
        (None, Some(step), Some(between)) => ("every_minutes", window(step, between)?),
    };
    at_most(MAX_TIMES_PER_DAY, field, "times a day", minutes.len())?;
    Ok(minutes)
}

fn window(step: i64, between: &[LocalTime]) -> Result<Vec<u16>, ScheduleError> {
    within("every_minutes", step, 1..=MINUTES_PER_DAY.into())?;
    match between {
        [from, to] if from != to => {
            let last = to.minute_of_day() + if to < from { MINUTES_PER_DAY } else { 0 };
            Ok((from.minute_of_day()..=last).step_by(step as usize).collect())
        }
        _ => Err(ScheduleError::Window),
    }
}

fn days(form: &Form) -> Result<Days, ScheduleError> {
    let once = form.at.map(|at| at.0.date());
    let start = form.start.map(|date| date.0).or(once).unwrap_or(Date::constant(FIRST_YEAR, 1, 1));
    let end = form.end.map(|date| date.0).or(once);
    check_periods(form)?;
    check_months(form)?;
    let except = form.except.as_deref().unwrap_or_default();
    at_most(MAX_EXCEPT_DATES, "except", "dates", except.len())?;
    let weekdays = listed("days", &form.days)?;
    Ok(Days {
        start,
        end,
        every: form.every_days.unwrap_or(1),
        cycle: form.cycle.filter(|cycle| cycle.off > 0),
        weekdays: if weekdays.len() == 7 { Vec::new() } else { weekdays.to_vec() },
        month_days: listed("month_days", &form.month_days)?.to_vec(),
        month_weekday: form.month_weekday,
        except: except.iter().map(|date| date.0).collect(),
    })
}

fn check_periods(form: &Form) -> Result<(), ScheduleError> {
    if let Some(every) = form.every_days {
        within("every_days", every, 1..=MAX_PERIOD_DAYS)?;
        form.start.ok_or(ScheduleError::Needs("every_days", "start"))?;
    }
    if let Some(Cycle { on, off }) = form.cycle {
        within("cycle.on", on, 1..=MAX_PERIOD_DAYS)?;
        within("cycle.off", off, 0..=MAX_PERIOD_DAYS)?;
        form.start.ok_or(ScheduleError::Needs("cycle", "start"))?;
    }
    Ok(())
}

fn check_months(form: &Form) -> Result<(), ScheduleError> {
    let ordinal = |field, value, range| match value {
        0 => Err(ScheduleError::Zero(field)),
        _ => within(field, value, range),
    };
    for day in form.month_days.iter().flatten() {
        ordinal("month_days", *day, -28..=31)?;
    }
    match form.month_weekday {
        // Readers would disagree on whether the two add up or narrow each other down.
        Some(_) if form.month_days.is_some() => Err(ScheduleError::Conflict("month_days", "month_weekday")),
        Some(weekday) => ordinal("month_weekday.nth", weekday.nth, -5..=5),
        None => Ok(()),
    }
}

/// A list that may be left out, but not left empty.
fn listed<'a, T>(field: &'static str, list: &'a Option<Vec<T>>) -> Result<&'a [T], ScheduleError> {
    match list.as_deref() {
        Some([]) => Err(ScheduleError::Empty(field)),
        list => Ok(list.unwrap_or_default()),
    }
}

pub(super) fn within(field: &'static str, value: i64, range: RangeInclusive<i64>) -> Result<(), ScheduleError> {
    if range.contains(&value) { Ok(()) } else { Err(ScheduleError::OutOfRange { field, value, range }) }
}

fn at_most(limit: usize, field: &'static str, what: &'static str, count: usize) -> Result<(), ScheduleError> {
    if count <= limit { Ok(()) } else { Err(ScheduleError::TooMany { field, what, count, limit }) }
}

fn day_fields(form: &Form) -> String {
    let fields = [
        ("`days`", form.days.is_some()),
        ("`every_days`", form.every_days.is_some()),
        ("`month_days`", form.month_days.is_some()),
        ("`month_weekday`", form.month_weekday.is_some()),
        ("`cycle`", form.cycle.is_some()),
        ("`start`", form.start.is_some()),
        ("`end`", form.end.is_some()),
        ("`except`", form.except.is_some()),
    ];
    fields.iter().filter(|(_, given)| *given).map(|(name, _)| *name).collect::<Vec<_>>().join(" and ")
}
