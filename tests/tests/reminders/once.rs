use futures::future::join_all;
use serde_json::json;
use tasan_local::Function;
use tasan_platform::{Outgoing, Queue};
use tasan_reminders::{
    domain::{Job, Lane, Task, UserId},
    queue::{Message, Page},
};
use tasan_tests::instant;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_schedule_that_fires_many_times_at_once_pushes_once() {
    let app = App::new().await;
    let users = app.patients(30, 1).await;
    app.until(-130).await;
    let input = app.timers.pending()[0].input.clone();
    assert_eq!(join_all([0; 3].map(|_| app.fire(Function::Schedule, &input))).await, [true; 3]);
    assert!(app.queues.sent().len() >= 3, "each firing queued the page");
    app.until(300).await;
    for user in &users {
        assert_eq!(app.arrivals(user), [NINE]);
    }
}

#[tokio::test(start_paused = true)]
async fn every_message_can_be_repeated_during_and_after_the_send() {
    let app = App::new().await;
    app.expo.set_latency(seconds(3));
    let users = app.patients(30, 2).await;
    for moment in [-1, 1, 5, 200] {
        app.until(moment).await;
        let pages = app.queues.sent().into_iter().filter(|queued| queued.queue == Queue::High);
        let again = pages.map(|queued| Outgoing { delay: seconds(0), ..queued.message }).collect();
        app.queues.send(Queue::High, again).await.unwrap();
    }
    app.until(600).await;
    assert_eq!(app.expo.counts().delivered, 60);
    for user in &users {
        assert_eq!(app.outcomes(user).await, ["success"]);
    }
    assert_eq!(app.get("/v1/stats").await.ok()["total"]["success"], 30);
}

#[tokio::test(start_paused = true)]
async fn saving_a_reminder_again_and_again_changes_nothing() {
    let app = App::new().await;
    app.patient("ada").await;
    for moment in [-100, -1, 0, 1, 30] {
        app.until(moment).await;
        join_all([0; 4].map(|_| app.remind("ada", "pill", daily("medication", &["09:00"])))).await;
    }
    app.until(600).await;
    assert_eq!(app.arrivals("ada"), [NINE]);
}

#[tokio::test(start_paused = true)]
async fn a_dispatch_that_dies_in_its_request_leaves_unknown_and_never_a_second_push() {
    let app = App::new().await;
    app.expo.set_latency(seconds(5));
    app.patient("ada").await;
    app.patient("bea").await;
    app.until(2).await;
    app.stop(&[Function::Dispatch]);
    app.delete("/v1/users/bea/reminders/pill").await.ok();
    app.resume(&[Function::Dispatch]);
    app.until(600).await;
    for user in ["ada", "bea"] {
        assert_eq!(app.inbox(user).len(), 1);
        assert_eq!(app.outcomes(user).await, ["unknown: interrupted"]);
    }
}

#[tokio::test(start_paused = true)]
async fn repeated_onboarding_does_not_overwrite_a_users_edits() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let cases = [
        ("/v1/users/bea", json!({"time_zone": "UTC"}), json!({"paused": true})),
        ("/v1/users/ada/reminders/pill", daily("meal", &["09:00"]), json!({"title": "Mine"})),
    ];
    for (path, default, edit) in cases {
        let onboard = || app.request("PUT", path, &[("if-none-match", "*")], Some(default.clone()));
        let first = onboard().await.header("etag").to_owned();
        let same_again = app.put(path, app.get(path).await.ok()).await;
        assert_eq!(same_again.header("etag"), first, "what GET returns can be saved, and changes nothing");
        let edited = app.request("PATCH", path, &[("if-match", &first)], Some(edit.clone())).await.ok();
        onboard().await.assert_problem(412, "If-None-Match");
        app.request("PATCH", path, &[("if-match", &first)], Some(edit)).await.assert_problem(412, "If-Match");
        app.request("DELETE", path, &[("if-match", &first)], None).await.assert_problem(412, "If-Match");
        assert_eq!(app.get(path).await.ok(), edited);
        assert_eq!(edited["updated_by"], "dev");
    }
}

#[tokio::test(start_paused = true)]
async fn an_occurrence_that_comes_twice_into_one_slow_request_is_pushed_once() {
    let app = App::with("2027-01-15T06:50:00Z", |options| options.expo_rate = 2).await;
    app.expo.set_latency(seconds(4));
    app.patient("ada").await;
    app.stop(&[Function::Schedule]);
    app.until(-1).await;
    let key = "ada".parse::<UserId>().unwrap().key();
    let job = |second, task| Job::new(instant(NINE) + seconds(second), &key, task);
    let (deliver, resume) = (Task::Deliver(PILL.parse().unwrap()), Task::Resume(PILL.parse().unwrap()));
    // The last is read while the request is still out.
    let jobs = vec![job(0, deliver.clone()), job(0, resume), job(1, deliver)];
    let page = Message::Page(Page { lane: Lane::High, jobs, failures: 0 });
    app.queues.send(Queue::High, vec![Outgoing::new(&page)]).await.unwrap();
    app.until(300).await;
    assert_eq!(app.inbox("ada").len(), 1);
    assert_eq!(app.outcomes("ada").await, ["success"]);
}
