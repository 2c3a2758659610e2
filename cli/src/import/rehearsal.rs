//! What a dry run would have written so far, which the stack must be told with each request.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
};

use serde::Deserialize;
use tasan_platform::http::MAX_BODY_BYTES;
use tasan_reminders::{api::Assumed, domain::Template};

use super::wave::{Row, Subject};

/// What a request has room for, beside its rows.
const MAX_TEXT_BYTES: usize = MAX_BODY_BYTES / 4;

#[derive(Deserialize)]
struct TemplateRow {
    template: Template,
    #[serde(default)]
    if_absent: bool,
}

#[derive(Default)]
pub struct Rehearsal {
    hasher: RandomState,
    /// Each subject with its user, as hashes: a few bytes for each, however long the rows are.
    created: HashMap<u64, u64>,
    categories: BTreeSet<String>,
    /// With the size of each one's row.
    templates: HashMap<String, (Template, usize)>,
}

impl Rehearsal {
    pub fn note_accepted(&mut self, row: &Row) {
        for subject in &row.subjects {
            self.created.entry(self.hasher.hash_one(subject)).or_insert(self.hasher.hash_one(row.user()));
            if let Subject::Category(name) = subject {
                self.categories.insert(name.clone());
            }
            if let Subject::Template(id) = subject
                && let Ok(TemplateRow { template, if_absent: false }) = serde_json::from_str(row.json.get())
            {
                self.templates.insert(id.clone(), (template, row.json.get().len()));
            }
        }
    }

    fn user_of(&self, subject: &Subject) -> Option<u64> {
        self.created.get(&self.hasher.hash_one(subject)).copied()
    }

    pub fn assumed_for(&self, rows: &[Row]) -> Assumed {
        let rows_where = |holds: &dyn Fn(&Row, &Subject) -> bool| {
            let chosen = rows.iter().enumerate().filter(|(_, row)| row.subjects.iter().any(|it| holds(row, it)));
            chosen.map(|(index, _)| index).collect()
        };
        let templates = rows.iter().filter_map(|row| row.template.as_ref());
        let templates: BTreeSet<_> =
            templates.filter(|id| self.user_of(&Subject::Template((*id).clone())).is_some()).collect();
        let texts = templates.iter().filter_map(|id| self.templates.get(*id));
        let texts = texts.scan(MAX_TEXT_BYTES, |room, (template, bytes)| {
            *room = room.checked_sub(*bytes)?;
            Some(template.clone())
        });
        Assumed {
            categories: self.categories.iter().filter_map(|name| name.parse().ok()).collect(),
            templates: templates.iter().filter_map(|id| id.parse().ok()).collect(),
            texts: texts.collect(),
            user_exists: rows_where(&|_, it| matches!(it, Subject::User(_)) && self.user_of(it).is_some()),
            device_is_taken: rows_where(&|row, it| {
                self.user_of(it).is_some_and(|user| user != self.hasher.hash_one(row.user()))
            }),
        }
    }
}
