//! A restored table knows nothing of what was sent or answered after its backup.

use serde_json::json;
use tasan_platform::{Outgoing, Queue};
use tasan_reminders::{
    domain::{DeliveryId, Job, Lane, Task, UserId},
    queue::{Message, Page},
};
use tasan_tests::instant;

use crate::support::{App, PILL, daily, with};

/// The old table stopped sending half a minute after the pill was due.
async fn restored() -> App {
    let app = App::with("2027-01-15T06:50:00Z", |it| it.sent_until = Some(instant("2027-01-15T07:00:30Z"))).await;
    app.register("ann", "ann").await;
    let repeating = json!({"repeat": {"every_minutes": 5, "times": 2}});
    app.remind("ann", "pill", with(daily("medication", &["09:00"]), repeating)).await;
    app
}

#[tokio::test(start_paused = true)]
async fn a_dose_that_the_old_table_may_have_sent_is_unknown_and_the_next_is_sent() {
    let app = restored().await;
    app.remind("ann", "drops", daily("medication", &["09:01"])).await;
    app.until(3600).await;
    assert_eq!(app.outcomes("ann").await, ["unknown: restored", "success"]);
    assert_eq!(app.arrivals("ann"), ["2027-01-15T07:01:00Z"]);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_that_was_already_queued_does_not_ask_for_it_either() {
    let app = restored().await;
    app.until(299).await;
    let (user, dose) = ("ann".parse::<UserId>().unwrap(), PILL.parse::<DeliveryId>().unwrap());
    let job = Job::new(instant("2027-01-15T07:05:00Z"), &user.key(), Task::Deliver(dose.next_repeat()));
    let page = Message::Page(Page { lane: Lane::High, jobs: vec![job], failures: 0 });
    app.platform.queues.send(Queue::High, vec![Outgoing::new(&page)]).await.unwrap();
    app.until(3600).await;
    assert_eq!(app.outcomes("ann").await, ["unknown: restored"; 2]);
    assert_eq!(app.inbox("ann").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_snooze_that_the_user_asks_for_afterwards_comes() {
    let app = restored().await;
    app.until(60).await;
    app.respond("ann", PILL, "snooze", json!({"minutes": 10})).await;
    app.until(3600).await;
    assert_eq!(app.arrivals("ann").first().unwrap(), "2027-01-15T07:11:00Z");
}

#[tokio::test(start_paused = true)]
async fn caregivers_hear_of_no_dose_whose_answer_may_be_lost() {
    let app = App::with("2027-01-15T06:50:00Z", |it| it.sent_until = Some(instant("2027-01-15T07:30:00Z"))).await;
    app.register("ann", "ann").await;
    app.register("bea", "bea").await;
    for (id, time) in [("pill", "09:00"), ("drops", "09:31")] {
        let escalate = json!({"escalate": {"after_minutes": 9, "to": ["bea"], "title": id}});
        app.remind("ann", id, with(daily("medication", &[time]), escalate)).await;
    }
    app.until(3600).await;
    assert_eq!(app.arrivals("bea"), ["2027-01-15T07:40:00Z"]);
}
