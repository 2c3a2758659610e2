//! Tells a change in the old system from a user's own edit, by what the last import gave. No I/O.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasan_platform::{digest, http::Problem};
use utoipa::ToSchema;

use crate::{
    api::{Fields, Reply},
    domain::{Name, Preferences, ReminderSpec, User},
};

/// The record of a deleted reminder stays, and the user's document has to fit in one item.
const MAX_RECORDS: usize = 600;

/// What an import does where a row and the stored user differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ImportOutcome)]
pub enum Outcome {
    /// Only the row has changed since the last import.
    Updated,
    /// The stored value was set here, and stays.
    KeptEdit,
    /// The reminder was deleted here, and stays deleted.
    KeptDeletion,
    /// The row overwrote an edit or undid a deletion, because of `replace`.
    Replaced,
}

/// One pass of a user's rows over their document.
pub(super) struct Merge {
    replace: bool,
    /// Each part, such as `reminder.pill`, that differed.
    pub outcomes: Vec<(String, Outcome)>,
}

fn fingerprint(value: &Value) -> String {
    digest::of(&[&value.to_string()])[..10].to_owned()
}

fn setting_part(field: &str) -> String {
    format!("settings.{field}")
}

fn comparable(spec: &ReminderSpec) -> ReminderSpec {
    ReminderSpec { id: None, updated_by: None, ..spec.clone() }
}

/// A user whom an import creates has their zone from it, even if only through a device.
pub(super) fn note_created(user: &mut User) {
    user.imported.insert(setting_part("time_zone"), fingerprint(&json!(user.zone())));
}

impl Merge {
    pub fn new(replace: bool) -> Self {
        Self { replace, outcomes: Vec::new() }
    }

    /// Those of `fields` that may be set. `wanted` is the user's settings with all of them set.
    pub fn settings(&mut self, user: &mut User, fields: &Fields, wanted: &Preferences) -> Fields {
        let (stored, wanted) = (json!(user.preferences), json!(wanted));
        let defaults = json!(Preferences::in_zone(user.zone().clone()));
        let mut fields = fields.clone();
        fields.retain(|field, _| {
            let part = setting_part(field);
            let is_unset =
                field != "time_zone" && stored[field] == defaults[field] && !user.imported.contains_key(&part);
            matches!(field.as_str(), "id" | "updated_by")
                || self.takes(user, part, Some(&stored[field]).filter(|_| !is_unset), &wanted[field])
        });
        fields
    }

    /// Whether this reminder may be set.
    pub fn reminder(&mut self, user: &mut User, id: &Name, wanted: &ReminderSpec) -> Reply<bool> {
        let part = format!("reminder.{id}");
        if !user.imported.contains_key(&part) {
            self.make_room(user)?;
        }
        let wanted = comparable(wanted);
        let stored = user.reminders.get(id).map(|reminder| comparable(&reminder.spec));
        // Two spellings of one schedule are equal, and the stored one stays.
        let wanted = json!(stored.as_ref().filter(|stored| **stored == wanted).unwrap_or(&wanted));
        Ok(self.takes(user, part, stored.map(|stored| json!(stored)).as_ref(), &wanted))
    }

    /// Whether these tags may be set.
    pub fn tags(&mut self, user: &mut User, wanted: &BTreeSet<Name>) -> bool {
        let is_unset = user.tags.is_empty() && !user.imported.contains_key("tags");
        let stored = json!(user.tags);
        self.takes(user, "tags".into(), Some(&stored).filter(|_| !is_unset), &json!(wanted))
    }

    fn takes(&mut self, user: &mut User, part: String, stored: Option<&Value>, wanted: &Value) -> bool {
        let outcome = match (stored, user.imported.get(&part)) {
            (None, None) => None,
            (Some(stored), _) if stored == wanted => None,
            (Some(stored), Some(last)) if fingerprint(stored) == *last => Some(Outcome::Updated),
            _ if self.replace => Some(Outcome::Replaced),
            (Some(_), _) => Some(Outcome::KeptEdit),
            (None, Some(_)) => Some(Outcome::KeptDeletion),
        };
        let is_taken = !matches!(outcome, Some(Outcome::KeptEdit | Outcome::KeptDeletion));
        if is_taken {
            user.imported.insert(part.clone(), fingerprint(wanted));
        }
        self.outcomes.extend(outcome.map(|outcome| (part, outcome)));
        is_taken
    }

    fn make_room(&self, user: &mut User) -> Reply<()> {
        if user.imported.len() < MAX_RECORDS {
            return Ok(());
        }
        if !self.replace {
            let cause = "this user has too many deleted ones to keep track of; `replace` forgets them";
            return Err(Problem::invalid("id", cause));
        }
        let exists = |id: &str| id.parse::<Name>().is_ok_and(|id| user.reminders.contains_key(&id));
        user.imported.retain(|part, _| part.strip_prefix("reminder.").is_none_or(exists));
        Ok(())
    }
}
