//! Schedules that count real time and ignore the wall clock. Their local times are in UTC.

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};

use super::{Occurrence, ScheduleError, form::Form, validate::within};

/// A year.
const MAX_STEP_MINUTES: i64 = 366 * 1440;
const MAX_COUNT: i64 = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Series {
    pub first: Timestamp,
    pub step_minutes: i64,
    pub count: Option<i64>,
    pub follows_doses: bool,
}

impl Series {
    /// `None` for a form that names wall-clock times.
    pub fn of(form: &Form) -> Result<Option<Self>, ScheduleError> {
        let (field, step_minutes) = match (form.interval_minutes, form.after_done_minutes) {
            (Some(_), Some(_)) => return Err(ScheduleError::Conflict("interval_minutes", "after_done_minutes")),
            (Some(step), None) => ("interval_minutes", step),
            (None, Some(_)) if form.count.is_some() => {
                return Err(ScheduleError::Conflict("after_done_minutes", "count"));
            }
            (None, Some(step)) => ("after_done_minutes", step),
            (None, None) if form.first_at.is_some() => {
                return Err(ScheduleError::Needs("first_at", "interval_minutes"));
            }
            (None, None) if form.count.is_some() => return Err(ScheduleError::Needs("count", "interval_minutes")),
            (None, None) => return Ok(None),
        };
        let rest =
            Form { interval_minutes: None, after_done_minutes: None, first_at: None, count: None, ..form.clone() };
        if rest != Form::default() {
            return Err(ScheduleError::NotOnTheClock(field));
        }
        within(field, step_minutes, 1..=MAX_STEP_MINUTES)?;
        form.count.iter().try_for_each(|count| within("count", *count, 1..=MAX_COUNT))?;
        let first = form.first_at.ok_or(ScheduleError::Needs(field, "first_at"))?;
        within("the year of first_at", minute_of(first).year().into(), 2000..=2199)?;
        Ok(Some(Self { first, step_minutes, count: form.count, follows_doses: form.after_done_minutes.is_some() }))
    }

    pub fn step(self) -> SignedDuration {
        SignedDuration::from_mins(self.step_minutes)
    }

    /// The occurrence with this number, counted from zero.
    pub fn nth(self, number: i64) -> Option<Occurrence> {
        let is_in_the_course = number >= 0 && self.count.is_none_or(|count| number < count);
        let at = self.first.checked_add(SignedDuration::from_mins(self.step_minutes * number)).ok()?;
        is_in_the_course.then(|| Occurrence { local: minute_of(at), at })
    }

    pub fn in_minute(self, minute: DateTime) -> Option<Occurrence> {
        let minutes = minute.duration_since(minute_of(self.first)).as_mins();
        self.nth(minutes / self.step_minutes).filter(|occurrence| occurrence.local == minute)
    }

    pub fn from(self, from: Timestamp) -> impl Iterator<Item = Occurrence> {
        let passed = from.duration_since(self.first).as_mins().max(0) / self.step_minutes;
        (passed..).map_while(move |number| self.nth(number)).skip_while(move |occurrence| occurrence.at < from)
    }
}

pub(super) fn minute_of(at: Timestamp) -> DateTime {
    let time = Offset::UTC.to_datetime(at);
    time.date().at(time.hour(), time.minute(), 0, 0)
}
