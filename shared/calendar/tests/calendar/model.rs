//! Every form, alone and combined, against a model that walks the calendar one day at a time.

use std::collections::BTreeMap;

use jiff::{
    Timestamp, ToSpan,
    civil::{Date, DateTime, Weekday, date},
};
use proptest::{collection::vec, option::weighted, prelude::*, sample::select};
use serde_json::{Value, json};
use tasan_calendar::{LocalTime, Occurrence, Schedule, Zone};

use crate::{seeded, zone};

const DAY_NAMES: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

#[derive(Debug, Clone)]
enum Times {
    Listed(Vec<u16>),
    Window { from: u16, length: u16, step: u16 },
}

#[derive(Debug, Clone)]
enum Monthly {
    Days(Vec<i8>),
    Weekday(i8, i8),
}

#[derive(Debug, Clone)]
struct Model {
    times: Times,
    start: Date,
    length: i32,
    weekdays: Option<Vec<i8>>,
    every: Option<usize>,
    cycle: Option<(usize, usize)>,
    monthly: Option<Monthly>,
    except: Vec<i32>,
}

impl Model {
    fn json(&self) -> Value {
        let time = |minute: u16| LocalTime::from_minute_of_day(minute % 1440).unwrap();
        let mut form = json!({
            "start": self.start,
            "end": self.start + self.length.days(),
            "except": self.except.iter().map(|day| self.start + day.days()).collect::<Vec<_>>(),
            "days": self.weekdays.as_ref().map(|days| days.iter().map(|d| DAY_NAMES[*d as usize]).collect::<Vec<_>>()),
            "every_days": self.every,
            "cycle": self.cycle.map(|(on, off)| json!({"on": on, "off": off})),
        });
        match &self.times {
            Times::Listed(minutes) => form["times"] = minutes.iter().map(|minute| json!(time(*minute))).collect(),
            Times::Window { from, length, step } => {
                form["every_minutes"] = json!(step);
                form["between"] = json!([time(*from), time(from + length)]);
            }
        }
        match &self.monthly {
            Some(Monthly::Days(days)) => form["month_days"] = json!(days),
            Some(Monthly::Weekday(nth, day)) => {
                form["month_weekday"] = json!({"nth": nth, "day": DAY_NAMES[*day as usize]});
            }
            None => {}
        }
        form
    }

    fn suits_month(&self, day: Date) -> bool {
        match &self.monthly {
            None => true,
            Some(Monthly::Days(wanted)) => wanted.iter().any(|n| match *n {
                ..0 => day + (-n).days() == day.last_of_month() + 1.day(),
                _ => day == day.with().day(*n).build().unwrap_or(day.last_of_month()),
            }),
            Some(Monthly::Weekday(nth, weekday)) => {
                day.nth_weekday_of_month(*nth, Weekday::from_monday_zero_offset(*weekday).unwrap()).ok() == Some(day)
            }
        }
    }

    fn locals(&self) -> Vec<DateTime> {
        let (on, off) = self.cycle.unwrap_or((1, 0));
        let mut cycle = [vec![true; on], vec![false; off]].concat().into_iter().cycle();
        let mut turns = (0..self.every.unwrap_or(1)).cycle();
        let minutes = match self.times.clone() {
            Times::Listed(minutes) => minutes,
            Times::Window { from, length, step } => (0..=length / step).map(|n| from + n * step).collect(),
        };
        let mut locals = Vec::new();
        for offset in 0..=self.length {
            let day = self.start + offset.days();
            let in_rhythm = (cycle.next(), turns.next()) == (Some(true), Some(0));
            let weekday = day.weekday().to_monday_zero_offset();
            let on_weekday = self.weekdays.as_ref().is_none_or(|days| days.contains(&weekday));
            if in_rhythm && on_weekday && self.suits_month(day) && !self.except.contains(&offset) {
                locals.extend(minutes.iter().map(|minute| day.at(0, 0, 0, 0) + i32::from(*minute).minutes()));
            }
        }
        locals.sort();
        locals
    }

    fn occurrences(&self, zone: &Zone, from: Timestamp) -> Vec<Occurrence> {
        let by_instant: BTreeMap<_, _> = self.locals().into_iter().map(|local| (zone.instant(local), local)).collect();
        by_instant.range(from..).map(|(at, local)| Occurrence { local: *local, at: *at }).collect()
    }
}

fn times() -> impl Strategy<Value = Times> {
    let minute = prop_oneof![0..1440u16, (0..16u16).prop_map(|quarter| quarter * 15)];
    let step = select(vec![30u16, 45, 60, 100, 480]);
    prop_oneof![
        vec(minute.clone(), 1..6).prop_map(Times::Listed),
        (minute, 1..1440u16, step).prop_map(|(from, length, step)| Times::Window { from, length, step }),
    ]
}

fn monthly() -> impl Strategy<Value = Monthly> {
    prop_oneof![
        vec(prop_oneof![1..=31i8, 28..=31i8, -28..0i8], 1..4).prop_map(Monthly::Days),
        (prop_oneof![1..=5i8, -5..0i8], 0..7i8).prop_map(|(nth, day)| Monthly::Weekday(nth, day)),
    ]
}

prop_compose! {
    fn model()(
        times in times(),
        // Samoa skipped 30 December 2011, and 2028 is a leap year.
        year in select(vec![2011i16, 2027, 2027, 2028]),
        day in 0..365i32,
        length in 0..200i32,
        weekdays in weighted(0.3, vec(0..7i8, 1..8)),
        every in weighted(0.3, 1..15usize),
        cycle in weighted(0.3, (1..25usize, 0..10usize)),
        monthly in weighted(0.4, monthly()),
        except in vec(0..60i32, 0..4),
    ) -> Model {
        Model { times, start: date(year, 1, 1) + day.days(), length, weekdays, every, cycle, monthly, except }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_form_agrees_with_the_day_by_day_model(
        model in model(),
        name in select(vec![
            "America/New_York", "America/Santiago", "America/Nuuk", "Australia/Lord_Howe", "Antarctica/Troll",
            "Europe/Helsinki", "Pacific/Apia", "Asia/Kathmandu",
        ]),
        seconds_in in -400_000..2_000_000i64,
    ) {
        let locals = model.locals();
        let parsed = serde_json::from_value::<Schedule>(model.json()).ok().filter(|it| it.check_end().is_ok());
        prop_assert_eq!(parsed.is_none(), locals.is_empty(), "refused exactly when it never occurs");
        let Some(schedule) = parsed else { return Ok(()) };

        let zone = zone(name);
        let from = zone.instant(model.start.at(0, 0, 0, 0)) + seconds_in.seconds();
        let expected = model.occurrences(&zone, from);
        prop_assert_eq!(&schedule.occurrences(&zone, from).collect::<Vec<_>>(), &expected);
        prop_assert!(locals.last().map(|local| local.date()) <= schedule.last_date());

        let times = schedule.times();
        for day in (-1..model.length + 3).map(|offset| model.start + offset.days()) {
            for local in times.iter().map(|time| time.on(day)) {
                prop_assert_eq!(schedule.includes(local), locals.binary_search(&local).is_ok(), "{}", local);
            }
        }
        let occurs = |local: &&DateTime| schedule.occurs_at(&zone, **local) && zone.instant(**local) >= from;
        let mut kept: Vec<_> = locals.iter().filter(occurs).copied().collect();
        kept.sort_by_key(|local| zone.instant(*local));
        kept.dedup();
        prop_assert_eq!(kept, expected.iter().map(|occurrence| occurrence.local).collect::<Vec<_>>());
    }
}
