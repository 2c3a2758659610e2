use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tasan_local::Halves;
use tasan_platform::{Queue, Secret, lock};

use crate::backend::{App, Behaviour, START};

#[tokio::test(start_paused = true)]
async fn either_half_serves_endpoints_and_shows_a_secret_once() {
    for halves in [Halves::Both, Halves::Reminders, Halves::Teams] {
        let app = App::with(START, |options| options.halves = halves).await;
        assert!(app.subscribe("backend", &["*"]).await.starts_with("whsec_"));
        let shown = json!({
            "id": "backend", "url": "https://backend.invalid/events", "events": ["*"], "format": "json",
            "updated_by": "dev", "failing": null,
        });
        assert_eq!(app.get("/v1/endpoints/backend").await.ok(), shown);
        assert_eq!(app.put("/v1/endpoints/backend", shown.clone()).await.ok(), shown);
        assert_eq!(app.get("/v1/endpoints").await.items(), [shown]);
        assert_eq!(app.post("/v1/endpoints/backend/replay", json!({})).await.status, 202);

        for _ in 0..2 {
            assert_eq!(app.delete("/v1/endpoints/backend").await.status, 204);
        }
        app.get("/v1/endpoints/backend").await.assert_problem(404, "no such endpoint");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_endpoint_is_refused_with_its_cause() {
    let app = App::new().await;
    let refusals = [
        ("url", json!("http://backend.invalid/"), "url: must start with https://"),
        ("url", json!("backend"), "url: not a URL"),
        ("url", json!("https://ada:word@backend.invalid/"), "url: cannot hold a name"),
        ("url", json!("https://backend.invalid/#top"), "url: cannot hold a #"),
        ("url", json!(format!("https://backend.invalid/{}", "a".repeat(3000))), "url: longer"),
        ("events", json!([]), "events: give 1 to"),
        ("events", json!(["delivery.answerd"]), "`delivery.answerd` names no event"),
        ("events", json!(["deliv*"]), "names no event"),
        ("format", json!("slack"), "format"),
        ("secret", json!("whsec_mine"), "unknown field"),
        ("id", json!("other"), "id: differs"),
    ];
    let good = json!({"url": "https://backend.invalid/", "events": ["delivery.*"]});
    for (field, value, cause) in refusals {
        let mut body = good.clone();
        body[field] = value;
        app.put("/v1/endpoints/backend", body).await.assert_problem(400, cause);
    }
    app.put("/v1/endpoints/a%20b", good.clone()).await.assert_problem(400, "id: a name has");
    assert_eq!(app.get("/v1/endpoints").await.items(), [Value::Null; 0]);

    for number in 0..10 {
        app.subscribe(&format!("e{number}"), &["*"]).await;
    }
    app.put("/v1/endpoints/backend", good.clone()).await.assert_problem(409, "at most 10");
    app.put("/v1/endpoints/e0", good).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_key_of_one_half_gets_at_no_events_of_the_other() {
    let key = |name: &str| format!("{name}-key-0123456789abcdef");
    let keys = json!({"backend:reminders": key("backend"), "it:teams": key("it"), "viewer:read": key("viewer")});
    let app = App::with(START, |options| drop(options.secrets.insert(Secret::ApiKeys, keys.to_string().into()))).await;
    let call = async |name: &str, method: &str, path: &str, events: Option<&str>| {
        let body = events.map(|events| json!({"url": "https://backend.invalid/?sig=word", "events": [events]}));
        let (path, bearer) = (format!("/v1/endpoints{path}"), format!("Bearer {}", key(name)));
        app.request(method, &path, &[("authorization", &bearer)], body).await
    };
    call("it", "PUT", "/doses", Some("*")).await.assert_problem(403, "scope `reminders`");
    call("backend", "PUT", "/doses", Some("team.*")).await.assert_problem(403, "scope `teams`");
    call("backend", "PUT", "/doses", Some("delivery.*")).await.ok();

    call("it", "PUT", "/doses", Some("team.*")).await.assert_problem(403, "scope `reminders`");
    let routes = [
        ("GET", ""),
        ("DELETE", ""),
        ("GET", "/failures"),
        ("POST", "/test"),
        ("POST", "/rotate"),
        ("POST", "/replay"),
    ];
    for (method, rest) in routes {
        call("it", method, &format!("/doses{rest}"), None).await.assert_problem(403, "scope `reminders`");
    }
    assert_eq!(call("it", "GET", "", None).await.items().len(), 0);
    assert_eq!(call("viewer", "GET", "", None).await.items()[0]["url"], "https://backend.invalid/…");
    assert_eq!(call("backend", "GET", "", None).await.items()[0]["url"], "https://backend.invalid/?sig=word");
}

#[tokio::test(start_paused = true)]
async fn a_test_says_how_it_went_and_follows_no_redirect() {
    let app = App::new().await;
    app.subscribe("backend", &["user.*"]).await;
    let result = app.post("/v1/endpoints/backend/test", json!({})).await.ok();
    assert_eq!(result, json!({"id": app.requests("backend")[0].id(), "delivered": true, "error": null}));
    assert_eq!(app.heard("backend", "endpoint.test"), [json!({"endpoint": "backend"})]);

    let header = Some(("location", "https://elsewhere.invalid/"));
    app.behave("backend", Behaviour { status: 307, header, ..Behaviour::WORKING });
    let result = app.post("/v1/endpoints/backend/test", json!({})).await.ok();
    assert_eq!(result["error"], "it answered 307, and redirects are not followed");
    app.seconds(600).await;
    assert_eq!((app.requests("backend").len(), app.requests("elsewhere").len()), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_gets_what_it_asked_for_from_the_reply_on() {
    let app = App::new().await;
    app.subscribe("doses", &["delivery.*"]).await;
    // This leaves `register` with a fresh memory of who wants what.
    app.lose("ada").await;
    app.subscribe("phones", &["user.unreachable"]).await;
    app.subscribe("everything", &["*"]).await;
    app.lose("ben").await;
    app.subscribe("late", &["*"]).await;
    app.lose("cem").await;
    app.seconds(2).await;
    assert_eq!(app.heard("phones", "user.unreachable"), [json!({"user": "ben"}), json!({"user": "cem"})]);
    assert_eq!(app.heard("late", "user.unreachable"), [json!({"user": "cem"})]);
    assert_eq!(app.requests("phones")[0].id(), app.requests("everything")[0].id());
    assert!(app.requests("doses").is_empty());
}

#[tokio::test(start_paused = true)]
async fn without_an_endpoint_nothing_is_stored_or_queued_and_with_events_off_nothing_is_read() {
    let mut used = Vec::new();
    for events in [false, true] {
        let watched = Arc::new(Mutex::new(Vec::new()));
        let names = watched.clone();
        let app = App::with(START, |options| {
            options.events = events;
            options.on_event = Some(Arc::new(move |event| lock(&names).push(event.kind.name())));
        })
        .await;
        for user in ["ada", "ben", "cem"] {
            app.lose(user).await;
        }
        app.seconds(120).await;
        let usage = app.usage.take();
        used.push((usage.values().map(|it| it.write_units).sum::<f64>(), usage["dynamodb:GetItem"].requests));
        assert!(app.queues.sent().iter().all(|sent| !matches!(sent.queue, Queue::Events | Queue::EventsSlow)));
        assert_eq!(*lock(&watched), ["user.unreachable"; 3]);
        if !events {
            let body = json!({"url": "https://backend.invalid/", "events": ["*"]});
            app.put("/v1/endpoints/backend", body).await.assert_problem(409, "Events=enabled");
        }
    }
    assert_eq!(used[1], (used[0].0, used[0].1 + 1));
}
