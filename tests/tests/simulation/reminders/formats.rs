//! What format version 1 stored, queued and scheduled must keep working. Add fixtures, and never edit these.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasan_fake_expo::Fault;
use tasan_local::{Function, Halves};
use tasan_platform::{Notice, Outgoing, Queue, format};
use tasan_reminders::queue;
use tasan_tests::TestApp;

use super::scene::utc;
use crate::frame::{all_items, app, dynamodb, everything_said};

/// In DynamoDB's wire format.
const ITEMS: &str = include_str!("items.jsonl");
const MESSAGES: &str = include_str!("messages.jsonl");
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

/// A morning that writes every kind of item and message, cut off in the middle of a request to Expo.
async fn a_morning() -> (Vec<Value>, Vec<Message>) {
    let app = app(0, &utc("08:00:00").to_string(), |options| options.halves = Halves::Reminders).await;
    for user in ["anna", "ben", "cara"] {
        let device = json!({"token": token(user), "time_zone": "Europe/Berlin", "platform": "android", "channels": ["medication"]});
        app.put(&format!("/v1/users/{user}/devices/installation-of-{user}"), device).await.ok();
    }
    annas_reminders(&app).await;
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
    let known: BTreeSet<_> =
        lines(ITEMS).iter().map(kind_of_item).chain(lines(MESSAGES).iter().map(kind_of_message)).collect();
    items.retain(|item| !known.contains(&kind_of_item(item)));
    messages.retain(|message| !known.contains(&kind_of_message(message)));
    items.iter().for_each(|item| println!("items.jsonl: {item}"));
    messages.iter().for_each(|message| println!("messages.jsonl: {}", json!(message)));
    assert!(items.is_empty() && messages.is_empty(), "add the lines above to the fixtures");
}

#[test]
fn retried_and_relayed_entries_of_the_first_release_open_as_jobs() {
    for message in [RETRIED_ENTRY, RELAYED_ENTRIES] {
        let Ok(queue::Message::Page(page)) = format::open(message) else { panic!("no page: {message}") };
        assert_eq!(page.jobs.iter().filter_map(|job| job.delivery()).count(), message.matches("target").count());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stack_carries_on_from_what_format_1_left() {
    let app = app(0, &utc(FROZEN_AT).to_string(), |options| options.halves = Halves::Reminders).await;
    for item in lines::<Value>(ITEMS) {
        dynamodb(&app, "PutItem", json!({"Item": item})).await;
    }
    for Message { to, body } in lines(MESSAGES) {
        match Queue::ALL.into_iter().find(|queue| format!("{queue:?}") == to) {
            Some(queue) => {
                app.queues.send(queue, vec![Outgoing { body, delay: Duration::ZERO, group: None }]).await.unwrap()
            }
            None => assert!(app.fire(Function::Schedule, &body).await, "{body}"),
        }
    }
    assert_eq!(app.get("/v1/health").await.ok()["outage_since"].as_str().map(|since| &since[11..19]), Some("08:59:25"));
    assert_eq!(notify(&app, "anna", "later", "custom", Some("09:40:00")).await["status"], "pending");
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
    assert_eq!(app.get("/v1/users").await.items().len(), 2);
    assert!(!json!(all_items(&app).await).to_string().contains("cara"), "the purge is carried out");

    app.put("/v1/users/ben/devices/a-new-installation", json!({"token": token("anna")})).await.ok();
    app.put("/v1/users/anna/devices/installation-of-ben", json!({"token": token("new")})).await.ok();
    for user in ["anna", "ben"] {
        let devices = app.get(&format!("/v1/users/{user}/devices")).await.items();
        let own = devices.iter().find(|device| device["id"] == format!("installation-of-{user}")).unwrap();
        assert_eq!(own["reason"], "replaced", "the owner items are found");
    }
    assert_eq!(everything_said(&app).iter().find(|line| line.contains("cannot read") || line.contains("ERROR")), None);
}
