//! The JSON of one request to FCM.

use std::{borrow::Cow, collections::BTreeMap};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Layout, Push,
    apns::payload::{Aps, Text},
    wire,
};

/// Four weeks. FCM refuses more.
const LONGEST_TTL_SECONDS: u32 = 2_419_200;

pub(crate) fn json(push: &Push, layout: Layout, token: &str, now: Timestamp) -> Vec<u8> {
    let message = match layout {
        Layout::Expo => for_expo(push, token),
        Layout::Plain => plain(push, token, now),
    };
    wire::json(&Request { message })
}

/// Google counts only keys and values, so the whole request is a cautious measure.
pub(crate) fn bytes(push: &Push, layout: Layout) -> usize {
    json(push, layout, "", Timestamp::MAX).len()
}

/// Firebase draws the push from `notification` while the app is in the background. In the foreground
/// expo-notifications draws it from `data`, so the text is in both.
fn for_expo<'a>(push: &'a Push, token: &'a str) -> Message<'a> {
    let data = ExpoData {
        title: &push.title,
        message: &push.body,
        body: serde_json::to_string(&push.data).expect("every key is a string"),
        channel_id: push.channel_id.as_deref(),
        category_id: push.category_id.as_deref(),
        tag: &push.collapse_id,
    };
    let android = android(push, Text::of(push), Some(data));
    Message { token, notification: None, data: BTreeMap::new(), android, apns: None }
}

/// An app that is built on Firebase has FCM tokens on iPhones too, so this serves both systems.
fn plain<'a>(push: &'a Push, token: &'a str, now: Timestamp) -> Message<'a> {
    let as_text = |value: &'a Value| value.as_str().map_or_else(|| value.to_string().into(), Cow::from);
    let headers = AppleHeaders {
        apns_expiration: (now.as_second() + i64::from(push.ttl)).to_string(),
        apns_collapse_id: &push.collapse_id,
    };
    Message {
        token,
        notification: Some(Text::of(push)),
        data: wire::unreserved(&push.data, is_reserved).map(|(key, value)| (key, as_text(value))).collect(),
        android: android(push, Text::default(), None),
        apns: Some(Apple { headers, payload: ApplePayload { aps: Aps::without_text(push) } }),
    }
}

fn android<'a>(push: &'a Push, text: Text<'a>, data: Option<ExpoData<'a>>) -> Android<'a> {
    Android {
        // At normal priority a dozing phone holds the push back.
        priority: "HIGH",
        ttl: format!("{}s", push.ttl.min(LONGEST_TTL_SECONDS)),
        notification: AndroidNotification {
            text,
            channel_id: push.channel_id.as_deref(),
            sound: push.sound.as_deref(),
            tag: &push.collapse_id,
        },
        data,
    }
}

fn is_reserved(key: &str) -> bool {
    ["from", "message_type", "collapse_key", "notification", "aps"].contains(&key)
        || key.starts_with("google")
        || key.starts_with("gcm")
}

#[derive(Serialize)]
struct Request<'a> {
    message: Message<'a>,
}

#[derive(Serialize)]
struct Message<'a> {
    token: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    notification: Option<Text<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    data: BTreeMap<Cow<'a, str>, Cow<'a, str>>,
    android: Android<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    apns: Option<Apple<'a>>,
}

#[derive(Serialize)]
struct Android<'a> {
    priority: &'static str,
    ttl: String,
    notification: AndroidNotification<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<ExpoData<'a>>,
}

#[derive(Serialize)]
struct AndroidNotification<'a> {
    #[serde(flatten)]
    text: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sound: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    tag: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExpoData<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    title: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    message: &'a str,
    /// The push's data, as JSON in a string.
    body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category_id: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    tag: &'a str,
}

#[derive(Serialize)]
struct Apple<'a> {
    headers: AppleHeaders<'a>,
    payload: ApplePayload<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct AppleHeaders<'a> {
    apns_expiration: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    apns_collapse_id: &'a str,
}

#[derive(Serialize)]
struct ApplePayload<'a> {
    aps: Aps<'a>,
}
