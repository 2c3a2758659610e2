//! Which queue a reminder takes, and the heartbeat that shows each queue to work.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tasan_local::{Call, Function, Hook, Invocation, Outside, Reply};
use tasan_platform::{Queue, TransportError};

use crate::support::*;

/// The queues that have had a page of jobs, in order.
fn queues_used(app: &App) -> Vec<Queue> {
    let pages = app.queues.sent().into_iter().filter(|queued| queued.message.body.contains("page"));
    pages.map(|queued| queued.queue).collect()
}

#[tokio::test(start_paused = true)]
async fn each_priority_has_its_queue_and_a_job_sends_only_its_own() {
    let app = App::new().await;
    app.put("/v1/categories/hydration", json!({"priority": "low"})).await.ok();
    app.register("ada", "ada").await;
    for category in ["hydration", "meal", "medication", "safety"] {
        app.remind("ada", category, daily(category, &["09:00"])).await;
    }
    app.until(5).await;
    assert_eq!(app.arrivals("ada"), [NINE; 4]);
    assert_eq!(queues_used(&app), [Queue::Urgent, Queue::High, Queue::Normal, Queue::Low]);
}

struct DocumentsCannotBeWritten;

#[async_trait]
impl Hook for DocumentsCannotBeWritten {
    async fn around(&self, _: &Invocation, call: Call, outside: &Outside) -> Reply {
        match &call {
            Call::Table { body, .. } if String::from_utf8_lossy(body).contains("preferences") => {
                Err(TransportError::NotSent)
            }
            _ => outside.perform(call).await,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_save_leaves_a_safety_reminder_on_the_urgent_queue() {
    let app = App::at("2027-01-15T04:00:00Z").await;
    app.register("ada", "ada").await;
    app.remind("ada", "check", daily("safety", &["09:00"])).await;
    app.until(-600).await;
    app.set_hook(Some(Arc::new(DocumentsCannotBeWritten)));
    assert_eq!(app.put("/v1/users/ada/reminders/check", daily("meal", &["09:00"])).await.status, 503);
    app.set_hook(None);
    app.until(5).await;
    assert_eq!((queues_used(&app), app.inbox("ada").len()), (vec![Queue::Urgent], 1));
}

#[tokio::test(start_paused = true)]
async fn the_heartbeats_stop_when_dispatch_does() {
    let app = App::new().await;
    app.until(60).await;
    app.stop(&[Function::Dispatch]);
    app.until(900).await;
    let heartbeats = app.get("/v1/health").await.ok()["heartbeats"].take();
    for queue in ["urgent", "high", "normal", "low"] {
        assert!(heartbeats[queue].as_str().unwrap().starts_with("2027-01-15T07:00:0"), "{heartbeats}");
    }
    assert_eq!(app.metric("HeartbeatUrgent"), 3);
}

#[tokio::test(start_paused = true)]
async fn a_test_push_is_outside_the_daily_cap() {
    let app = App::new().await;
    app.put("/v1/categories/medication", json!({"daily_cap": 1})).await.ok();
    app.patient("ada").await;
    app.notify("ada", json!({"test": true})).await;
    app.until(5).await;
    app.notify("ada", json!({"test": true})).await;
    app.until(10).await;
    assert_eq!(app.outcomes("ada").await, ["success"; 3]);
}
