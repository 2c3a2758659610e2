//! A provider's bad moment makes doses late, and does nothing worse.

use std::time::Duration;

use serde_json::json;
use tasan_fake_expo::{FakeExpo, Fault};

use crate::rig::{EXPO_CAP, Rig, at_nine, nine};

const DOSES: usize = 500;
/// Splitting every refused request down to single pushes would take about a thousand.
const MOST_REQUESTS: u64 = 100;

async fn twenty_seconds_of(glitch: &str, begin: impl FnOnce(&FakeExpo)) {
    let rig = Rig::new(EXPO_CAP).await;
    let mut reminder = at_nine("medication");
    reminder["repeat"] = json!({"every_minutes": 5, "times": 1});
    rig.crowd("patient", DOSES, reminder).await;
    begin(&rig.expo);
    rig.until(nine(20.0)).await;
    let during = rig.expo.counts();
    rig.expo.heal();

    rig.until(nine(120.0)).await;
    let last = rig.last_of("patient", DOSES, nine(0.0));
    println!("20 s of {glitch}: {} requests, and the last of {DOSES} doses after {last:.0} s", during.send_requests);
    assert!(during.delivered == 0 && (1..=MOST_REQUESTS).contains(&during.send_requests), "{during:?}");
    rig.until(nine(480.0)).await;
    assert_eq!(rig.expo.counts().delivered, 2 * DOSES as u64, "each dose is repeated");
    assert_eq!((rig.unsent().await, rig.metric("RetiredTokens")), (Vec::new(), 0));
}

#[tokio::test(start_paused = true)]
async fn an_error_on_every_ticket_loses_no_dose() {
    twenty_seconds_of("ProviderError", |expo| expo.fail_every_ticket(Some("ProviderError"))).await;
}

#[tokio::test(start_paused = true)]
async fn a_400_on_every_request_loses_no_dose() {
    twenty_seconds_of("400", |expo| expo.fail_always(Some(Fault::BadRequest))).await;
}

#[tokio::test(start_paused = true)]
async fn a_push_that_was_resent_shows_when_it_was_accepted() {
    let rig = Rig::new(EXPO_CAP).await;
    rig.crowd("patient", 1, at_nine("safety")).await;
    rig.expo.fail_next(2, Fault::Hang);
    rig.until(nine(120.0)).await;
    assert!(rig.last_of("patient", 1, nine(0.0)) > 10.0);
    let shown = rig.get("/v1/users/patient-0/deliveries").await.items();
    let sent_at = tasan_tests::instant(shown[0]["sent_at"].as_str().unwrap());
    assert!(sent_at.duration_since(rig.expo.pushes()[0].at).unsigned_abs() < Duration::from_millis(100), "{shown:?}");
}
