use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tasan_calendar::{Schedule, Zone};
use tasan_push::MAX_PAYLOAD_BYTES;
use utoipa::ToSchema;

use super::{
    Escalation, Invalid, LAST_YEAR, Name, Settings, Taken,
    compose::{check_size, own_text},
    is_default,
    moves::{Moves, Timetable},
    null_as_empty,
    settings::MEDICATION,
    yes,
};

const MAX_EARLIER_SCHEDULES: usize = 4;
/// The longest lateness limit.
const EDITS_MATTER_FOR: SignedDuration = SignedDuration::from_hours(24);
const MAX_SOUND_BYTES: usize = 64;
const MAX_VARS_BYTES: usize = 2048;
/// A stored item nests `data` a few levels down, and must stay within what the JSON parser opens.
const MAX_DATA_DEPTH: usize = 16;

/// What a push says and carries. Request bodies list these fields again, because serde's `flatten` would lose the
/// name of the field from an error.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub vars: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub data: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub sound: Option<String>,
}

impl Content {
    pub fn check(&self) -> Result<(), Invalid> {
        self.check_shape()?;
        check_size(self, own_text(self))
    }

    /// All but the size of its push, which earlier releases counted more kindly.
    pub(super) fn check_shape(&self) -> Result<(), Invalid> {
        let has_text = [&self.title, &self.body].into_iter().flatten().any(|text| !text.trim().is_empty());
        match &self.template {
            Some(_) if self.title.is_some() || self.body.is_some() => {
                return Err(Invalid::new("template", "give either `title` and `body`, or `template`, not both"));
            }
            None if !has_text => return Err(Invalid::new("title", "give `title` and `body`, or `template`")),
            None if !self.vars.is_empty() => return Err(Invalid::new("vars", "only a `template` uses them")),
            _ => {}
        }
        if let Some((name, _)) = self.vars.iter().find(|(_, value)| depth(value) > 0 || value.is_null()) {
            return Err(Invalid::new(&format!("vars.{name}"), "must be text, a number, true or false"));
        }
        if self.vars.iter().map(|(name, value)| name.len() + value.to_string().len()).sum::<usize>() > MAX_VARS_BYTES {
            return Err(Invalid::new("vars", format!("larger than the limit of {MAX_VARS_BYTES} bytes")));
        }
        if self.data.values().any(|value| depth(value) >= MAX_DATA_DEPTH) {
            return Err(Invalid::new("data", format!("nested deeper than the limit of {MAX_DATA_DEPTH} levels")));
        }
        if self.data.contains_key("delivery") {
            return Err(Invalid::new("data.delivery", "reserved for the id of the delivery"));
        }
        let text = [&self.title, &self.body, &self.url].into_iter().flatten().map(String::len).sum::<usize>();
        if text + serde_json::to_vec(&self.data).map_or(0, |json| json.len()) > MAX_PAYLOAD_BYTES {
            return check_size(self, own_text(self));
        }
        check_sound(self.sound.as_deref())
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(super) fn check_sound(sound: Option<&str>) -> Result<(), Invalid> {
    if sound.is_some_and(|sound| !(1..=MAX_SOUND_BYTES).contains(&sound.len())) {
        return Err(Invalid::new("sound", format!("`default`, or a file name of up to {MAX_SOUND_BYTES} bytes")));
    }
    Ok(())
}

/// Push again until the user answers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    #[schema(minimum = 1, maximum = 60)]
    pub every_minutes: u8,
    /// How many pushes may follow the first.
    #[schema(minimum = 1, maximum = 12)]
    pub times: u8,
}

/// A reminder as callers see it.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Reminder)]
pub struct ReminderSpec {
    #[schema(read_only)]
    pub id: Option<Name>,
    pub category: Name,
    pub schedule: Schedule,
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<Name>,
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub vars: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    #[schema(value_type = BTreeMap<String, Value>)]
    pub data: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub sound: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub repeat: Option<Repeat>,
    #[serde(skip_serializing_if = "is_default")]
    pub escalate: Option<Escalation>,
    #[serde(default = "yes")]
    pub enabled: bool,
    #[schema(read_only)]
    pub updated_by: Option<String>,
}

impl ReminderSpec {
    pub fn content(&self) -> Content {
        Content {
            title: self.title.clone(),
            body: self.body.clone(),
            template: self.template.clone(),
            vars: self.vars.clone(),
            url: self.url.clone(),
            data: self.data.clone(),
            sound: self.sound.clone(),
        }
    }

    /// Its own content, and its caregivers'.
    pub fn contents(&self) -> Vec<Content> {
        [self.content()].into_iter().chain(self.escalate.as_ref().map(|it| it.content(&self.vars))).collect()
    }

    /// The escalation for `new`, which the patient has made of this. What caregivers are told stays as the server set it.
    pub fn escalation_after_own_edit(&self, new: &Self) -> Option<Escalation> {
        let mut escalate = self.escalate.clone()?;
        if new.vars != self.vars {
            escalate.vars = escalate.content(&self.vars).vars;
        }
        if new.category != self.category {
            escalate.category.get_or_insert_with(|| self.category.clone());
        }
        Some(escalate)
    }

    pub fn check(&self, settings: &Settings) -> Result<(), Invalid> {
        let escalation = self.escalate.iter().try_for_each(|escalate| escalate.check(settings));
        escalation.map_err(|Invalid { field, cause }| Invalid::new(&format!("escalate.{field}"), cause))?;
        settings.check_known("category", &self.category)?;
        if self.repeat.is_some_and(|repeat| !(1..=60).contains(&repeat.every_minutes)) {
            return Err(Invalid::new("repeat.every_minutes", "must be from 1 to 60"));
        }
        if self.repeat.is_some_and(|repeat| !(1..=12).contains(&repeat.times)) {
            return Err(Invalid::new("repeat.times", "must be from 1 to 12"));
        }
        self.content().check_shape()
    }

    /// The rules for what a save brings in. What `old` already had may stay, so a reminder can always be ended.
    pub fn check_change(&self, old: Option<&Self>, users_zone: &Zone, now: Timestamp) -> Result<(), Invalid> {
        if old.is_none_or(|old| old.content() != self.content()) {
            self.content().check()?;
        }
        let had_these_times =
            |old: &Self| old.category == self.category && old.schedule.times() == self.schedule.times();
        if self.category.as_str() == MEDICATION
            && !old.is_some_and(had_these_times)
            && let Some((gap, step)) = self.schedule.restart_gap_minutes()
        {
            let cause = format!(
                "it starts again {gap} minutes after its last time, so two doses would be closer than {step} minutes; \
                 narrow `between`, or list the `times`"
            );
            return Err(Invalid::new("schedule.every_minutes", cause));
        }
        let is_old_or_ending = old.is_some_and(|old| old.schedule == self.schedule || self.schedule.has_end());
        if is_old_or_ending || self.schedule.times().is_empty() {
            return Ok(());
        }
        self.schedule.check_end().map_err(|cause| Invalid::new("schedule", cause))?;
        let zone = self.schedule.pinned_zone().unwrap_or(users_zone);
        let cause = match self.schedule.occurrences(zone, now).next() {
            Some(next) if next.local.year() <= LAST_YEAR => return Ok(()),
            None if self.schedule.last_date().is_some_and(|last| last.year() <= LAST_YEAR) => {
                "its last time has passed".into()
            }
            _ => format!("it has no time before the end of {LAST_YEAR}, which is the limit"),
        };
        Err(Invalid::new("schedule", format!("it can never occur: {cause}")))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reminder {
    pub spec: ReminderSpec,
    /// The schedule has no occurrences before this.
    pub since: Timestamp,
    /// The schedules before the last edits, newest first and each with its own `since`, so that adding a time loses
    /// no push that is on its way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier: Vec<(Schedule, Timestamp)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub moves: Moves,
    /// Kept only for an `after_done_minutes` schedule.
    #[serde(skip_serializing_if = "is_default")]
    pub last_taken: Option<Taken>,
    /// What that schedule comes to after that dose.
    #[serde(skip_serializing_if = "is_default")]
    after_last: Option<Schedule>,
}

impl Reminder {
    pub(super) fn new(spec: ReminderSpec, now: Timestamp) -> Self {
        Self { spec, since: now, earlier: Vec::new(), moves: Moves::default(), last_taken: None, after_last: None }
    }

    /// The schedule in effect.
    pub fn schedule(&self) -> &Schedule {
        self.after_last.as_ref().unwrap_or(&self.spec.schedule)
    }

    /// Does nothing unless its schedule counts from the last dose.
    pub fn count_from(&mut self, taken: Option<Taken>) {
        self.after_last = taken.as_ref().and_then(|taken| self.spec.schedule.after_dose(taken.at));
        self.last_taken = taken.filter(|_| self.after_last.is_some());
    }

    /// `answered` are the local times of its doses that were answered ahead of time.
    pub(super) fn edited(&self, spec: ReminderSpec, users_zone: &Zone, answered: &[DateTime], now: Timestamp) -> Self {
        let mut edited = self.with_spec(spec, users_zone, answered, now);
        edited.count_from(self.last_taken.clone());
        // A shorter gap can put the next dose in the past. It is still owed if it had not been asked for yet.
        let is_first_ahead = self.last_taken.is_some() && self.is_too_soon(now);
        if is_first_ahead && self.spec.enabled && edited.last_taken.is_some() {
            edited.since = self.since;
        }
        edited
    }

    fn with_spec(&self, spec: ReminderSpec, users_zone: &Zone, answered: &[DateTime], now: Timestamp) -> Self {
        let (old, new, is_same) = (self.schedule(), &spec.schedule, self.spec.schedule == spec.schedule);
        let [from, to] =
            [old, new].map(|schedule| Timetable { schedule, zone: schedule.pinned_zone().unwrap_or(users_zone) });
        let moves = if is_same {
            self.moves.clone()
        } else if new.gap_after_dose().is_some() {
            // It keeps its distance from the last dose by itself.
            Moves::default()
        } else {
            let last_dose = self.last_taken.as_ref().filter(|last| !last.dose.is_log()).map(|last| last.dose.stamp());
            self.moves.after_edit(from, to, answered, last_dose, now)
        };
        if !self.spec.enabled || old.pinned_zone() != new.pinned_zone() {
            return Self { moves, ..Self::new(spec, now) };
        }
        if is_same {
            return Self { spec, ..self.clone() };
        }
        let recent = if now < self.since + EDITS_MATTER_FOR { self.earlier.as_slice() } else { &[] };
        let earlier = [(old.clone(), self.since)].into_iter().chain(recent.iter().cloned());
        Self { earlier: earlier.take(MAX_EARLIER_SCHEDULES).collect(), moves, ..Self::new(spec, now) }
    }

    pub fn has_ended(&self, users_zone: &Zone, now: Timestamp) -> bool {
        let schedule = &self.spec.schedule;
        schedule.last_date().is_some() && schedule.occurrences(self.zone(users_zone), now).next().is_none()
    }

    pub fn zone<'a>(&'a self, users_zone: &'a Zone) -> &'a Zone {
        self.spec.schedule.pinned_zone().unwrap_or(users_zone)
    }

    /// Whether the occurrence at `local`, which falls at `at`, is one that the user asked for in time.
    pub fn covers(&self, local: DateTime, at: Timestamp) -> bool {
        let mut unbroken = self.earlier.iter().take_while(|(schedule, _)| schedule.includes(local));
        self.spec.enabled
            && self.schedule().includes(local)
            && (at >= self.since || unbroken.any(|(_, since)| at >= *since))
    }

    /// Going east moves occurrences to earlier instants, which must not put them before `since`.
    pub(super) fn travel(&mut self, from: &Zone, to: &Zone) {
        if self.spec.schedule.pinned_zone().is_none() {
            let earlier = self.earlier.iter_mut().map(|(_, since)| since);
            for since in [&mut self.since].into_iter().chain(earlier) {
                *since = to.instant(from.reached(*since)).min(*since);
            }
        }
    }
}
