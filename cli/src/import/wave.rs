//! Rows that go out at the same time, in requests that cannot affect each other.
//!
//! Rows that share a user, a device or a token stay in one request, and a wave ends before the next begins. So the
//! result is that of taking the file's rows one by one.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, value::RawValue};
use tasan_platform::http::MAX_BODY_BYTES;
use tasan_reminders::api::MAX_IMPORT_ROWS;

use super::{lines, reader::Entry};

const REQUESTS_AT_ONCE: usize = 4;
/// The rest of a request is left for what a dry run says about earlier ones.
const MAX_BATCH_BYTES: usize = MAX_BODY_BYTES * 5 / 8;

/// What a row can create, and other rows can depend on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Category(String),
    Template(String),
    User(String),
    Device(String),
    Token(String),
}

pub struct Row {
    pub line: u64,
    pub is_flat: bool,
    pub json: Box<RawValue>,
    pub subjects: Vec<Subject>,
    /// The template that its reminder needs.
    pub template: Option<String>,
}

#[derive(Debug, serde::Serialize)]
pub struct Refusal {
    pub line: u64,
    pub error: String,
}

impl Row {
    pub fn new(Entry { line, is_flat, row }: Entry) -> Result<Self, Refusal> {
        let row = row.map_err(|error| Refusal { line, error })?;
        let json = serde_json::value::to_raw_value(&row).ok().filter(|json| json.get().len() < MAX_BATCH_BYTES);
        let json = json.ok_or_else(|| Refusal { line, error: lines::too_long() })?;
        let text = |value: &Value| value.as_str().map(|text| text.trim().to_owned());
        let (device, token) = match &row["stored_device"] {
            Value::Null => (&row["device"]["id"], &row["device"]["token"]),
            stored => (&stored[0], &stored[1]["token"]),
        };
        let subjects = [
            text(&row["user"]).map(Subject::User),
            text(&row["category"]["name"]).map(Subject::Category),
            text(&row["template"]["id"]).map(Subject::Template),
            // A device that has logged out belongs to nobody.
            text(token).and(text(device)).map(Subject::Device),
            text(token).map(Subject::Token),
        ];
        let subjects = subjects.into_iter().flatten().collect();
        Ok(Self { line, is_flat, json, subjects, template: text(&row["reminder"]["template"]) })
    }

    pub fn user(&self) -> Option<&str> {
        self.subjects.iter().find_map(|subject| if let Subject::User(id) = subject { Some(id.as_str()) } else { None })
    }

    fn is_for_all(&self) -> bool {
        self.subjects.iter().any(|subject| matches!(subject, Subject::Category(_) | Subject::Template(_)))
    }
}

#[derive(Default)]
pub struct Batch {
    pub rows: Vec<Row>,
    bytes: usize,
}

#[derive(Default)]
pub struct Wave {
    pub batches: [Batch; REQUESTS_AT_ONCE],
    /// Rows that could not be read wait here, so that all refusals are reported in the file's order.
    pub refusals: Vec<Refusal>,
    batch_of: HashMap<Subject, usize>,
    /// Categories and templates have waves of their own.
    is_for_all: Option<bool>,
}

impl Wave {
    pub fn len(&self) -> usize {
        self.refusals.len() + self.batches.iter().map(|batch| batch.rows.len()).sum::<usize>()
    }

    /// Gives back what has to wait for the next wave. An empty wave takes anything.
    pub fn add(&mut self, row: Result<Row, Refusal>) -> Option<Result<Row, Refusal>> {
        if self.len() == MAX_IMPORT_ROWS {
            return Some(row);
        }
        match row {
            Err(refusal) => self.refusals.push(refusal),
            Ok(row) => {
                let Some(place) = self.place_for(&row) else { return Some(Ok(row)) };
                self.is_for_all = Some(row.is_for_all());
                self.batch_of.extend(row.subjects.iter().map(|subject| (subject.clone(), place)));
                self.batches[place].bytes += row.json.get().len() + 1;
                self.batches[place].rows.push(row);
            }
        }
        None
    }

    fn place_for(&self, row: &Row) -> Option<usize> {
        let bound: BTreeSet<_> = row.subjects.iter().filter_map(|subject| self.batch_of.get(subject)).collect();
        let place = match bound.first() {
            _ if bound.len() > 1 || self.is_for_all == Some(!row.is_for_all()) => return None,
            _ if row.is_for_all() => 0,
            Some(place) => **place,
            None => (0..REQUESTS_AT_ONCE).min_by_key(|place| self.batches[*place].rows.len())?,
        };
        (self.batches[place].bytes + row.json.get().len() < MAX_BATCH_BYTES).then_some(place)
    }
}
