//! Tables of cases for one daily reminder, whose dose is due at 09:00 UTC.

use std::time::Duration;

use serde_json::{Value, json};
use tasan_calendar::Zone;

use super::*;
use crate::domain::{Category, Claim, Mode, Name, OnDoubt, Reaction, Response, User, related_to};

const PHONE: &str = "installation-of-ada";

fn at(time: &str) -> Timestamp {
    format!("2027-03-01T{time}Z").parse().unwrap()
}

struct Scene {
    user: User,
    category: Category,
    mode: Mode,
    delivery: Delivery,
    stored: Vec<Delivery>,
    manifests: BTreeMap<SendId, Manifest>,
}

impl Scene {
    fn new() -> Self {
        let mut user = User::new("ada".parse().unwrap(), Zone::utc());
        let spec = json!({"category": "medication", "title": "Pill", "schedule": {"times": ["09:00", "12:00"]}});
        let spec = serde_json::from_value(spec).unwrap();
        user.set_reminder(&Name::built_in("pill"), spec, "test", &[], at("00:00")).unwrap();
        let spec = serde_json::from_value(json!({"token": "ExponentPushToken[ada]"})).unwrap();
        let device = Device::new(spec, String::new(), at("00:00")).unwrap();
        user.add_device(&PHONE.parse().unwrap(), device, at("00:00")).unwrap();
        let delivery = user.new_delivery(&"20270301T0900.r.pill".parse().unwrap(), at("09:00")).unwrap();
        let category = Category::standard(&delivery.category);
        Self { user, category, mode: Mode::Live, delivery, stored: Vec::new(), manifests: BTreeMap::new() }
    }

    /// Changes some fields of the user's preferences and of the category.
    fn with(mut self, changes: &Value) -> Self {
        let (mut preferences, mut category) = (json!(self.user.preferences), json!(self.category));
        for (field, value) in changes.as_object().unwrap() {
            match field.strip_prefix("category.") {
                Some(field) => category[field] = value.clone(),
                None if field == "mode" => self.mode = serde_json::from_value(value.clone()).unwrap(),
                None => preferences[field] = value.clone(),
            }
        }
        self.user.preferences = serde_json::from_value(preferences).unwrap();
        self.category = serde_json::from_value(category).unwrap();
        self
    }

    /// Claimed until 09:01, in the slot 0 of the send that it returns.
    fn claim(&mut self) -> SendId {
        let (send, phone) = (SendId::random(), PHONE.parse().unwrap());
        self.delivery.address(&[&phone]);
        self.delivery.claim(at("09:01"), [(phone, Slot(send.clone(), 0))].into());
        send
    }

    fn facts<'a>(&'a self, related: &'a [Delivery]) -> Facts<'a> {
        Facts {
            user: &self.user,
            category: &self.category,
            mode: self.mode,
            related,
            sent_until: None,
            broadcast: None,
        }
    }

    fn plan(&self, time: &str) -> String {
        let wanted = related_to(&self.delivery, &self.user, at(time));
        let related = Vec::from_iter(self.stored.iter().filter(|other| wanted.contains(&other.id)).cloned());
        let known = Known { is_stored: true, template: None, manifests: &self.manifests, under_cap: None };
        match plan(self.delivery.clone(), self.facts(&related), known, at(time)) {
            Plan::NotDue => "not due".into(),
            Plan::Needs(Need::Fence(_)) => "fence".into(),
            Plan::Needs(Need::DailyCap(_)) => "count".into(),
            Plan::Needs(Need::Trial(_)) => "trial".into(),
            Plan::Ready(transition) => describe(&transition),
        }
    }
}

/// `send`, or the status, the reason, and the time of each job.
fn describe(Transition { delivery, send, jobs }: &Transition) -> String {
    if !send.is_empty() {
        return "send".into();
    }
    let reason = delivery.reason.map(|reason| json!(reason).as_str().unwrap().to_owned());
    let times = jobs.iter().map(|job| job.due.strftime("%H:%M:%S").to_string());
    Vec::from_iter([delivery.status.as_str().to_owned()].into_iter().chain(reason).chain(times)).join(" ")
}

#[test]
fn preferences_the_mode_and_lateness_decide_in_that_order() {
    let quiet = json!({"from": "08:00", "to": "10:00"});
    let cases = [
        (json!({}), "09:00", "send"),
        (json!({}), "08:59", "pending 09:00:00"),
        (json!({}), "10:00", "send"),
        (json!({}), "10:01", "is_missed too_late"),
        (json!({"muted": ["medication"]}), "10:01", "skipped muted"),
        (json!({"paused": true, "mode": "shadow"}), "09:00", "skipped paused"),
        (json!({"paused": true, "category.ignores_pause": true}), "09:00", "send"),
        (json!({"mode": "shadow"}), "10:01", "skipped shadow"),
        (json!({"mode": "hold"}), "09:00", "pending hold 10:00:01"),
        (json!({"quiet_hours": quiet}), "09:00", "send"),
        (json!({"quiet_hours": quiet, "category.quiet_hours": "skip"}), "09:00", "skipped quiet_hours"),
        (json!({"quiet_hours": quiet, "category.quiet_hours": "defer"}), "09:00", "pending quiet_hours 10:00:00"),
        (json!({"quiet_hours": quiet, "category.quiet_hours": "defer"}), "10:30", "send"),
        (json!({"category.daily_cap": 1}), "09:00", "count"),
    ];
    for (changes, time, expected) in cases {
        assert_eq!(Scene::new().with(&changes).plan(time), expected, "{changes} at {time}");
    }
}

#[test]
fn an_abandoned_claim_is_in_doubt_only_if_its_push_was_leaving() {
    let left = Manifest { at: at("09:00"), fenced: false, withheld: [1].into() };
    let cases = [
        (None, "09:00:30", "pending 09:00:33"),
        (None, "09:01:30", "fence"),
        (Some(Manifest::fence(at("09:01:30"))), "09:01:30", "send"),
        (Some(Manifest { withheld: [0].into(), ..left.clone() }), "09:00:30", "send"),
        (Some(left.clone()), "09:00:30", "pending 09:01:00"),
        (Some(left), "09:01:30", "unknown interrupted"),
    ];
    for (manifest, time, expected) in cases {
        let mut scene = Scene::new();
        let send = scene.claim();
        scene.manifests.extend(manifest.clone().map(|manifest| (send, manifest)));
        assert_eq!(scene.plan(time), expected, "{manifest:?} at {time}");
    }
}

#[test]
fn a_claim_that_names_no_send_is_in_doubt() {
    let mut scene = Scene::new();
    scene.claim();
    scene.delivery.claim = Some(Claim { until: at("09:01"), slots: BTreeMap::new(), counted: false });
    assert_eq!(scene.plan("09:02"), "unknown interrupted");
}

#[test]
fn each_answer_of_a_provider_leads_to_one_state() {
    let retry =
        |seconds| Answer::Retry { reason: Reason::RateLimited, strike: false, wait: Duration::from_secs(seconds) };
    let rejected = Answer::Rejected { reason: Reason::BadToken, strike: false };
    let doubt = Answer::InDoubt { reason: Reason::NoClearAnswer, wait: Duration::ZERO };
    let cases = [
        (Answer::Accepted, OnDoubt::Hold, "success"),
        (rejected, OnDoubt::Resend, "failed bad_token"),
        (Answer::Withheld, OnDoubt::Hold, "pending 09:00:00"),
        (retry(30), OnDoubt::Hold, "pending rate_limited 09:00:30"),
        (retry(9000), OnDoubt::Hold, "pending rate_limited 10:00:01"),
        (doubt, OnDoubt::Hold, "unknown no_clear_answer"),
        (doubt, OnDoubt::Resend, "pending no_clear_answer 09:00:01"),
    ];
    for (answer, on_doubt, expected) in cases {
        let mut scene = Scene::new();
        scene.category.on_doubt = on_doubt;
        scene.claim();
        let input = Input::Answered { answers: &[(PHONE.parse().unwrap(), answer)], sent_at: at("09:00") };
        assert_eq!(describe(&apply(scene.delivery.clone(), input, scene.facts(&[]))), expected, "{answer:?}");
    }
}

#[test]
fn a_repeat_does_not_wait_for_a_push_that_has_no_try_left() {
    let mut scene = Scene::new();
    let repeat = crate::domain::Repeat { every_minutes: 5, times: 1 };
    scene.user.reminders.values_mut().for_each(|reminder| reminder.spec.repeat = Some(repeat));
    scene.claim();
    let refusal = Answer::Retry { reason: Reason::RateLimited, strike: false, wait: Duration::from_hours(2) };
    let input = Input::Answered { answers: &[(PHONE.parse().unwrap(), refusal)], sent_at: at("09:00") };
    assert_eq!(
        describe(&apply(scene.delivery.clone(), input, scene.facts(&[]))),
        "pending rate_limited 10:00:01 09:05:00"
    );
}

#[test]
fn one_devices_wait_holds_up_no_other() {
    let mut scene = Scene::new();
    let [phone, tablet]: [DeviceId; 2] = [PHONE, "installation-of-tablet"].map(|id| id.parse().unwrap());
    let spec = serde_json::from_value(json!({"token": "ExponentPushToken[tablet]"})).unwrap();
    scene.user.add_device(&tablet, Device::new(spec, String::new(), at("00:00")).unwrap(), at("00:00")).unwrap();
    scene.claim();
    scene.delivery.address(&[&phone, &tablet]);
    let retry =
        |seconds| Answer::Retry { reason: Reason::RateLimited, strike: false, wait: Duration::from_secs(seconds) };
    scene.delivery.record(&[(phone.clone(), retry(2)), (tablet, retry(600))], OnDoubt::Hold, at("09:00"));
    assert_eq!([scene.plan("09:00:01"), scene.plan("09:00:02")], ["pending rate_limited 09:00:02", "send"]);

    scene.delivery.devices[0].retry_at = None;
    scene.delivery.claim(at("09:01"), [(phone.clone(), Slot(SendId::random(), 0))].into());
    scene.delivery.record(&[(phone, Answer::Accepted)], OnDoubt::Hold, at("09:00:02"));
    assert_eq!(scene.plan("09:00:03"), "success 09:10:00");
}

#[test]
fn a_snooze_is_ended_by_its_own_answer_or_by_a_later_dose_that_was_taken() {
    use Reaction::*;
    let cases = [
        (Snooze, None, "12:10", "send"),
        (Done, None, "12:10", "skipped already_done"),
        (Skip, None, "12:10", "skipped skipped_by_user"),
        (Snooze, Some(Done), "12:10", "skipped superseded"),
        (Snooze, Some(Done), "12:00", "skipped superseded"),
        (Snooze, Some(Done), "11:59", "send"),
        (Snooze, Some(Skip), "12:10", "send"),
        (Snooze, Some(Snooze), "12:10", "send"),
    ];
    for (to_nine, to_noon, time, expected) in cases {
        let mut scene = Scene::new();
        let mut nine = scene.delivery.clone();
        let mut noon = scene.user.new_delivery(&"20270301T1200.r.pill".parse().unwrap(), at("12:00")).unwrap();
        scene.delivery = nine.snooze(&scene.user, at(time));
        nine.respond(Response::new(to_nine, at("09:05")));
        to_noon.into_iter().for_each(|reaction| noon.respond(Response::new(reaction, at("11:50"))));
        scene.stored = vec![nine, noon];
        assert_eq!(scene.plan(time), expected, "{to_nine:?} and then {to_noon:?}, at {time}");
    }
}
