//! Answers that the fake does not give.

use std::sync::Arc;

use axum::{Router, http::StatusCode};
use serde_json::{Value, json};
use tasan_base::InProcess;
use tasan_push::{Channel, Code, Outcome, Outcome::Apart, Provider, Receipt};

use super::{pushes, token};
use crate::{channel, clock, retry, send};

fn answering(status: u16, body: Value) -> Arc<dyn Channel> {
    let answer = (StatusCode::from_u16(status).unwrap(), body.to_string());
    channel(
        Provider::Expo,
        "http://localhost",
        InProcess(Router::new().fallback(async move || answer.clone())),
        clock(),
    )
}

#[tokio::test]
async fn a_refusal_is_told_from_doubt_whatever_its_shape() {
    let ticket = |code| json!({"data": [{"status": "error", "details": {"error": code}}]});
    let cases = [
        (200, json!({"errors": [{"code": "UNAUTHORIZED"}]}), retry(Code::CredentialsRefused)),
        (400, json!({"error": "invalid_token"}), retry(Code::CredentialsRefused)),
        (429, json!({"errors": [{"code": "RATE_LIMIT_ERROR"}]}), retry(Code::RateLimited)),
        (413, json!("too large"), retry(Code::InvalidMessage)),
        (404, json!("not here"), retry(Code::Unavailable)),
        (502, json!({"errors": [{"code": "VALIDATION_ERROR"}]}), Outcome::IN_DOUBT),
        (200, json!({"errors": [{"code": "INTERNAL_SERVER_ERROR"}]}), Outcome::IN_DOUBT),
        (200, json!("a captive portal"), Outcome::IN_DOUBT),
        (200, json!({"data": [{"status": "maybe"}]}), Outcome::IN_DOUBT),
        (200, json!({"data": {"status": "error", "message": "outside an array"}}), Outcome::Rejected(Code::Other)),
        (200, ticket("ExpoError"), retry(Code::ExpoError)),
        (200, ticket("ProviderError"), retry(Code::ProviderError)),
        (200, ticket("MessageRateExceeded"), retry(Code::MessageRateExceeded)),
        (200, ticket("InvalidCredentials"), retry(Code::InvalidCredentials)),
        (200, ticket("MismatchSenderId"), retry(Code::MismatchSenderId)),
        (200, ticket("DeveloperError"), Outcome::Rejected(Code::DeveloperError)),
        (200, ticket("MessageTooBig"), Outcome::Rejected(Code::MessageTooBig)),
    ];
    for (status, body, outcome) in cases {
        assert_eq!(send(&answering(status, body.clone()), &pushes(1)).await, [outcome], "{status} {body}");
    }
}

#[tokio::test]
async fn splitting_by_project_makes_progress_whatever_the_details() {
    let split = async |count, details| {
        let body = json!({"errors": [{"code": "PUSH_TOO_MANY_EXPERIENCE_IDS", "details": details}]});
        send(&answering(400, body), &pushes(count)).await
    };
    let halves = [0, 1, 1].map(Apart);
    assert_eq!(split(3, json!("nonsense")).await, halves);
    assert_eq!(split(3, json!({"@a/a": [token(0), token(1), token(2)], "@b/b": [token(0)]})).await, halves);
    assert_eq!(split(3, json!({"@a/a": [token(1)]})).await, [0, 1, 0].map(Apart));
    assert_eq!(split(1, json!(null)).await, [retry(Code::InvalidMessage)]);
}

#[tokio::test]
async fn an_unreadable_receipt_is_left_out_alone() {
    let data = json!({"a": {"status": "ok", "details": 1}, "b": 7, "c": {"status": "error", "details": []}});
    let receipts = answering(200, json!({ "data": data })).receipts(&["a", "b", "c"].map(String::from)).await;
    assert_eq!(receipts, Ok([("a".into(), Receipt::Delivered), ("c".into(), Receipt::Failed(Code::Other))].into()));
}
