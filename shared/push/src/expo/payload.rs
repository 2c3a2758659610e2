//! The JSON of one message to Expo.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::Push;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message<'a> {
    to: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    title: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    body: &'a str,
    data: &'a Map<String, Value>,
    ttl: u32,
    priority: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    sound: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category_id: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    collapse_id: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    tag: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    interruption_level: Option<&'static str>,
}

impl<'a> Message<'a> {
    pub fn of(push: &'a Push) -> Self {
        Self {
            to: push.to.token.expose(),
            title: &push.title,
            body: &push.body,
            data: &push.data,
            ttl: push.ttl,
            // At normal priority a dozing Android phone holds the push back.
            priority: "high",
            sound: push.sound.as_deref(),
            channel_id: push.channel_id.as_deref(),
            category_id: push.category_id.as_deref(),
            collapse_id: &push.collapse_id,
            tag: &push.collapse_id,
            interruption_level: push.time_sensitive.then_some("time-sensitive"),
        }
    }
}
