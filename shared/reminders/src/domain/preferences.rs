//! The user's zone, and what they want to be sent.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_calendar::{LocalTime, Zone};
use utoipa::ToSchema;

use super::{Category, InQuietHours, Invalid, Locale, Name, Reason, Settings, UserId, null_as_empty, yes};

/// From `from` up to but not including `to`. May cross midnight.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QuietHours {
    pub from: LocalTime,
    pub to: LocalTime,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = User)]
pub struct Preferences {
    #[schema(read_only)]
    pub id: Option<UserId>,
    pub time_zone: Zone,
    pub locale: Option<Locale>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub muted: BTreeSet<Name>,
    #[serde(default)]
    pub paused: bool,
    pub quiet_hours: Option<QuietHours>,
    #[serde(default)]
    pub discreet: bool,
    #[serde(default = "yes")]
    pub follow_device: bool,
    #[schema(read_only)]
    pub updated_by: Option<String>,
}

impl Preferences {
    pub fn in_zone(time_zone: Zone) -> Self {
        Self {
            id: None,
            time_zone,
            locale: None,
            muted: BTreeSet::new(),
            paused: false,
            quiet_hours: None,
            discreet: false,
            follow_device: true,
            updated_by: None,
        }
    }

    pub fn check(&self, settings: &Settings) -> Result<(), Invalid> {
        if self.quiet_hours.is_some_and(|quiet| quiet.from == quiet.to) {
            return Err(Invalid::new("quiet_hours", "`from` and `to` are the same; use `paused` for all day"));
        }
        self.muted.iter().try_for_each(|category| settings.check_known("muted", category))
    }

    /// Why the user does not want a push of this category at that instant.
    pub fn objection(&self, category: &Category, at: Timestamp) -> Option<Reason> {
        if self.muted.contains(&category.name) && !category.ignores_mute {
            Some(Reason::Muted)
        } else if self.paused && !category.ignores_pause {
            Some(Reason::Paused)
        } else if category.quiet_hours == InQuietHours::Skip && self.quiet_until(at).is_some() {
            Some(Reason::QuietHours)
        } else {
            None
        }
    }

    /// When a push of this category should go out instead of at that instant.
    pub fn deferral(&self, category: &Category, at: Timestamp) -> Option<Timestamp> {
        self.quiet_until(at).filter(|_| category.quiet_hours == InQuietHours::Defer)
    }

    fn quiet_until(&self, at: Timestamp) -> Option<Timestamp> {
        let QuietHours { from, to } = self.quiet_hours?;
        let local = self.time_zone.local(at);
        let time = LocalTime::of(local);
        let is_quiet = if from < to { from <= time && time < to } else { from <= time || time < to };
        if !is_quiet {
            return None;
        }
        let local_end = to.on(if time < to { local.date() } else { local.date().tomorrow().ok()? });
        let end = self.time_zone.instant(local_end);
        // In an hour that happens twice, the first pass of the end may lie behind us.
        let by_the_clock: SignedDuration = local_end.duration_since(local);
        Some(if end > at { end } else { at + by_the_clock })
    }
}
