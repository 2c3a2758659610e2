//! Apple's rules for a request, and its words for each refusal.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{Method, Version, request::Parts},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tasan_base::lock;

use crate::{
    Behaviour, FakePush, Fault, Push, keys,
    service::{Dialect, Refusal},
};

const MAX_PAYLOAD_BYTES: usize = 4096;
const TOKEN_LIFE_SECONDS: i64 = 3600;
const SECONDS_BETWEEN_TOKENS: i64 = 20 * 60;
const PUSH_TYPES: [&str; 6] = ["alert", "background", "voip", "location", "liveactivity", "complication"];

/// When the provider token that a connection last carried was issued.
#[derive(Clone, Default)]
pub(crate) struct ConnectionToken(Arc<Mutex<Option<i64>>>);

pub(crate) fn router() -> Router<FakePush> {
    Router::new().fallback(async |State(fake): State<FakePush>, head: Parts, body: Bytes| {
        fake.answer(Request { head, body: body.clone() }, &body).await
    })
}

struct Request {
    head: Parts,
    body: Bytes,
}

fn refusal(status: u16, reason: &'static str) -> Refusal {
    Refusal { status, reason, body: json!({ "reason": reason }) }
}

fn require(holds: bool, status: u16, reason: &'static str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal(status, reason)) }
}

impl Request {
    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    fn authenticate(&self, fake: &FakePush, now: i64) -> Result<(), Refusal> {
        let header = self.header("authorization").ok_or_else(|| refusal(403, "MissingProviderToken"))?;
        let invalid = || refusal(403, "InvalidProviderToken");
        let (_, token) = header.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("bearer")).ok_or_else(invalid)?;
        let mut service = fake.service();
        let issued_at = match service.logins.get(token) {
            Some(&issued_at) => issued_at,
            None => {
                let issued_at =
                    keys::apple_claims(token).and_then(|claims| claims["iat"].as_i64()).ok_or_else(invalid)?;
                service.note_login(token, issued_at);
                issued_at
            }
        };
        require(now - issued_at < TOKEN_LIFE_SECONDS, 403, "ExpiredProviderToken")?;
        let Some(ConnectionToken(last)) = self.head.extensions.get() else { return Ok(()) };
        let mut last = lock(last);
        let is_early = last.is_some_and(|last| last != issued_at && issued_at - last < SECONDS_BETWEEN_TOKENS);
        require(!is_early, 429, "TooManyProviderTokenUpdates")?;
        *last = Some(issued_at);
        Ok(())
    }

    fn check_headers(&self) -> Result<(), Refusal> {
        let allows = |name, rule: fn(&str) -> bool, reason| require(self.header(name).is_none_or(rule), 400, reason);
        require(self.head.headers.len() == self.head.headers.keys_len(), 400, "DuplicateHeaders")?;
        require(self.header("apns-topic").is_some(), 400, "MissingTopic")?;
        allows("apns-topic", |topic| !topic.is_empty() && !topic.contains(' '), "BadTopic")?;
        allows("apns-push-type", |kind| PUSH_TYPES.contains(&kind), "InvalidPushType")?;
        allows("apns-priority", |priority| ["1", "5", "10"].contains(&priority), "BadPriority")?;
        allows("apns-expiration", |seconds| seconds.parse::<u32>().is_ok(), "BadExpirationDate")?;
        allows("apns-collapse-id", |id| (1..=64).contains(&id.len()), "BadCollapseId")?;
        allows("apns-id", |id| id.split('-').map(str::len).eq([8, 4, 4, 4, 12]), "BadMessageId")
    }
}

impl Dialect for Request {
    fn read(&self, fake: &FakePush) -> Result<Option<Push>, Refusal> {
        let at = fake.clock.now();
        require(self.head.version == Version::HTTP_2, 505, "NotHttp2")?;
        require(self.head.method == Method::POST, 405, "MethodNotAllowed")?;
        let token = self.head.uri.path().strip_prefix("/3/device/").ok_or_else(|| refusal(404, "BadPath"))?;
        self.authenticate(fake, at.as_second())?;
        require(!token.is_empty(), 400, "MissingDeviceToken")?;
        require(token.len() >= 64 && token.bytes().all(|byte| byte.is_ascii_hexdigit()), 400, "BadDeviceToken")?;
        self.check_headers()?;
        require(self.body.len() <= MAX_PAYLOAD_BYTES, 413, "PayloadTooLarge")?;
        let mut data: Map<String, Value> = serde_json::from_slice(&self.body).unwrap_or_default();
        let aps = data.remove("aps").filter(Value::is_object).ok_or_else(|| refusal(400, "PayloadEmpty"))?;
        // As expo-notifications reads it. A native app takes the top level.
        if data.len() == 1
            && let Some(Value::Object(inner)) = data.get_mut("body")
        {
            data = std::mem::take(inner);
        }
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let expiration = self.header("apns-expiration").and_then(|seconds| seconds.parse::<u64>().ok());
        let collapse_id = self.header("apns-collapse-id").map(str::to_owned);
        Ok(Some(Push {
            at,
            token: token.to_ascii_lowercase(),
            title: text(&aps["alert"]["title"]).unwrap_or_default(),
            body: text(&aps["alert"]["body"]).or(text(&aps["alert"])).unwrap_or_default(),
            data,
            ttl: expiration.map(|seconds| seconds.saturating_sub(at.as_second().unsigned_abs())),
            priority: Some(
                if self.header("apns-priority").is_none_or(|it| it == "10") { "high" } else { "normal" }.into(),
            ),
            sound: text(&aps["sound"]),
            channel_id: None,
            category_id: text(&aps["category"]),
            tag: collapse_id.clone(),
            collapse_id,
            interruption_level: text(&aps["interruption-level"]),
        }))
    }

    fn accepted(&self, number: u64) -> Response {
        let id = self.header("apns-id").map_or_else(|| format!("00000000-0000-4000-8000-{number:012x}"), str::to_owned);
        [("apns-id", id)].into_response()
    }

    fn refusal(behaviour: Behaviour, now: Timestamp) -> Option<Refusal> {
        Some(match behaviour {
            Behaviour::Deliver => return None,
            Behaviour::Unregistered(since) => {
                let mut gone = refusal(410, "Unregistered");
                gone.body["timestamp"] = since.unwrap_or(now).as_millisecond().into();
                gone
            }
            Behaviour::BadToken => refusal(400, "BadDeviceToken"),
            Behaviour::OtherApp => refusal(400, "DeviceTokenNotForTopic"),
            Behaviour::TooManyRequests => refusal(429, "TooManyRequests"),
        })
    }

    fn failure(fault: Fault) -> Refusal {
        match fault {
            Fault::Unavailable(_) => refusal(503, "ServiceUnavailable"),
            // Apple publishes no rate. This is its only 429 that is not about one device.
            Fault::TooManyRequests(_) => refusal(429, "TooManyProviderTokenUpdates"),
            Fault::Forbidden => refusal(403, "InvalidProviderToken"),
            Fault::ExpiredToken => refusal(403, "ExpiredProviderToken"),
            _ => refusal(500, "InternalServerError"),
        }
    }
}
