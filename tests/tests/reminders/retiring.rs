use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::json;
use tasan_fake_expo::{Behaviour, Fault};
use tasan_local::{Call, Function, Hook, Invocation, Outside, Reply};

use crate::support::*;

/// One notification after another, each with time for its receipt.
async fn notify_times(app: &App, user: &str, count: usize) {
    for _ in 0..count {
        app.notify(user, json!({})).await;
        app.advance(minutes(16)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_token_is_never_used_again_until_it_registers() {
    for death in [Behaviour::DEAD_BY_TICKET, Behaviour::DEAD_BY_RECEIPT] {
        let app = App::new().await;
        app.register("ada", "ada").await;
        app.expo.behave_next(&token("ada"), 1, death);
        notify_times(&app, "ada", 2).await;
        assert_eq!(app.device_states("ada").await, ["DeviceNotRegistered"]);
        assert_eq!(app.expo.attempts(&token("ada")), Some(1));
        app.register("ada", "ada").await;
        notify_times(&app, "ada", 1).await;
        assert_eq!(
            app.outcomes("ada").await,
            ["failed: DeviceNotRegistered", "is_missed: no_active_device", "success"]
        );
        let total = app.get("/v1/stats").await.ok()["total"].take();
        assert_eq!([&total["success"], &total["failed"], &total["is_missed"]], [1, 1, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_receipt_does_not_undo_a_later_registration() {
    let app = App::new().await;
    app.patient("ada").await;
    app.expo.behave_next(&token("ada"), 1, Behaviour::DEAD_BY_RECEIPT);
    app.until(60).await;
    app.register("ada", "ada").await;
    app.until(1200).await;
    assert_eq!(app.outcomes("ada").await, ["failed: DeviceNotRegistered"]);
    assert_eq!(app.device_states("ada").await, ["active"]);
}

#[tokio::test(start_paused = true)]
async fn a_delivery_stays_a_success_while_one_device_has_it() {
    let app = App::new().await;
    app.patients(1, 2).await;
    app.expo.set_behaviour(&token("u0-1"), Behaviour::DEAD_BY_RECEIPT);
    app.until(1200).await;
    assert_eq!(app.outcomes("u0").await, ["success"]);
    assert_eq!(app.device_states("u0").await, ["active", "DeviceNotRegistered"]);
}

#[tokio::test(start_paused = true)]
async fn receipts_are_asked_for_until_they_come_or_expire() {
    let app = App::with("2027-01-15T06:50:00Z", |options| options.recurring = false).await;
    app.patients(2, 1).await;
    app.expo.set_behaviour(&token("u0"), Behaviour::DEAD_BY_RECEIPT);
    app.expo.delay_receipts(&token("u0"), minutes(50));
    app.expo.delay_receipts(&token("u1"), Duration::MAX);
    app.expo.fail_next_receipts(2, Fault::Unavailable);
    app.until(45 * 60).await;
    assert_eq!(app.device_states("u0").await, ["active"]);
    app.until(25 * 3600).await;
    assert_eq!(app.device_states("u0").await, ["DeviceNotRegistered"]);
    assert_eq!(app.queues.depth(tasan_platform::Queue::Receipts).await.unwrap(), 0);
    assert!(app.queues.dead_letters().is_empty());
}

const REFUSED: Behaviour = Behaviour::TicketError("SomethingNew");

/// Days pass quickly, since nothing recurs.
async fn with_a_phone(start: &str) -> App {
    let app = App::with(start, |options| options.recurring = false).await;
    app.register("ada", "ada").await;
    app
}

/// `each_day` notifications on each of so many days, and then the next morning.
async fn notify_on_days(app: &App, days: usize, each_day: usize) {
    for _ in 0..days {
        notify_times(app, "ada", each_day).await;
        app.advance(Duration::from_hours(24) - minutes(16) * each_day as u32).await;
    }
}

#[tokio::test(start_paused = true)]
async fn failures_on_three_days_in_a_row_retire_a_token_and_a_success_resets_the_count() {
    for failure in [REFUSED, Behaviour::ReceiptError("ProviderError")] {
        let app = with_a_phone(NINE).await;
        for (count, behaviour) in [(2, failure), (1, Behaviour::Deliver), (3, failure)] {
            app.expo.behave_next(&token("ada"), count, behaviour);
        }
        notify_on_days(&app, 5, 1).await;
        assert_eq!(app.device_states("ada").await, ["active"]);
        notify_on_days(&app, 1, 1).await;
        assert_eq!(app.device_states("ada").await, ["repeated_failures"]);
    }
}

#[tokio::test(start_paused = true)]
async fn any_number_of_failures_on_two_days_retires_nothing() {
    let app = with_a_phone(NINE).await;
    app.expo.set_behaviour(&token("ada"), REFUSED);
    notify_on_days(&app, 2, 4).await;
    assert_eq!(app.outcomes("ada").await, ["failed: other_provider_error"; 8]);
    assert_eq!(app.device_states("ada").await, ["active"]);
}

#[tokio::test(start_paused = true)]
async fn one_error_on_three_reminders_of_a_request_only_makes_them_late() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    for id in ["one", "two", "three"] {
        app.remind("ada", id, daily("medication", &["09:00"])).await;
    }
    app.expo.behave_next(&token("ada"), 3, Behaviour::TicketError("ExpoError"));
    app.until(10).await;
    assert_eq!(app.outcomes("ada").await, ["success"; 3]);
    assert_eq!(app.device_states("ada").await, ["active"]);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_struck_out_gets_one_try_a_day_for_a_week() {
    for (failures, attempts, state) in [(5, 3 + 2 + 7 * 2, "active"), (99, 3 + 7, "repeated_failures")] {
        let app = with_a_phone(NINE).await;
        app.expo.behave_next(&token("ada"), failures, REFUSED);
        notify_on_days(&app, 3, 1).await;
        notify_on_days(&app, 9, 2).await;
        assert_eq!(app.expo.attempts(&token("ada")), Some(attempts));
        assert_eq!(app.device_states("ada").await, [state]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_urgent_push_tries_a_token_that_struck_out() {
    let app = with_a_phone(NINE).await;
    app.expo.behave_next(&token("ada"), 3, REFUSED);
    notify_on_days(&app, 2, 1).await;
    notify_times(&app, "ada", 2).await;
    app.notify("ada", json!({"category": "safety"})).await;
    app.advance(minutes(16)).await;
    assert_eq!(app.outcomes("ada").await[3..], ["is_missed: no_active_device", "success"]);
    assert_eq!(app.device_states("ada").await, ["active"]);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_hits_many_devices_at_once_counts_against_none() {
    for failure in [REFUSED, Behaviour::ReceiptError("SomethingNew")] {
        let app = App::with("2027-01-15T06:50:00Z", |options| options.recurring = false).await;
        for user in app.patients(6, 1).await.into_iter().take(5) {
            app.expo.set_behaviour(&token(&user), failure);
        }
        for day in 0..3 {
            assert!(app.fire(Function::Schedule, tasan_reminders::RECURRING[0].input).await);
            app.until((24 * day + 1) * 3600).await;
        }
        assert_eq!(app.outcomes("u3").await, ["failed: other_provider_error"; 3]);
        assert_eq!(app.device_states("u3").await, ["active"]);
    }
}

#[tokio::test(start_paused = true)]
async fn repeats_go_on_after_a_failure() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    let repeat = json!({"repeat": {"every_minutes": 5, "times": 1}});
    app.remind("ada", "pill", with(daily("medication", &["09:00"]), repeat)).await;
    app.expo.behave_next(&token("ada"), 1, REFUSED);
    app.until(310).await;
    assert_eq!(app.outcomes("ada").await, ["failed: other_provider_error", "success"]);
}

struct SlowDispatchWrites;

#[async_trait]
impl Hook for SlowDispatchWrites {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        let is_write = matches!(&call, Call::Table { operation, .. } if operation == "BatchExecuteStatement");
        if is_write && invocation.function == Function::Dispatch {
            tokio::time::sleep(seconds(1)).await;
        }
        outside.perform(call).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_receipt_that_overtakes_the_record_of_its_push_still_fails_the_delivery() {
    let app = App::with("2027-01-15T06:50:00Z", |options| options.receipt_delay = Duration::ZERO).await;
    app.patient("ada").await;
    app.expo.behave_next(&token("ada"), 1, Behaviour::DEAD_BY_RECEIPT);
    app.set_hook(Some(Arc::new(SlowDispatchWrites)));
    app.until(20).await;
    assert_eq!(app.outcomes("ada").await, ["failed: DeviceNotRegistered"]);
}

#[tokio::test(start_paused = true)]
async fn an_opt_out_counts_while_the_daily_try_waits_for_its_turn() {
    let app = App::with("2027-01-12T06:00:00Z", |options| (options.expo_rate, options.recurring) = (1, false)).await;
    app.register("ada", "ada").await;
    app.expo.behave_next(&token("ada"), 3, REFUSED);
    notify_on_days(&app, 3, 1).await;
    assert_eq!(app.device_states("ada").await, ["repeated_failures"]);
    app.until(-60).await;
    // Two pushes to six phones put the next turn seven seconds off.
    app.expo.set_rate_limit(None);
    for phone in 0..6 {
        app.register("bob", &format!("bob{phone}")).await;
    }
    for (user, send_at) in [("bob", NINE), ("bob", NINE), ("ada", "2027-01-15T07:00:00.5Z")] {
        app.notify(user, json!({"send_at": send_at})).await;
    }
    app.until(3).await;
    app.wish("ada", json!({"paused": true})).await;
    app.until(60).await;
    assert_eq!(app.outcomes("ada").await[3], "skipped: paused");
}

#[tokio::test(start_paused = true)]
async fn the_first_receipt_check_can_wait_longer_than_a_queue_delays() {
    let app = App::with("2027-01-15T06:50:00Z", |options| options.receipt_delay = minutes(40)).await;
    app.patient("ada").await;
    for (minute, requests) in [(39, 0), (41, 1)] {
        app.until(minute * 60).await;
        assert_eq!(app.expo.counts().receipt_requests, requests);
    }
}
