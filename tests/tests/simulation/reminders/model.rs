//! What the users have asked for, over time. It shares nothing with the production model but the zone database.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, Time},
    tz::TimeZone,
};

use super::doses::{Answer, Doses};

/// The category that the world gives a daily cap and a short lateness limit.
pub const CAPPED: &str = "hydration";
pub const DAILY_CAP: usize = 2;
pub const RESENT: &str = "safety";
pub const CATEGORIES: [&str; 5] = ["medication", "meal", "custom", CAPPED, RESENT];
pub const REPEAT_EVERY: SignedDuration = SignedDuration::from_mins(4);
pub const REPEATS: i32 = 2;

pub type Zone = &'static str;
/// One user from signing up to erasure. An id that signs up again is a new life.
pub type Life = u64;

pub fn wall_clock(zone: Zone, at: Timestamp) -> DateTime {
    TimeZone::get(zone).unwrap().to_datetime(at)
}

/// A time in a gap moves forward by the gap, and a time that happens twice is the first.
pub fn instant_of(zone: Zone, local: DateTime) -> Timestamp {
    TimeZone::get(zone).unwrap().to_ambiguous_timestamp(local).compatible().unwrap()
}

pub fn lateness_limit(category: &str) -> SignedDuration {
    SignedDuration::from_mins(if category == CAPPED { 5 } else { 60 })
}

/// What a delivery id such as `20270328T0330.r.pills~2` says.
pub struct Occurrence {
    pub local: DateTime,
    pub reminder: String,
    pub repeat: i32,
}

impl Occurrence {
    pub fn id(local: DateTime, reminder: &str) -> String {
        format!("{}.r.{reminder}", local.strftime("%Y%m%dT%H%M"))
    }

    pub fn parse(id: &str) -> Option<Self> {
        let (stamp, rest) = id.split_once(".r.")?;
        let (reminder, repeat) = rest.split_once('~').unwrap_or((rest, "0"));
        let local = DateTime::strptime("%Y%m%dT%H%M", stamp).ok()?;
        Some(Self { local, reminder: reminder.into(), repeat: repeat.parse().ok()? })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reminder {
    pub category: &'static str,
    pub times: BTreeSet<Time>,
    pub pinned: Option<Zone>,
    pub enabled: bool,
    pub repeats: bool,
    /// Tells one text from another.
    pub wording: u64,
}

/// A notification or a snooze.
#[derive(Debug, Clone, PartialEq)]
pub struct Single {
    /// The server reads its clock somewhere between the two.
    pub due: (Timestamp, Timestamp),
    pub source: Source,
    /// The first delivery of its chain of snoozes.
    pub chain: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    Reminder(String),
    Notification { category: &'static str, wording: u64 },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Phone {
    pub token: String,
    /// Tells one registration from another.
    pub registration: u64,
    /// The category whose channel is switched off.
    pub muted: Option<&'static str>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Person {
    pub user: String,
    pub zone: Zone,
    pub muted: BTreeSet<&'static str>,
    pub paused: bool,
    pub quiet: Option<(Time, Time)>,
    pub phones: BTreeMap<String, Phone>,
    /// The zone that each device last reported.
    pub phone_zones: BTreeMap<String, Zone>,
    pub reminders: BTreeMap<String, Reminder>,
    pub singles: BTreeMap<String, Single>,
    pub doses: Doses,
    /// Chains whose answer was taken back, and when that was last confirmed.
    pub undone: BTreeMap<String, Timestamp>,
    pub snoozed: BTreeSet<String>,
}

impl Person {
    pub fn zone_of(&self, reminder: &Reminder) -> Zone {
        reminder.pinned.unwrap_or(self.zone)
    }

    pub fn chain_of(&self, id: &str) -> String {
        self.singles.get(id).map_or_else(|| id.split('~').next().unwrap().into(), |single| single.chain.clone())
    }

    /// A snooze ends its own delivery and the repeats of its chain.
    pub fn has_snoozed(&self, id: &str) -> bool {
        let chain = self.chain_of(id);
        let ends_repeats = |snoozed: &String| !self.singles.contains_key(id) && self.chain_of(snoozed) == chain;
        self.snoozed.contains(id) || self.snoozed.iter().any(ends_repeats)
    }

    pub fn may_have_said(&self, answer: Answer, id: &str) -> bool {
        self.doses.answers(&self.chain_of(id)).contains(&Some(answer))
    }

    /// When an answer to this delivery's dose was last taken back.
    pub fn undid(&self, id: &str) -> Option<Timestamp> {
        let chain = self.chain_of(id);
        self.doses.same_as(&chain).into_iter().filter_map(|chain| self.undone.get(chain).copied()).max()
    }

    pub fn has_answered(&self, id: &str) -> bool {
        !self.doses.answers(&self.chain_of(id)).contains(&None) || (self.has_snoozed(id) && self.undid(id).is_none())
    }

    /// Nothing promises that snoozes and repeats start again after an undo.
    pub fn may_have_answered(&self, id: &str) -> bool {
        let was_ended = self.chain_of(id) != id && self.undid(id).is_some();
        self.may_have_said("done", id) || self.may_have_said("skip", id) || self.has_snoozed(id) || was_ended
    }

    /// The category and wording of this delivery, if the user still has what it stems from.
    pub fn content_of(&self, id: &str) -> Option<(&'static str, u64)> {
        let reminder = match (Occurrence::parse(id), self.singles.get(id).map(|single| &single.source)) {
            (Some(Occurrence { local, reminder, .. }), _) => {
                self.reminders.get(&reminder).filter(|reminder| reminder.times.contains(&local.time()))?
            }
            (_, Some(Source::Reminder(name))) => self.reminders.get(name)?,
            (_, Some(Source::Notification { category, wording })) => return Some((category, *wording)),
            (None, None) => return None,
        };
        reminder.enabled.then_some((reminder.category, reminder.wording))
    }

    pub fn category_of(&self, id: &str) -> Option<&'static str> {
        self.content_of(id).map(|(category, _)| category)
    }

    pub fn is_quiet(&self, at: Timestamp) -> bool {
        let time = wall_clock(self.zone, at).time();
        self.quiet
            .is_some_and(|(from, to)| if from < to { (from..to).contains(&time) } else { !(to..from).contains(&time) })
    }

    pub fn wants(&self, category: &str, at: Timestamp) -> bool {
        let heeds_quiet_hours = !matches!(category, "medication" | RESENT);
        !(self.muted.contains(category)
            || (self.paused && category != RESENT)
            || (heeds_quiet_hours && self.is_quiet(at)))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub people: BTreeMap<Life, Person>,
    pub mode: &'static str,
}

impl State {
    pub fn person(&mut self, life: Life) -> &mut Person {
        self.people.get_mut(&life).unwrap()
    }

    /// The last to register a device or a token has it.
    pub fn register(&mut self, life: Life, device: &str, phone: Phone) {
        for person in self.people.values_mut() {
            person.phones.retain(|id, other| id != device && other.token != phone.token);
        }
        self.person(life).phones.insert(device.into(), phone);
    }
}

/// A state, which may hold from when its request was first made until the next one was confirmed.
#[derive(Debug)]
pub struct Span {
    pub from: Timestamp,
    pub to: Timestamp,
    pub state: State,
}

#[derive(Debug)]
pub struct Timeline(Vec<Span>);

impl Timeline {
    pub fn new() -> Self {
        let state = State { people: BTreeMap::new(), mode: "live" };
        Self(vec![Span { from: Timestamp::MIN, to: Timestamp::MAX, state }])
    }

    pub fn latest(&self) -> &State {
        &self.0.last().unwrap().state
    }

    pub fn push(&mut self, asked: Timestamp, confirmed: Timestamp, change: impl FnOnce(&mut State)) {
        let mut state = self.latest().clone();
        change(&mut state);
        self.0.last_mut().unwrap().to = confirmed;
        self.0.push(Span { from: asked, to: Timestamp::MAX, state });
    }

    /// All that may have held at some moment between the two.
    pub fn during(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = &Span> + Clone {
        self.0.iter().filter(move |span| span.from <= to && span.to >= from)
    }

    pub fn since(&self, from: Timestamp) -> impl Iterator<Item = &Span> + Clone {
        self.during(from, Timestamp::MAX)
    }

    /// Each state of one life, oldest first.
    pub fn of(&self, life: Life) -> impl Iterator<Item = (&Span, &Person)> + Clone {
        self.0.iter().filter_map(move |span| Some((span, span.state.people.get(&life)?)))
    }

    /// Each zone that this reminder has followed, or that the user has been in.
    pub fn zones(&self, life: Life, reminder: Option<&str>) -> BTreeSet<Zone> {
        let pinned = |person: &Person| person.reminders.get(reminder?)?.pinned;
        self.of(life).map(|(_, person)| pinned(person).unwrap_or(person.zone)).collect()
    }
}
