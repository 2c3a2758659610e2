//! What a dry run would have written so far, which the stack must be told with each request.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
};

use tasan_reminders::api::Assumed;

use super::wave::{Row, Subject};

#[derive(Default)]
pub struct Rehearsal {
    hasher: RandomState,
    /// Each subject with its user, as hashes: a few bytes for each, however long the rows are.
    created: HashMap<u64, u64>,
    categories: BTreeSet<String>,
}

impl Rehearsal {
    pub fn note_accepted(&mut self, row: &Row) {
        for subject in &row.subjects {
            self.created.entry(self.hasher.hash_one(subject)).or_insert(self.hasher.hash_one(row.user()));
            if let Subject::Category(name) = subject {
                self.categories.insert(name.clone());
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
        let templates = templates.filter(|id| self.user_of(&Subject::Template((*id).clone())).is_some());
        Assumed {
            categories: self.categories.iter().filter_map(|name| name.parse().ok()).collect(),
            templates: templates.filter_map(|id| id.parse().ok()).collect(),
            user_exists: rows_where(&|_, it| matches!(it, Subject::User(_)) && self.user_of(it).is_some()),
            device_is_taken: rows_where(&|row, it| {
                self.user_of(it).is_some_and(|user| user != self.hasher.hash_one(row.user()))
            }),
        }
    }
}
