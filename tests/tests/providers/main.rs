//! Expo, APNs and FCM side by side, through the whole stack in virtual time.

mod outages;
mod phones;
mod sending;
#[expect(dead_code, reason = "the reminders' journeys use the rest")]
#[path = "../reminders/support.rs"]
mod support;
mod tokens;
mod transfer;
