//! Telling caregivers that a dose has no answer.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{
    Content, Delivery, DeliveryId, Invalid, Mode, Name, Reason, Settings, User, UserId, UserKey,
    decide::is_still_scheduled, is_default, null_as_empty, same_dose,
};

const MAX_MINUTES: u32 = 1440;
const MAX_CAREGIVERS: usize = 10;

/// Who is told if a dose has no `done` or `skip` after a while. Only a server key sees or sets it.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Escalation {
    #[schema(minimum = 1, maximum = 1440)]
    pub after_minutes: u32,
    pub to: BTreeSet<UserId>,
    /// Defaults to the reminder's.
    #[serde(skip_serializing_if = "is_default")]
    pub category: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<Name>,
    /// For the template, beside the reminder's own.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "is_default")]
    pub vars: BTreeMap<String, Value>,
}

impl Escalation {
    pub(super) fn check(&self, settings: &Settings) -> Result<(), Invalid> {
        self.category.iter().try_for_each(|category| settings.check_known("category", category))?;
        if !(1..=MAX_MINUTES).contains(&self.after_minutes) {
            return Err(Invalid::new("after_minutes", format!("must be from 1 to {MAX_MINUTES}")));
        }
        if !(1..=MAX_CAREGIVERS).contains(&self.to.len()) {
            return Err(Invalid::new("to", format!("name from 1 to {MAX_CAREGIVERS} users")));
        }
        self.content(&BTreeMap::new()).check()
    }

    pub fn wait(&self) -> SignedDuration {
        SignedDuration::from_mins(self.after_minutes.into())
    }

    pub fn content(&self, reminders_vars: &BTreeMap<String, Value>) -> Content {
        let mut vars = if self.template.is_some() { reminders_vars.clone() } else { BTreeMap::new() };
        vars.extend(self.vars.clone());
        let Self { title, body, template, .. } = self.clone();
        Content { title, body, template, vars, ..Content::default() }
    }
}

/// The dose that a caregiver's delivery tells of, by every id that it has had.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub user: UserKey,
    pub dose: Vec<DeliveryId>,
}

impl About {
    /// False once the reminder is off, no longer names this caregiver, or a later dose has been taken.
    pub(crate) fn is_still_wanted(&self, patient: &User, caregiver: &UserId, now: Timestamp) -> bool {
        self.dose.first().and_then(|dose| patient.reminder_of(dose)).is_some_and(|(_, reminder)| {
            let names_them = reminder.spec.escalate.as_ref().is_some_and(|escalate| escalate.to.contains(caregiver));
            names_them && reminder.spec.enabled && !reminder.is_too_soon(now)
        })
    }
}

/// When this occurrence's caregivers are to be told, unless there is nothing to tell. `of_dose` are the stored
/// deliveries of its dose.
pub(crate) fn escalation_due(delivery: &Delivery, of_dose: &[&Delivery], user: &User, mode: Mode) -> Option<Timestamp> {
    let wait = user.reminder_of(&delivery.id)?.1.spec.escalate.as_ref()?.wait();
    let is_settled = |other: &&Delivery| other.final_response().is_some() || other.escalated_at.is_some();
    let present = same_dose(user, &delivery.id).swap_remove(0);
    let is_its_turn = match present == delivery.id {
        true => is_still_scheduled(delivery, user),
        // A dose that has moved escalates from its new time, unless that had passed and is never asked for.
        false => {
            user.reminder_of(&present)?.1.spec.enabled
                && user.new_delivery(&present, user.instant_of(&present)?).is_none()
        }
    };
    let is_shadow = mode == Mode::Shadow || delivery.reason == Some(Reason::Shadow);
    (is_its_turn && !is_shadow && !of_dose.iter().any(is_settled)).then(|| delivery.start() + wait)
}

/// Why a caregiver need not be told after all. `related` has the patient's deliveries, if it is still wanted.
pub(super) fn called_off(delivery: &Delivery, related: &[Delivery]) -> Option<Reason> {
    delivery.about.as_ref()?;
    let mut patients = related.iter().filter(|other| other.user != delivery.user).peekable();
    if patients.peek().is_none() {
        return Some(Reason::ReminderRemoved);
    }
    patients.find_map(Delivery::final_response)?.reaction.silences()
}
