//! Bodies that are too large or too deep, on every route that reads one.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::body::{Body, Bytes};
use futures::{StreamExt, stream};
use http::Request;
use serde_json::json;
use tasan_platform::http::MAX_BODY_BYTES;
use tasan_tests::TestApp;
use tower::ServiceExt;

const START: &str = "2027-01-15T07:00:00Z";

/// Requests with no body yet, whose ids are all valid.
async fn each_route_with_a_body(app: &TestApp) -> Vec<http::request::Builder> {
    app.put("/v1/users/user", json!({"time_zone": "UTC"})).await.ok();
    let mut requests = Vec::new();
    for (template, operations) in app.get("/openapi.json").await.ok()["paths"].as_object().unwrap() {
        let path = template.replace("deliveries/{id}", "deliveries/20270115T0900.r.pill");
        let path = path.replace("{version}", "1");
        let path = path.replace("{endpoint}", "teams").replace("{device}", "0123456789abcdef").replace(['{', '}'], "");
        for (method, _) in operations.as_object().unwrap().iter().filter(|(_, it)| it.get("requestBody").is_some()) {
            let request = Request::builder().method(method.to_uppercase().as_str()).uri(&path);
            requests.push(request.header("authorization", format!("Bearer {}", app.api_key)));
        }
    }
    assert!(requests.len() >= 15, "only {} routes take a body", requests.len());
    requests
}

#[tokio::test(start_paused = true)]
async fn an_endless_body_is_refused_once_it_passes_the_limit() {
    static CHUNK: [u8; 1 << 16] = [b' '; 1 << 16];
    let app = TestApp::at(START).await;
    for request in each_route_with_a_body(&app).await {
        let (route, read) = (format!("{:?}", request.uri_ref()), Arc::new(AtomicUsize::new(0)));
        let counter = read.clone();
        let body = stream::repeat_with(move || {
            counter.fetch_add(CHUNK.len(), Ordering::Relaxed);
            Ok::<_, std::io::Error>(Bytes::from_static(&CHUNK))
        });
        let answer = app.router.clone().oneshot(request.body(Body::from_stream(body.take(1000))).unwrap()).await;
        assert_eq!(answer.unwrap().status(), 413, "{route}");
        assert!(read.load(Ordering::Relaxed) <= MAX_BODY_BYTES + CHUNK.len(), "{route}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_deeply_nested_body_is_refused_wherever_the_nesting_is() {
    let app = TestApp::at(START).await;
    let deep = format!("{}1{}", r#"{"a":["#.repeat(20_000), "]}".repeat(20_000));
    for field in ["data", "rules", "value", "schedule"] {
        for request in each_route_with_a_body(&app).await {
            let route = format!("{:?} in `{field}`", request.uri_ref());
            let answer = app.send(request.body(format!(r#"{{"{field}": {{"a": {deep}}}}}"#)).unwrap()).await;
            assert!((400..500).contains(&answer.status), "{route}: {}", answer.status);
        }
    }
    let request = Request::post("/v1/import").header("authorization", format!("Bearer {}", app.api_key));
    let rows = format!(r#"{{"rows": [{{"user": "a", "settings": {deep}}}, {{"user": "user", "settings": {{}}}}]}}"#);
    let report = app.send(request.body(rows).unwrap()).await.ok();
    assert_eq!((&report["imported"], &report["errors"][0]["row"]), (&json!(1), &json!(0)));
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_body_resets_nothing() {
    let app = TestApp::at(START).await;
    app.put("/v1/categories/meal", json!({"daily_cap": 3})).await.ok();
    for path in ["/v1/categories/meal", "/v1/teams/policy"] {
        app.request("PUT", path, &[], None).await.assert_problem(400, "request: expected a JSON object");
    }
    assert_eq!(app.get("/v1/categories/meal").await.ok()["daily_cap"], 3);
}
