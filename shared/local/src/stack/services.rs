//! The stack's AWS services over HTTP, for function binaries that run outside the process.

use std::collections::BTreeMap;

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{Path, State},
    response::{IntoResponse, Response},
    routing::post,
};
use http::{HeaderMap, StatusCode};
use jiff::{civil::DateTime, tz::TimeZone};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tasan_platform::{Platform, Queue, Secret, secrets::UNSET};

use super::Stack;
use crate::{queues, topology::TABLE};

/// Functions outside the process are given the secrets that the files in `events/` carry.
const SAMPLE_API_KEY: &str = "sample-api-key-0123456789";
const SAMPLE_CLIENT_STATE: &str = "sample-client-state";

impl Stack {
    /// DynamoDB, SQS, Scheduler and Secrets Manager. It checks no credentials, so serve it on a secret path.
    pub fn aws_router(&self) -> Router {
        let outside = self.outside.clone();
        let by_target = async move |State(platform): State<Platform>, headers: HeaderMap, body: Bytes| {
            let target = headers.get("x-amz-target").and_then(|target| target.to_str().ok()?.split_once('.'));
            let reply = match (target, &outside.queues.rustack) {
                (Some(("DynamoDB_20120810", operation)), _) => Some(outside.dynamo.answer(operation, &body)),
                (Some(("AmazonSQS", operation)), Some(rustack)) => rustack.answer(operation, body).await.ok(),
                (Some(("secretsmanager", "GetSecretValue")), _) => return or_refusal(secret(&platform, &body).await),
                _ => None,
            };
            or_refusal(reply.map(|reply| reply.map(Body::from)))
        };
        let create_schedule = async |State(platform): State<Platform>, Path(name): Path<String>, Json(request)| {
            or_refusal(schedule(&platform, &name, request).await)
        };
        let routes = Router::new().route("/", post(by_target)).route("/schedules/{name}", post(create_schedule));
        routes.with_state(self.platform.clone())
    }

    /// The variables that point a function binary at [`Stack::aws_router`], served at `endpoint`.
    pub fn aws_variables(endpoint: &str) -> BTreeMap<&'static str, String> {
        let fixed = [
            ("TASAN_AWS_ENDPOINT", endpoint),
            ("TASAN_TABLE", TABLE),
            ("TASAN_SCHEDULE_GROUP", "local"),
            ("TASAN_SCHEDULE_FUNCTION", "local"),
            ("TASAN_SCHEDULE_ROLE", "local"),
        ];
        let secrets = Secret::ALL.map(|secret| (secret.variable(), secret.variable()));
        let queues = Queue::ALL.map(|queue| (queue.variable(), queues::url(queue)));
        fixed.into_iter().chain(secrets).map(|(name, value)| (name, value.to_owned())).chain(queues).collect()
    }
}

fn or_refusal(reply: Option<impl IntoResponse>) -> Response {
    let refusal = || json!({"__type": "ValidationException", "message": "the local stack cannot serve this request"});
    reply.ok_or_else(|| (StatusCode::BAD_REQUEST, Json(refusal()))).into_response()
}

async fn secret(platform: &Platform, request: &[u8]) -> Option<Json<Value>> {
    let request: Value = serde_json::from_slice(request).ok()?;
    let secret = Secret::ALL.into_iter().find(|secret| request["SecretId"] == secret.variable())?;
    let sample = match secret {
        Secret::ApiKeys => Some(json!({"sample": SAMPLE_API_KEY}).to_string()),
        Secret::ClientState => Some(SAMPLE_CLIENT_STATE.into()),
        Secret::ExpoAccessToken | Secret::ApnsKey | Secret::FcmServiceAccount | Secret::GraphClientSecret => None,
    };
    if let Some(sample) = sample {
        return Some(Json(json!({"SecretString": sample})));
    }
    let value = platform.secrets.get(secret).await.ok()?;
    Some(Json(json!({"SecretString": value.as_ref().map_or(UNSET, ExposeSecret::expose_secret)})))
}

async fn schedule(platform: &Platform, name: &str, request: Value) -> Option<Json<Value>> {
    let at = DateTime::strptime("at(%Y-%m-%dT%H:%M:%S)", request["ScheduleExpression"].as_str()?).ok()?;
    let input = request["Target"]["Input"].as_str()?;
    platform.timers.create(name, TimeZone::UTC.to_timestamp(at).ok()?, input.into()).await.ok()?;
    Some(Json(json!({"ScheduleArn": name})))
}
