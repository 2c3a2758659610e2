//! Which occurrences are one dose, through the edits that moved it, and what was last said about each dose.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{
    SignedDuration,
    civil::{Date, DateTime, Time},
};

use super::model::Occurrence;

/// `done` or `skip`.
pub type Answer = &'static str;

/// The rules leave a few cases open, so the answers are kept once for each way of reading them. The judge insists
/// only on what all of them agree on.
#[derive(Debug, Clone, PartialEq)]
pub struct Doses([Reading; 4]);

#[derive(Debug, Clone, Default, PartialEq)]
struct Reading {
    /// Of two pairs that are equally near, the later is made first.
    later_first: bool,
    /// An occurrence that is brought back is a new one, and an edit that also does something else moves nothing.
    forgetful: bool,
    /// For the first delivery of a chain. Any other is a dose of its own, under its own id.
    dose_of: BTreeMap<String, String>,
    answers: BTreeMap<String, Answer>,
}

pub struct Edit<'a> {
    pub reminder: &'a str,
    pub old: &'a BTreeSet<Time>,
    pub new: &'a BTreeSet<Time>,
    pub today: Date,
    /// The reminder is on before and after, in the same zone.
    pub is_plain: bool,
    pub serial: u64,
}

impl Default for Doses {
    fn default() -> Self {
        let reading = |(later_first, forgetful)| Reading { later_first, forgetful, ..Reading::default() };
        Self([(false, false), (false, true), (true, false), (true, true)].map(reading))
    }
}

impl Doses {
    /// `None` undoes it.
    pub fn answer(&mut self, chain: &str, answer: Option<Answer>) {
        for reading in &mut self.0 {
            let dose = reading.dose(chain).to_owned();
            reading.answers.remove(&dose);
            reading.answers.extend(answer.map(|answer| (dose, answer)));
        }
    }

    /// What each reading takes the answer to be.
    pub fn answers(&self, chain: &str) -> [Option<Answer>; 4] {
        self.0.each_ref().map(|reading| reading.answers.get(reading.dose(chain)).copied())
    }

    /// Every chain that may have an answer.
    pub fn answered(&self) -> BTreeSet<&str> {
        let known = self.0.iter().flat_map(|reading| reading.dose_of.keys().chain(reading.answers.keys()));
        known.map(String::as_str).filter(|chain| self.answers(chain) != [None; 4]).collect()
    }

    /// The chains that may be the same dose as this one, itself included.
    pub fn same_as<'a>(&'a self, chain: &'a str) -> BTreeSet<&'a str> {
        let of_reading = self.0.iter().flat_map(|reading| {
            let dose = reading.dose(chain);
            reading.dose_of.iter().filter(move |(_, other)| *other == dose).map(|(id, _)| id.as_str()).chain([dose])
        });
        of_reading.chain([chain]).filter(|id| !id.starts_with('#')).collect()
    }

    pub fn edit(&mut self, edit: &Edit) {
        self.0.iter_mut().for_each(|reading| reading.edit(edit));
    }
}

impl Reading {
    fn dose<'a>(&'a self, chain: &'a str) -> &'a str {
        self.dose_of.get(chain).map_or(chain, String::as_str)
    }

    fn edit(&mut self, edit: &Edit) {
        let pairs = if self.forgetful && !edit.is_plain { Vec::new() } else { pairs(edit, self.later_first) };
        for added in around(edit.today, edit.new.difference(edit.old)) {
            let id = Occurrence::id(added, edit.reminder);
            let removed = pairs.iter().find(|(_, to)| *to == added).map(|(from, _)| *from);
            let has_moved = self.dose_of.contains_key(&id) || self.dose_of.values().any(|dose| *dose == id);
            let dose = match removed {
                _ if !self.forgetful && self.answers.contains_key(self.dose(&id)) => continue,
                Some(removed) => self.dose(&Occurrence::id(removed, edit.reminder)).to_owned(),
                None if self.forgetful && has_moved => format!("#{} {id}", edit.serial),
                None => continue,
            };
            self.dose_of.insert(id, dose);
        }
    }
}

fn around<'a>(today: Date, times: impl Iterator<Item = &'a Time> + Clone) -> Vec<DateTime> {
    let dates = (-2..=3).map(|days| today + jiff::Span::new().days(days));
    dates.flat_map(|date| times.clone().map(move |time| date.to_datetime(*time))).collect()
}

/// Removed occurrences with added ones: one to one, nearest first, and at most half the old gap on that side apart.
fn pairs(edit: &Edit, later_first: bool) -> Vec<(DateTime, DateTime)> {
    const DAY: SignedDuration = SignedDuration::from_hours(24);
    let gap = |from: Time, forwards: bool| {
        let steps = edit.old.iter().map(|other| other.duration_since(from) * if forwards { 1 } else { -1 });
        steps.map(|step| if step.is_positive() { step } else { step + DAY }).min().unwrap()
    };
    let added = around(edit.today, edit.new.difference(edit.old));
    let mut candidates = Vec::new();
    for from in around(edit.today, edit.old.difference(edit.new)) {
        let is_near = |to: &&DateTime| to.duration_since(from).abs() * 2 <= gap(from.time(), **to > from);
        candidates.extend(added.iter().filter(is_near).map(|to| (from, *to)));
    }
    if later_first {
        candidates.reverse();
    }
    candidates.sort_by_key(|(from, to)| (to.duration_since(*from).abs(), to.date() != from.date()));
    let mut pairs: Vec<(DateTime, DateTime)> = Vec::new();
    for (from, to) in candidates {
        if pairs.iter().all(|pair| pair.0 != from && pair.1 != to) {
            pairs.push((from, to));
        }
    }
    pairs
}

#[test]
fn an_answer_follows_only_the_dose_that_moved() {
    type Times = &'static [&'static str];
    // The old times, the one that is done on the 1st, the new times, and the occurrences that inherit it.
    let cases: [(Times, &str, Times, Times); 6] = [
        (&["08:00"], "0800", &["08:30"], &["01T0830"]),
        (&["08:00"], "0800", &["08:30", "09:00"], &["01T0830"]),
        (&["08:00"], "0800", &["08:00", "08:30"], &[]),
        (&["08:00", "12:00"], "0800", &["10:01", "12:00"], &[]),
        (&["08:00", "12:00"], "0800", &["05:00", "12:00"], &["01T0500"]),
        (&["23:50"], "2350", &["00:10"], &["02T0010"]),
    ];
    for (old, done, new, heirs) in cases {
        let [old, new] = [old, new].map(|times| times.iter().map(|time| time.parse().unwrap()).collect());
        let (mut doses, done) = (Doses::default(), format!("20270301T{done}.r.pills"));
        doses.answer(&done, Some("done"));
        let today = jiff::civil::date(2027, 3, 1);
        doses.edit(&Edit { reminder: "pills", old: &old, new: &new, today, is_plain: true, serial: 0 });
        let found: Vec<_> = doses.answered().into_iter().filter(|id| *id != done).map(|id| &id[6..13]).collect();
        assert_eq!(found, heirs, "{old:?} to {new:?}");
    }
}
