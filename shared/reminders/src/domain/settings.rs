//! What holds for all users: the categories, and whether anything is sent.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Delivery, DeliveryId, Invalid, Lane, Name, reminder::check_sound};

const BUILT_IN: [&str; 8] = ["activity", "custom", "hydration", "meal", "medication", "mood", "safety", "sleep"];
pub(super) const MEDICATION: &str = "medication";
const MAX_CATEGORIES: usize = 100;
const MAX_LATE_MINUTES: u32 = 1440;
const MAX_DAILY_CAP: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum InQuietHours {
    Skip,
    Defer,
    Ignore,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnDoubt {
    Hold,
    Resend,
}

/// Decides who waits in a backlog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    High,
    Normal,
    Low,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Category {
    pub name: Name,
    pub urgent: bool,
    /// `urgent` is above all three.
    #[schema(required, value_type = Priority)]
    pub priority: Option<Priority>,
    pub max_late_minutes: u32,
    pub quiet_hours: InQuietHours,
    pub on_doubt: OnDoubt,
    /// Sent also to a user who has paused everything.
    pub ignores_pause: bool,
    /// Sent also to a user who has muted it, as a recall must be.
    #[serde(default)]
    #[schema(required)]
    pub ignores_mute: bool,
    pub daily_cap: Option<u32>,
    pub channel: Option<Name>,
    pub sound: Option<String>,
    pub updated_by: Option<String>,
}

impl Category {
    /// The built-in category of that name, or the starting point of a new one.
    pub fn standard(name: &Name) -> Self {
        let is_safety = name.as_str() == "safety";
        Self {
            name: name.clone(),
            urgent: is_safety,
            priority: Some(if name.as_str() == MEDICATION { Priority::High } else { Priority::Normal }),
            max_late_minutes: 60,
            quiet_hours: match name.as_str() {
                "meal" | "mood" | "hydration" | "activity" => InQuietHours::Skip,
                "sleep" | "medication" | "safety" => InQuietHours::Ignore,
                _ => InQuietHours::Defer,
            },
            on_doubt: if is_safety { OnDoubt::Resend } else { OnDoubt::Hold },
            ignores_pause: is_safety,
            ignores_mute: false,
            daily_cap: None,
            channel: Some(name.clone()),
            sound: Some("default".into()),
            updated_by: None,
        }
    }

    /// A category that was stored or exported before there were priorities has the standard one.
    fn with_priority(self) -> Self {
        Self { priority: self.priority.or_else(|| Self::standard(&self.name).priority), ..self }
    }

    pub fn lane(&self) -> Lane {
        match self.priority {
            _ if self.urgent => Lane::Urgent,
            Some(Priority::High) => Lane::High,
            Some(Priority::Normal) | None => Lane::Normal,
            Some(Priority::Low) => Lane::Low,
        }
    }

    /// A broadcast goes below what it would be as a single push, so that it keeps no reminder waiting.
    pub fn lane_for(&self, delivery: &DeliveryId) -> Lane {
        match (delivery.is_broadcast(), self.urgent) {
            (true, true) => Lane::Normal,
            (true, false) => Lane::Low,
            (false, _) => self.lane(),
        }
    }

    pub fn is_built_in(name: &Name) -> bool {
        BUILT_IN.contains(&name.as_str())
    }

    /// Whether the daily cap counts it. Snoozes and repeats are the same dose to the user.
    pub fn caps(&self, delivery: &Delivery) -> bool {
        self.daily_cap.is_some() && delivery.origin.is_none() && !delivery.test
    }

    pub fn max_late(&self) -> SignedDuration {
        SignedDuration::from_mins(self.max_late_minutes.into())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SendingMode)]
pub enum Mode {
    #[default]
    Live,
    Shadow,
    Hold,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sending {
    pub mode: Mode,
    /// Exceptions to `mode`.
    #[serde(default)]
    pub categories: BTreeMap<Name, Mode>,
    #[schema(read_only)]
    pub updated_by: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    /// Those that were added or changed.
    categories: BTreeMap<Name, Category>,
    pub sending: Sending,
}

impl Settings {
    pub fn category(&self, name: &Name) -> Category {
        self.categories.get(name).cloned().map_or_else(|| Category::standard(name), Category::with_priority)
    }

    pub fn mode(&self, category: &Name) -> Mode {
        self.sending.categories.get(category).copied().unwrap_or(self.sending.mode)
    }

    pub fn all_categories(&self) -> BTreeMap<Name, Category> {
        let names = BUILT_IN.map(Name::built_in).into_iter().chain(self.categories.keys().cloned());
        names.map(|name| (name.clone(), self.category(&name))).collect()
    }

    pub fn check_known(&self, field: &str, name: &Name) -> Result<(), Invalid> {
        if Category::is_built_in(name) || self.categories.contains_key(name) {
            return Ok(());
        }
        let known: Vec<_> = self.all_categories().into_keys().map(|name| name.to_string()).collect();
        Err(Invalid::new(field, format!("there is no category `{name}`; there are {}", known.join(", "))))
    }

    pub fn remove_category(&mut self, name: &Name) {
        self.categories.remove(name);
        self.sending.categories.remove(name);
    }

    pub fn set_category(&mut self, category: Category) -> Result<(), Invalid> {
        if !(1..=MAX_LATE_MINUTES).contains(&category.max_late_minutes) {
            return Err(Invalid::new("max_late_minutes", format!("must be from 1 to {MAX_LATE_MINUTES}")));
        }
        if category.daily_cap.is_some_and(|cap| !(1..=MAX_DAILY_CAP).contains(&cap)) {
            return Err(Invalid::new("daily_cap", format!("must be from 1 to {MAX_DAILY_CAP}, or null for none")));
        }
        check_sound(category.sound.as_deref())?;
        self.categories.insert(category.name.clone(), category);
        if self.all_categories().len() > MAX_CATEGORIES {
            return Err(Invalid::new("name", format!("the limit of {MAX_CATEGORIES} categories is reached")));
        }
        Ok(())
    }
}
