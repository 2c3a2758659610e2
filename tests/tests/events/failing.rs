//! Endpoints that fail, hang or are slow.

use std::{collections::BTreeSet, time::Duration};

use jiff::SignedDuration;
use serde_json::{Value, json};
use tasan_platform::{digest, table::Query};

use crate::backend::{App, Behaviour};

async fn with(behaviour: Behaviour) -> App {
    let app = App::new().await;
    app.subscribe("backend", &["*"]).await;
    app.behave("backend", behaviour);
    app
}

#[tokio::test(start_paused = true)]
async fn a_failing_endpoint_is_retried_for_a_day_alarms_and_can_be_replayed() {
    let app = with(Behaviour::BROKEN).await;
    app.lose("ada").await;
    app.seconds(60).await;
    assert_eq!(app.metric("EventsFailing"), 0, "a restart wakes nobody");
    app.seconds(240).await;
    assert!(app.metric("EventsFailing") > 0);
    assert_eq!(app.get("/v1/endpoints/backend").await.ok()["failing"]["error"], "it answered 500");

    app.advance(Duration::from_hours(30)).await;
    let requests = app.requests("backend");
    let lasted = requests.last().unwrap().at.duration_since(requests[0].at);
    assert!((23..=25).contains(&lasted.as_hours()) && (30..60).contains(&requests.len()), "{lasted}");
    let failure = app.failures("backend").await.remove(0);
    assert_eq!((&failure["id"], &failure["attempts"]), (&json!(requests[0].id()), &json!(requests.len())));
    assert_eq!((&failure["data"], &failure["next_attempt_at"]), (&json!({"user": "ada"}), &Value::Null));

    app.behave("backend", Behaviour::WORKING);
    app.post("/v1/endpoints/backend/replay", json!({})).await.ok();
    app.seconds(2).await;
    assert_eq!(
        (app.requests("backend").len(), app.heard("backend", "user.unreachable").len()),
        (requests.len() + 1, 1)
    );
    assert!(app.failures("backend").await.is_empty());
    assert_eq!(app.get("/v1/endpoints/backend").await.ok()["failing"], Value::Null);
}

#[tokio::test(start_paused = true)]
async fn failures_are_listed_newest_first_and_a_replay_does_not_multiply_their_retries() {
    let app = with(Behaviour { status: 429, header: Some(("retry-after", "1800")), ..Behaviour::BROKEN }).await;
    for number in 0..9 {
        app.lose(&format!("u{number}")).await;
        app.seconds(1).await;
    }
    let (mut users, mut cursor) = (String::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = app.get(&format!("/v1/endpoints/backend/failures?limit=2&cursor={after}")).await;
        cursor = page.json["next"].as_str().map(str::to_owned);
        users.extend(page.items().iter().map(|item| item["data"]["user"].as_str().unwrap()));
    }
    assert_eq!(users, "u8u7u6u5u4u3u2u1u0");

    app.seconds(600).await;
    assert_eq!(app.requests("backend").len(), 9);
    app.post("/v1/endpoints/backend/replay", json!({})).await.ok();
    app.seconds(1790).await;
    assert_eq!(app.requests("backend").len(), 18);
    app.behave("backend", Behaviour::WORKING);
    app.seconds(3600).await;
    assert_eq!(app.requests("backend").len(), 27);
}

#[tokio::test(start_paused = true)]
async fn endpoints_that_hang_delay_no_other_and_lose_nothing() {
    const EVENTS: usize = 60;
    let app = with(Behaviour::WORKING).await;
    let hanging = ["h1", "h2", "h3"];
    for endpoint in hanging {
        app.subscribe(endpoint, &["*"]).await;
        app.behave(endpoint, Behaviour::HANGING);
    }
    for number in 0..EVENTS {
        app.lose(&format!("u{number}")).await;
        app.advance(Duration::from_millis(100)).await;
    }
    app.seconds(60).await;
    assert_eq!(app.requests("backend").len(), EVENTS);
    for request in app.requests("backend") {
        let late = request.at.duration_since(request.json()["timestamp"].as_str().unwrap().parse().unwrap());
        assert!(late < SignedDuration::from_secs(2), "{late}");
    }

    let healed_at = app.now();
    hanging.iter().for_each(|endpoint| app.behave(endpoint, Behaviour::WORKING));
    app.seconds(600).await;
    for endpoint in hanging {
        let requests = app.requests(endpoint);
        let taken = requests.iter().filter(|request| request.at >= healed_at).map(|request| request.id());
        assert_eq!(BTreeSet::from_iter(taken).len(), EVENTS);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_endpoint_is_waited_for_and_gets_each_event_once() {
    let app = with(Behaviour { latency: Duration::from_secs(8), ..Behaviour::WORKING }).await;
    for number in 0..5 {
        app.lose(&format!("u{number}")).await;
        app.seconds(2).await;
        assert_eq!(app.requests("backend").len(), number + 1);
    }
    app.seconds(600).await;
    assert_eq!((app.requests("backend").len(), app.metric("EventsSent")), (5, 5));
}

/// The events that are stored among a user's items.
async fn stored_for(app: &App, user: &str) -> usize {
    let query = Query::partition(format!("user#{}", digest::of(&[user])), 100).prefixed("webhook#");
    app.platform.table.query(&query, None).await.unwrap().rows.len()
}

#[tokio::test(start_paused = true)]
async fn erasing_a_user_or_deleting_the_endpoint_leaves_no_event() {
    let app = with(Behaviour::BROKEN).await;
    app.lose("ada").await;
    app.lose("ben").await;
    app.seconds(3600).await;
    app.post("/v1/users/ada/export", json!({})).await.ok();
    app.delete("/v1/users/ada").await.ok();
    app.seconds(10).await;
    assert_eq!((stored_for(&app, "ada").await, stored_for(&app, "ben").await), (0, 1));

    app.delete("/v1/endpoints/backend").await.ok();
    let before = app.requests("backend").len();
    app.subscribe("backend", &["*"]).await;
    assert_eq!(stored_for(&app, "ben").await, 0);
    app.seconds(2 * 3600).await;
    assert_eq!(app.requests("backend").len(), before);
}
