//! What the three providers are sent and what their answers mean, read from the wire.

use axum::body::Bytes;
use http::{Request, Response};
use serde_json::{Value, json};
use tasan_local::Reply;
use tasan_platform::TransportError;

use super::{model::Life, world::TOKEN_MARK};

pub const DEAD: &str = "DeviceNotRegistered";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Provider {
    Expo,
    Apns,
    Fcm,
}

impl Provider {
    pub fn token(self, serial: u64) -> String {
        match self {
            Self::Expo => format!("ExponentPushToken[{TOKEN_MARK}{serial}]"),
            Self::Apns => format!("{TOKEN_MARK}{serial:048x}"),
            Self::Fcm => format!("fcm:APA91b{TOKEN_MARK}{serial:0120}"),
        }
    }

    pub fn of(token: &str) -> Self {
        match &token[..4] {
            "Expo" => Self::Expo,
            "fcm:" => Self::Fcm,
            _ => Self::Apns,
        }
    }

    /// The body of a registration.
    pub fn device(token: &str) -> Value {
        match Self::of(token) {
            Self::Expo => json!({"token": token}),
            Self::Apns => json!({"token": token, "provider": "apns", "app": "com.example.app"}),
            Self::Fcm => json!({"token": token, "provider": "fcm"}),
        }
    }
}

/// What the sender could know. Causes are in the words of a delivery's `reason`.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    InDoubt,
    /// The whole request was turned away.
    NotTaken(&'static str),
    Accepted,
    Refused(String),
}

pub struct Message {
    pub life: Life,
    pub delivery: String,
    pub token: String,
    pub wording: u64,
    pub collapse_id: String,
}

impl Message {
    fn new(token: &Value, title: &Value, data: &Value, collapse_id: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        Self {
            life: data["life"].as_u64().unwrap(),
            delivery: text(&data["delivery"]),
            token: text(token),
            wording: text(title).rsplit(' ').next().unwrap().parse().unwrap(),
            collapse_id: text(collapse_id),
        }
    }
}

/// Empty for a request that is not a send.
pub fn messages_in(request: &Request<Bytes>) -> Vec<Message> {
    let (path, body) = (request.uri().path(), serde_json::from_slice::<Value>(request.body()).unwrap_or_default());
    if path.ends_with("/push/send") {
        let message = |it: &Value| Message::new(&it["to"], &it["title"], &it["data"], &it["collapseId"]);
        body.as_array().unwrap().iter().map(message).collect()
    } else if let Some(token) = path.strip_prefix("/3/device/") {
        let collapse_id = request.headers()["apns-collapse-id"].to_str().unwrap();
        vec![Message::new(&token.into(), &body["aps"]["alert"]["title"], &body["body"], &collapse_id.into())]
    } else if path.ends_with("/messages:send") {
        let (token, shown) = (&body["message"]["token"], &body["message"]["android"]["notification"]);
        let data = serde_json::from_str(body["message"]["android"]["data"]["body"].as_str().unwrap()).unwrap();
        vec![Message::new(token, &shown["title"], &data, &shown["tag"])]
    } else {
        Vec::new()
    }
}

pub fn json_of(reply: &Response<Bytes>) -> Value {
    serde_json::from_slice(reply.body()).unwrap_or_default()
}

/// Of one of Expo's tickets or receipts.
pub fn error_in(answer: &Value) -> Option<String> {
    let code = answer["details"]["error"].as_str()?;
    Some(if code == "NeverHeardOf" { "other_provider_error" } else { code }.into())
}

/// For each of a request's messages, with its ticket.
pub fn outcomes(provider: Provider, count: usize, reply: &Reply) -> Vec<(Outcome, Option<String>)> {
    let for_all = |outcome| vec![(outcome, None); count];
    let (status, body) = match reply {
        Ok(reply) => (reply.status().as_u16(), json_of(reply)),
        Err(TransportError::NotSent) => return for_all(Outcome::NotTaken("provider_unavailable")),
        Err(_) => return for_all(Outcome::InDoubt),
    };
    let says = |word: &str| body.to_string().contains(&format!(r#""{word}""#));
    for_all(match (provider, status) {
        (Provider::Expo, 200) => match body["data"].as_array().filter(|tickets| tickets.len() == count) {
            Some(tickets) => {
                let outcome = |ticket| error_in(ticket).map_or(Outcome::Accepted, Outcome::Refused);
                return tickets.iter().map(|it| (outcome(it), it["id"].as_str().map(str::to_owned))).collect();
            }
            None => Outcome::InDoubt,
        },
        (_, 200) => Outcome::Accepted,
        (Provider::Expo, 400) if says("PUSH_TOO_MANY_EXPERIENCE_IDS") => Outcome::NotTaken("mixed_projects"),
        (Provider::Expo, 400) => Outcome::NotTaken("invalid_message"),
        (Provider::Apns, 410) => Outcome::Refused(DEAD.into()),
        (Provider::Apns, 400) if says("BadDeviceToken") => Outcome::Refused("bad_token".into()),
        (Provider::Apns, 400) if says("DeviceTokenNotForTopic") => Outcome::Refused("wrong_app".into()),
        (Provider::Apns, 429) if says("TooManyRequests") => Outcome::Refused("MessageRateExceeded".into()),
        (Provider::Fcm, 429) if says("Device quota exceeded.") => Outcome::Refused("MessageRateExceeded".into()),
        (Provider::Fcm, 404) if says("UNREGISTERED") => Outcome::Refused(DEAD.into()),
        (Provider::Fcm, 400) => Outcome::Refused("bad_token".into()),
        (Provider::Fcm, 403) if says("SENDER_ID_MISMATCH") => Outcome::Refused("MismatchSenderId".into()),
        (_, 401 | 403) => Outcome::NotTaken("credentials_refused"),
        (_, 429) => Outcome::NotTaken("rate_limited"),
        (Provider::Expo | Provider::Apns, 503) | (_, 400..500) => Outcome::NotTaken("provider_unavailable"),
        _ => Outcome::InDoubt,
    })
}
