//! R7: a dose that was taken is not asked for again, and no other dose is silenced for it.

use serde_json::{Value, json};

use crate::support::*;

const HOUR: i64 = 3600;

async fn patient() -> App {
    let app = App::new().await;
    app.patient("ada").await;
    app
}

async fn set_times(app: &App, times: &[&str]) {
    app.patch("/v1/users/ada/reminders/pill", json!({"schedule": {"times": times}})).await.ok();
}

async fn answer(app: &App, delivery: &str, reaction: &str) -> Value {
    app.respond("ada", delivery, reaction, json!({})).await
}

async fn undo(app: &App, delivery: &str) -> Value {
    app.delete(&format!("/v1/users/ada/deliveries/{delivery}/response")).await.ok()
}

/// The local time of each push.
fn pushed_at(app: &App) -> Vec<String> {
    app.inbox("ada").iter().map(|push| (push.at + minutes(120)).strftime("%H:%M").to_string()).collect()
}

async fn next(app: &App) -> Value {
    app.list("ada", "upcoming").await.remove(0)
}

#[tokio::test(start_paused = true)]
async fn a_moved_dose_keeps_its_answer() {
    for (reaction, reason) in [("done", "already_done"), ("skip", "skipped_by_user")] {
        let app = patient().await;
        app.until(60).await;
        answer(&app, PILL, reaction).await;
        set_times(&app, &["09:30"]).await;
        set_times(&app, &["09:45"]).await;
        let next = next(&app).await;
        assert_eq!([&next["local"], &next["suppressed_by"]], ["2027-01-15T09:45", reason]);
        app.until(25 * HOUR).await;
        assert_eq!(app.arrivals("ada"), [NINE, "2027-01-16T07:45:00Z"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_early_answer_moves_with_its_dose_and_can_be_undone_there() {
    for (is_undone, pushes) in [(false, vec![]), (true, vec!["09:30"])] {
        let app = patient().await;
        answer(&app, PILL, "done").await;
        set_times(&app, &["09:30"]).await;
        assert_eq!(app.outcomes("ada").await, ["skipped: already_done"]);
        if is_undone {
            undo(&app, next(&app).await["delivery"].as_str().unwrap()).await;
            assert_eq!(next(&app).await["suppressed_by"], json!(null));
        }
        app.until(HOUR).await;
        assert_eq!(pushed_at(&app), pushes);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_arrives_after_the_edit_still_counts() {
    let app = patient().await;
    app.until(60).await;
    set_times(&app, &["09:30"]).await;
    answer(&app, PILL, "done").await;
    app.until(HOUR).await;
    assert_eq!(pushed_at(&app), ["09:00"]);
}

#[tokio::test(start_paused = true)]
async fn an_added_time_comes_today_and_so_does_an_unanswered_one_that_moves() {
    let cases: [(bool, &[&str], &[&str]); 3] = [
        (true, &["09:00", "09:30"], &["09:00", "09:30"]),
        (true, &["09:20", "09:40"], &["09:00", "09:40"]),
        (false, &["09:30"], &["09:00", "09:30"]),
    ];
    for (is_done, times, pushes) in cases {
        let app = patient().await;
        app.until(60).await;
        answer(&app, PILL, if is_done { "done" } else { "opened" }).await;
        set_times(&app, times).await;
        app.until(HOUR).await;
        assert_eq!(pushed_at(&app), pushes, "{times:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn taking_the_next_dose_ends_the_snooze_of_the_last_and_skipping_it_does_not() {
    for (reaction, pushes) in [("done", vec!["09:00", "13:00"]), ("skip", vec!["09:00", "13:00", "13:10"])] {
        let app = patient().await;
        set_times(&app, &["09:00", "13:00"]).await;
        app.until(5).await;
        app.respond("ada", PILL, "snooze", json!({"minutes": 250})).await;
        app.until(4 * HOUR + 60).await;
        answer(&app, "20270115T1300.r.pill", reaction).await;
        app.until(5 * HOUR).await;
        assert_eq!(pushed_at(&app), pushes);
    }
}

#[tokio::test(start_paused = true)]
async fn taking_the_next_dose_ends_the_repeats_of_the_last_from_its_own_time_on() {
    let app = patient().await;
    let repeat = json!({"repeat": {"every_minutes": 25, "times": 6}});
    app.remind("ada", "pill", with(daily("medication", &["09:00", "10:00"]), repeat)).await;
    answer(&app, "20270115T1000.r.pill", "done").await;
    app.until(3 * HOUR).await;
    assert_eq!(pushed_at(&app), ["09:00", "09:25", "09:50"]);
    assert_eq!(app.get(&format!("/v1/users/ada/deliveries/{PILL}")).await.ok()["response"], json!(null));
}

#[tokio::test(start_paused = true)]
async fn the_repeats_and_snoozes_of_one_dose_replace_each_other_on_the_phone() {
    let app = patient().await;
    let repeat = json!({"repeat": {"every_minutes": 5, "times": 1}});
    app.remind("ada", "pill", with(daily("medication", &["09:00", "09:30"]), repeat)).await;
    app.until(400).await;
    app.respond("ada", &format!("{PILL}~1"), "snooze", json!({"minutes": 5})).await;
    app.until(1860).await;
    let ids: Vec<_> = app.inbox("ada").into_iter().map(|push| (push.collapse_id.unwrap(), push.tag.unwrap())).collect();
    assert_eq!(Vec::from_iter(ids.iter().map(|id| *id == ids[0])), [true, true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn an_undone_answer_lets_a_dose_come_if_it_is_still_ahead() {
    for (undone_at, pushes, outcome) in [(-300, 1, "success"), (-2, 1, "success"), (60, 0, "skipped: undone")] {
        let app = patient().await;
        answer(&app, PILL, "done").await;
        app.until(undone_at).await;
        for _ in 0..2 {
            assert_eq!(undo(&app, PILL).await["response"], json!(null));
        }
        app.until(600).await;
        assert_eq!((app.inbox("ada").len(), app.outcomes("ada").await), (pushes, vec![outcome.to_owned()]));
        assert_eq!(app.get("/v1/stats").await.ok()["total"]["skipped"], 1 - pushes);
    }
}

#[tokio::test(start_paused = true)]
async fn an_undo_sends_no_push_a_second_time_and_revives_a_cancelled_notification() {
    let app = patient().await;
    let later = app.notify("ada", json!({"send_at": "2027-01-15T08:00:00Z"})).await["id"].take();
    app.until(60).await;
    for id in [PILL, later.as_str().unwrap()] {
        answer(&app, id, "skip").await;
        undo(&app, id).await;
    }
    app.until(2 * HOUR).await;
    assert_eq!(pushed_at(&app), ["09:00", "10:00"]);
    app.delete("/v1/users/ada/deliveries/20270115T0901.r.pill/response").await.assert_problem(404, "no such delivery");
}

#[tokio::test(start_paused = true)]
async fn after_a_skip_nothing_says_already_done() {
    let app = patient().await;
    answer(&app, PILL, "done").await;
    assert_eq!(answer(&app, PILL, "skip").await["reason"], "skipped_by_user");
    assert_eq!(next(&app).await["suppressed_by"], "skipped_by_user");

    set_times(&app, &["09:00", "10:00"]).await;
    app.until(HOUR + 5).await;
    app.respond("ada", "20270115T1000.r.pill", "snooze", json!({"minutes": 5})).await;
    answer(&app, "20270115T1000.r.pill", "skip").await;
    app.until(2 * HOUR).await;
    assert_eq!(app.outcomes("ada").await, ["skipped: skipped_by_user", "success", "skipped: skipped_by_user"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_medication_window_may_not_restart_sooner_than_its_step_and_a_stored_one_goes_on() {
    let app = patient().await;
    let window = json!({"title": "Pill", "schedule": {"every_minutes": 300, "between": ["00:00", "23:59"]}});
    let of = |category: &str| with(window.clone(), json!({"id": "five", "category": category}));
    let path = "/v1/users/ada/reminders/five";
    app.put(path, of("medication")).await.assert_problem(400, "starts again 240 minutes after");
    app.put(path, of("hydration")).await.ok();
    app.patch(path, json!({"category": "medication"})).await.assert_problem(400, "every_minutes");

    app.delete(path).await.ok();
    let rows = json!({"rows": [{"user": "ada", "reminder": of("medication")}]});
    assert_eq!(app.post("/v1/import", rows).await.ok()["imported"], 1);
    app.put(path, with(of("medication"), json!({"title": "Renamed"}))).await.ok();
    app.until(HOUR + 5).await;
    assert_eq!(pushed_at(&app), ["09:00", "10:00"]);
}

#[tokio::test(start_paused = true)]
async fn a_reminder_can_always_be_ended() {
    let schedules = [
        json!({"times": ["09:00"]}),
        json!({"times": ["09:00"], "start": "2027-02-01"}),
        json!({"times": ["09:00"], "start": "2027-01-14", "days": ["mon"]}),
    ];
    for schedule in schedules {
        let app = patient().await;
        app.patch("/v1/users/ada/reminders/pill", json!({"schedule": schedule})).await.ok();
        app.until(60).await;
        let ended = json!({"schedule": with(schedule, json!({"end": "2027-01-15"}))});
        let as_new = with(daily("medication", &[]), ended.clone());
        app.put("/v1/users/ada/reminders/new", as_new).await.assert_problem(400, "can never occur");
        app.patch("/v1/users/ada/reminders/pill", ended).await.ok();
        assert_eq!(app.list("ada", "upcoming").await, [json!(null); 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn ended_reminders_do_not_use_up_the_limit() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let once = |number: usize| {
        let reminder = json!({"id": format!("once-{number}"), "schedule": {"at": "2027-01-15T08:55"}});
        json!({"user": "ada", "reminder": with(daily("meal", &[]), reminder)})
    };
    app.post("/v1/import", json!({"rows": Vec::from_iter((0..200).map(once))})).await.ok();
    app.wish("ada", json!({"muted": ["meal"]})).await;
    app.put("/v1/users/ada/reminders/pill", daily("medication", &["09:00"])).await.assert_problem(400, "200 reminders");
    app.until(-200).await;
    app.remind("ada", "pill", daily("medication", &["09:00"])).await;
    app.until(5).await;
    assert_eq!(pushed_at(&app), ["09:00"]);
}
