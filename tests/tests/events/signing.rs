//! Signatures, judged by the Standard Webhooks project's own library.

use serde_json::json;
use standardwebhooks::Webhook;
use tasan_platform::Clock;

use crate::backend::{App, Behaviour, Received};

/// The library compares a request's time with the machine's, and allows five minutes.
async fn app_in_the_present() -> App {
    App::with(&Clock::system().now().to_string(), |_| {}).await
}

fn verifies(secret: &str, request: &Received) -> bool {
    Webhook::new(secret).unwrap().verify(&request.body, &request.headers).is_ok()
}

#[tokio::test(start_paused = true)]
async fn every_attempt_is_signed_afresh_with_its_own_endpoints_secret() {
    let app = app_in_the_present().await;
    let (secret, other) = (app.subscribe("backend", &["*"]).await, app.subscribe("other", &["*"]).await);
    app.behave("backend", Behaviour::BROKEN);
    app.lose("ada").await;
    app.seconds(2).await;
    app.behave("backend", Behaviour::WORKING);
    app.seconds(10).await;

    let [first, second] = &app.requests("backend")[..] else { panic!("not two requests") };
    assert_eq!((first.id(), &first.body), (second.id(), &second.body));
    for request in [first, second] {
        assert_eq!(request.headers["webhook-timestamp"], request.at.as_second().to_string());
        assert!(verifies(&secret, request) && !verifies(&other, request));
    }
    let altered = String::from_utf8_lossy(&first.body).replace("ada", "ben").into();
    assert!(!verifies(&secret, &Received { body: altered, ..first.clone() }));
}

#[tokio::test(start_paused = true)]
async fn an_old_secret_signs_beside_the_new_one_until_its_time_is_up() {
    let app = app_in_the_present().await;
    let mut secrets = vec![app.subscribe("backend", &["*"]).await];
    let rotate = async |body| app.post("/v1/endpoints/backend/rotate", body).await;
    let working = async |secrets: &[String]| {
        app.post("/v1/endpoints/backend/test", json!({})).await.ok();
        let request = app.requests("backend").pop().unwrap();
        Vec::from_iter(secrets.iter().map(|secret| verifies(secret, &request)))
    };
    secrets.push(rotate(json!({"keep_old_minutes": 1})).await.ok()["secret"].as_str().unwrap().into());
    secrets.push(rotate(json!({})).await.ok()["secret"].as_str().unwrap().into());
    assert_eq!(working(&secrets).await, [true, true, true]);
    app.seconds(61).await;
    assert_eq!(working(&secrets).await, [false, true, true]);

    for _ in 0..3 {
        rotate(json!({})).await.ok();
    }
    rotate(json!({})).await.assert_problem(409, "4 earlier secrets");
    rotate(json!({"keep_old_minutes": 10081})).await.assert_problem(400, "keep_old_minutes");
    secrets.push(rotate(json!({"keep_old_minutes": 0})).await.ok()["secret"].as_str().unwrap().into());
    assert_eq!(working(&secrets).await, [false, false, false, true]);
}
