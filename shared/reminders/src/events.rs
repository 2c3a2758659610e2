//! The events that follow from changes. They hold ids, and never a reminder's text or a token.

use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_events::{Event, Kind};

use crate::{
    domain::{Delivery, Device, Status, User},
    store::keys,
};

/// A delivery before and after a write.
pub(crate) type BeforeAndAfter<'a> = (Option<&'a Delivery>, Option<&'a Delivery>);

fn about(kind: Kind, delivery: &Delivery, mut data: Value) -> Event {
    data["user"] = json!(delivery.user);
    data["delivery"] = json!(delivery.id);
    data["dose"] = json!(delivery.dose());
    data["reminder"] = json!(delivery.reminder);
    data["category"] = json!(delivery.category);
    data["due_at"] = json!(delivery.due_at);
    Event::new(kind, data).kept_with(keys::partition_of(&delivery.user.key()), &delivery.incarnation)
}

pub(crate) fn of_delivery((before, after): BeforeAndAfter) -> Vec<Event> {
    let Some(after) = after else { return Vec::new() };
    let mut events = Vec::new();
    if matches!(after.status, Status::Failed | Status::IsMissed | Status::Unknown)
        && before.is_none_or(|before| before.status != after.status)
    {
        events.push(about(Kind::DeliveryUndelivered, after, json!({"status": after.status, "reason": after.reason})));
    }
    events
}

/// One answer is stored on several deliveries of its dose, and an edit moves it between them. So this looks at all that
/// change together, and tells of what is new among them.
pub(crate) fn of_answer(changes: &[BeforeAndAfter], now: Timestamp) -> Option<Event> {
    let before = || changes.iter().filter_map(|(before, _)| *before);
    let after = || changes.iter().filter_map(|(_, after)| *after);
    let is_settled = |delivery: &&Delivery| delivery.final_response().is_some();
    // The push that was answered is a later one than those that only keep its answer.
    let recency = |delivery: &&Delivery| (delivery.origin.is_some(), delivery.due_at);
    if after().find(is_settled).is_none()
        && let Some(undone) = before().filter(is_settled).max_by_key(recency)
    {
        return Some(about(Kind::DeliveryAnswered, undone, json!({"response": null, "at": now})));
    }
    let is_new = |it: &&Delivery| it.response.is_some() && before().all(|old| old.response != it.response);
    let answered = after().filter(is_new).max_by_key(recency)?;
    let response = answered.response?;
    Some(about(Kind::DeliveryAnswered, answered, json!({"response": response.reaction, "at": response.at})))
}

pub(crate) fn of_user(before: &User, after: &User) -> Option<Event> {
    let is_reachable = |user: &User| user.devices.values().any(Device::is_active);
    (is_reachable(before) && !is_reachable(after)).then(|| {
        let event = Event::new(Kind::UserUnreachable, json!({"user": after.id}));
        event.kept_with(keys::partition_of(&after.key()), &after.incarnation)
    })
}
