//! A burst fills Expo's cap and reminds each user once, whatever is repeated or killed.

use std::time::Duration;

use serde_json::Value;
use tasan_local::Function;

use crate::{
    backlogs::notify_many,
    rig::{EXPO_CAP, Rig, SMALL_CAP, at_nine, nine, token},
};

const LEAST_SHARE: f64 = 95.0;
const LARGEST_REQUEST: usize = 100;

async fn queued_twice(cap: u32, users: usize) {
    let rig = Rig::new(cap).await;
    rig.crowd("user", users, at_nine("medication")).await;
    rig.traffic().doubles_pages = Some(Duration::ZERO);
    rig.until(nine(120.0)).await;
    let (last, share) = (rig.last_of("user", users, nine(0.0)), rig.share_of_the_cap(nine(0.0)));
    println!("{users} queued twice: {share:.1}% of the cap, and the last after {last:.1} s");
    assert!(share >= LEAST_SHARE, "{share}%");
}

#[tokio::test(start_paused = true)]
async fn a_minute_that_is_queued_twice_still_fills_the_cap() {
    queued_twice(SMALL_CAP, 600).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn a_minute_of_3500_or_20000_that_is_queued_twice_still_fills_the_cap() {
    queued_twice(EXPO_CAP, 3500).await;
    queued_twice(EXPO_CAP, 20_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_user_who_is_erased_as_their_push_arrives_does_not_get_it_again_from_a_repeated_page() {
    for millis in [0, 100, 200, 400, 800, 1600, 2900] {
        let rig = Rig::new(EXPO_CAP).await;
        rig.crowd("user", 1, at_nine("medication")).await;
        rig.traffic().doubles_pages = Some(Duration::from_secs(1));
        rig.traffic().later_claims_take = Duration::from_millis(millis);
        rig.until(nine(0.0)).await;
        while rig.expo.counts().delivered == 0 && rig.now() < nine(10.0) {
            rig.advance(Duration::from_millis(1)).await;
        }
        rig.delete("/v1/users/user-0").await.ok();
        rig.until(nine(300.0)).await;
        assert_eq!(rig.expo.counts().delivered, 1, "with the second claim {millis} ms late");
    }
}

async fn killed(cap: u32, users: usize, kills: usize) {
    let rig = Rig::new(cap).await;
    rig.crowd("user", users, at_nine("medication")).await;
    let mut killed_at = Vec::new();
    rig.until(nine(0.5)).await;
    // A kill leaves its pages hidden for a while, so the next waits for work to go on. Every other one follows a claim.
    while killed_at.len() < kills && rig.now() < nine(1800.0) {
        let before = rig.traffic().claims_written;
        rig.advance(Duration::from_millis(2)).await;
        if rig.traffic().claims_written > before {
            rig.advance(Duration::from_millis(killed_at.len() as u64 % 2 * 270)).await;
            rig.stop(&[Function::Dispatch]);
            rig.resume(&[Function::Dispatch]);
            killed_at.push(rig.now());
        }
    }
    assert_eq!(killed_at.len(), kills);
    let on_their_way_out = {
        let traffic = rig.traffic();
        traffic.sends_noted.saturating_sub(traffic.requests_made)
    };
    rig.advance(Duration::from_mins(10)).await;

    let (arrivals, unsent) = (rig.arrivals("user"), rig.unsent().await);
    let never_left = users - arrivals.len();
    println!("{kills} kills in a burst of {users}: {} in doubt, of which {never_left} never left", unsent.len());
    assert!(arrivals.values().all(|times| times.len() == 1));
    assert!(unsent.iter().all(|delivery| delivery["reason"] == "interrupted"), "{unsent:?}");
    let arrived = unsent.iter().filter_map(|delivery| Some(arrivals.get(&token(delivery["user"].as_str()?))?[0]));
    let was_in_flight = |at| killed_at.iter().any(|kill| (at..at + Duration::from_millis(500)).contains(kill));
    assert!(arrived.clone().all(was_in_flight), "only what Expo had not answered is in doubt");
    assert_eq!(unsent.len() - arrived.count(), never_left, "each that is lost shows it");
    assert!(
        never_left <= on_their_way_out * LARGEST_REQUEST,
        "{never_left} were lost without a request that was leaving"
    );
}

#[tokio::test(start_paused = true)]
async fn a_kill_loses_only_a_request_that_was_leaving() {
    killed(SMALL_CAP, 700, 4).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn ten_kills_in_a_burst_of_20000_lose_only_requests_that_were_leaving() {
    killed(EXPO_CAP, 20_000, 10).await;
}

async fn single_notifications(count: usize) {
    let rig = Rig::new(EXPO_CAP).await;
    rig.crowd("reader", count / 10, Value::Null).await;
    let began = rig.now();
    notify_many(&rig, "reader", count).await;
    let accepted = count as f64 / rig.now().duration_since(began).as_secs_f64();
    rig.advance(Duration::from_mins(2)).await;
    let (counts, share) = (rig.expo.counts(), rig.share_of_the_cap(began));
    println!(
        "{count} notifications at {accepted:.0} a second: {share:.1}% of the cap, in {} requests",
        counts.send_requests
    );
    assert!(accepted > f64::from(EXPO_CAP), "the callers were slower than the cap");
    assert_eq!((counts.delivered, counts.refused()), (count as u64, 0));
    assert!(counts.send_requests <= count as u64 / 40, "Lambda's batches of ten must not limit a request");
}

#[tokio::test(start_paused = true)]
async fn single_notifications_share_requests() {
    single_notifications(3000).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn six_thousand_single_notifications_share_requests() {
    single_notifications(6000).await;
}
