//! The data of the reminders half, and the rules that need no I/O.

mod adherence;
mod broadcast;
mod claim;
mod compose;
mod decide;
mod delivery;
mod device;
mod doses;
mod escalation;
mod ids;
mod intervals;
mod job;
mod moves;
mod outage;
mod plan;
mod preferences;
mod reminder;
mod response;
mod settings;
mod status;
mod strikes;
mod template;
mod user;
mod volume;

pub use adherence::Adherence;
pub(crate) use adherence::Doses;
pub use broadcast::{Audience, Broadcast, BroadcastState};
pub use claim::{Answer, Claim, Manifest, SendId, Slot};
pub(crate) use compose::{content_of, generic_text, template_for, word};
pub(crate) use decide::{Decision, Facts, decide};
pub use delivery::{Delivery, DeviceResult};
pub use device::{Device, DevicePlatform, DeviceSpec, Inactive, MAX_DEVICES};
pub(crate) use doses::{related_to, same_dose};
pub(crate) use escalation::escalation_due;
pub use escalation::{About, Escalation};
pub use ids::{DeliveryId, DeviceId, LAST_YEAR, Locale, Moment, Name, UserId, UserKey};
pub use intervals::Taken;
pub use job::{Job, Lane, Task};
pub use outage::Outage;
pub(crate) use plan::{Input, Known, Need, Outbound, Plan, Transition, apply, plan};
pub use preferences::{Preferences, QuietHours};
pub use reminder::{Content, Reminder, ReminderSpec, Repeat};
pub use response::{Reaction, Response};
pub use settings::{Category, InQuietHours, Mode, OnDoubt, Priority, Sending, Settings};
pub use status::{Reason, Status};
pub(crate) use strikes::start_of_strikes;
pub use tasan_push::Provider;
pub use template::{Template, Text};
pub use user::{MAX_REMINDERS, Slots, Use, User};
pub(crate) use volume::{OCCURRENCES_AT_OWN_PRIORITY, PUSHES_PER_HOUR_WITH_A_USER_TOKEN, busiest_hour};

/// A value that breaks a rule.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Invalid {
    pub field: String,
    pub cause: String,
}

impl Invalid {
    pub fn new(field: &str, cause: impl ToString) -> Self {
        Self { field: field.into(), cause: cause.to_string() }
    }
}

/// For `skip_serializing_if`: a delivery must stay under 1 KB to cost one write unit.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn yes() -> bool {
    true
}

/// For fields that are left out when empty, and may be cleared with a null.
fn null_as_empty<'de, D: serde::Deserializer<'de>, T: Default + serde::Deserialize<'de>>(
    reader: D,
) -> Result<T, D::Error> {
    <Option<T> as serde::Deserialize>::deserialize(reader).map(Option::unwrap_or_default)
}
