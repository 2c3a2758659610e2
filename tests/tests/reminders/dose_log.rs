//! Adherence and the inbox.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn adherence_counts_a_dose_once_with_its_repeats_snoozes_and_moves() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let pill = |times| with(daily("medication", times), json!({"repeat": {"every_minutes": 2, "times": 1}}));
    app.remind("ada", "pill", pill(&["09:00", "09:30", "10:00"])).await;
    app.remind("ada", "spray", with(daily("medication", &[]), json!({"schedule": {"as_needed": true}}))).await;
    app.until(130).await;
    let done = app.respond("ada", &format!("{PILL}~1"), "done", json!({"at": "2027-01-15T07:01:00Z"})).await;
    assert_eq!(done["taken_at"], "2027-01-15T07:01:00Z");
    app.remind("ada", "pill", pill(&["09:10", "09:30", "10:00"])).await;
    for _ in 0..2 {
        app.post("/v1/users/ada/reminders/spray/log", json!({"at": NINE})).await.ok();
    }
    app.until(31 * 60).await;
    app.respond("ada", "20270115T0930.r.pill", "snooze", json!({"minutes": 5})).await;
    app.respond("ada", "20270115T1000.r.pill", "skip", json!({})).await;
    app.until(61 * 60).await;

    let row = |name, [due, done, skipped, unanswered, logged]: [u8; 5]| json!({"reminder": name, "due": due, "done": done, "skipped": skipped, "unanswered": unanswered, "logged": logged});
    assert_eq!(app.list("ada", "adherence").await, [row("pill", [3, 1, 1, 1, 0]), row("spray", [0, 0, 0, 0, 1])]);
    let part = app.list("ada", "adherence?from=2027-01-15T07:30:00Z&to=2027-01-15T08:00:00Z").await;
    assert_eq!(part, [row("pill", [1, 0, 0, 1, 0]), row("spray", [0; 5])]);
    assert!(app.get("/v1/deliveries").await.items().iter().all(|it| it["reason"] != "logged"));
}

#[tokio::test(start_paused = true)]
async fn the_inbox_has_the_text_of_each_dose_and_any_response_makes_it_read() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let locales = json!({"en": {"title": "Take {{ drug }}"}, "fi": {"title": "Ota {{ drug }}"}});
    app.put("/v1/templates/pill", json!({"fallback": "en", "locales": locales})).await.ok();
    let reminder = json!({"category": "medication", "template": "pill", "vars": {"drug": "aspirin"}, "url": "app://pill",
                          "schedule": {"times": ["09:00"]}, "repeat": {"every_minutes": 2, "times": 1}});
    app.remind("ada", "pill", reminder).await;
    app.remind("ada", "lunch", daily("meal", &["09:00"])).await;
    app.wish("ada", json!({"locale": "fi", "discreet": true, "muted": ["meal"]})).await;
    app.notify("ada", json!({"send_at": "2027-01-15T09:00:00Z"})).await;
    app.until(130).await;
    app.notify("ada", json!({"title": "Results", "data": {"lab": 7}})).await;
    app.until(140).await;

    let shown = |items: Vec<Value>| {
        Value::from_iter(items.iter().map(|it| json!([it["title"], it["url"], it["data"], it["read"]])))
    };
    let results = json!(["Results", null, {"lab": 7}, false]);
    assert_eq!(shown(app.list("ada", "inbox").await), json!([results, ["Ota aspirin", "app://pill", {}, false]]));
    app.respond("ada", &format!("{PILL}~1"), "opened", json!({})).await;
    assert_eq!(shown(app.list("ada", "inbox?unread=true").await), json!([results]));
    let first = app.get("/v1/users/ada/inbox?limit=1").await.ok();
    assert_eq!(
        app.list("ada", &format!("inbox?cursor={}", first["next"].as_str().unwrap())).await[0]["delivery"],
        PILL
    );
}
