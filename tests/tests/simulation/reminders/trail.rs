//! What each invocation tried to store, and how it fared, so that a status can be traced to the moment it was decided.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use tasan_local::{Ending, Invocation};

/// One invocation.
pub struct Run {
    pub began: Timestamp,
    pub last_call: Timestamp,
    pub ending: Ending,
    /// The id of each send item that it tried to create, and when it last tried.
    pub sends: BTreeMap<String, Timestamp>,
    /// When the table last failed it.
    pub lost_the_store: Option<Timestamp>,
}

/// An attempt to store a delivery.
pub struct Written {
    pub run: u64,
    pub at: Timestamp,
    pub user: String,
    pub id: String,
    pub body: String,
}

#[derive(Default)]
pub struct Trail {
    pub runs: BTreeMap<u64, Run>,
    pub writes: Vec<Written>,
}

impl Trail {
    pub fn note_call(&mut self, invocation: &Invocation, now: Timestamp) -> &mut Run {
        let (ending, sends) = (invocation.ending.clone(), BTreeMap::new());
        let begun = Run { began: now, last_call: now, ending, sends, lost_the_store: None };
        let run = self.runs.entry(invocation.id).or_insert(begun);
        run.last_call = now;
        run
    }

    pub fn note_request(&mut self, invocation: &Invocation, operation: &str, body: &[u8], at: Timestamp) {
        if matches!(operation, "GetItem" | "BatchGetItem" | "Query") {
            return;
        }
        for text in strings_in(&serde_json::from_slice(body).unwrap()) {
            if let Some(send) = text.strip_prefix("send#") {
                self.note_call(invocation, at).sends.insert(send.into(), at);
            } else if let Ok(item) = serde_json::from_str::<Value>(text)
                && let [Some(user), Some(id), Some(_)] = ["user", "id", "status"].map(|name| item[name].as_str())
            {
                self.writes.push(Written {
                    run: invocation.id,
                    at,
                    user: user.into(),
                    id: id.into(),
                    body: text.into(),
                });
            }
        }
    }
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
