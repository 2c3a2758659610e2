//! A provider's bad moment, or one device's, costs no dose and holds up nothing else.

use serde_json::json;
use tasan_fake_expo::{Behaviour, Fault};
use tasan_platform::Queue;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_refusal_for_good_that_hits_everyone_is_an_outage() {
    for code in ["DeveloperError", "SomethingNew"] {
        let app = App::new().await;
        let users = app.patients(20, 1).await;
        app.expo.fail_every_ticket(Some(code));
        app.until(20).await;
        app.expo.heal();
        app.until(90).await;
        assert!(users.iter().all(|user| app.inbox(user).len() == 1) && app.metric("ExpoOutage") > 0, "{code}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_safety_alert_keeps_a_resend_for_after_a_bad_moment() {
    let app = App::new().await;
    app.register("ada", "ada").await;
    app.expo.fail_always(Some(Fault::Hang));
    app.notify("ada", json!({"category": "safety"})).await;
    app.advance(seconds(40)).await;
    app.expo.heal();
    app.advance(seconds(60)).await;
    assert_eq!(app.outcomes("ada").await, ["success"]);
}

#[tokio::test(start_paused = true)]
async fn a_device_that_keeps_waiting_breeds_no_repeats() {
    let app = App::new().await;
    app.patients(1, 2).await;
    app.patch("/v1/users/u0/reminders/pill", json!({"repeat": {"every_minutes": 2, "times": 6}})).await.ok();
    app.expo.set_behaviour(&token("u0-1"), Behaviour::TicketError("MismatchSenderId"));
    app.until(30 * 60).await;
    assert_eq!(app.inbox("u0").len(), 7);
    assert!(app.queues.depth(Queue::High).await.unwrap() <= 7, "one message for each delivery that waits");
}

#[tokio::test(start_paused = true)]
async fn a_long_text_of_the_first_release_still_reaches_an_iphone() {
    let app = App::new().await;
    for platform in ["ios", "android"] {
        let device_spec = json!({"token": token(platform), "time_zone": "Europe/Helsinki", "platform": platform});
        app.put(&format!("/v1/users/ada/devices/{}", device(platform)), device_spec).await.ok();
    }
    let exported = json!({"id": "pill", "body": "x".repeat(2500), "updated_by": "backend"});
    let rows = json!({"rows": [{"user": "ada", "reminder": with(daily("medication", &["09:00"]), exported)}]});
    assert_eq!(app.post("/v1/import", rows).await.ok()["imported"], 1);
    app.until(5).await;
    assert_eq!([&app.inbox("ios")[0].title, &app.inbox("android")[0].title], ["Time for it", "Reminder"]);
}
