use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn look(second: i64, cause: Cause) -> Look {
    Look { team: "9e3779b1-7ea3-4000-8000-000000000000".parse().unwrap(), at: at(second), cause }
}

#[test]
fn a_look_needs_a_read_unless_a_finished_one_began_after_it_under_the_same_policy() {
    let notified = || Cause::Notified(Vec::new());
    // The one finished run began at second 100, under version 1.
    let cases = [
        (98, notified(), 1, false),
        (99, notified(), 1, true),
        (101, notified(), 1, true),
        (98, notified(), 2, true),
        (98, Cause::Sync, 1, false),
        (98, Cause::Manual { by: "it".into() }, 1, true),
        (102, Cause::Wake { runs: 0 }, 1, false),
        (102, Cause::Wake { runs: 1 }, 1, true),
        (102, Cause::ExceptionEnded, 1, true),
        (102, Cause::Other("later".into()), 1, true),
    ];
    for (second, cause, version, needed) in cases {
        let mut timing = Timing::default();
        timing.finish(at(100), 1, at(100));
        assert_eq!(timing.note(&look(second, cause.clone()), version), needed, "{second} {cause:?} {version}");
    }
}

#[test]
fn the_wait_after_a_failure_doubles_to_five_minutes_and_keeps_a_bounded_retry_after() {
    let cases = [
        (1, None, 2..=4),
        (2, None, 4..=8),
        (5, None, 32..=64),
        (8, None, 150..=300),
        (90, None, 150..=300),
        (1, Some(40), 40..=40),
        (1, Some(999_999), 3600..=3600),
    ];
    for (failures, retry_after, expected) in cases {
        let mut timing = Timing::default();
        (0..failures).for_each(|_| timing.fail("down".into(), retry_after.map(Duration::from_secs), at(0)));
        let wait = at(0).duration_until(timing.ready_at()).as_secs();
        assert!(expected.contains(&wait) && timing.is_retry(), "{failures} {retry_after:?}: {wait}");
    }
}

#[test]
fn what_ends_a_wait_depends_on_why_the_team_waits() {
    let fail: fn(&mut Timing) = |timing| timing.fail("down".into(), None, at(0));
    let defer: fn(&mut Timing) = |timing| timing.defer(at(0));
    let cases = [
        (fail, Trigger::Sync, Cause::Notified(Vec::new()), false),
        (fail, Trigger::Sync, Cause::Sync, false),
        (fail, Trigger::Sync, Cause::Manual { by: "it".into() }, true),
        (defer, Trigger::Retry, Cause::Notified(Vec::new()), true),
        (defer, Trigger::Notification, Cause::Notified(Vec::new()), false),
    ];
    for (place, (stop, trigger, cause, is_lifted)) in cases.into_iter().enumerate() {
        let mut timing = Timing { trigger: Some(trigger), ..Timing::default() };
        (0..4).for_each(|_| stop(&mut timing));
        timing.note(&look(1, cause), 1);
        assert_eq!(timing.ready_at() == at(2), is_lifted, "case {place}");
    }
}

#[test]
fn a_refusal_gets_four_spaced_retries_and_is_an_obstacle_from_the_second() {
    let mut timing = Timing::default();
    let cases = [
        (0, false, Some(3)),
        (1, false, Some(3)),
        (3, false, Some(15)),
        (15, true, Some(120)),
        (121, true, Some(720)),
        (720, true, None),
    ];
    for (second, has_lasted, next) in cases {
        assert_eq!(timing.set_back("app", at(second)), (has_lasted, next.map(at)), "{second}");
    }
    assert_eq!(timing.set_back("other", at(720)), (false, Some(at(723))));
}

#[test]
fn what_keeps_returning_is_held_after_ten_repairs_in_an_hour() {
    for (repairs, second, held_until) in [(9, 10, None), (10, 10, Some(309)), (10, 309, None), (10, 3605, None)] {
        let repairs = (0..repairs).map(|second| ("app".into(), at(second))).collect();
        assert_eq!(Timing { repairs, ..Timing::default() }.repair_held_until("app", at(second)), held_until.map(at));
    }
}
