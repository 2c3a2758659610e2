//! The one shape that every item has in DynamoDB.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use super::unknown::{Unknown, open_known, open_whole};
use crate::{Result, format, random};

pub(super) type Attributes = HashMap<String, AttributeValue>;

/// Marks the attributes that [`super::Table::add`] counts in.
pub(super) const COUNTER_PREFIX: &str = "n.";

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

impl Key {
    pub fn new(pk: impl Into<String>, sk: impl Into<String>) -> Self {
        Self { pk: pk.into(), sk: sk.into() }
    }

    pub(super) fn attributes(self) -> Attributes {
        HashMap::from([("pk".into(), AttributeValue::S(self.pk)), ("sk".into(), AttributeValue::S(self.sk))])
    }
}

/// Names one write of an item. It is random, so a writer can recognise its own write when the SDK repeats it.
/// That of an opened item carries what a later release stored in it to the write that expects it.
#[derive(Debug, Clone, Default)]
pub struct Rev {
    id: String,
    unknown: Option<Arc<Unknown>>,
}

impl Rev {
    pub fn as_str(&self) -> &str {
        &self.id
    }

    /// Whether the item was opened with parts of a later release set aside.
    pub fn has_unknown_parts(&self) -> bool {
        self.unknown.is_some()
    }
}

impl PartialEq for Rev {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Rev {}

/// A value that is stored as the JSON body of an item.
pub trait Item: Serialize + DeserializeOwned {
    /// A variant of a later release is read as the first of these that its enum has, and otherwise as absent.
    const STAND_INS: &[&str] = &[];
    /// Fields that are maps in which an entry that only a later release can read is left out, and the rest go on.
    const SEPARATE_ENTRIES: &[&str] = &[];

    /// When DynamoDB may delete it. That can take days, and until then it is still read.
    fn expires(&self) -> Option<Timestamp> {
        None
    }

    /// Its place in the sparse index, if it has one.
    fn indexed_as(&self) -> Option<Key> {
        None
    }
}

#[derive(Debug, Clone)]
pub struct Stored<T> {
    pub key: Key,
    pub rev: Rev,
    pub value: T,
}

/// An item as read. It is opened apart from the read, so that a broken one fails alone.
#[derive(Clone, Default)]
pub struct Row {
    pub key: Key,
    pub rev: Rev,
    pub indexed_as: Option<Key>,
    pub counters: BTreeMap<String, i64>,
    expires: Option<i64>,
    version: u32,
    body: String,
}

impl Row {
    pub fn open<T: Item>(&self) -> Result<Stored<T>> {
        let open = |json: &str| match open_whole(json) {
            Some(value) => Some((value, None)),
            None => open_known(json).map(|(value, unknown)| (value, Some(Arc::new(unknown)))),
        };
        let what = || format!("item {} {}", self.key.pk, self.key.sk);
        let (value, unknown) =
            match Some(&self.body).filter(|_| self.version == format::VERSION).and_then(|it| open(it)) {
                Some(opened) => opened,
                None => (format::decode(self.version, &self.body, what)?, None),
            };
        Ok(Stored { key: self.key.clone(), rev: Rev { id: self.rev.id.clone(), unknown }, value })
    }

    /// For lists: a broken item is logged and left out.
    pub fn open_or_skip<T: Item>(&self) -> Option<Stored<T>> {
        self.open().inspect_err(|error| tracing::error!(%error, "skipping an item")).ok()
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now.as_second())
    }

    pub(super) fn read(attributes: Attributes) -> Self {
        let mut row = Self::default();
        for (name, value) in attributes {
            match (name.as_str(), value) {
                ("pk", AttributeValue::S(text)) => row.key.pk = text,
                ("sk", AttributeValue::S(text)) => row.key.sk = text,
                ("ipk", AttributeValue::S(text)) => row.indexed_as.get_or_insert_default().pk = text,
                ("isk", AttributeValue::S(text)) => row.indexed_as.get_or_insert_default().sk = text,
                ("rev", AttributeValue::S(text)) => row.rev.id = text,
                ("body", AttributeValue::S(text)) => row.body = text,
                ("v", AttributeValue::N(number)) => row.version = number.parse().unwrap_or_default(),
                ("expires", AttributeValue::N(number)) => row.expires = number.parse().ok(),
                (name, AttributeValue::N(number)) => {
                    row.counters.extend(name.strip_prefix(COUNTER_PREFIX).map(str::to_owned).zip(number.parse().ok()));
                }
                _ => {}
            }
        }
        row
    }
}

/// All that one write gives an item besides its key.
#[derive(Clone)]
pub(super) struct Contents {
    pub rev: Rev,
    body: String,
    expires: Option<Timestamp>,
    indexed_as: Option<Key>,
}

impl Contents {
    pub fn of<T: Item>(value: &T, read: Option<&Rev>) -> Self {
        let unknown = read.and_then(|read| read.unknown.clone());
        let body = match &unknown {
            Some(unknown) => {
                let mut tree = serde_json::to_value(value).expect("stored types have string keys");
                unknown.put_back(&mut tree);
                tree.to_string()
            }
            None => format::encode(value),
        };
        Self {
            rev: Rev { id: random::token(9), unknown },
            body,
            expires: value.expires(),
            indexed_as: value.indexed_as(),
        }
    }

    /// `None` for an attribute that the item must not have.
    pub fn attributes(&self) -> [(&'static str, Option<AttributeValue>); 6] {
        let text = |text: &String| AttributeValue::S(text.clone());
        [
            ("v", Some(AttributeValue::N(format::VERSION.to_string()))),
            ("rev", Some(text(&self.rev.id))),
            ("body", Some(text(&self.body))),
            ("expires", self.expires.map(|expires| AttributeValue::N(expires.as_second().to_string()))),
            ("ipk", self.indexed_as.as_ref().map(|index| text(&index.pk))),
            ("isk", self.indexed_as.as_ref().map(|index| text(&index.sk))),
        ]
    }

    pub fn item(&self, key: Key) -> Attributes {
        let mut item = key.attributes();
        item.extend(self.attributes().into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        item
    }
}
