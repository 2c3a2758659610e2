//! One push to many users: once each, by their preferences, and resumed after a crash.

use std::sync::Arc;

use serde_json::{Value, json};
use tasan_local::{Call, Function, Hook, Invocation, Outside, Reply};

use crate::{erasure::traces_of, support::*};

fn news(more: Value) -> Value {
    with(json!({"audience": {"all": true}, "category": "custom", "title": "Recalled"}), more)
}

async fn send(app: &App, more: Value) -> String {
    let answer = app.post("/v1/broadcasts", news(more)).await;
    assert_eq!(answer.status, 202, "{}", answer.json);
    answer.json["id"].as_str().unwrap().into()
}

/// The state, and the counts that are not zero.
async fn progress(app: &App, id: &str) -> Value {
    let mut shown = app.get(&format!("/v1/broadcasts/{id}")).await.ok();
    shown["counts"].as_object_mut().unwrap().retain(|_, count| *count != 0);
    json!([shown["state"], shown["counts"]])
}

#[tokio::test(start_paused = true)]
async fn each_user_gets_it_once_in_their_language_and_its_text_is_stored_once() {
    let app = App::new().await;
    let users = app.patients(120, 1).await;
    let locales = json!({"en": {"title": "{{ lot }}"}, "fi": {"title": "Erä {{ lot }}"}});
    app.put("/v1/templates/recall", json!({"fallback": "en", "locales": locales})).await.ok();
    app.wish("u1", json!({"locale": "fi"})).await;
    app.wish("u2", json!({"muted": ["custom"]})).await;
    let body = news(json!({"title": null, "template": "recall", "vars": {"lot": "LOT-77"}}));
    assert_eq!(
        app.post("/v1/broadcasts", with(body.clone(), json!({"dry_run": true}))).await.ok(),
        json!({"recipients": 120})
    );

    let (began, post) =
        (app.now(), || app.request("POST", "/v1/broadcasts", &[("idempotency-key", "k")], Some(body.clone())));
    let id = post().await.ok()["id"].take();
    assert_eq!(post().await.ok()["id"], id);
    app.advance(seconds(40)).await;
    assert!(app.expo.pushes()[0].at < began + seconds(1));
    assert!(users.iter().all(|user| app.inbox(user).len() == usize::from(user != "u2")));
    assert_eq!([&app.inbox("u0")[0].title, &app.inbox("u1")[0].title], ["LOT-77", "Erä LOT-77"]);
    assert_eq!(progress(&app, id.as_str().unwrap()).await, json!(["finished", {"success": 119, "skipped": 1}]));
    assert_eq!((traces_of(&app, "LOT-77").await, app.get("/v1/broadcasts").await.items().len()), (1, 1));
    assert_eq!(app.list("u1", "inbox").await[0]["title"], "Erä LOT-77");

    app.respond("u0", id.as_str().unwrap(), "snooze", json!({"minutes": 1})).await;
    app.advance(seconds(65)).await;
    assert_eq!(app.inbox("u0")[1].title, "LOT-77");
}

#[tokio::test(start_paused = true)]
async fn a_recall_reaches_a_tag_although_its_category_is_muted() {
    let app = App::new().await;
    app.patients(3, 1).await;
    app.put("/v1/categories/recall", json!({"ignores_mute": true})).await.ok();
    app.wish("u0", json!({"muted": ["recall"]})).await;
    for (user, tag) in [("u0", "insulin"), ("u1", "aspirin")] {
        app.put(&format!("/v1/users/{user}/tags"), json!({"tags": [tag]})).await.ok();
    }
    let id =
        send(&app, json!({"audience": {"tag": "insulin"}, "category": "recall", "send_at": "2027-01-15T07:30:00Z"}))
            .await;
    app.until(29 * 60).await;
    assert_eq!(progress(&app, &id).await, json!(["scheduled", {}]));
    app.until(31 * 60).await;
    assert_eq!(app.arrivals("u0"), [NINE, "2027-01-15T07:30:00Z"]);
    assert_eq!(progress(&app, &id).await, json!(["finished", {"success": 1}]));
    app.post(&format!("/v1/broadcasts/{id}/cancel"), json!({})).await.assert_problem(409, "finished");
    for audience in [json!({}), json!({"all": false}), json!({"all": true, "tag": "insulin"})] {
        app.post("/v1/broadcasts", news(json!({"audience": audience}))).await.assert_problem(400, "audience");
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_sending_while_a_push_waits_and_cancelling_stops_that_push_too() {
    let app = App::new().await;
    for user in ["awake", "asleep"] {
        app.register(user, user).await;
    }
    app.wish("asleep", json!({"quiet_hours": {"from": "08:00", "to": "09:00"}})).await;
    let (started, scheduled) = (send(&app, json!({})).await, send(&app, json!({"send_at": NINE})).await);
    app.until(-60).await;
    assert_eq!(progress(&app, &started).await, json!(["sending", {"success": 1, "pending": 1}]));
    for id in [&started, &scheduled] {
        app.post(&format!("/v1/broadcasts/{id}/cancel"), json!({})).await.ok();
    }
    app.until(60).await;
    assert_eq!((app.expo.pushes().len(), app.outcomes("asleep").await), (1, vec!["skipped: cancelled".to_owned()]));
    assert_eq!(progress(&app, &started).await, json!(["cancelled", {"success": 1, "skipped": 1}]));

    let new = App::at(&app.now().to_string()).await;
    new.copy_from(&app).await;
    assert_eq!(progress(&new, &started).await, progress(&app, &started).await);
    assert_eq!(new.list("awake", "inbox").await[0]["title"], "Recalled");
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_call_neither_stops_it_nor_repeats_a_push() {
    for nth in 0.. {
        let app = App::with("2027-01-15T06:50:00Z", |options| options.recurring = false).await;
        app.register("ada", "ada").await;
        let crash = CrashAfter::set(&app, Function::Dispatch, nth);
        let id = send(&app, json!({})).await;
        app.advance(minutes(6)).await;
        let (outcomes, pushes) = (app.outcomes("ada").await, app.inbox("ada").len());
        let is_in_doubt = outcomes == ["unknown: interrupted"] && pushes <= 1;
        assert!(is_in_doubt || (outcomes == ["success"] && pushes == 1), "{outcomes:?}, {pushes} after call {nth}");
        assert_eq!(progress(&app, &id).await[0], "finished", "after call {nth}");
        if !crash.has_struck() {
            return assert!(nth > 20);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_sweep_resumes_a_broadcast_whose_message_was_lost() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    app.put("/v1/categories/recall", json!({})).await.ok();
    app.set_hook(Some(Arc::new(LosesMessages)));
    let id = send(&app, json!({"category": "recall"})).await;
    app.set_hook(None);
    app.delete("/v1/categories/recall").await.assert_problem(409, &id);
    app.until(60).await;
    assert_eq!(progress(&app, &id).await, json!(["finished", {"success": 1}]));
}

struct LosesMessages;

#[async_trait::async_trait]
impl Hook for LosesMessages {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        let is_lost = invocation.function == Function::Api && matches!(call, Call::Queue { .. });
        if is_lost { Ok(Default::default()) } else { outside.perform(call).await }
    }
}
