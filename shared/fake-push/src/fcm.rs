//! Google's rules for a message, and its words for each refusal.

use std::collections::BTreeMap;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, header::AUTHORIZATION},
    response::{IntoResponse, Response},
    routing::post,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    Behaviour, FakePush, Fault, Push,
    keys::PROJECT_ID,
    oauth,
    service::{Dialect, Refusal},
};

const MAX_PAYLOAD_BYTES: usize = 4096;
const LONGEST_TTL_SECONDS: u64 = 2_419_200;

pub(crate) fn router() -> Router<FakePush> {
    let send = async |State(fake): State<FakePush>, Path(project), headers, body: Bytes| {
        fake.answer(Request { project, headers, body: body.clone() }, &body).await
    };
    Router::new().route("/v1/projects/{project}/messages:send", post(send))
}

struct Request {
    project: String,
    headers: HeaderMap,
    body: Bytes,
}

// Google refuses a field that it does not know, and data that is not text. These know only what a reminder needs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    message: Message,
    #[serde(default)]
    validate_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Message {
    token: Option<String>,
    topic: Option<String>,
    notification: Text,
    data: BTreeMap<String, String>,
    android: Android,
    apns: Apple,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Text {
    title: Option<String>,
    body: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Android {
    priority: Option<String>,
    ttl: Option<String>,
    notification: AndroidNotification,
    data: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AndroidNotification {
    title: Option<String>,
    body: Option<String>,
    channel_id: Option<String>,
    sound: Option<String>,
    tag: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Apple {
    headers: BTreeMap<String, String>,
    payload: Value,
}

fn refusal(status: u16, name: &'static str, code: Option<&'static str>, message: &str) -> Refusal {
    let detail = |code| json!({"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code});
    let details = Vec::from_iter(code.map(detail));
    let body = json!({"error": {"code": status, "status": name, "message": message, "details": details}});
    Refusal { status, reason: code.unwrap_or(name), body }
}

fn invalid(field: &str, description: &str) -> Refusal {
    let mut refusal = refusal(400, "INVALID_ARGUMENT", None, description);
    refusal.body["error"]["details"] = json!([{
        "@type": "type.googleapis.com/google.rpc.BadRequest",
        "fieldViolations": [{"field": field, "description": description}],
    }]);
    refusal
}

impl Dialect for Request {
    fn read(&self, fake: &FakePush) -> Result<Option<Push>, Refusal> {
        let token = self.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        if !token.is_some_and(|token| oauth::is_valid(fake, token)) {
            return Err(Self::failure(Fault::ExpiredToken));
        }
        if self.project != PROJECT_ID {
            return Err(Self::failure(Fault::Forbidden));
        }
        let Body { message, validate_only } =
            serde_json::from_slice(&self.body).map_err(|error| invalid("message", &error.to_string()))?;
        if message.token.is_some() == message.topic.is_some() {
            return Err(invalid("message", "Exactly one recipient must be set."));
        }
        let push = message.on_android(fake.clock.now())?;
        Ok((!validate_only).then_some(push))
    }

    fn accepted(&self, number: u64) -> Response {
        Json(json!({"name": format!("projects/{PROJECT_ID}/messages/0:{number}")})).into_response()
    }

    fn refusal(behaviour: Behaviour, _: Timestamp) -> Option<Refusal> {
        let (status, name, code, message) = match behaviour {
            Behaviour::Deliver => return None,
            Behaviour::Unregistered(_) => (404, "NOT_FOUND", "UNREGISTERED", "Requested entity was not found."),
            Behaviour::BadToken => {
                (400, "INVALID_ARGUMENT", "INVALID_ARGUMENT", "The registration token is not valid.")
            }
            Behaviour::OtherApp => (403, "PERMISSION_DENIED", "SENDER_ID_MISMATCH", "SenderId mismatch"),
            Behaviour::TooManyRequests => (429, "RESOURCE_EXHAUSTED", "QUOTA_EXCEEDED", "Device quota exceeded."),
        };
        Some(refusal(status, name, Some(code), message))
    }

    fn failure(fault: Fault) -> Refusal {
        match fault {
            Fault::Unavailable(_) | Fault::DeliverThenFail => {
                refusal(503, "UNAVAILABLE", Some("UNAVAILABLE"), "Overloaded.")
            }
            Fault::TooManyRequests(_) => refusal(429, "RESOURCE_EXHAUSTED", Some("QUOTA_EXCEEDED"), "Quota exceeded."),
            Fault::Forbidden => refusal(403, "PERMISSION_DENIED", None, "Permission denied."),
            Fault::ExpiredToken => refusal(401, "UNAUTHENTICATED", None, "Invalid authentication credentials."),
            _ => refusal(500, "INTERNAL", Some("INTERNAL"), "Internal error."),
        }
    }
}

impl Message {
    fn on_android(self, at: Timestamp) -> Result<Push, Refusal> {
        let Android { priority, ttl, notification: shown, data } = self.android;
        let data = data.unwrap_or(self.data);
        let is_reserved =
            |key: &str| ["from", "message_type"].contains(&key) || key.starts_with("google") || key.starts_with("gcm");
        if data.keys().any(|key| is_reserved(key)) {
            return Err(invalid("message.data", "Invalid data payload key."));
        }
        let seconds = |ttl: String| ttl.strip_suffix('s')?.parse().ok().filter(|it| *it <= LONGEST_TTL_SECONDS);
        let ttl =
            ttl.map(|ttl| seconds(ttl).ok_or_else(|| invalid("message.android.ttl", "Invalid value."))).transpose()?;
        let priority = priority.map(|priority| priority.to_ascii_lowercase());
        if priority.as_deref().is_some_and(|priority| !["high", "normal"].contains(&priority)) {
            return Err(invalid("message.android.priority", "Invalid value."));
        }
        let title = shown.title.or(self.notification.title).unwrap_or_default();
        let body = shown.body.or(self.notification.body).unwrap_or_default();
        let texts = data.iter().flat_map(|(key, value)| [key, value]).chain([&title, &body]);
        let texts = texts.chain(&shown.channel_id).chain(&shown.sound).chain(&shown.tag);
        if texts.map(String::len).sum::<usize>() > MAX_PAYLOAD_BYTES {
            return Err(refusal(400, "INVALID_ARGUMENT", Some("INVALID_ARGUMENT"), "Android message is too big"));
        }
        let for_apple = |name| self.apns.payload["aps"][name].as_str().map(str::to_owned);
        Ok(Push {
            at,
            token: self.token.or(self.topic).unwrap_or_default(),
            title,
            body,
            ttl,
            priority,
            sound: shown.sound,
            channel_id: shown.channel_id,
            category_id: data.get("categoryId").cloned().or_else(|| for_apple("category")),
            collapse_id: self.apns.headers.get("apns-collapse-id").or(shown.tag.as_ref()).cloned(),
            tag: shown.tag,
            interruption_level: for_apple("interruption-level"),
            data: as_the_app_reads(data),
        })
    }
}

/// expo-notifications parses the text under `body`. A native app takes the strings as they are.
fn as_the_app_reads(data: BTreeMap<String, String>) -> Map<String, Value> {
    let parsed = data.get("body").and_then(|body| serde_json::from_str(body).ok());
    parsed.unwrap_or_else(|| data.into_iter().map(|(key, value)| (key, value.into())).collect())
}
