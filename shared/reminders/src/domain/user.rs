//! The user's document: everything that dispatch needs, in one read.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
};
use serde::{Deserialize, Serialize};
use tasan_base::random;
use tasan_calendar::{LocalTime, Schedule, Zone};

use super::{
    Category, Delivery, DeliveryId, Device, DeviceId, Inactive, Invalid, LAST_YEAR, MAX_DEVICES, Name, Preferences,
    Reminder, ReminderSpec, UserId, UserKey, is_default, same_dose,
};

/// That have not ended. As many ended ones are kept beside them, while there is room.
pub const MAX_REMINDERS: usize = 200;
/// DynamoDB's own limit is 400 KB; the rest is left for devices.
const MAX_REMINDERS_BYTES: usize = 240_000;
/// Replacing them all must fit in a transaction.
const MAX_TAGS: usize = 32;
const MAX_DISTINCT_TIMES: usize = 1440;

/// The wall-clock times that a user's reminders use, with their categories.
pub type Slots = BTreeMap<(Zone, LocalTime), BTreeSet<Name>>;

/// Something that cannot be deleted while a user needs it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Template(Name),
    Category(Name),
}

impl Use {
    pub fn of(category: &Name, templates: impl IntoIterator<Item = Name>) -> impl Iterator<Item = Self> {
        let category = (!Category::is_built_in(category)).then(|| Self::Category(category.clone()));
        templates.into_iter().map(Self::Template).chain(category)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: UserId,
    /// Tells this user's items from those of an erased user with the same id.
    #[serde(rename = "life")]
    pub incarnation: String,
    pub preferences: Preferences,
    /// The zone before this one, and when the user left it.
    #[serde(skip_serializing_if = "is_default")]
    pub left: Option<(Zone, Timestamp)>,
    pub devices: BTreeMap<DeviceId, Device>,
    pub reminders: BTreeMap<Name, Reminder>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: BTreeSet<Name>,
    /// A digest of each setting and reminder as an import last set it, by which the next one knows the user's edits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: BTreeMap<String, String>,
}

impl User {
    pub fn new(id: UserId, zone: Zone) -> Self {
        Self {
            preferences: Preferences { id: Some(id.clone()), ..Preferences::in_zone(zone) },
            id,
            incarnation: random::token(6),
            left: None,
            devices: BTreeMap::new(),
            reminders: BTreeMap::new(),
            tags: BTreeSet::new(),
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

    /// `answered` are the local times of its doses that were answered ahead of time, which an edit may move.
    pub fn set_reminder(
        &mut self,
        id: &Name,
        spec: ReminderSpec,
        author: &str,
        answered: &[DateTime],
        now: Timestamp,
    ) -> Result<(), Invalid> {
        if spec.escalate.as_ref().is_some_and(|escalate| escalate.to.contains(&self.id)) {
            return Err(Invalid::new("escalate.to", "names the user themselves; `repeat` asks them again"));
        }
        let old = self.reminders.get(id);
        let updated_by = old.and_then(|old| old.spec.updated_by.clone());
        let spec = ReminderSpec { id: Some(id.clone()), updated_by, ..spec };
        if old.is_some_and(|old| old.spec == spec) {
            return Ok(());
        }
        let spec = ReminderSpec { updated_by: Some(author.to_owned()), ..spec };
        let reminder = match old {
            Some(old) => old.edited(spec, self.zone(), answered, now),
            None => Reminder::new(spec, now),
        };
        self.reminders.insert(id.clone(), reminder);
        self.make_room(id, now)
    }

    pub fn set_tags(&mut self, tags: BTreeSet<Name>) -> Result<(), Invalid> {
        if tags.len() > MAX_TAGS {
            return Err(Invalid::new("tags", format!("more than the limit of {MAX_TAGS}")));
        }
        self.tags = tags;
        Ok(())
    }

    /// The templates and added categories of their reminders, and the added categories that they have muted.
    pub fn uses(&self) -> BTreeSet<Use> {
        let of_reminders = self.reminders.values().map(|reminder| &reminder.spec).flat_map(|spec| {
            let of_caregivers = spec.escalate.as_ref().and_then(|escalate| escalate.template.clone());
            Use::of(&spec.category, spec.template.clone().into_iter().chain(of_caregivers))
                .chain(spec.escalate.iter().flat_map(|it| &it.category).flat_map(|it| Use::of(it, None)))
        });
        of_reminders.chain(self.preferences.muted.iter().flat_map(|category| Use::of(category, None))).collect()
    }

    pub fn caregivers(&self) -> BTreeSet<&UserId> {
        self.reminders.values().flat_map(|reminder| &reminder.spec.escalate).flat_map(|it| &it.to).collect()
    }

    pub fn forget_caregiver(&mut self, caregiver: &UserKey) {
        for escalate in self.reminders.values_mut().map(|reminder| &mut reminder.spec.escalate) {
            escalate.iter_mut().for_each(|it| it.to.retain(|user| user.key() != *caregiver));
            escalate.take_if(|it| it.to.is_empty());
        }
    }

    /// What the user's own token may see: nothing that only server keys set.
    pub fn without_server_data(mut self) -> Self {
        self.reminders.values_mut().for_each(|reminder| reminder.spec.escalate = None);
        Self { tags: BTreeSet::new(), ..self }
    }

    /// Keeps to the limits by dropping the reminders that ended first, but never `saved`.
    fn make_room(&mut self, saved: &Name, now: Timestamp) -> Result<(), Invalid> {
        let ended = self.reminders.iter().filter(|(_, reminder)| reminder.has_ended(self.zone(), now));
        let mut ended: Vec<_> = ended.map(|(id, it)| (it.spec.schedule.last_date(), it.since, id.clone())).collect();
        ended.sort_unstable();
        let too_much = |limit: String| Invalid::new("reminders", format!("a user can have at most {limit}"));
        if self.reminders.len() - ended.len() > MAX_REMINDERS {
            return Err(too_much(format!("{MAX_REMINDERS} reminders that have not ended")));
        }
        let mut droppable = ended.into_iter().map(|(.., id)| id).filter(|id| id != saved);
        while let Some(limit) = self.exceeded_limit() {
            self.reminders.remove(&droppable.next().ok_or_else(|| too_much(limit))?);
        }
        Ok(())
    }

    fn exceeded_limit(&self) -> Option<String> {
        if self.reminders.len() > 2 * MAX_REMINDERS {
            Some(format!("{MAX_REMINDERS} reminders"))
        } else if serde_json::to_vec(&self.reminders).is_ok_and(|json| json.len() > MAX_REMINDERS_BYTES) {
            Some(format!("{MAX_REMINDERS_BYTES} bytes of reminders"))
        } else if self.slots(Date::MIN).len() > MAX_DISTINCT_TIMES {
            Some(format!("{MAX_DISTINCT_TIMES} different times of day"))
        } else {
            None
        }
    }

    /// The reminder that an occurrence or its repeat belongs to.
    pub fn reminder_of(&self, id: &DeliveryId) -> Option<(&Name, &Reminder)> {
        self.reminders.get_key_value(&id.reminder()?)
    }

    /// The category that a delivery follows: its reminder's present one while it is open.
    pub fn category_of<'a>(&'a self, delivery: &'a Delivery) -> &'a Name {
        let reminder = delivery.reminder.as_ref().and_then(|name| self.reminders.get(name));
        reminder.filter(|_| delivery.is_open()).map_or(&delivery.category, |reminder| &reminder.spec.category)
    }

    /// When an occurrence falls in the zone that applies now.
    pub fn instant_of(&self, id: &DeliveryId) -> Option<Timestamp> {
        let (_, reminder) = self.reminder_of(id)?;
        Some(reminder.schedule().instant(reminder.zone(self.zone()), id.stamp()))
    }

    /// The first state of an occurrence or a repeat that is due at `due`, if its reminder has it.
    pub fn new_delivery(&self, id: &DeliveryId, due: Timestamp) -> Option<Delivery> {
        let (_, reminder) = self.reminder_of(id)?;
        let is_wanted = id.repeat_number() <= reminder.spec.repeat.map_or(0, |repeat| repeat.times);
        let is_first = id.repeat_number() == 0;
        // The job may be from before an edit that moved an interval by some seconds.
        let due = if is_first && reminder.schedule().is_interval() { self.instant_of(id)? } else { due };
        let mut delivery = Delivery::new(self, id.clone(), reminder.spec.category.clone(), due);
        if is_first {
            delivery.moved_from = same_dose(self, id).pop().filter(|first| first != id);
            delivery.escalates_at = reminder.spec.escalate.as_ref().map(|escalate| due + escalate.wait());
        }
        (is_wanted && reminder.covers(id.stamp(), due)).then_some(delivery)
    }

    /// The occurrences of all enabled reminders from `from` on, in order of time and then of id.
    pub fn occurrences(&self, from: Timestamp) -> impl Iterator<Item = (Timestamp, &Name, DateTime)> {
        self.occurrences_of(from, |_| true)
    }

    pub(super) fn occurrences_of(
        &self,
        from: Timestamp,
        is_chosen: fn(&Schedule) -> bool,
    ) -> impl Iterator<Item = (Timestamp, &Name, DateTime)> {
        let enabled = self.reminders.iter().filter(move |(_, it)| it.spec.enabled && is_chosen(&it.spec.schedule));
        let streams = enabled.map(move |(id, reminder)| {
            let created = reminder.earlier.last().map_or(reminder.since, |(_, since)| *since);
            let all = reminder.schedule().occurrences(reminder.zone(self.zone()), from.max(created));
            let all = all.take_while(|next| next.local.year() <= LAST_YEAR);
            all.filter(|next| reminder.covers(next.local, next.at)).map(move |next| (next.at, id, next.local))
        });
        itertools::kmerge(streams)
    }

    pub fn register(&mut self, id: &DeviceId, mut device: Device, author: &str, now: Timestamp) -> Result<(), Invalid> {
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

    pub fn add_device(&mut self, id: &DeviceId, device: Device, now: Timestamp) -> Result<(), Invalid> {
        let same_token = self.devices.values_mut().filter(|other| other.token.is_some() && other.token == device.token);
        same_token.for_each(|other| other.deactivate(Inactive::Replaced, now));
        self.devices.insert(id.clone(), device);
        if self.devices.len() > MAX_DEVICES {
            let inactive = self.devices.iter().filter(|(_, device)| !device.is_active());
            let oldest = inactive.min_by_key(|(_, device)| device.inactive_since).map(|(id, _)| id.clone());
            let full = || Invalid::new("device", format!("a user can have at most {MAX_DEVICES} active devices"));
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

    /// Whether [`Self::slots`] has this one.
    pub fn uses_slot(&self, zone: &Zone, time: LocalTime, day: Date) -> bool {
        let in_zone = self.reminders.values().filter(|reminder| reminder.zone(self.zone()) == zone);
        let mut schedules = in_zone.map(|reminder| &reminder.spec.schedule);
        schedules.any(|it| it.last_date().is_none_or(|last| last >= day) && it.times().contains(&time))
    }

    /// The reminders that a schedule entry for `local` in `zone` leads to, each with the instant at which it is due.
    pub fn due(&self, zone: &Zone, local: DateTime, job_due: Timestamp) -> impl Iterator<Item = (&Name, Timestamp)> {
        // What fell due before a journey keeps its time, however long it has been queued.
        let was_there = self.left.as_ref().is_some_and(|(left, when)| left == zone && job_due <= *when);
        self.reminders.iter().filter_map(move |(id, reminder)| {
            let schedule = Some(&reminder.spec.schedule).filter(|schedule| !schedule.is_interval())?;
            let zone = match schedule.pinned_zone() {
                Some(pinned) => Some(pinned).filter(|pinned| *pinned == zone)?,
                None if was_there => zone,
                None => self.zone(),
            };
            // If it now falls later, the entry of the user's present zone brings it.
            let at = schedule.occurs_at(zone, local).then(|| zone.instant(local))?;
            (at <= job_due && reminder.covers(local, at)).then_some((id, at))
        })
    }
}
