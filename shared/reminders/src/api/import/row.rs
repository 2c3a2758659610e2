//! One row of an import, and what it does to a user's document. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use tasan_calendar::Zone;
use tasan_platform::{
    http::{Problem, WHOLE_BODY, parse_json},
    table::Key,
};

use super::{
    Assumed,
    merge::{Merge, note_created},
};
use crate::{
    api::{
        Fields, Reply, devices::new_registration, patched, templates::no_such_template, typed, users::with_preferences,
    },
    domain::{
        Broadcast, Delivery, Device, DeviceId, DeviceSpec, Moment, Name, Preferences, ReminderSpec, Settings, Status,
        Taken, Template, User, UserId, UserKey,
    },
    store::keys,
    users::no_such_user,
};

/// One of `category`, `template` and `broadcast`, or a `user` with any of the other parts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Row {
    pub category: Option<Fields>,
    pub template: Option<Template>,
    pub broadcast: Option<Broadcast>,
    /// With a broadcast: its deliveries by status.
    #[serde(default)]
    pub counts: BTreeMap<Status, u32>,
    /// Leave a category or template that is already there as it is.
    #[serde(default)]
    pub if_absent: bool,
    pub user: Option<UserId>,
    /// Changes only the fields that it names.
    settings: Option<Fields>,
    /// A registration, with its `id`.
    device: Option<Fields>,
    /// A device as an export has it, which may be retired or logged out.
    stored_device: Option<(DeviceId, Device)>,
    pub reminder: Option<ReminderSpec>,
    /// With a reminder that counts from the last dose.
    last_taken: Option<Taken>,
    tags: Option<BTreeSet<Name>>,
    pub delivery: Option<Delivery>,
    #[serde(skip)]
    user_exists: bool,
    #[serde(skip)]
    pub device_is_taken: bool,
}

/// What rows are checked against.
pub(super) struct Known<'a> {
    pub author: &'a str,
    /// Rows overwrite what was edited or deleted here.
    pub replace: bool,
    pub settings: Settings,
    /// `None` for one that is only known to exist.
    pub templates: BTreeMap<Name, Option<Template>>,
    pub owners: BTreeMap<Key, UserKey>,
}

fn within(part: &str, problem: impl Into<Problem>) -> Problem {
    let problem = problem.into();
    let detail = problem.detail.strip_prefix(WHOLE_BODY).map_or(format!(".{}", problem.detail), str::to_owned);
    Problem { detail: format!("{part}{detail}"), ..problem }
}

impl Row {
    pub fn parse(json: &RawValue, now: Timestamp) -> Reply<Self> {
        // serde would also fill a struct from an array, by position.
        if !json.get().starts_with('{') {
            return Err(Problem::invalid("row", "expected a JSON object"));
        }
        parse_json::<Self>(json.get().as_bytes())?.normalised(now)
    }

    /// Turns `device` into the stored form, and refuses parts that do not go together.
    fn normalised(mut self, now: Timestamp) -> Reply<Self> {
        if let Some(mut fields) = self.device.take() {
            let id = fields.remove("id").and_then(|id| id.as_str().map(str::parse::<DeviceId>));
            let id = id.unwrap_or(Err("is missing")).map_err(|cause| Problem::invalid("device.id", cause))?;
            let device = typed::<DeviceSpec>(fields).and_then(|spec| Ok(Device::new(spec, new_registration().0, now)?));
            self.stored_device = Some((id, device.map_err(|problem| within("device", problem))?));
        }
        let for_all = self.category.is_some() || self.template.is_some() || self.broadcast.is_some();
        let for_user = self.settings.is_some()
            || self.stored_device.is_some()
            || self.tags.is_some()
            || self.reminder.is_some()
            || self.delivery.is_some();
        match (self.user.is_some(), for_user, for_all) {
            (true, ..) if self.if_absent => Err(Problem::invalid("if_absent", "goes with a category or a template")),
            (true, true, false) | (false, false, true) => Ok(self),
            (false, true, _) => Err(Problem::invalid("user", "is missing")),
            (true, _, true) => Err(Problem::invalid("user", "a category or a template belongs to no user")),
            (_, false, false) => Err(Problem::invalid("row", "give `settings`, a `device` or a `reminder`")),
        }
    }

    pub fn assuming(self, assumed: &Assumed, index: usize) -> Self {
        let user_exists = assumed.user_exists.contains(&index);
        Self { user_exists, device_is_taken: assumed.device_is_taken.contains(&index), ..self }
    }

    pub fn owner_items(&self) -> Vec<Key> {
        self.stored_device.iter().flat_map(|(id, device)| keys::owners_of(id, device)).collect()
    }

    /// The user after this whole row.
    pub fn apply(
        &self,
        user: Option<User>,
        id: &UserId,
        known: &Known,
        merge: &mut Merge,
        now: Timestamp,
    ) -> Reply<User> {
        let mut user = user.map_or_else(|| self.new_user(id), Ok)?;
        if let Some(fields) = &self.settings {
            user = set_settings(user, fields, known, merge, now).map_err(|problem| within("settings", problem))?;
        }
        if let Some((device_id, device)) = &self.stored_device {
            self.add_device(&mut user, device_id, device, known, now)?;
        }
        if let Some(spec) = &self.reminder {
            add_reminder(&mut user, spec, known, merge, now).map_err(|problem| within("reminder", problem))?;
            Moment::check_all("last_taken", [self.last_taken.as_ref().map(|taken| taken.at)])?;
            if let Some(reminder) = spec.id.as_ref().and_then(|id| user.reminders.get_mut(id)) {
                reminder.count_from(reminder.last_taken.clone().max(self.last_taken.clone()));
            }
        }
        if let Some(tags) = self.tags.as_ref().filter(|tags| merge.tags(&mut user, tags)) {
            user.set_tags(tags.clone())?;
        }
        if let Some(delivery) = &self.delivery {
            delivery.check_imported(id, &known.settings).map_err(|problem| within("delivery", problem))?;
        }
        Ok(user)
    }

    fn new_user(&self, id: &UserId) -> Reply<User> {
        let zone = match &self.settings {
            Some(fields) if fields.contains_key("time_zone") => {
                let settings = typed::<Preferences>(fields.clone()).map_err(|problem| within("settings", problem))?;
                Some(settings.time_zone)
            }
            _ if self.user_exists => Some(Zone::utc()),
            Some(_) => None,
            None => self.stored_device.as_ref().and_then(|(_, device)| device.time_zone.clone()),
        };
        let mut user = User::new(id.clone(), zone.ok_or_else(no_such_user)?);
        note_created(&mut user);
        Ok(user)
    }

    /// A file is older than what the stack has learnt since, so it revives no token and takes none from its owner.
    fn add_device(&self, user: &mut User, id: &DeviceId, device: &Device, known: &Known, now: Timestamp) -> Reply<()> {
        let has_token = |other: &Device| other.token.is_some() && other.token == device.token;
        if user.devices.contains_key(id) || user.devices.values().any(has_token) {
            return Ok(());
        }
        let key = user.key();
        let is_anothers = |item: &Key| known.owners.get(item).is_some_and(|owner| *owner != key);
        if self.device_is_taken || self.owner_items().iter().any(is_anothers) {
            return Err(Problem::conflict("device: this device or its token belongs to another user"));
        }
        device.check().map_err(|problem| within("device", problem))?;
        Ok(user.add_device(id, device.clone(), now)?)
    }
}

fn set_settings(mut user: User, fields: &Fields, known: &Known, merge: &mut Merge, now: Timestamp) -> Reply<User> {
    let all = patched(&user.preferences, fields)?;
    all.check(&known.settings)?;
    let taken = merge.settings(&mut user, fields, &all);
    let (id, wanted) = (user.id.clone(), patched(&user.preferences, &taken)?);
    with_preferences(Some(user), &id, wanted, &known.settings, known.author, now)
}

fn add_reminder(user: &mut User, spec: &ReminderSpec, known: &Known, merge: &mut Merge, now: Timestamp) -> Reply<()> {
    let id = spec.id.as_ref().ok_or_else(|| Problem::invalid("id", "is missing"))?;
    spec.check(&known.settings)?;
    // What an export holds was accepted once, and must go in again although its template has changed since.
    let is_new = spec.updated_by.is_none();
    if is_new {
        spec.content().check()?;
        spec.schedule.check_end().map_err(|cause| Problem::invalid("schedule", cause))?;
    }
    for content in spec.contents() {
        let Some(id) = &content.template else { continue };
        let template = known.templates.get(id).ok_or_else(|| no_such_template(id))?;
        template.iter().filter(|_| is_new).try_for_each(|template| template.check_fits(&content))?;
    }
    if merge.reminder(user, id, spec)? {
        user.set_reminder(id, spec.clone(), known.author, &[], now)?;
    }
    Ok(())
}
