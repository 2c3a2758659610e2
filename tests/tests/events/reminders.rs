use std::time::Duration;

use serde_json::{Value, json};
use tasan_fake_expo::Behaviour as Phone;
use tasan_tests::instant;

use crate::backend::{App, Behaviour, NINE, PILL, pill, token};

async fn with_a_patient() -> App {
    let app = App::new().await;
    app.subscribe("backend", &["*"]).await;
    app.patient("ada").await;
    app
}

async fn answer(app: &App, delivery: &str, reaction: &str, body: Value) -> Value {
    let answered = app.post(&format!("/v1/users/ada/deliveries/{delivery}/{reaction}"), body).await.ok();
    app.seconds(2).await;
    answered
}

fn fields(events: Vec<Value>, name: &str) -> Value {
    events.into_iter().map(|mut data| data[name].take()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_told_once_within_two_seconds() {
    let app = with_a_patient().await;
    app.advance_to("2027-01-15T09:01:00Z").await;
    answer(&app, PILL, "done", json!({})).await;
    let data = json!({
        "user": "ada", "delivery": PILL, "dose": PILL, "reminder": "pill", "category": "medication", "due_at": NINE,
        "response": "done", "at": "2027-01-15T09:01:00Z",
    });
    let body = json!({"type": "delivery.answered", "timestamp": "2027-01-15T09:01:00Z", "data": data});
    assert_eq!(app.requests("backend")[0].json(), body);

    answer(&app, PILL, "done", json!({})).await;
    answer(&app, PILL, "opened", json!({})).await;
    app.seconds(600).await;
    assert_eq!(app.requests("backend").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn each_answer_to_a_dose_and_its_snooze_is_one_event() {
    let app = with_a_patient().await;
    app.advance_to("2027-01-15T09:01:00Z").await;
    answer(&app, PILL, "opened", json!({})).await;
    let snooze = answer(&app, PILL, "snooze", json!({"minutes": 5})).await["snoozed_to"].take();
    app.seconds(400).await;
    answer(&app, snooze.as_str().unwrap(), "skip", json!({})).await;
    answer(&app, snooze.as_str().unwrap(), "done", json!({})).await;
    app.delete(&format!("/v1/users/ada/deliveries/{}/response", snooze.as_str().unwrap())).await.ok();
    app.seconds(2).await;

    let heard = || app.heard("backend", "delivery.answered");
    assert_eq!(fields(heard(), "response"), json!(["opened", "snooze", "skip", "done", null]));
    assert_eq!(fields(heard(), "delivery"), json!([PILL, PILL, snooze, snooze, snooze]));
    assert_eq!(fields(heard(), "dose"), json!([PILL, PILL, PILL, PILL, PILL]));
}

#[tokio::test(start_paused = true)]
async fn an_answer_ahead_of_time_is_not_told_again_when_an_edit_moves_it() {
    let app = with_a_patient().await;
    answer(&app, PILL, "done", json!({})).await;
    app.put("/v1/users/ada/reminders/pill", pill("09:30")).await.ok();
    app.seconds(120).await;
    app.delete("/v1/users/ada/deliveries/20270115T0930.r.pill/response").await.ok();
    app.seconds(2).await;
    assert_eq!(fields(app.heard("backend", "delivery.answered"), "response"), json!(["done", null]));
}

#[tokio::test(start_paused = true)]
async fn a_push_that_reaches_nobody_is_told_and_one_that_was_not_wanted_is_not() {
    let app = with_a_patient().await;
    for user in ["gone", "paused", "uninstalled"] {
        app.patient(user).await;
    }
    app.lose("gone").await;
    app.patch("/v1/users/paused", json!({"paused": true})).await.ok();
    app.expo.set_behaviour(&token("uninstalled"), Phone::DEAD_BY_RECEIPT);
    app.advance_to("2027-01-15T09:00:02Z").await;
    let missed = json!({
        "user": "gone", "delivery": PILL, "dose": PILL, "reminder": "pill", "category": "medication", "due_at": NINE,
        "status": "is_missed", "reason": "no_active_device",
    });
    assert_eq!(app.heard("backend", "delivery.undelivered"), [missed]);

    app.advance(Duration::from_mins(20)).await;
    let heard = || app.heard("backend", "delivery.undelivered");
    assert_eq!(fields(heard(), "status"), json!(["is_missed", "failed"]));
    assert_eq!(heard()[1]["reason"], "DeviceNotRegistered");
    assert_eq!(fields(app.heard("backend", "user.unreachable"), "user"), json!(["gone", "uninstalled"]));

    let bodies = app.requests("backend").into_iter().map(|request| request.json().to_string());
    for said in bodies.chain(app.queues.sent().into_iter().map(|sent| sent.message.body)) {
        assert!(["Insulin", "Ten units", "PushToken"].iter().all(|secret| !said.contains(secret)), "{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_user_is_unreachable_when_their_last_phone_goes_however_it_goes() {
    let app = with_a_patient().await;
    app.register("ada", "tablet").await;
    app.delete("/v1/users/ada/devices/installation-of-tablet").await.ok();
    app.register("erased", "erased").await;
    app.delete("/v1/users/erased").await.ok();
    app.seconds(2).await;
    assert!(app.requests("backend").is_empty());

    app.register("ben", "ada").await;
    app.seconds(2).await;
    assert_eq!(app.heard("backend", "user.unreachable"), [json!({"user": "ada"})]);
}

#[tokio::test(start_paused = true)]
async fn imported_history_raises_nothing() {
    let app = with_a_patient().await;
    let delivery = json!({
        "user": "ada", "life": "", "id": "20270114T0900.r.pill", "reminder": "pill", "category": "medication",
        "due_at": "2027-01-14T09:00:00Z", "status": "is_missed", "reason": "no_active_device",
        "response": {"reaction": "done", "at": "2027-01-14T09:05:00Z"},
    });
    let report = app.post("/v1/import", json!({"rows": [{"user": "ada", "delivery": delivery}]})).await.ok();
    assert_eq!(report["errors"], json!([]));
    app.seconds(120).await;
    assert_eq!(app.get("/v1/users/ada/deliveries").await.items()[0]["status"], "is_missed");
    assert!(app.requests("backend").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_burst_tells_of_each_delivery_once_and_delays_no_push() {
    let app = with_a_patient().await;
    let mut reminder = pill("09:00");
    reminder["id"] = "pill".into();
    let row = |number| json!({"user": format!("u{number}"), "settings": {"time_zone": "UTC"}, "reminder": reminder});
    let rows = Vec::from_iter((0..150).map(row));
    assert_eq!(app.post("/v1/import", json!({"rows": rows})).await.ok()["errors"], json!([]));
    app.advance_to("2027-01-15T09:00:02Z").await;
    assert_eq!(app.heard("backend", "delivery.undelivered").len(), 150);
    assert!(app.expo.pushes()[0].at < instant(NINE) + Duration::from_millis(100));
    app.seconds(600).await;
    assert_eq!(app.requests("backend").len(), 150);
}

#[tokio::test(start_paused = true)]
async fn an_answer_tells_when_the_dose_was_really_taken() {
    let app = with_a_patient().await;
    app.advance_to("2027-01-15T09:30:00Z").await;
    let times = ["2027-01-15T09:05:00Z", "2027-01-15T09:10:00Z", "2027-01-15T09:20:00Z"];
    for at in &times[..2] {
        answer(&app, PILL, "done", json!({"at": at})).await;
    }
    app.post("/v1/users/ada/reminders/pill/log", json!({"at": times[2]})).await.ok();
    app.seconds(2).await;
    assert_eq!(fields(app.heard("backend", "delivery.answered"), "at"), json!(times));
}

pub async fn add_caregivers(app: &App) {
    for caregiver in ["daughter", "neighbour"] {
        app.register(caregiver, caregiver).await;
    }
    let escalate = json!({"after_minutes": 20, "to": ["daughter", "neighbour"], "title": "Her pill is overdue"});
    app.patch("/v1/users/ada/reminders/pill", json!({"escalate": escalate})).await.ok();
}

#[tokio::test(start_paused = true)]
async fn an_escalation_is_told_once_and_a_waiting_one_forgets_an_erased_caregiver() {
    let app = with_a_patient().await;
    app.subscribe("broken", &["delivery.escalated"]).await;
    app.behave("broken", Behaviour::BROKEN);
    add_caregivers(&app).await;
    app.advance_to("2027-01-15T09:20:02Z").await;
    assert_eq!(app.requests("backend").len(), 1);
    answer(&app, PILL, "done", json!({})).await;
    let mut heard = app.heard("backend", "delivery.escalated");
    heard[0]["to"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(fields(heard.clone(), "delivery"), json!([PILL]));
    assert_eq!(fields(heard, "to"), json!([["daughter", "neighbour"]]));

    app.delete("/v1/users/neighbour").await.ok();
    app.seconds(10).await;
    app.behave("broken", Behaviour::WORKING);
    app.seconds(120).await;
    assert_eq!(app.requests("broken").pop().unwrap().json()["data"]["to"], json!(["daughter"]));
    assert!(app.failures("broken").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_finished_broadcast_is_told_with_its_counts_and_a_cancelled_one_is_not() {
    let app = with_a_patient().await;
    app.lose("ben").await;
    let mut news = json!({"audience": {"all": true}, "category": "custom", "title": "Recalled"});
    let id = app.post("/v1/broadcasts", news.clone()).await.ok()["id"].take();
    news["send_at"] = NINE.into();
    let later = app.post("/v1/broadcasts", news).await.ok()["id"].take();
    app.post(&format!("/v1/broadcasts/{}/cancel", later.as_str().unwrap()), json!({})).await.ok();
    app.seconds(900).await;
    let counts = json!({"pending": 0, "success": 1, "failed": 0, "is_missed": 1, "skipped": 0, "unknown": 0});
    assert_eq!(app.heard("backend", "broadcast.finished"), [json!({"broadcast": id, "counts": counts})]);
}
