//! The data of the reminders half, and the rules that need no I/O.

mod delivery;
mod device;
mod ids;
mod preferences;
mod reminder;
mod settings;
mod status;
mod template;
mod user;

pub use delivery::{Answer, Claim, Delivery, DeviceResult, Reaction, Response};
pub use device::{Device, DevicePlatform, DeviceSpec, Inactive, MAX_DEVICES};
pub use ids::{DeliveryId, DeviceId, LAST_YEAR, Locale, Moment, Name, UserId, UserKey};
pub use preferences::{Preferences, QuietHours};
pub use reminder::{Content, Reminder, ReminderSpec, Repeat};
pub use settings::{Category, InQuietHours, Mode, OnDoubt, Sending, Settings};
pub use status::{Reason, Status};
pub use template::{Template, Text};
pub use user::{MAX_REMINDERS, Slots, User};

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
