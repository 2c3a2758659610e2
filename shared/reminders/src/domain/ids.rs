//! Checked names. A value of one of these types is safe in a key, a path and a log line.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Serialize};
use tasan_base::{digest, random};
use utoipa::ToSchema;

use super::Invalid;

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $rule:literal, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                let is_valid: fn(&str) -> bool = $is_valid;
                if is_valid(&text) { Ok(Self(text)) } else { Err($rule) }
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

fn is_made_of(text: &str, lengths: std::ops::RangeInclusive<usize>, marks: &[u8]) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(&byte))
}

/// Clients resolve these in a path before they send it.
fn is_dot_segment(text: &str) -> bool {
    matches!(text, "." | "..")
}

checked_text!(
    /// What the identity provider calls the user.
    UserId,
    "a user id has 1 to 256 bytes, with no spaces and none of / \\ ? %",
    // API Gateway decodes the path before we see it, so these could not be told from its structure.
    |text| (1..=256).contains(&text.len())
        && !is_dot_segment(text)
        && !text.contains(|letter: char| letter.is_whitespace() || letter.is_control() || "/\\?%".contains(letter))
);

checked_text!(
    /// Stands for a user in keys, schedule entries and messages without naming them.
    UserKey,
    "not a user key",
    |text| is_made_of(text, 20..=20, b"-_")
);

checked_text!(
    /// The id of a reminder, category, template or channel.
    Name,
    "a name has 1 to 64 characters: letters, digits, and - _ . :",
    |text| is_made_of(text, 1..=64, b"-_.:") && !is_dot_segment(text)
);

checked_text!(
    /// The id of one installation of the app.
    DeviceId,
    "a device id has 16 to 128 characters: letters, digits, and - _ . :",
    |text| is_made_of(text, 16..=128, b"-_.:")
);

checked_text!(
    /// A language tag.
    Locale,
    "a locale is a language tag such as fi or fi-FI",
    |text| is_made_of(text, 2..=64, b"-_")
        && text.split(['-', '_']).next().is_some_and(|language| {
            (2..=3).contains(&language.len()) && language.bytes().all(|byte| byte.is_ascii_alphabetic())
        })
);

checked_text!(
    /// Names one occurrence among a user's deliveries.
    DeliveryId,
    "not the id of a delivery",
    |text| is_made_of(text, 17..=90, b"-_.:~") && stamp_of(text).is_some()
);

impl UserId {
    pub fn key(&self) -> UserKey {
        UserKey(digest::of(&[&self.0]))
    }
}

impl Name {
    pub(crate) fn built_in(name: &'static str) -> Self {
        Self(name.into())
    }
}

/// Of the instants and local times that the API takes and gives.
pub const LAST_YEAR: i16 = 2199;
const STAMP: &str = "%Y%m%dT%H%M";

fn stamp_of(id: &str) -> Option<DateTime> {
    DateTime::strptime(STAMP, id.split_once('.')?.0).ok().filter(|stamp| (2000..=LAST_YEAR).contains(&stamp.year()))
}

/// `<local minute>.r.<reminder>`, with `~<n>` for its repeats, or `<UTC minute>.n.<random>` for a single push.
/// In place of the `n`, a broadcast has `b` and a logged dose `l`.
impl DeliveryId {
    pub fn stamp_text(minute: DateTime) -> String {
        minute.strftime(STAMP).to_string()
    }

    pub fn of_occurrence(local: DateTime, reminder: &Name) -> Self {
        Self(format!("{}.r.{reminder}", Self::stamp_text(local)))
    }

    pub fn single(due: Timestamp) -> Self {
        Self(format!("{}.n.{}", Self::stamp_text(Offset::UTC.to_datetime(due)), random::token(9)))
    }

    /// Those of one minute sort by time too.
    pub fn of_broadcast(send_at: Timestamp) -> Self {
        let (minute, milliseconds) = (Offset::UTC.to_datetime(send_at), send_at.as_millisecond() % 60_000);
        Self(format!("{}.b.{milliseconds:05}{}", Self::stamp_text(minute), random::token(6)))
    }

    /// The same for the same instant, so that a repeated request logs one dose.
    pub fn of_log(at: Timestamp, reminder: &Name) -> Self {
        let unique = digest::of(&[reminder.as_str(), &at.to_string()]);
        Self(format!("{}.l.{}", Self::stamp_text(Offset::UTC.to_datetime(at)), &unique[..12]))
    }

    pub fn is_broadcast(&self) -> bool {
        self.0.split('.').nth(1) == Some("b")
    }

    pub fn is_log(&self) -> bool {
        self.0.split('.').nth(1) == Some("l")
    }

    pub fn stamp(&self) -> DateTime {
        stamp_of(&self.0).expect("checked when the id was made")
    }

    pub fn reminder(&self) -> Option<Name> {
        self.without_repeat().split_once('.')?.1.strip_prefix("r.")?.parse().ok()
    }

    /// Zero for the occurrence itself.
    pub fn repeat_number(&self) -> u8 {
        self.0.split_once('~').and_then(|(_, number)| number.parse().ok()).unwrap_or(0)
    }

    pub fn next_repeat(&self) -> Self {
        Self(format!("{}~{}", self.without_repeat(), self.repeat_number().saturating_add(1)))
    }

    /// The occurrence that this one repeats.
    pub fn repeated(&self) -> Option<Self> {
        (self.repeat_number() > 0).then(|| Self(self.without_repeat().to_owned()))
    }

    fn without_repeat(&self) -> &str {
        self.0.split_once('~').map_or(&self.0, |(occurrence, _)| occurrence)
    }
}

/// An RFC 3339 instant from a caller, in the years 2000 to 2199.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Moment(pub Timestamp);

impl TryFrom<String> for Moment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let instant: Timestamp = text.parse().map_err(|_| "expected an instant such as 2027-03-01T09:00:00Z")?;
        Self::new(instant)
    }
}

impl Moment {
    fn new(instant: Timestamp) -> Result<Self, &'static str> {
        let in_range = (2000..=LAST_YEAR).contains(&Offset::UTC.to_datetime(instant).year());
        in_range.then_some(Self(instant)).ok_or("must be in the years 2000 to 2199")
    }

    /// For imported records, whose instants we go on to calculate with.
    pub(crate) fn check_all<const N: usize>(field: &str, instants: [Option<Timestamp>; N]) -> Result<(), Invalid> {
        let checked = instants.into_iter().flatten().try_for_each(|instant| Self::new(instant).map(drop));
        checked.map_err(|cause| Invalid::new(field, cause))
    }
}
