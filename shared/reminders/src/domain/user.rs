//! The user's document: everything that dispatch needs, in one read.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
};
use serde::{Deserialize, Serialize};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{http::Problem, random, table::Item};

use super::{
    Device, DeviceId, Inactive, LAST_YEAR, MAX_DEVICES, Name, Preferences, Reminder, ReminderSpec, UserId, UserKey,
    is_default,
};

pub const MAX_REMINDERS: usize = 200;
/// DynamoDB's own limit is 400 KB; the rest is left for devices.
const MAX_REMINDERS_BYTES: usize = 240_000;
const MAX_DISTINCT_TIMES: usize = 1440;

/// The wall-clock times that a user's reminders use, with their categories.
pub type Slots = BTreeMap<(Zone, LocalTime), BTreeSet<Name>>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: UserId,
    /// Tells this user's items from those of an erased user with the same id.
    pub life: String,
    pub preferences: Preferences,
    /// The zone before this one, and when the user left it.
    #[serde(skip_serializing_if = "is_default")]
    pub left: Option<(Zone, Timestamp)>,
    pub devices: BTreeMap<DeviceId, Device>,
    pub reminders: BTreeMap<Name, Reminder>,
    /// A digest of each setting and reminder as an import last set it, by which the next one knows the user's edits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: BTreeMap<String, String>,
}

impl Item for User {}

impl User {
    pub fn new(id: UserId, zone: Zone) -> Self {
        Self {
            preferences: Preferences { id: Some(id.clone()), ..Preferences::in_zone(zone) },
            id,
            life: random::token(6),
            left: None,
            devices: BTreeMap::new(),
            reminders: BTreeMap::new(),
            imported: BTreeMap::new(),
        }
    }

    pub fn key(&self) -> UserKey {
        self.id.key()
    }

    pub fn zone(&self) -> &Zone {
        &self.preferences.time_zone
    }

    pub fn set_preferences(&mut self, wanted: Preferences, author: &str, now: Timestamp) {
        let wanted =
            Preferences { id: Some(self.id.clone()), updated_by: self.preferences.updated_by.clone(), ..wanted };
        if wanted.time_zone != *self.zone() {
            let from = self.zone().clone();
            self.reminders.values_mut().for_each(|reminder| reminder.travel(&from, &wanted.time_zone));
            self.left = Some((from, now));
        }
        if wanted != self.preferences || wanted.updated_by.is_none() {
            self.preferences = Preferences { updated_by: Some(author.to_owned()), ..wanted };
        }
    }

    pub fn set_reminder(&mut self, id: &Name, spec: ReminderSpec, author: &str, now: Timestamp) -> Result<(), Problem> {
        let old = self.reminders.get(id);
        let updated_by = old.and_then(|old| old.spec.updated_by.clone());
        let spec = ReminderSpec { id: Some(id.clone()), updated_by, ..spec };
        if old.is_some_and(|old| old.spec == spec) {
            return Ok(());
        }
        let reminder = Reminder::saved(ReminderSpec { updated_by: Some(author.to_owned()), ..spec }, old, now);
        self.reminders.insert(id.clone(), reminder);
        self.check_limits()
    }

    /// An old schedule may have ended, so that its reminder can still be edited. A new one may not.
    pub fn check_can_occur(&self, id: &Name, spec: &ReminderSpec, now: Timestamp) -> Result<(), Problem> {
        let is_old = self.reminders.get(id).is_some_and(|old| old.spec.schedule == spec.schedule);
        let zone = spec.schedule.pinned_zone().unwrap_or(self.zone());
        let cause = match spec.schedule.occurrences(zone, now).next() {
            _ if is_old => return Ok(()),
            Some(next) if next.local.year() <= LAST_YEAR => return Ok(()),
            None if spec.schedule.last_date().is_some_and(|last| last.year() <= LAST_YEAR) => {
                "its last time has passed".into()
            }
            _ => format!("it has no time before the end of {LAST_YEAR}, which is the limit"),
        };
        Err(Problem::invalid("schedule", format!("it can never occur: {cause}")))
    }

    fn check_limits(&self) -> Result<(), Problem> {
        let limit = if self.reminders.len() > MAX_REMINDERS {
            format!("{MAX_REMINDERS} reminders")
        } else if serde_json::to_vec(&self.reminders).is_ok_and(|json| json.len() > MAX_REMINDERS_BYTES) {
            format!("{MAX_REMINDERS_BYTES} bytes of reminders")
        } else if self.slots(Date::MIN).len() > MAX_DISTINCT_TIMES {
            format!("{MAX_DISTINCT_TIMES} different times of day")
        } else {
            return Ok(());
        };
        Err(Problem::invalid("reminders", format!("a user can have at most {limit}")))
    }

    pub fn register(&mut self, id: &DeviceId, mut device: Device, author: &str, now: Timestamp) -> Result<(), Problem> {
        let last_zone = self.devices.get(id).and_then(|known| known.time_zone.clone());
        // Only a device whose own zone changed moves the user: a tablet left at home does not pull a traveller back.
        if let Some(zone) = device.time_zone.clone().filter(|zone| Some(zone) != last_zone.as_ref())
            && self.preferences.follow_device
        {
            self.set_preferences(Preferences { time_zone: zone, ..self.preferences.clone() }, author, now);
        }
        device.time_zone = device.time_zone.or(last_zone);
        self.add_device(id, device, now)
    }

    pub fn add_device(&mut self, id: &DeviceId, device: Device, now: Timestamp) -> Result<(), Problem> {
        let same_token = self.devices.values_mut().filter(|other| other.token.is_some() && other.token == device.token);
        same_token.for_each(|other| other.deactivate(Inactive::Replaced, now));
        self.devices.insert(id.clone(), device);
        if self.devices.len() > MAX_DEVICES {
            let inactive = self.devices.iter().filter(|(_, device)| !device.is_active());
            let oldest = inactive.min_by_key(|(_, device)| device.inactive_since).map(|(id, _)| id.clone());
            let full = || Problem::invalid("device", format!("a user can have at most {MAX_DEVICES} active devices"));
            self.devices.remove(&oldest.ok_or_else(full)?);
        }
        Ok(())
    }

    /// Of every reminder, enabled or not, that has not ended before `day`.
    pub fn slots(&self, day: Date) -> Slots {
        let mut slots = Slots::new();
        for reminder in self.reminders.values() {
            let ReminderSpec { schedule, category, .. } = &reminder.spec;
            if schedule.last_date().is_none_or(|last| last >= day) {
                for time in schedule.times() {
                    slots.entry((reminder.zone(self.zone()).clone(), time)).or_default().insert(category.clone());
                }
            }
        }
        slots
    }

    /// The reminders that a hint for `local` in `zone` leads to, each with the instant at which it is due.
    pub fn due(&self, zone: &Zone, local: DateTime, hinted: Timestamp) -> impl Iterator<Item = (&Name, Timestamp)> {
        // What fell due before a journey keeps its time, however long it has been queued.
        let was_there = self.left.as_ref().is_some_and(|(left, when)| left == zone && hinted <= *when);
        self.reminders.iter().filter_map(move |(id, reminder)| {
            let schedule = &reminder.spec.schedule;
            let zone = match schedule.pinned_zone() {
                Some(pinned) => Some(pinned).filter(|pinned| *pinned == zone)?,
                None if was_there => zone,
                None => self.zone(),
            };
            // If it now falls later, the hint of the user's present zone brings it.
            let at = schedule.occurs_at(zone, local).then(|| zone.instant(local))?;
            (at <= hinted && reminder.covers(local, at)).then_some((id, at))
        })
    }
}
