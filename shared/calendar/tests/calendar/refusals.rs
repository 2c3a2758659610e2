use jiff::{ToSpan, civil::date};
use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};
use tasan_calendar::{MAX_EXCEPT_DATES, Schedule};

use crate::{schedule, seeded, utc, zone};

fn assert_refused(form: &Value, expected: &str) {
    let parsed = serde_path_to_error::deserialize::<_, Schedule>(form);
    let error = parsed.map_or_else(|error| error.to_string(), |schedule| schedule.check_end().unwrap_err().to_string());
    assert!(error.contains(expected), "{form} gave: {error}");
}

#[test]
fn bad_times_are_refused_by_field_and_cause() {
    let cases = [
        (json!({}), "give one of `times`"),
        (json!("daily"), "expected a schedule such as"),
        (json!({"time": ["09:00"]}), "unknown field `time`"),
        (json!({"times": []}), "`times` is empty"),
        (json!({"times": ["09:00", "25:00"]}), "times[1]: \"25:00\" is not a time of day"),
        (json!({"times": ["09:00:30"]}), "not a time of day"),
        (json!({"times": ["+9:00"]}), "not a time of day"),
        (json!({"times": ["09:00"], "every_minutes": 5}), "`times` cannot be combined with `every_minutes`"),
        (json!({"every_minutes": 5}), "`every_minutes` needs `between`"),
        (json!({"every_minutes": 0, "between": ["08:00", "09:00"]}), "`every_minutes` is 0"),
        (json!({"every_minutes": 1, "between": ["08:00", "20:00"]}), "721 times a day; the limit is 288"),
        (json!({"every_minutes": 60, "between": ["08:00", "08:00"]}), "`between` takes two different times"),
        (json!({"at": "2027-03-01T14:30Z"}), "with no offset"),
        (json!({"at": "2027-03-01T14:30", "days": ["mon"]}), "`at` happens once"),
    ];
    for (form, expected) in cases {
        assert_refused(&form, expected);
    }
}

#[test]
fn bad_days_are_refused_by_field_and_cause() {
    let too_many: Vec<_> = date(2027, 1, 1).series(1.day()).take(MAX_EXCEPT_DATES + 1).collect();
    let cases = [
        (json!({"days": []}), "`days` is empty"),
        (json!({"days": ["monday"]}), "days[0]: unknown variant `monday`"),
        (json!({"every_days": 3}), "`every_days` needs `start`"),
        (json!({"cycle": {"on": 21, "off": 7}}), "`cycle` needs `start`"),
        (json!({"cycle": {"on": 0, "off": 7}, "start": "2027-01-01"}), "`cycle.on` is 0"),
        (json!({"month_days": [32]}), "`month_days` is 32"),
        (json!({"month_days": [0]}), "`month_days` cannot be 0"),
        (json!({"month_weekday": {"nth": 6, "day": "mon"}}), "`month_weekday.nth` is 6"),
        (json!({"month_weekday": {"nth": 1, "day": "mon"}, "month_days": [1]}), "cannot be combined"),
        (json!({"start": "2027-02-29"}), "start: \"2027-02-29\" is not a date"),
        (json!({"start": "27-02-01"}), "is not a date"),
        (json!({"end": "2027-02-01T23:00-08:00"}), "is not a date"),
        (json!({"except": too_many}), "`except` gives 1001 dates; the limit is 1000"),
        (json!({"time_zone": "Europe/Pariss"}), "did you mean Europe/Paris?"),
        (json!({"start": "2027-02-02", "end": "2027-02-01"}), "`end` is before `start`"),
        (json!({"start": "2027-02-01", "end": "2027-02-01", "except": ["2027-02-01"]}), "can never occur"),
        (json!({"start": "2027-02-01", "every_days": 14, "days": ["tue"]}), "`days` and `every_days` and `start`"),
        (json!({"start": "2027-02-01", "cycle": {"on": 5, "off": 2}, "days": ["sun"]}), "can never occur"),
        (json!({"month_weekday": {"nth": 1, "day": "mon"}, "days": ["tue"]}), "can never occur"),
    ];
    for (mut form, expected) in cases {
        form["times"] = json!(["09:00"]);
        assert_refused(&form, expected);
    }
}

#[test]
fn the_limits_themselves_are_accepted() {
    let except: Vec<_> = date(2027, 1, 1).series(1.day()).take(MAX_EXCEPT_DATES).collect();
    let full = json!({"every_minutes": 5, "between": ["00:00", "23:59"], "start": "2027-01-01", "except": except});
    assert_eq!(schedule(full).times().len(), 288);
}

fn odd_value() -> impl Strategy<Value = Value> {
    let texts = ["00:00", "23:59", "mon", "1970-01-01", "9999-12-31", "9999-12-31T23:59", "GMT+14", "é:é", ""];
    let leaf = prop_oneof![
        select(texts.to_vec()).prop_map(Value::from),
        select(vec![i64::MIN, -29, -1, 0, 1, 7, 3660, i64::MAX]).prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
        Just(Value::Null),
    ];
    prop_oneof![
        3 => leaf.clone(),
        3 => prop::collection::vec(leaf.clone(), 0..3).prop_map(Value::from),
        1 => (leaf.clone(), leaf.clone()).prop_map(|(on, off)| json!({"on": on, "off": off})),
        1 => leaf.prop_map(|nth| json!({"nth": nth, "day": "mon"})),
    ]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn odd_json_is_refused_or_gives_a_schedule_that_survives_storage(
        mut form in select(vec![
            json!({"times": ["09:00"], "start": "2027-01-01"}),
            json!({"every_minutes": 90, "between": ["22:00", "03:00"], "start": "9999-12-30"}),
            json!({"at": "2027-01-01T09:00"}),
        ]),
        field in select(vec![
            "at", "times", "every_minutes", "between", "days", "every_days", "month_days", "month_weekday", "cycle",
            "start", "end", "except", "time_zone",
        ]),
        value in odd_value(),
    ) {
        form[field] = value;
        if let Ok(parsed) = serde_json::from_value::<Schedule>(form) {
            prop_assert_eq!(&schedule(json!(parsed)), &parsed);
            let zone = zone("Pacific/Auckland");
            for occurrence in parsed.occurrences(&zone, utc("2027-01-01T00:00")).take(3) {
                prop_assert!(parsed.occurs_at(&zone, occurrence.local));
            }
        }
    }
}
