//! A schedule as it is written in JSON.

use jiff::{
    Timestamp,
    civil::{self, Date, DateTime},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::validate::FIRST_YEAR;
use crate::{LocalTime, Zone, excerpt};

/// When a reminder is due, in local time. Give `times`, or `every_minutes` with `between`, or `at`. The other
/// fields choose days, and a day must pass all of them. Or leave the wall clock, with `interval_minutes`,
/// `after_done_minutes` or `as_needed`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "a schedule such as {\"times\": [\"09:00\"]}")]
pub(super) struct Form {
    /// Once, at this local time. Goes with no other field but `time_zone`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, examples("2027-03-01T14:30"))]
    pub at: Option<LocalMinute>,
    /// At these times of day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<Vec<LocalTime>>,
    /// At this interval on the wall clock, from the start of `between`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every_minutes: Option<i64>,
    /// The first and last time for `every_minutes`, both included. May cross midnight.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(min_items = 2, max_items = 2)]
    pub between: Option<Vec<LocalTime>>,
    /// Only on these weekdays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<Vec<Weekday>>,
    /// Every nth day from `start`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every_days: Option<i64>,
    /// Days of the month. -1 is the last; a day that a month lacks falls on its last day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub month_days: Option<Vec<i64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub month_weekday: Option<MonthWeekday>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle: Option<Cycle>,
    /// The first local date.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    pub start: Option<LocalDate>,
    /// The last local date, included.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    pub end: Option<LocalDate>,
    /// Local dates to leave out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub except: Option<Vec<LocalDate>>,
    /// Stays on this zone when the user travels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<Zone>,
    /// Evenly spaced in real time from `first_at`, whatever the zone does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval_minutes: Option<i64>,
    /// This long after the last dose was taken or, if it was not, after it was due. Starts at `first_at`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_done_minutes: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub first_at: Option<Timestamp>,
    /// How many doses `interval_minutes` gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i64>,
    /// Never due: doses are only logged. Goes with no other field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_needed: Option<bool>,
}

/// The nth such weekday of each month; -1 is the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"nth\": 2, \"day\": \"tue\"}")]
pub(super) struct MonthWeekday {
    pub nth: i64,
    pub day: Weekday,
}

/// Days on and then days off, repeating from `start`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"on\": 21, \"off\": 7}")]
pub(super) struct Cycle {
    pub on: i64,
    pub off: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Weekday {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl Weekday {
    pub fn of(date: Date) -> Self {
        match date.weekday() {
            civil::Weekday::Monday => Self::Mon,
            civil::Weekday::Tuesday => Self::Tue,
            civil::Weekday::Wednesday => Self::Wed,
            civil::Weekday::Thursday => Self::Thu,
            civil::Weekday::Friday => Self::Fri,
            civil::Weekday::Saturday => Self::Sat,
            civil::Weekday::Sunday => Self::Sun,
        }
    }
}

/// Stricter than [`Date`]'s own parser, which would silently drop a time and an offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct LocalDate(pub Date);

impl TryFrom<String> for LocalDate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        read_date(&text)
            .map(Self)
            .ok_or_else(|| format!("{:?} is not a date; write YYYY-MM-DD, in {FIRST_YEAR} or later", excerpt(&text)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct LocalMinute(pub DateTime);

impl TryFrom<String> for LocalMinute {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split_once(['T', ' '])
            .and_then(|(date, time)| Some(Self(time.parse::<LocalTime>().ok()?.on(read_date(date)?))))
            .ok_or_else(|| {
                format!("{:?} is not a local date and time; write YYYY-MM-DDTHH:MM with no offset", excerpt(&text))
            })
    }
}

impl Serialize for LocalMinute {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0.strftime("%Y-%m-%dT%H:%M"))
    }
}

fn read_date(text: &str) -> Option<Date> {
    Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= FIRST_YEAR)
}
