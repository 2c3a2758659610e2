//! What any release has stored, queued and scheduled must keep working. Add fixtures, and never edit a released one.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasan_fake_expo::Fault;
use tasan_local::{Function, Halves};
use tasan_platform::{Notice, Outgoing, Queue, format};
use tasan_reminders::queue;
use tasan_tests::TestApp;

use super::{providers::Provider, scene::utc};
use crate::frame::{all_items, app, dynamodb, everything_said};

/// What one morning left behind.
struct Fixture {
    /// In DynamoDB's wire format.
    items: &'static str,
    messages: &'static str,
}

const FIRST_RELEASE: Fixture = Fixture { items: include_str!("items.jsonl"), messages: include_str!("messages.jsonl") };
/// With manifests, four priorities, parked deliveries, moved doses and direct providers.
const LATEST: Fixture = Fixture { items: include_str!("items-2.jsonl"), messages: include_str!("messages-2.jsonl") };
const FROZEN_AT: &str = "08:59:30";
/// The optional fields of an entry, which only a failure brings out.
const RETRIED_ENTRY: &str = r#"{"v":1,"message":{"page":{"urgent":false,"entries":[{"due":"2027-03-01T09:00:00Z","user":"bOApFZ7Tut2TaQnwmt_Y","target":{"delivery":"20270301T1100.r.pills"},"faults":2,"unused_claim":"q3xAHhIM"}]}}}"#;

const RELAYED_ENTRIES: &str = r#"{"v":1,"message":{"page":{"urgent":false,"entries":[{"due":"2027-03-01T09:00:00Z","user":"bOApFZ7Tut2TaQnwmt_Y","target":{"delivery":"20270301T1100.r.pills"},"relay":{"until":"2027-03-01T09:10:00Z"}},{"due":"2027-03-01T09:10:00Z","user":"bOApFZ7Tut2TaQnwmt_Y","target":{"delivery":"20270301T1100.r.pills"},"relay":"from_hint"}]}}}"#;

#[derive(Serialize, Deserialize)]
struct Message {
    /// A queue, or `Schedule`.
    to: String,
    body: String,
}

fn lines<T: serde::de::DeserializeOwned>(file: &str) -> Vec<T> {
    file.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn token(user: &str) -> String {
    format!("ExponentPushToken[{user}]")
}

async fn notify(app: &TestApp, user: &str, key: &str, category: &str, send_at: Option<&str>) -> Value {
    let body = json!({"category": category, "title": key, "send_at": send_at.map(utc)});
    let path = format!("/v1/users/{user}/notifications");
    app.request("POST", &path, &[("idempotency-key", key)], Some(body)).await.ok()
}

async fn annas_reminders(app: &TestApp) {
    let wishes = json!({"time_zone": "Europe/Helsinki", "locale": "fi-FI", "muted": ["mood"], "quiet_hours": {"from": "22:00", "to": "07:00"}});
    app.put("/v1/users/anna", wishes).await.ok();
    app.put("/v1/categories/hydration", json!({"daily_cap": 1})).await.ok();
    let locales = json!({"en": {"title": "Take {{ name }}"}, "fi": {"title": "Ota {{ name }}"}});
    app.put("/v1/templates/dose", json!({"locales": locales, "fallback": "en"})).await.ok();
    let pills = json!({
        "category": "medication", "template": "dose", "vars": {"name": "iron"}, "url": "/pills", "data": {"dose": 2},
        "sound": "bell.wav", "repeat": {"every_minutes": 5, "times": 1},
        "schedule": {"times": ["11:00"], "cycle": {"on": 21, "off": 7}, "start": "2027-03-01", "except": ["2027-03-03"]},
    });
    let plain = |category, schedule| json!({"category": category, "title": category, "schedule": schedule});
    for (id, reminder) in [
        ("pills", pills),
        ("water", plain("hydration", json!({"times": ["10:30"]}))),
        ("water", plain("hydration", json!({"every_minutes": 40, "between": ["10:30", "11:10"], "days": ["mon"]}))),
        ("diary", plain("mood", json!({"times": ["09:20"], "month_days": [1, -1], "time_zone": "UTC"}))),
        ("walk", plain("activity", json!({"times": ["11:25"], "month_weekday": {"nth": 1, "day": "mon"}}))),
        (
            "lunch",
            plain("meal", json!({"times": ["11:30"], "every_days": 2, "start": "2027-03-01", "end": "2027-04-01"})),
        ),
        ("call", plain("custom", json!({"at": "2027-03-01T11:35"}))),
    ] {
        app.put(&format!("/v1/users/anna/reminders/{id}"), reminder).await.ok();
    }
}

/// What the first release had no shape for.
async fn doras_reminders(app: &TestApp) {
    let mut device = Provider::device(&Provider::Apns.token(0));
    device["time_zone"] = "UTC".into();
    app.put("/v1/users/dora/devices/installation-of-dora", device).await.ok();
    app.put("/v1/categories/held", json!({})).await.ok();
    app.put("/v1/sending", json!({"mode": "live", "categories": {"held": "hold"}})).await.ok();
    let pills = |time| json!({"category": "medication", "title": "Pills", "schedule": {"times": [time]}});
    app.put("/v1/users/dora/reminders/pills", pills("09:10")).await.ok();
    app.post("/v1/users/dora/deliveries/20270301T0910.r.pills/done", json!({})).await.ok();
    app.put("/v1/users/dora/reminders/pills", pills("09:20")).await.ok();
    notify(app, "dora", "parked", "held", Some("08:45:00")).await;
}

/// A morning that writes every kind of item and message, cut off in the middle of a request to Expo.
async fn a_morning() -> (Vec<Value>, Vec<Message>) {
    let app = app(0, &utc("08:00:00").to_string(), |options| options.halves = Halves::Reminders).await;
    for user in ["anna", "ben", "cara"] {
        let device = json!({"token": token(user), "time_zone": "Europe/Berlin", "platform": "android", "channels": ["medication"]});
        app.put(&format!("/v1/users/{user}/devices/installation-of-{user}"), device).await.ok();
    }
    annas_reminders(&app).await;
    doras_reminders(&app).await;
    notify(&app, "anna", "later", "custom", Some("09:40:00")).await;
    notify(&app, "cara", "erased", "custom", Some("09:50:00")).await;
    app.platform.clock.sleep_until(utc("08:55:00")).await;
    app.post("/v1/users/anna/deliveries/20270301T1030.r.water/snooze", json!({"minutes": 50})).await.ok();
    app.post("/v1/users/anna/deliveries/20270301T1130.r.lunch/done", json!({})).await.ok();

    app.platform.clock.sleep_until(utc("08:59:25")).await;
    let mut left_over = all_items(&app).await;
    left_over.retain(|item| item["body"].to_string().contains("erased"));
    app.delete("/v1/users/cara").await.ok();
    for (fault, key) in [(Fault::GatewayTimeout, "doubtful"), (Fault::Hang, "in-flight")] {
        app.expo.fail_next(1, fault);
        notify(&app, "ben", key, if fault == Fault::Hang { "safety" } else { "custom" }, None).await;
        app.advance(Duration::from_secs(1)).await;
    }
    app.platform.clock.sleep_until(utc(FROZEN_AT)).await;

    let notice = Notice::TeamBlocked { user: "ben".into(), team: "sales".into(), key: "first".into() };
    let queued = app.queues.sent().into_iter().map(|queued| (format!("{:?}", queued.queue), queued.message.body));
    let timers = [app.timers.fired(), app.timers.pending()].concat().into_iter().map(|timer| timer.input);
    let inputs = timers.take(2).chain(tasan_reminders::RECURRING.map(|recurring| recurring.input.into()));
    let messages =
        queued.chain([("Normal".into(), format::seal(&notice))]).chain(inputs.map(|input| ("Schedule".into(), input)));
    ([all_items(&app).await, left_over].concat(), messages.map(|(to, body)| Message { to, body }).collect())
}

fn kind_of_item(item: &Value) -> String {
    let first_part = |name: &str| item[name]["S"].as_str().unwrap().split('#').next().unwrap();
    match first_part("pk") {
        "user" | "progress" => format!("{} {}", first_part("pk"), first_part("sk")),
        kind => kind.into(),
    }
}

fn kind_of_message(message: &Message) -> String {
    format!("{} {}", message.to, message.body.split('"').nth(5).unwrap())
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_item_and_message_has_a_fixture() {
    let (mut items, mut messages) = a_morning().await;
    let known: BTreeSet<_> = lines(LATEST.items)
        .iter()
        .map(kind_of_item)
        .chain(lines(LATEST.messages).iter().map(kind_of_message))
        .collect();
    items.retain(|item| !known.contains(&kind_of_item(item)));
    messages.retain(|message| !known.contains(&kind_of_message(message)));
    items.iter().for_each(|item| println!("item: {item}"));
    messages.iter().for_each(|message| println!("message: {}", json!(message)));
    assert!(items.is_empty() && messages.is_empty(), "add the lines above to the fixtures");
}

#[test]
fn retried_and_relayed_entries_of_the_first_release_open_as_jobs() {
    for message in [RETRIED_ENTRY, RELAYED_ENTRIES] {
        let Ok(queue::Message::Page(page)) = format::open(message) else { panic!("no page: {message}") };
        assert_eq!(page.jobs.iter().filter_map(|job| job.delivery()).count(), message.matches("target").count());
    }
}

async fn stack_with(fixture: Fixture) -> TestApp {
    let app = app(0, &utc(FROZEN_AT).to_string(), |options| options.halves = Halves::Reminders).await;
    for item in lines::<Value>(fixture.items) {
        dynamodb(&app, "PutItem", json!({"Item": item})).await;
    }
    for Message { to, body } in lines(fixture.messages) {
        match Queue::ALL.into_iter().find(|queue| format!("{queue:?}") == to) {
            Some(queue) => {
                app.queues.send(queue, vec![Outgoing { body, delay: Duration::ZERO, group: None }]).await.unwrap()
            }
            None => assert!(app.fire(Function::Schedule, &body).await, "{body}"),
        }
    }
    app
}

#[tokio::test(start_paused = true)]
async fn a_stack_carries_on_from_what_the_first_release_left() {
    let app = stack_with(FIRST_RELEASE).await;
    carries_on(&app).await;
    assert_eq!(app.get("/v1/users").await.items().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_stack_carries_on_from_the_latest_format() {
    let app = stack_with(LATEST).await;
    app.put("/v1/sending", json!({"mode": "live"})).await.ok();
    carries_on(&app).await;
    assert_eq!(app.get("/v1/users").await.items().len(), 3);
    let shown = Vec::from_iter(app.apns.pushes().into_iter().map(|push| push.title));
    assert_eq!(shown, ["parked"], "the hold ends, and the moved dose keeps its answer");
}

async fn carries_on(app: &TestApp) {
    assert_eq!(app.get("/v1/health").await.ok()["outage_since"].as_str().map(|since| &since[11..19]), Some("08:59:25"));
    assert_eq!(notify(app, "anna", "later", "custom", Some("09:40:00")).await["status"], "pending");
    app.platform.clock.sleep_until(utc("10:05:00")).await;

    let shown = |user| {
        Vec::from_iter(
            app.expo.pushes_to(&token(user)).iter().map(|push| format!("{} {}", push.at.strftime("%H:%M"), push.title)),
        )
    };
    let expected =
        ["09:00 Ota iron", "09:05 Ota iron", "09:25 activity", "09:35 custom", "09:40 later", "09:45 hydration"];
    assert_eq!(shown("anna"), expected);
    assert_eq!(shown("ben"), ["08:59 A team needs attention", "09:00 in-flight"]);
    let pills = &app.expo.pushes_to(&token("anna"))[0];
    assert_eq!((pills.sound.as_deref(), pills.channel_id.as_deref()), (Some("bell.wav"), Some("medication")));
    assert_eq!((&pills.data["url"], &pills.data["dose"]), (&json!("/pills"), &json!(2)));

    let unsent = app.get("/v1/deliveries").await.items();
    let reasons: BTreeSet<_> = unsent.iter().map(|delivery| delivery["reason"].as_str().unwrap()).collect();
    assert_eq!(reasons, ["already_done", "daily_cap", "muted", "no_clear_answer"].into());
    assert!(app.get("/v1/stats").await.ok().to_string().contains(r#""unknown":1"#));
    assert!(!json!(all_items(app).await).to_string().contains("cara"), "the purge is carried out");

    app.put("/v1/users/ben/devices/a-new-installation", json!({"token": token("anna")})).await.ok();
    app.put("/v1/users/anna/devices/installation-of-ben", json!({"token": token("new")})).await.ok();
    for user in ["anna", "ben"] {
        let devices = app.get(&format!("/v1/users/{user}/devices")).await.items();
        let own = devices.iter().find(|device| device["id"] == format!("installation-of-{user}")).unwrap();
        assert_eq!(own["reason"], "replaced", "the owner items are found");
    }
    assert_eq!(everything_said(app).iter().find(|line| line.contains("cannot read") || line.contains("ERROR")), None);
}
