//! A time on a wall clock, to the minute.

use std::{fmt, str::FromStr};

use jiff::civil::{Date, DateTime};
use serde::{Deserialize, Serialize};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type},
};

use crate::excerpt;

pub(crate) const MINUTES_PER_DAY: u16 = 24 * 60;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct LocalTime(u16);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a time of day; write HH:MM, from 00:00 to 23:59")]
pub struct LocalTimeError(String);

impl LocalTime {
    pub fn from_minute_of_day(minute: u16) -> Option<Self> {
        (minute < MINUTES_PER_DAY).then_some(Self(minute))
    }

    /// The minute in which `local` lies.
    pub fn of(local: DateTime) -> Self {
        Self(local.hour() as u16 * 60 + local.minute() as u16)
    }

    pub fn minute_of_day(self) -> u16 {
        self.0
    }

    pub fn on(self, date: Date) -> DateTime {
        date.at((self.0 / 60) as i8, (self.0 % 60) as i8, 0, 0)
    }

    /// The time this many minutes after some midnight.
    pub(crate) fn wrapping(minutes: u16) -> Self {
        Self(minutes % MINUTES_PER_DAY)
    }
}

impl FromStr for LocalTime {
    type Err = LocalTimeError;

    /// Reads `09:00`, and also `9:00`, `09:00:00` and `09:00:00.000`.
    fn from_str(text: &str) -> Result<Self, LocalTimeError> {
        let number = |digits: &str, shortest: usize, below: u16| {
            let well_formed = (shortest..=2).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit());
            digits.parse::<u16>().ok().filter(|value| well_formed && *value < below)
        };
        text.split_once(':')
            .and_then(|(hour, rest)| {
                let is_zero = |fraction: &str| !fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0');
                let minute = match rest.split_once(":00.") {
                    Some((minute, fraction)) if is_zero(fraction) => minute,
                    _ => rest.strip_suffix(":00").unwrap_or(rest),
                };
                Some(Self(number(hour, 1, 24)? * 60 + number(minute, 2, 60)?))
            })
            .ok_or_else(|| LocalTimeError(excerpt(text)))
    }
}

impl TryFrom<String> for LocalTime {
    type Error = LocalTimeError;

    fn try_from(text: String) -> Result<Self, LocalTimeError> {
        text.parse()
    }
}

impl Serialize for LocalTime {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for LocalTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0 / 60, self.0 % 60)
    }
}

impl fmt::Debug for LocalTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialSchema for LocalTime {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(Type::String)
            .description(Some("A wall-clock time as `HH:MM`."))
            .examples(["09:00"])
            .into()
    }
}

impl ToSchema for LocalTime {}
