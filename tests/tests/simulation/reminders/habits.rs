//! Seeded users: awkward zones, a change of the clocks, and edits at the worst moments.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp, civil::Time, tz::TimeZone};
use tasan_tests::instant;

use super::{
    model::{CATEGORIES, Life, Occurrence, Reminder, Zone, wall_clock},
    providers::Provider,
    world::World,
};

/// Their clocks change by 30, 60 or 120 minutes, at midnight, or on a quarter hour.
const CHANGING: [Zone; 7] = [
    "Europe/Helsinki",
    "America/New_York",
    "Australia/Lord_Howe",
    "America/Santiago",
    "Pacific/Chatham",
    "Antarctica/Troll",
    "America/St_Johns",
];
/// Some a short hop apart, and some on both sides of the date line.
const OTHERS: [Zone; 7] = [
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Asia/Dhaka",
    "Europe/Berlin",
    "Pacific/Kiritimati",
    "Pacific/Honolulu",
    "Pacific/Pago_Pago",
];
const REMINDERS: [&str; 2] = ["pills", "walk"];
/// Milliseconds from a due time: around its fan-out, its read, its claim and its send.
const WORST_MOMENTS: [i64; 14] =
    [-151_000, -120_001, -119_000, -30_000, -2000, -1050, -590, -15, 0, 5, 300, 1200, 3000, 40_000];

/// Where and when one seed plays.
pub struct Setting {
    pub start: Timestamp,
    zones: [Zone; 3],
    providers: &'static [Provider],
    /// The minutes in which reminders cluster, so that users share pages and edits meet sends.
    moments: Vec<Timestamp>,
}

impl Setting {
    pub fn new(rng: &mut Rng) -> Self {
        let zone = rng.choice(CHANGING).unwrap();
        let changes = TimeZone::get(zone).unwrap();
        let change = changes.following(instant("2027-01-10T00:00:00Z")).nth(rng.usize(..2)).unwrap().timestamp();
        let start = change - SignedDuration::from_mins(rng.i64(5..20));
        let mut moments: Vec<_> = (0..3).map(|_| start + SignedDuration::from_mins(rng.i64(3..25))).collect();
        moments.extend(rng.bool().then_some(change));
        let providers: &[_] =
            if rng.bool() { &[Provider::Expo] } else { &[Provider::Expo, Provider::Apns, Provider::Fcm] };
        let other = rng.usize(1..OTHERS.len());
        Self { start, zones: [zone, OTHERS[other], OTHERS[other - 1]], providers, moments }
    }

    pub fn last_moment(&self) -> Timestamp {
        *self.moments.iter().max().unwrap()
    }
}

pub struct Habits<'a> {
    pub world: &'a World,
    pub setting: &'a Setting,
    pub rng: Rng,
    /// Whether a provider may fail whole requests.
    pub outages: bool,
    /// Most of what they do is to answer doses and move them.
    pub are_patients: bool,
}

impl Habits<'_> {
    pub async fn move_in(&mut self) {
        for number in 0..self.rng.u8(2..4) {
            self.sign_up(&format!("person-{number}@example.org")).await;
        }
    }

    pub async fn live(&mut self) {
        let mut episodes = Vec::new();
        for _ in 0..self.rng.u8(6..14) {
            let offset = if self.rng.u8(..6) == 0 { self.rng.i64(-300_000..300_000) } else { self.pick(WORST_MOMENTS) };
            episodes.push(self.moment() + SignedDuration::from_millis(offset));
        }
        episodes.sort();
        for at in episodes {
            self.world.wait_until(at).await;
            self.act().await;
        }
    }

    fn pick<T>(&mut self, options: impl IntoIterator<Item = T>) -> T {
        self.try_pick(options).unwrap()
    }

    fn try_pick<T>(&mut self, options: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(Vec::from_iter(options))
    }

    fn moment(&mut self) -> Timestamp {
        self.pick(self.setting.moments.clone())
    }

    fn zone(&mut self) -> Zone {
        if self.rng.bool() { self.setting.zones[0] } else { self.pick(self.setting.zones) }
    }

    /// A moment's time of day. Counted on from the start, it can fall in a gap; moved on, a journey can cross it.
    fn time_in(&mut self, zone: Zone) -> Time {
        let (start, moment) = (self.setting.start, self.moment());
        match self.rng.u8(..8) {
            0..3 => wall_clock(zone, moment).time(),
            3..7 => wall_clock(zone, start).time() + moment.duration_since(start),
            _ => wall_clock(zone, moment).time() + SignedDuration::from_mins(self.pick([-15, 15, 30, 60])),
        }
    }

    fn reminder(&mut self, life: Life) -> Reminder {
        let pinned = (self.rng.u8(..8) == 0).then(|| self.zone());
        let zone = pinned.unwrap_or(self.world.person(life).zone);
        let times = (0..self.rng.u8(1..4)).map(|_| self.time_in(zone)).collect();
        let category = if self.are_patients && self.rng.bool() { "medication" } else { self.pick(CATEGORIES) };
        let repeats = self.rng.u8(..if self.are_patients { 2 } else { 6 }) == 0;
        Reminder { category, times, pinned, enabled: true, repeats, wording: self.world.serial() }
    }

    async fn sign_up(&mut self, user: &str) {
        let world = self.world;
        let life = world.sign_up(user, self.zone()).await;
        for _ in 0..self.rng.u8(1..3) {
            world.register(life, &world.new_device(), &self.new_token(), None).await;
        }
        for name in &REMINDERS[..self.rng.usize(1..3)] {
            world.save(life, name, self.reminder(life)).await;
        }
    }

    fn new_token(&mut self) -> String {
        let token = self.pick(self.setting.providers).token(self.world.serial());
        self.world.witness.fakes.maybe_trouble(&token, &mut self.rng);
        token
    }

    async fn act(&mut self) {
        let lives: Vec<_> = self.world.timeline.borrow().latest().people.keys().copied().collect();
        let Some(life) = self.try_pick(lives.clone()) else { return self.move_in().await };
        if self.rng.u8(..10) < if self.are_patients { 7 } else { 1 } {
            return self.handle_a_dose(life).await;
        }
        match self.rng.u8(..28) {
            0..6 => self.edit_reminder(life).await,
            6..10 => self.change_wishes(life).await,
            10..13 => self.travel(life).await,
            13..17 => {
                let other = self.pick(lives);
                self.change_phones(life, other).await;
            }
            17..21 => self.respond(life).await,
            21..24 => {
                let send_at = self.rng.bool().then(|| self.moment() + SignedDuration::from_secs(self.pick([0, 0, 17])));
                self.world.notify(life, self.pick(CATEGORIES), send_at).await;
            }
            24 => self.erase(life).await,
            25 if self.outages => {
                self.world.witness.fakes.begin_outage(*self.pick(self.setting.providers), &mut self.rng)
            }
            26 if self.outages => self.world.witness.fakes.heal(),
            _ => self.change_mode().await,
        }
    }

    async fn change_mode(&mut self) {
        let mode = self.pick(["live", "live", "hold", "shadow"]);
        self.world.set_mode(mode).await;
    }

    async fn edit_reminder(&mut self, life: Life) {
        let (name, person) = (self.pick(REMINDERS), self.world.person(life));
        let mut reminder = person.reminders.get(name).cloned().unwrap_or_else(|| self.reminder(life));
        match self.rng.u8(..8) {
            0 => return self.world.delete(life, name).await,
            1 => reminder.enabled = !reminder.enabled,
            2 => reminder.wording = self.world.serial(),
            3 => reminder = self.reminder(life),
            4 if reminder.times.len() > 1 => reminder.times = reminder.times.into_iter().skip(1).collect(),
            5 => {}
            _ => reminder.times.extend([self.time_in(person.zone_of(&reminder))]),
        }
        self.world.save(life, name, reminder).await;
    }

    async fn change_wishes(&mut self, life: Life) {
        let person = self.world.person(life);
        let category = self.try_pick(person.reminders.values()).map_or(CATEGORIES[0], |reminder| reminder.category);
        let from = self.time_in(person.zone) - SignedDuration::from_mins(self.pick([0, 1, 600]));
        let to = self.time_in(person.zone) + SignedDuration::from_mins(self.pick([0, 2, 20]));
        let kind = self.rng.u8(..4);
        let change = self.world.prefer(life, |person| match kind {
            0 => person.paused = !person.paused,
            1 => person.muted = &person.muted ^ &[category].into(),
            _ => person.quiet = (from != to).then_some((from, to)),
        });
        change.await;
    }

    async fn travel(&mut self, life: Life) {
        let zone = self.pick(self.setting.zones);
        match self.try_pick(self.world.person(life).phones).filter(|_| self.rng.bool()) {
            Some((device, phone)) => self.world.register(life, &device, &phone.token, Some(zone)).await,
            None => self.world.prefer(life, |person| person.zone = zone).await,
        }
    }

    /// Logs out, renews a token, reinstalls, mutes a channel, or takes over the other's phone.
    async fn change_phones(&mut self, life: Life, other: Life) {
        let world = self.world;
        let Some((device, phone)) = self.try_pick(world.person(other).phones) else {
            return world.register(life, &world.new_device(), &self.new_token(), None).await;
        };
        match self.rng.u8(..6) {
            0 => world.log_out(other, &device).await,
            1 => world.register(life, &device, &self.new_token(), None).await,
            2 => world.register(life, &world.new_device(), &phone.token, None).await,
            3 if life != other => world.race_for([life, other], &device, &phone.token).await,
            4 if Provider::of(&phone.token) != Provider::Apns => {
                let muted = self.try_pick(world.person(life).reminders.values()).map(|reminder| reminder.category);
                world.register_muting(life, &device, &phone.token, None, muted).await;
            }
            _ => world.register(life, &device, &phone.token, None).await,
        }
    }

    async fn respond(&mut self, life: Life) {
        let (world, person) = (self.world, self.world.person(life));
        let shown = world.witness.fakes.arrivals().into_iter().rfind(|it| it.life == life).map(|it| it.delivery);
        let how = self.pick(["done", "done", "skip"]);
        match (shown, self.rng.u8(..4)) {
            (Some(id), 0 | 1) => world.snooze(life, &id, self.pick([1, 3, 17])).await,
            (Some(id), 2) => world.finish(life, &id, how).await,
            _ => {
                let Some((name, reminder)) = self.try_pick(&person.reminders) else { return };
                let now = wall_clock(person.zone_of(reminder), world.app.now());
                let nearest = reminder.times.iter().min_by_key(|time| time.duration_since(now.time()).abs()).unwrap();
                let time = if self.rng.bool() { nearest } else { self.pick(&reminder.times) };
                world.finish(life, &Occurrence::id(now.date().to_datetime(*time), name), how).await;
            }
        }
    }

    /// Answers, and often moves the times or thinks better of it straight afterwards.
    async fn handle_a_dose(&mut self, life: Life) {
        if self.rng.u8(..4) > 0 {
            self.respond(life).await;
        }
        for _ in 0..self.rng.u8(..3) {
            if self.rng.u8(..4) == 0 { self.undo(life).await } else { self.change_times(life).await }
        }
    }

    async fn change_times(&mut self, life: Life) {
        let person = self.world.person(life);
        let Some((name, mut reminder)) = self.try_pick(person.reminders.clone()) else { return };
        let (old, step) = (self.pick(reminder.times.clone()), SignedDuration::from_mins(self.pick([-2, 1, 2, 5, 9])));
        let new = if self.rng.bool() { old + step } else { self.time_in(person.zone_of(&reminder)) };
        match self.rng.u8(..7) {
            0 => reminder.times.extend([new]),
            1 if reminder.times.len() > 1 => reminder.times.retain(|time| *time != old),
            2 => reminder.times = reminder.times.iter().map(|time| *time + step).collect(),
            kind => {
                reminder.times.remove(&old);
                reminder.times.extend([new].into_iter().chain((kind == 3).then_some(old + step * 2)));
            }
        }
        self.world.save(life, &name, reminder).await;
    }

    /// As in an app, only an answer that the history shows can be taken back.
    async fn undo(&mut self, life: Life) {
        let mut shown = self.world.list(life, "deliveries").await;
        shown.retain(|it| it["parent"].is_null() && (it["response"] == "done" || it["response"] == "skip"));
        if let Some(delivery) = self.try_pick(shown) {
            self.world.undo(life, delivery["id"].as_str().unwrap()).await;
        }
    }

    /// Half of those who erase themselves come back at once, with the same reminders.
    async fn erase(&mut self, life: Life) {
        let (world, person) = (self.world, self.world.person(life));
        world.erase(life).await;
        if self.rng.bool() {
            let life = world.sign_up(&person.user, person.zone).await;
            for (device, phone) in &person.phones {
                world.register(life, device, &phone.token, None).await;
            }
            for (name, reminder) in person.reminders {
                world.save(life, &name, reminder).await;
            }
        }
    }
}
