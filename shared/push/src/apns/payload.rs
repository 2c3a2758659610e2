//! The JSON that an iPhone gets.

use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::{Layout, Push, wire};

pub(crate) fn json(push: &Push, layout: Layout) -> Vec<u8> {
    wire::json(&Payload { push, layout })
}

pub(crate) fn bytes(push: &Push, layout: Layout) -> usize {
    json(push, layout).len()
}

struct Payload<'a> {
    push: &'a Push,
    layout: Layout,
}

impl Serialize for Payload<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("aps", &Aps { alert: Some(Text::of(self.push)), ..Aps::without_text(self.push) })?;
        match self.layout {
            Layout::Expo => map.serialize_entry("body", &self.push.data)?,
            Layout::Plain => wire::unreserved(&self.push.data, |key| key == "aps")
                .try_for_each(|(key, value)| map.serialize_entry(&key, value))?,
        }
        map.end()
    }
}

/// The part that iOS itself reads.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Aps<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    alert: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sound: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interruption_level: Option<&'static str>,
}

impl<'a> Aps<'a> {
    pub fn without_text(push: &'a Push) -> Self {
        Self {
            alert: None,
            sound: push.sound.as_deref(),
            category: push.category_id.as_deref(),
            interruption_level: push.time_sensitive.then_some("time-sensitive"),
        }
    }
}

#[derive(Serialize, Default)]
pub(crate) struct Text<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    title: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    body: &'a str,
}

impl<'a> Text<'a> {
    pub fn of(push: &'a Push) -> Self {
        Self { title: &push.title, body: &push.body }
    }
}
