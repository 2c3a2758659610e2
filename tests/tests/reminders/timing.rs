use std::{collections::BTreeSet, time::Duration};

use jiff::SignedDuration;
use serde_json::json;
use tasan_local::Function;
use tasan_tests::instant;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_reminder_leaves_on_its_local_second_with_all_that_the_phone_needs() {
    let app = App::new().await;
    let phone = json!({"token": token("ada"), "time_zone": "Europe/Helsinki", "channels": ["medication"]});
    app.put(&format!("/v1/users/auth0%7C1/devices/{}", device("ada")), phone).await.ok();
    app.register("auth0%7C1", "tablet").await;
    let extras = json!({"url": "/today", "data": {"dose": 2}, "sound": "bell.wav"});
    app.remind("auth0%7C1", "pill", with(daily("medication", &["09:00"]), extras)).await;
    app.until(5).await;

    let [push] = &app.inbox("ada")[..] else { panic!("expected one push") };
    assert!((0..=5).contains(&push.at.duration_since(instant(NINE)).as_millis()), "{}", push.at);
    assert_eq!(json!(push.data), json!({"dose": 2, "url": "/today", "delivery": PILL}));
    assert_eq!((push.sound.as_deref(), push.priority.as_deref()), (Some("bell.wav"), Some("high")));
    assert!((3599..=3600).contains(&push.ttl.unwrap()));
    assert!(push.collapse_id.as_ref().is_some_and(|id| id.len() <= 64) && push.collapse_id == push.tag);
    assert_eq!(push.channel_id.as_deref(), Some("medication"));
    assert_eq!(app.inbox("tablet")[0].channel_id, None, "the tablet never created that channel");
    assert_eq!(app.outcomes("auth0%7C1").await, ["success"]);
}

#[tokio::test(start_paused = true)]
async fn a_reminder_saved_at_any_moment_before_its_time_is_sent_once_and_on_time() {
    let app = App::new().await;
    let moments = [-400, -181, -170, -149, -121, -119, -90, -36, -31, -20, -2, -1];
    for moment in moments {
        app.until(moment).await;
        app.patient(&format!("u{moment}")).await;
    }
    app.until(1).await;
    app.patient("late").await;
    app.until(600).await;
    for moment in moments {
        assert_eq!(app.arrivals(&format!("u{moment}")), [NINE], "saved at {moment}");
    }
    assert!(app.outcomes("late").await.is_empty(), "it has no occurrence from before it was made");
}

#[tokio::test(start_paused = true)]
async fn pushes_arrive_exactly_when_upcoming_says_across_changes_of_the_clocks() {
    let nights = [
        ("America/New_York", "2027-03-14T05:00:00Z"),
        ("America/New_York", "2027-11-07T04:00:00Z"),
        ("Australia/Lord_Howe", "2027-10-02T13:00:00Z"),
        ("Asia/Kathmandu", "2027-01-14T18:00:00Z"),
    ];
    for (zone, start) in nights {
        let app = App::at(start).await;
        app.put(&format!("/v1/users/ada/devices/{}", device("ada")), json!({"token": token("ada"), "time_zone": zone}))
            .await
            .ok();
        app.remind("ada", "pill", daily("medication", &["01:30", "02:15", "02:30", "03:30"])).await;
        let end = instant(start) + SignedDuration::from_hours(6);
        let upcoming = app.list("ada", "upcoming").await;
        let promised = upcoming.iter().map(|item| item["at"].as_str().unwrap()).filter(|at| instant(at) < end);
        let promised: Vec<_> = promised.collect();
        app.advance_to(&end.to_string()).await;
        assert!(promised.len() >= 3);
        assert_eq!(app.arrivals("ada"), promised, "{zone} from {start}");
    }
}

#[tokio::test(start_paused = true)]
async fn daily_planning_alone_carries_a_reminder_from_day_to_day() {
    let app = App::with("2027-01-15T06:50:00Z", |options| options.recurring = false).await;
    app.patient("ada").await;
    for _ in 0..2 {
        assert!(app.fire(Function::Schedule, tasan_reminders::RECURRING[0].input).await);
        app.advance(Duration::from_hours(36)).await;
    }
    assert_eq!(app.arrivals("ada"), [NINE, "2027-01-16T07:00:00Z", "2027-01-17T07:00:00Z"]);
}

#[tokio::test(start_paused = true)]
async fn the_sweep_makes_up_for_a_lost_schedule() {
    let app = App::at("2027-01-15T06:52:00Z").await;
    app.patient("ada").await;
    app.until(-150).await;
    assert!(app.timers.remove("minute-20270115T0700Z").is_some());
    app.until(300).await;
    assert_eq!(app.arrivals("ada"), ["2027-01-15T07:02:00Z"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_standstill_what_is_a_little_late_is_sent_and_the_rest_is_missed() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    app.remind("ada", "pill", daily("medication", &["09:00", "11:55"])).await;
    app.stop(&Function::ALL);
    app.until(3 * 3600).await;
    app.resume(&Function::ALL);
    app.advance(seconds(30)).await;
    assert_eq!(app.outcomes("ada").await, ["is_missed: too_late", "success"]);
    assert!((3290..=3300).contains(&app.inbox("ada")[0].ttl.unwrap()), "the push lives as long as the lateness left");
}

#[tokio::test(start_paused = true)]
async fn a_burst_fills_its_requests_keeps_under_the_rate_and_lets_a_safety_alert_pass() {
    let app = App::new().await;
    app.expo.set_latency(Duration::from_millis(300));
    app.patients(1500, 1).await;
    app.register("faller", "faller").await;
    app.until(0).await;
    app.advance(Duration::from_millis(500)).await;
    app.notify("faller", json!({"category": "safety"})).await;
    app.until(10).await;

    let counts = app.expo.counts();
    assert_eq!((counts.delivered, counts.refused()), (1501, 0));
    let (full, alert, last_of_each_invocation) = (1500 / 98, 1, 4);
    assert!(counts.send_requests <= full + alert + last_of_each_invocation, "{} requests", counts.send_requests);
    assert!(counts.busiest_second <= 600);
    assert_eq!(app.arrivals("faller"), [NINE]);
    let distinct: BTreeSet<_> = app.expo.pushes().into_iter().map(|push| push.token).collect();
    assert_eq!(distinct.len(), 1501);
}

#[tokio::test(start_paused = true)]
async fn an_edit_cancels_the_old_time_and_its_hint_is_cleared_away() {
    let app = App::at("2027-01-15T05:00:00Z").await;
    app.patient("ada").await;
    app.remind("ada", "pill", daily("medication", &["09:05"])).await;
    app.until(600).await;
    assert_eq!(app.arrivals("ada"), ["2027-01-15T07:05:00Z"]);
    let hints = async |time| {
        let query = tasan_platform::table::Query::partition(format!("clock#Europe/Helsinki#{time}"), 9);
        app.platform.table.query(&query, None).await.unwrap().rows.len()
    };
    assert_eq!((hints("09:00").await, hints("09:05").await), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn adding_a_time_loses_no_push_that_is_on_its_way() {
    let app = App::new().await;
    app.patient("ada").await;
    app.stop(&[Function::Dispatch]);
    app.until(90).await;
    app.remind("ada", "pill", daily("medication", &["09:00", "09:01", "21:00"])).await;
    app.resume(&[Function::Dispatch]);
    app.until(900).await;
    assert_eq!(app.inbox("ada").iter().map(|push| &push.data["delivery"]).collect::<Vec<_>>(), [PILL]);
}

#[tokio::test(start_paused = true)]
async fn upcoming_lists_a_yearly_reminder_to_the_end_of_the_years_that_are_served() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let yearly = json!({"schedule": {"times": ["09:00"], "every_days": 365, "start": "2027-04-01"}});
    app.remind("ada", "check-up", with(daily("custom", &[]), yearly)).await;
    assert_eq!(app.list("ada", "upcoming").await.len(), 100);
    let all = app.get("/v1/users/ada/upcoming?limit=1000").await.ok();
    assert_eq!((all["items"].as_array().unwrap().len(), all["next"].is_null()), (173, true));

    for at in ["2300-01-01T09:00", "9999-12-31T23:59"] {
        let too_far = with(daily("custom", &[]), json!({"schedule": {"at": at}}));
        app.put("/v1/users/ada/reminders/far", too_far).await.assert_problem(400, "2199");
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_with_the_clock_set_back_still_sends() {
    let data = tempfile::tempdir().unwrap();
    for user in ["ada", "bob"] {
        let app = App::with("2027-01-15T06:50:00Z", |options| options.data = Some(data.path().into())).await;
        app.patient(user).await;
        app.reminders.catch_up().await.unwrap();
        app.notify(user, json!({})).await;
        app.until(60).await;
        assert_eq!(app.arrivals(user), ["2027-01-15T06:50:00Z", NINE]);
        drop(app);
        tokio::time::sleep(seconds(1)).await;
    }
}
