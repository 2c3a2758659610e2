//! Users who act through the HTTP API, repeat a request until it is answered, and keep a timeline of what they asked.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
    time::Duration,
};

use futures::future::join;
use jiff::{SignedDuration, Timestamp, civil::Time};
use serde_json::{Value, json};
use tasan_local::{Function, Halves, Hook};
use tasan_tests::{Answer, TestApp};

use super::{
    doses::{self, Edit},
    model::{
        CAPPED, CATEGORIES, DAILY_CAP, Life, Person, Phone, REPEAT_EVERY, REPEATS, Reminder, Single, Source, State,
        Timeline, Zone, lateness_limit, wall_clock,
    },
    providers::Provider,
    witness::Witness,
};
use crate::frame;

/// Every reminder text and every push token holds one of these.
pub const TEXT_MARK: &str = "confidential";
pub const TOKEN_MARK: &str = "5ec2e7d05ec2e7d0";
pub const MOST_SKEW: SignedDuration = SignedDuration::from_millis(400);
pub const PLAN: &str = r#"{"v":1,"message":"plan"}"#;
pub const SWEEP: &str = r#"{"v":1,"message":"sweep"}"#;
pub const SWEEP_EVERY: Duration = Duration::from_mins(5);

pub struct World {
    pub app: TestApp,
    pub witness: Arc<Witness>,
    pub timeline: RefCell<Timeline>,
    /// The bodies of the answers that were errors.
    pub errors: RefCell<Vec<String>>,
    /// The most that any function's clock is off.
    pub skew: SignedDuration,
    serial: Cell<u64>,
}

fn hours_and_minutes(time: Time) -> String {
    time.strftime("%H:%M").to_string()
}

impl World {
    /// Planning and the sweep run only when the caller fires them.
    pub async fn new(seed: u64, start: Timestamp, skew: SignedDuration) -> Self {
        let app = frame::app(seed, &start.to_string(), |options| {
            (options.halves, options.recurring) = (Halves::Reminders, false);
            options.skew = frame::skews(&mut fastrand::Rng::with_seed(seed), skew.as_millis() as i64);
        })
        .await;
        let (witness, timeline) = (Witness::install(&app), RefCell::new(Timeline::new()));
        let world = Self { app, witness, timeline, errors: RefCell::default(), skew, serial: Cell::new(0) };
        let capped = json!({"daily_cap": DAILY_CAP, "max_late_minutes": lateness_limit(CAPPED).as_mins()});
        world.insist("PUT", &format!("/v1/categories/{CAPPED}"), capped).await.ok();
        world
    }

    pub fn inject(&self, hook: Option<Arc<dyn Hook>>) {
        self.witness.watch().inner = hook;
    }

    pub fn serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub fn new_device(&self) -> String {
        format!("installation-{:04}", self.serial())
    }

    pub fn new_token(&self) -> String {
        Provider::Expo.token(self.serial())
    }

    pub fn person(&self, life: Life) -> Person {
        self.timeline.borrow().latest().people[&life].clone()
    }

    pub async fn wait_until(&self, instant: Timestamp) {
        self.app.platform.clock.sleep_until(instant).await;
    }

    pub async fn sweep_until(&self, end: Timestamp) {
        while self.app.now() < end {
            let next = (self.app.now() + SWEEP_EVERY).min(end);
            self.app.fire(Function::Schedule, SWEEP).await;
            self.wait_until(next).await;
        }
    }

    pub async fn insist(&self, method: &str, path: &str, body: Value) -> Answer {
        let key = self.serial().to_string();
        let body = Some(body).filter(|body| !body.is_null());
        for attempt in 0..100 {
            let answer = self.app.request(method, path, &[("idempotency-key", &key)], body.clone()).await;
            if frame::is_tracing() {
                println!("{:.3} {method} {path} {} -> {}", self.app.now(), json!(body), answer.status);
            }
            self.errors.borrow_mut().extend((answer.status >= 400).then(|| answer.json.to_string()));
            if answer.status < 500 {
                return answer;
            }
            self.app.advance(Duration::from_millis(300 << attempt.min(5))).await;
        }
        panic!("{method} {path} is never answered");
    }

    fn path(&self, life: Life, rest: &str) -> String {
        format!("/v1/users/{}{rest}", self.person(life).user)
    }

    pub async fn list(&self, life: Life, what: &str) -> Vec<Value> {
        self.insist("GET", &self.path(life, &format!("/{what}?limit=1000")), Value::Null).await.items()
    }

    async fn change(&self, method: &str, path: &str, body: Value, change: impl FnOnce(&mut State, Value)) {
        let asked = self.app.now();
        let answer = self.insist(method, path, body).await.ok();
        self.timeline.borrow_mut().push(asked, self.app.now(), |state| change(state, answer));
    }

    pub async fn sign_up(&self, user: &str, zone: Zone) -> Life {
        let (life, person) = (self.serial(), Person { user: user.into(), zone, ..Person::default() });
        let add = |state: &mut State, _| drop(state.people.insert(life, person));
        self.change("PUT", &format!("/v1/users/{user}"), json!({"time_zone": zone}), add).await;
        life
    }

    pub async fn erase(&self, life: Life) {
        self.change("DELETE", &self.path(life, ""), Value::Null, |state, _| drop(state.people.remove(&life))).await;
    }

    /// Changes the zone or the wishes.
    pub async fn prefer(&self, life: Life, edit: impl FnOnce(&mut Person)) {
        let mut person = self.person(life);
        edit(&mut person);
        let quiet =
            person.quiet.map(|(from, to)| json!({"from": hours_and_minutes(from), "to": hours_and_minutes(to)}));
        let body =
            json!({"time_zone": person.zone, "muted": person.muted, "paused": person.paused, "quiet_hours": quiet});
        self.change("PUT", &self.path(life, ""), body, |state, _| *state.person(life) = person).await;
    }

    pub async fn save(&self, life: Life, name: &str, reminder: Reminder) {
        let times: Vec<_> = reminder.times.iter().copied().map(hours_and_minutes).collect();
        let body = json!({
            "category": reminder.category, "schedule": {"times": times, "time_zone": reminder.pinned},
            "title": format!("{TEXT_MARK} {}", reminder.wording), "data": {"life": life}, "enabled": reminder.enabled,
            "repeat": reminder.repeats.then(|| json!({"every_minutes": REPEAT_EVERY.as_mins(), "times": REPEATS})),
        });
        let put = |state: &mut State, _| {
            let person = state.person(life);
            if let Some(old) = person.reminders.insert(name.into(), reminder.clone()) {
                person.doses.edit(&Edit {
                    reminder: name,
                    old: &old.times,
                    new: &reminder.times,
                    today: wall_clock(person.zone_of(&reminder), self.app.now()).date(),
                    is_plain: old.enabled && reminder.enabled && old.pinned == reminder.pinned,
                    serial: self.serial(),
                });
            }
        };
        self.change("PUT", &self.path(life, &format!("/reminders/{name}")), body, put).await;
    }

    pub async fn delete(&self, life: Life, name: &str) {
        let remove = |state: &mut State, _| drop(state.person(life).reminders.remove(name));
        self.change("DELETE", &self.path(life, &format!("/reminders/{name}")), Value::Null, remove).await;
    }

    pub async fn register(&self, life: Life, device: &str, token: &str, zone: Option<Zone>) {
        self.register_muting(life, device, token, zone, None).await;
    }

    /// From an Android phone on which the channel of `muted` is switched off.
    pub async fn register_muting(
        &self,
        life: Life,
        device: &str,
        token: &str,
        zone: Option<Zone>,
        muted: Option<&'static str>,
    ) {
        let register = |state: &mut State, _| {
            state.register(life, device, Phone { token: token.into(), registration: self.serial(), muted });
            let person = state.person(life);
            if let Some(zone) = zone.filter(|zone| person.phone_zones.insert(device.into(), zone) != Some(zone)) {
                person.zone = zone;
            }
        };
        let path = self.path(life, &format!("/devices/{device}"));
        let mut body = Provider::device(token);
        body["time_zone"] = json!(zone);
        if muted.is_some() {
            (body["channels"], body["muted_channels"]) = (json!(CATEGORIES), json!([muted]));
        }
        self.change("PUT", &path, body, register).await;
    }

    /// Two users log in on one phone at once. Either may win.
    pub async fn race_for(&self, lives: [Life; 2], device: &str, token: &str) {
        let (asked, paths) = (self.app.now(), lives.map(|life| self.path(life, &format!("/devices/{device}"))));
        let log_in = |path| self.insist("PUT", path, Provider::device(token));
        let answers = join(log_in(&paths[0]), log_in(&paths[1])).await;
        let (confirmed, _) = (self.app.now(), [answers.0.ok(), answers.1.ok()]);
        let lost_it = |shown: &Value| shown["id"] == device && shown["reason"] == "replaced";
        let winner = lives[usize::from(self.list(lives[0], "devices").await.iter().any(lost_it))];
        for life in [lives[0], lives[1], winner] {
            let phone = Phone { token: token.into(), registration: self.serial(), muted: None };
            self.timeline.borrow_mut().push(asked, confirmed, |state| state.register(life, device, phone));
        }
    }

    pub async fn log_out(&self, life: Life, device: &str) {
        let remove = |state: &mut State, _| drop(state.person(life).phones.remove(device));
        self.change("DELETE", &self.path(life, &format!("/devices/{device}")), Value::Null, remove).await;
    }

    pub async fn notify(&self, life: Life, category: &'static str, send_at: Option<Timestamp>) {
        let (asked, wording) = (self.app.now(), self.serial());
        let title = format!("{TEXT_MARK} {wording}");
        let body = json!({"category": category, "title": title, "data": {"life": life}, "send_at": send_at});
        let add = |state: &mut State, answer: Value| {
            let id = answer["id"].as_str().unwrap().to_owned();
            let due = send_at.map_or((asked, self.app.now()), |send_at| (send_at, send_at));
            let single = Single { due, source: Source::Notification { category, wording }, chain: id.clone() };
            state.person(life).singles.insert(id, single);
        };
        self.change("POST", &self.path(life, "/notifications"), body, add).await;
    }

    /// `done` or `skip`. An occurrence that the server says does not exist stays unanswered.
    pub async fn finish(&self, life: Life, id: &str, how: doses::Answer) {
        let asked = self.app.now();
        let answer = self.insist("POST", &self.path(life, &format!("/deliveries/{id}/{how}")), json!({})).await;
        if answer.status != 404 {
            answer.ok();
            let chain = self.person(life).chain_of(id);
            let finish = |state: &mut State| state.person(life).doses.answer(&chain, Some(how));
            self.timeline.borrow_mut().push(asked, self.app.now(), finish);
        }
    }

    /// Takes back the `done` or `skip` that the first delivery of a chain shows.
    pub async fn undo(&self, life: Life, id: &str) {
        let (asked, path) = (self.app.now(), self.path(life, &format!("/deliveries/{id}/response")));
        let answer = self.insist("DELETE", &path, Value::Null).await;
        // A try whose answer was lost may have left nothing to undo.
        assert!(answer.status < 300 || (answer.status == 404 && self.app.now() > asked), "{path}: {}", answer.json);
        self.timeline.borrow_mut().push(asked, self.app.now(), |state| {
            let person = state.person(life);
            person.doses.answer(id, None);
            person.undone.insert(id.into(), self.app.now());
        });
    }

    /// For a delivery that has reached a phone.
    pub async fn snooze(&self, life: Life, id: &str, minutes: u64) {
        let (asked, pause) = (self.app.now(), Duration::from_mins(minutes));
        let add = |state: &mut State, answer: Value| {
            let person = state.person(life);
            let Some(child) = answer["snoozed_to"].as_str() else { return };
            let source = match answer["reminder"].as_str() {
                Some(name) => Source::Reminder(name.into()),
                None => person.singles[id].source.clone(),
            };
            let single = Single { due: (asked + pause, self.app.now() + pause), source, chain: person.chain_of(id) };
            person.singles.entry(child.into()).or_insert(single);
            person.snoozed.insert(id.into());
        };
        self.change("POST", &self.path(life, &format!("/deliveries/{id}/snooze")), json!({"minutes": minutes}), add)
            .await;
    }

    pub async fn set_mode(&self, mode: &'static str) {
        self.change("PUT", "/v1/sending", json!({"mode": mode}), |state, _| state.mode = mode).await;
    }
}
