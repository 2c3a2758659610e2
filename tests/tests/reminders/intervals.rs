//! Schedules that count real time: by interval, after the last dose, and as needed.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::{Value, json};
use tasan_local::Function;
use tasan_platform::{
    random,
    table::{Expect, Query, Write},
};
use tasan_tests::instant;

use crate::{erasure::traces_of, support::*};

fn at(minutes: i64) -> String {
    (instant(NINE) + SignedDuration::from_mins(minutes)).to_string()
}

async fn on(schedule: Value) -> App {
    let app = App::new().await;
    app.register("adalovelace", "ada").await;
    app.remind("adalovelace", "pill", with(daily("medication", &[]), json!({"schedule": schedule}))).await;
    app
}

async fn after_done(minutes: i64) -> App {
    on(json!({"after_done_minutes": minutes, "first_at": NINE})).await
}

/// In minutes after [`NINE`].
fn pushed_at(app: &App) -> Vec<i64> {
    app.inbox("ada").iter().map(|push| push.at.duration_since(instant(NINE)).as_mins()).collect()
}

fn last_pushed(app: &App) -> String {
    app.inbox("ada").last().unwrap().data["delivery"].as_str().unwrap().into()
}

async fn log(app: &App, minute: i64) -> String {
    let logged = app.post("/v1/users/adalovelace/reminders/pill/log", json!({"at": at(minute)})).await.ok();
    logged["id"].as_str().unwrap().into()
}

async fn undo(app: &App, delivery: &str) {
    app.delete(&format!("/v1/users/adalovelace/deliveries/{delivery}/response")).await.ok();
}

#[tokio::test(start_paused = true)]
async fn an_interval_keeps_its_seconds_and_its_count_whatever_the_zone_does() {
    let app = on(json!({"interval_minutes": 50, "first_at": "2027-01-15T09:00:20+02:00", "count": 3})).await;
    assert_eq!(app.list("adalovelace", "upcoming").await.len(), 3);
    app.until(600).await;
    app.wish("adalovelace", json!({"time_zone": "Asia/Tokyo"})).await;
    app.until(4 * 3600).await;
    assert_eq!(app.arrivals("ada"), ["2027-01-15T07:00:20Z", "2027-01-15T07:50:20Z", "2027-01-15T08:40:20Z"]);
}

#[tokio::test(start_paused = true)]
async fn the_shortest_interval_sends_each_minute_once() {
    let app = on(json!({"interval_minutes": 1, "first_at": at(-9)})).await;
    app.until(20 * 60 + 5).await;
    assert_eq!(app.arrivals("ada"), Vec::from_iter((-9..=20).map(at)));
    app.delete("/v1/users/adalovelace").await.ok();
    app.advance(minutes(10)).await;
    assert_eq!(traces_of(&app, "adalovelace").await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_chain_survives_a_crash_at_any_call() {
    for nth in 0.. {
        let app = on(json!({"interval_minutes": 20, "first_at": NINE, "count": 2})).await;
        app.until(-90).await;
        let crash = CrashAfter::set(&app, Function::Dispatch, nth);
        app.until(-5).await;
        app.set_hook(None);
        app.until(20 * 60 + 5).await;
        assert_eq!(pushed_at(&app), [0, 20], "after a crash at call {nth}");
        if !crash.has_struck() {
            return assert!(nth > 3);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_chain_that_has_lost_its_link_mends_itself() {
    let app = on(json!({"interval_minutes": 30, "first_at": at(40 - 1440)})).await;
    let table = &app.platform.table;
    let links = table.query(&Query::partition("wake#2027-01-15T07:09Z", 9), None).await.unwrap().rows;
    assert_eq!(links.len(), 1);
    table.write(Write::delete(links[0].key.clone(), Expect::Anything)).await.unwrap();
    app.until(75 * 60).await;
    assert_eq!(pushed_at(&app), [40, 70]);
}

#[tokio::test(start_paused = true)]
async fn the_next_dose_counts_from_when_the_last_was_taken_or_else_from_when_it_was_due() {
    let app = after_done(40).await;
    app.until(15 * 60).await;
    app.respond("adalovelace", &last_pushed(&app), "done", json!({"at": at(10)})).await;
    assert_eq!(app.list("adalovelace", "upcoming").await[0]["at"], at(50));
    app.until(55 * 60).await;
    app.respond("adalovelace", &last_pushed(&app), "skip", json!({})).await;
    app.until(135 * 60).await;
    assert_eq!(pushed_at(&app), [0, 50, 90, 130]);
}

#[tokio::test(start_paused = true)]
async fn a_logged_dose_ends_the_snooze_and_a_late_log_loses_no_dose() {
    let app = after_done(40).await;
    app.until(60).await;
    app.respond("adalovelace", &last_pushed(&app), "snooze", json!({"minutes": 20})).await;
    app.until(5 * 60).await;
    log(&app, 5).await;
    app.until(80 * 60).await;
    // That makes the next dose due at 78, which has just passed.
    log(&app, 38).await;
    app.until(120 * 60).await;
    assert_eq!(pushed_at(&app), [0, 45, 80, 118]);
}

#[tokio::test(start_paused = true)]
async fn an_undo_or_a_correction_works_the_last_dose_out_again() {
    let app = after_done(60).await;
    app.until(30 * 60).await;
    let first = last_pushed(&app);
    let next = async || app.list("adalovelace", "upcoming").await[0]["at"].take();
    app.respond("adalovelace", &first, "done", json!({"at": at(10)})).await;
    let mistake = log(&app, 25).await;
    assert_eq!(next().await, at(85));
    undo(&app, &mistake).await;
    assert_eq!(next().await, at(70));
    app.respond("adalovelace", &first, "done", json!({"at": at(5)})).await;
    assert_eq!(next().await, at(65));
    undo(&app, &first).await;
    app.until(100 * 60).await;
    assert_eq!(pushed_at(&app), [0, 60]);
}

#[tokio::test(start_paused = true)]
async fn a_change_of_the_kind_of_schedule_remembers_the_last_dose() {
    let app = on(json!({"times": ["09:00"]})).await;
    let set =
        async |schedule| app.patch("/v1/users/adalovelace/reminders/pill", json!({"schedule": schedule})).await.ok();
    app.until(60).await;
    app.respond("adalovelace", PILL, "done", json!({})).await;
    set(json!({"after_done_minutes": 60, "first_at": at(5)})).await;
    app.until(62 * 60).await;
    app.respond("adalovelace", &last_pushed(&app), "done", json!({})).await;
    set(json!({"times": ["10:10"]})).await;
    app.until(100 * 60).await;
    assert_eq!(pushed_at(&app), [0, 61]);
}

#[tokio::test(start_paused = true)]
async fn an_export_carries_the_last_dose_and_the_chain_goes_on() {
    let old = after_done(40).await;
    old.until(11 * 60).await;
    log(&old, 10).await;
    let new = App::at(&old.now().to_string()).await;
    new.copy_from(&old).await;
    new.until(95 * 60).await;
    assert_eq!(pushed_at(&new), [50, 90]);
}

#[tokio::test(start_paused = true)]
async fn what_is_taken_as_needed_is_never_due_and_bad_schedules_say_why() {
    let app = on(json!({"as_needed": true})).await;
    assert_eq!(app.list("adalovelace", "upcoming").await.len(), 0);
    let cases = [
        (json!({"as_needed": true, "times": ["09:00"]}), "`as_needed` ignores the wall clock"),
        (json!({"interval_minutes": 60}), "needs `first_at`"),
        (json!({"interval_minutes": 0, "first_at": NINE}), "`interval_minutes` is 0"),
        (json!({"interval_minutes": 60, "first_at": "2027-01-15T09:00"}), "first_at"),
        (json!({"interval_minutes": 60, "first_at": NINE, "days": ["mon"]}), "ignores the wall clock"),
        (json!({"interval_minutes": 60, "first_at": at(-600), "count": 2}), "can never occur"),
        (json!({"after_done_minutes": 60, "first_at": NINE, "count": 2}), "cannot be combined"),
    ];
    for (schedule, cause) in cases {
        let reminder = with(daily("medication", &[]), json!({"schedule": schedule}));
        app.put("/v1/users/adalovelace/reminders/new", reminder).await.assert_problem(400, cause);
    }
    let future = app.post("/v1/users/adalovelace/reminders/pill/log", json!({"at": at(0)})).await;
    future.assert_problem(400, "in the future");
}

/// The model goes minute by minute, and asks at every multiple of the gap since the latest dose that still counts.
#[tokio::test(start_paused = true)]
async fn random_logs_and_undos_agree_with_a_naive_model() {
    for seed in 0..4 {
        let gap = 7 + 4 * seed;
        let app = after_done(gap).await;
        random::seed_this_thread(seed as u64);
        let (mut taken, mut expected) = (Vec::<(i64, String)>::new(), BTreeSet::new());
        for minute in 0..90 {
            let latest_due = |taken: &[(i64, String)]| {
                let first = taken.iter().map(|(at, _)| at + gap).max().unwrap_or(0).max(0);
                (first <= minute).then(|| minute - (minute - first) % gap)
            };
            app.until(minute * 60 + 30).await;
            expected.extend(latest_due(&taken));
            match random::below(12) {
                0 => {
                    let when = minute - random::below(20) as i64;
                    taken.retain(|(at, _)| *at != when);
                    taken.push((when, log(&app, when).await));
                }
                1 if !taken.is_empty() => {
                    undo(&app, &taken.swap_remove(random::below(taken.len() as u64) as usize).1).await
                }
                _ => {}
            }
            expected.extend(latest_due(&taken));
        }
        app.advance(seconds(20)).await;
        let id = |minute: &i64| instant(&at(*minute)).strftime("%Y%m%dT%H%M.r.pill").to_string();
        let mut pushed =
            Vec::from_iter(app.inbox("ada").iter().map(|push| push.data["delivery"].as_str().unwrap().to_owned()));
        pushed.sort();
        assert_eq!(pushed, Vec::from_iter(expected.iter().map(id)), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_shorter_gap_still_owes_the_dose_that_it_puts_in_the_past() {
    let app = after_done(60).await;
    app.until(60).await;
    log(&app, 1).await;
    app.until(50 * 60).await;
    let shorter = json!({"schedule": {"after_done_minutes": 40, "first_at": NINE}});
    app.patch("/v1/users/adalovelace/reminders/pill", shorter).await.ok();
    app.until(85 * 60).await;
    assert_eq!(pushed_at(&app), [0, 50, 81]);
}

#[tokio::test(start_paused = true)]
async fn one_dose_is_taken_once_and_stirs_no_other_reminder() {
    let app = after_done(60).await;
    app.patch("/v1/users/adalovelace/reminders/pill", json!({"repeat": {"every_minutes": 2, "times": 1}})).await.ok();
    let other = json!({"schedule": {"interval_minutes": 10, "first_at": at(-8), "count": 1}});
    app.remind("adalovelace", "drops", with(daily("medication", &[]), other)).await;
    app.until(10 * 60).await;
    let queued_before = app.queues.sent().len();
    app.respond("adalovelace", "20270115T0700.r.pill", "done", json!({})).await;
    assert!(app.queues.sent()[queued_before..].iter().all(|queued| !queued.message.body.contains("drops")));
    app.until(30 * 60).await;
    app.respond("adalovelace", "20270115T0700.r.pill~1", "done", json!({})).await;
    assert_eq!(app.list("adalovelace", "upcoming").await[0]["at"], at(70));
}
