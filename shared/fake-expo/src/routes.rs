//! The HTTP side: credentials, faults, latency and the shapes of errors.

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{
        HeaderMap, StatusCode,
        header::{AUTHORIZATION, RETRY_AFTER},
    },
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use crate::{
    FakeExpo, Fault,
    request::{self, Refusal},
};

const INBOX_SIZE: usize = 200;

pub(crate) fn router(expo: FakeExpo) -> Router {
    Router::new()
        .route("/--/api/v2/push/send", post(send))
        .route("/--/api/v2/push/getReceipts", post(receipts))
        .route("/inbox", get(inbox))
        .with_state(expo)
}

async fn send(State(expo): State<FakeExpo>, headers: HeaderMap, body: Bytes) -> Response {
    let fault = {
        let mut service = expo.service();
        service.record.counts.send_requests += 1;
        service.send_faults.take()
    };
    let deliver = || {
        let now = expo.clock.now();
        let pushes = request::pushes(&body, now)?;
        let (mut tickets, delivered) = expo.service().send(pushes, now)?;
        // Outside the lock, so that a subscriber may use the service.
        let subscribers = expo.service().subscribers.clone();
        subscribers.iter().for_each(|subscriber| delivered.iter().for_each(subscriber.as_ref()));
        if fault == Some(Fault::WrongTicketCount) {
            tickets.pop();
        }
        Ok(Value::Array(tickets))
    };
    respond(&expo, &headers, fault, deliver).await
}

async fn receipts(State(expo): State<FakeExpo>, headers: HeaderMap, body: Bytes) -> Response {
    let fault = {
        let mut service = expo.service();
        service.record.counts.receipt_requests += 1;
        service.receipt_faults.take()
    };
    let look_up = || expo.service().receipts(request::receipt_ids(&body)?, expo.clock.now()).map(Value::Object);
    respond(&expo, &headers, fault, look_up).await
}

async fn inbox(State(expo): State<FakeExpo>) -> Json<Value> {
    let service = expo.service();
    let newest: Vec<_> = service.record.pushes.iter().rev().take(INBOX_SIZE).collect();
    Json(json!({"items": newest, "counts": service.record.counts}))
}

async fn respond(
    expo: &FakeExpo,
    headers: &HeaderMap,
    fault: Option<Fault>,
    work: impl FnOnce() -> Result<Value, Refusal>,
) -> Response {
    let honest = fault.is_none_or(Fault::delivers).then(|| match authorize(expo, headers).and_then(|()| work()) {
        Ok(data) => Json(json!({ "data": data })).into_response(),
        Err(refusal) => {
            *expo.service().record.counts.refusals.entry(refusal.code).or_default() += 1;
            refusal.into_response()
        }
    });
    expo.service().record.counts.faults += u64::from(fault.is_some());
    let latency = expo.service().latency;
    if !latency.is_zero() {
        expo.clock.sleep(latency).await;
    }
    match fault {
        None | Some(Fault::WrongTicketCount) => honest.unwrap_or_default(),
        Some(Fault::Hang | Fault::DeliverThenHang) => std::future::pending().await,
        Some(Fault::DeliverThen504 | Fault::GatewayTimeout) => {
            (StatusCode::GATEWAY_TIMEOUT, Html("<html><body><h1>504 Gateway Time-out</h1></body></html>"))
                .into_response()
        }
        Some(Fault::Unavailable) => (StatusCode::SERVICE_UNAVAILABLE, "no healthy upstream").into_response(),
        Some(Fault::InternalError) => {
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL_SERVER_ERROR", "Something broke.").into_response()
        }
        Some(Fault::TooManyRequests(wait)) => {
            (wait.map(|wait| [(RETRY_AFTER, wait.as_secs().to_string())]), Refusal::too_fast()).into_response()
        }
        Some(Fault::BadRequest) => Refusal::invalid("The request is not valid.").into_response(),
        Some(Fault::Unauthorized) => Refusal::unauthorized().into_response(),
        Some(Fault::InvalidToken) => {
            let body = json!({"error": "invalid_token", "error_description": "The bearer token is not valid."});
            (StatusCode::UNAUTHORIZED, Json(body)).into_response()
        }
    }
}

fn authorize(expo: &FakeExpo, headers: &HeaderMap) -> Result<(), Refusal> {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    match expo.service().access_token.as_deref() {
        Some(required) if given != Some(required) => Err(Refusal::unauthorized()),
        _ => Ok(()),
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(details) = self.details {
            error["details"] = details;
        }
        (self.status, Json(json!({"errors": [error]}))).into_response()
    }
}
