use jiff::{Timestamp, civil::date};
use serde_json::{Value, json};
use tasan_calendar::{LocalTime, Zone};

use crate::{schedule, utc, zone};

/// The first occurrences of 2027, as `MM-DD HH:MM`.
fn first(count: usize, form: Value) -> Vec<String> {
    let (schedule, zone) = (schedule(form), Zone::utc());
    let occurrences = schedule.occurrences(&zone, utc("2027-01-01T00:00"));
    occurrences.take(count).map(|o| o.local.strftime("%m-%d %H:%M").to_string()).collect()
}

#[test]
fn each_day_filter_chooses_the_dates_it_promises() {
    let cases = [
        (json!({"days": ["thu", "mon"]}), "01-04 01-07 01-11 01-14"),
        (json!({"every_days": 3, "start": "2027-02-25"}), "02-25 02-28 03-03 03-06"),
        (json!({"month_days": [31, -1]}), "01-31 02-28 03-31 04-30"),
        (json!({"month_days": [30, -2]}), "01-30 02-27 02-28 03-30"),
        (json!({"month_weekday": {"nth": 2, "day": "tue"}}), "01-12 02-09 03-09 04-13"),
        (json!({"month_weekday": {"nth": -1, "day": "sun"}}), "01-31 02-28 03-28 04-25"),
        (json!({"month_weekday": {"nth": 5, "day": "fri"}}), "01-29 04-30 07-30 10-29"),
        (json!({"cycle": {"on": 21, "off": 7}, "start": "2026-12-13"}), "01-01 01-02 01-10 01-11"),
        (json!({"start": "2027-05-01", "end": "2027-05-03", "except": ["2027-05-02"]}), "05-01 05-03"),
    ];
    for (mut form, dates) in cases {
        form["times"] = json!(["09:00"]);
        let expected: Vec<_> = dates.split(' ').map(|date| format!("{date} 09:00")).collect();
        assert_eq!(first(4, form), expected);
    }
}

#[test]
fn a_window_across_midnight_belongs_to_the_day_it_starts() {
    let form = json!({"every_minutes": 120, "between": ["22:00", "02:00"], "days": ["fri"], "end": "2027-01-01"});
    assert_eq!(first(9, form.clone()), ["01-01 22:00", "01-02 00:00", "01-02 02:00"]);
    assert_eq!(schedule(form.clone()).last_date(), Some(date(2027, 1, 2)));
    assert_eq!(json!(schedule(form).times()), json!(["00:00", "02:00", "22:00"]));
}

#[test]
fn at_occurs_once() {
    let form = json!({"at": "2027-03-01T14:30", "time_zone": "Asia/Tokyo"});
    assert_eq!(first(9, form.clone()), ["03-01 14:30"]);
    let once = schedule(form.clone());
    assert_eq!((once.pinned_zone(), once.last_date()), (Some(&zone("Asia/Tokyo")), Some(date(2027, 3, 1))));
    assert_eq!(json!(once), form);
    assert!(!once.includes(date(2027, 3, 1).at(14, 30, 1, 0)));
}

#[test]
fn a_gap_reorders_times_and_merges_those_that_meet() {
    let (schedule, zone) = (schedule(json!({"times": ["02:00", "02:30", "03:00", "03:15"]})), zone("America/New_York"));
    let times = |from| -> Vec<_> {
        let today = schedule.occurrences(&zone, utc(from)).take_while(|o| o.local.day() == 14);
        today.map(|o| LocalTime::of(o.local).to_string()).collect()
    };
    assert_eq!(times("2027-03-14T00:00"), ["03:00", "03:15", "02:30"]);
    assert_eq!(times("2027-03-14T07:20"), ["02:30"]);
}

#[test]
fn schedules_that_mean_the_same_are_equal() {
    let plain = schedule(json!({"times": ["08:00", "20:00"]}));
    for same in [
        json!({"times": ["20:00", "8:00", "08:00:00"], "except": [], "end": null}),
        json!({"times": ["08:00", "20:00"], "days": ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]}),
        json!({"every_minutes": 720, "between": ["08:00", "21:00"]}),
    ] {
        assert_eq!(schedule(same), plain);
    }
    assert_ne!(schedule(json!({"times": ["08:00", "20:00"], "time_zone": "UTC"})), plain);
    assert_ne!(schedule(json!({"times": ["08:00", "20:00"], "days": ["mon"]})), plain);
    assert_eq!(plain.last_date(), None);
}

#[test]
fn an_endless_schedule_stops_at_the_end_of_time() {
    let schedule = schedule(json!({"every_minutes": 60, "between": ["20:00", "04:00"]}));
    for zone in ["Pacific/Kiritimati", "America/Adak"].map(zone) {
        assert!(schedule.occurrences(&zone, utc("9999-12-28T00:00")).count() < 40);
        assert_eq!(schedule.occurrences(&zone, Timestamp::MAX).next(), None);
        assert_eq!(schedule.occurrences(&zone, Timestamp::MIN).next().unwrap().local.year(), 1970);
    }
}

#[test]
fn a_window_that_starts_again_sooner_than_its_step_says_so() {
    let cases = [
        (300, ["00:00", "23:59"], json!({}), Some((240, 300))),
        (240, ["00:00", "23:59"], json!({}), None),
        (300, ["08:00", "22:00"], json!({}), None),
        (420, ["20:00", "19:00"], json!({}), Some((180, 420))),
        (1440, ["08:00", "09:00"], json!({}), None),
        (300, ["00:00", "23:59"], json!({"days": ["mon", "wed"]}), None),
        (300, ["00:00", "23:59"], json!({"days": ["mon", "sun"]}), Some((240, 300))),
        (300, ["00:00", "23:59"], json!({"month_days": [1, 31]}), Some((240, 300))),
        (300, ["00:00", "23:59"], json!({"start": "2027-01-01", "every_days": 2}), None),
        (300, ["00:00", "23:59"], json!({"start": "2027-01-01", "end": "2027-01-01"}), None),
    ];
    for (step, between, mut form, gap) in cases {
        (form["every_minutes"], form["between"]) = (json!(step), json!(between));
        assert_eq!(schedule(form.clone()).restart_gap_minutes(), gap, "{form}");
    }
    assert_eq!(schedule(json!({"times": ["00:00", "23:00"]})).restart_gap_minutes(), None);
}
