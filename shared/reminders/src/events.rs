//! The events that follow from changes. They hold ids, and never a reminder's text or a token.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_events::{Event, Kind};

use crate::{
    domain::{Delivery, DeliveryId, Device, Status, User, UserId, UserKey},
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

pub(crate) fn of_outcome((before, after): BeforeAndAfter) -> Option<Event> {
    let after = after.filter(|after| matches!(after.status, Status::Failed | Status::IsMissed | Status::Unknown))?;
    let data = json!({"status": after.status, "reason": after.reason});
    before.is_none_or(|before| before.status != after.status).then(|| about(Kind::DeliveryUndelivered, after, data))
}

/// Of deliveries that change in one transaction.
pub(crate) fn of_changes(changes: &[BeforeAndAfter], now: Timestamp) -> Vec<Event> {
    let outcomes = changes.iter().copied().filter_map(of_outcome);
    outcomes.chain(of_answer(changes, now)).chain(of_escalation(changes)).collect()
}

/// The caregivers' deliveries are stored with the mark on the dose.
fn of_escalation(changes: &[BeforeAndAfter]) -> Option<Event> {
    let is_marked = |delivery: Option<&Delivery>| delivery.is_some_and(|it| it.escalated_at.is_some());
    let (_, dose) = changes.iter().find(|(before, after)| !is_marked(*before) && is_marked(*after))?;
    let notices = changes.iter().filter_map(|(_, after)| after.filter(|it| it.about.is_some()));
    let to: Vec<_> = notices.map(|notice| &notice.user).collect();
    Some(about(Kind::DeliveryEscalated, (*dose)?, json!({"to": to})))
}

/// Takes an erased caregiver out of the data of a `delivery.escalated`.
pub(crate) fn forget_caregiver(data: &mut Value, erased: &UserKey) {
    let is_erased =
        |id: &Value| id.as_str().and_then(|id| id.parse::<UserId>().ok()).is_some_and(|id| id.key() == *erased);
    if let Some(to) = data["to"].as_array_mut() {
        to.retain(|id| !is_erased(id));
    }
}

pub(crate) fn of_finished_broadcast(id: &DeliveryId, counts: &BTreeMap<String, i64>) -> Event {
    Event::new(Kind::BroadcastFinished, json!({"broadcast": id, "counts": counts}))
}

/// One answer is stored on several deliveries of its dose, and an edit moves it between them. So this looks at all that
/// change together, and tells of what is new among them.
fn of_answer(changes: &[BeforeAndAfter], now: Timestamp) -> Option<Event> {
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
    let at = response.taken_at.unwrap_or(response.at);
    Some(about(Kind::DeliveryAnswered, answered, json!({"response": response.reaction, "at": at})))
}

pub(crate) fn of_user(before: &User, after: &User) -> Option<Event> {
    let is_reachable = |user: &User| user.devices.values().any(Device::is_active);
    (is_reachable(before) && !is_reachable(after)).then(|| {
        let event = Event::new(Kind::UserUnreachable, json!({"user": after.id}));
        event.kept_with(keys::partition_of(&after.key()), &after.incarnation)
    })
}
