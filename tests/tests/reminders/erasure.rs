use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::json;
use tasan_local::{Call, Hook, Invocation, Outside, Reply, topology::TABLE};
use tasan_reminders::domain::UserId;

use crate::support::*;

/// Scans the table beside the next call, since the product itself has no way to.
#[derive(Default)]
struct Scan(Mutex<String>);

#[async_trait]
impl Hook for Scan {
    async fn around(&self, _: &Invocation, call: Call, outside: &Outside) -> Reply {
        let body = json!({"TableName": TABLE}).to_string().into();
        let items = outside.perform(Call::Table { operation: "Scan".into(), body }).await.unwrap().into_body();
        *self.0.lock().unwrap() = String::from_utf8(items.into()).unwrap();
        outside.perform(call).await
    }
}

pub async fn traces_of(app: &App, user: &str) -> usize {
    let scan = Arc::new(Scan::default());
    app.set_hook(Some(scan.clone()));
    app.get("/v1/sending").await.ok();
    app.set_hook(None);
    let table = scan.0.lock().unwrap();
    table.matches(user).count() + table.matches(user.parse::<UserId>().unwrap().key().as_str()).count()
}

#[tokio::test(start_paused = true)]
async fn erasure_leaves_nothing_that_names_the_user() {
    let app = App::new().await;
    app.put("/v1/categories/medication", json!({"daily_cap": 5})).await.ok();
    app.patient("adalovelace").await;
    app.remind("adalovelace", "pill", daily("medication", &["09:00", "21:00"])).await;
    app.until(5).await;
    app.respond("adalovelace", PILL, "snooze", json!({"minutes": 600})).await;
    let later = json!({"category": "meal", "title": "Later", "send_at": "2027-02-01T10:00:00Z"});
    app.request("POST", "/v1/users/adalovelace/notifications", &[("idempotency-key", "k")], Some(later)).await.ok();
    assert!(traces_of(&app, "adalovelace").await > 10);
    assert_eq!(app.delete("/v1/users/adalovelace").await.status, 204);
    app.get("/v1/users/adalovelace/deliveries").await.assert_problem(404, "no such user");
    app.advance(seconds(5)).await;
    assert_eq!(traces_of(&app, "adalovelace").await, 0);
}

#[tokio::test(start_paused = true)]
async fn erasure_holds_at_every_moment_of_a_send() {
    for millis in [400, 450, 990, 1000, 2000] {
        let app = App::new().await;
        app.expo.set_latency(seconds(3));
        app.patient("adalovelace").await;
        app.until(-1).await;
        app.advance(std::time::Duration::from_millis(millis)).await;
        app.delete("/v1/users/adalovelace").await.ok();
        app.until(1200).await;
        assert_eq!(traces_of(&app, "adalovelace").await, 0, "erased {millis} ms into the last second");
    }
}

#[tokio::test(start_paused = true)]
async fn a_user_who_signs_up_again_at_once_keeps_the_new_data() {
    let app = App::new().await;
    app.patient("ada").await;
    app.notify("ada", json!({"title": "Old", "send_at": NINE})).await;
    app.until(-60).await;
    app.delete("/v1/users/ada").await.ok();
    app.patient("ada").await;
    app.until(600).await;
    assert_eq!(app.outcomes("ada").await, ["success"]);
    assert_eq!(app.inbox("ada").iter().map(|push| &push.title).collect::<Vec<_>>(), ["Time for it"]);
}

#[tokio::test(start_paused = true)]
async fn erasure_during_a_hold_leaves_nothing() {
    let app = App::new().await;
    app.patient("adalovelace").await;
    app.put("/v1/sending", json!({"mode": "hold"})).await.ok();
    app.until(1200).await;
    assert_eq!(app.delete("/v1/users/adalovelace").await.status, 204);
    app.advance(seconds(5)).await;
    assert_eq!(traces_of(&app, "adalovelace").await, 0);
}
