//! What waits costs nothing meanwhile, and what takes long is not done inside a request.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::{Value, json};
use tasan_local::Function;
use tasan_platform::table::Query;
use tasan_reminders::domain::UserId;

use crate::rig::{EXPO_CAP, Rig, at_nine, nine};

async fn held(users: usize) -> Rig {
    let rig = Rig::new(EXPO_CAP).await;
    rig.crowd("patient", users, at_nine("medication")).await;
    rig.put("/v1/sending", json!({"mode": "hold"})).await.ok();
    rig.until(nine(120.0)).await;
    rig.traffic().about_users.clear();
    rig.usage.take();
    rig.until(nine(3300.0)).await;
    let units: f64 = rig.usage.take().values().map(|tally| tally.read_units).sum();
    println!("{users} on hold for 53 minutes: {units} read units, the sweeps' included");
    assert_eq!((rig.traffic().about_users.values().sum::<usize>(), rig.expo.counts().send_requests), (0, 0));
    rig
}

async fn held_and_released(users: usize) {
    let rig = held(users).await;
    rig.put("/v1/sending", json!({"mode": "live"})).await.ok();
    rig.advance(Duration::from_secs(280)).await;
    let last = rig.last_of("patient", users, nine(3300.0));
    println!("the last left {last:.1} s after the release");
    assert!(last < 20.0 + users as f64 / f64::from(EXPO_CAP) * 1.1, "{last} s");
}

#[tokio::test(start_paused = true)]
async fn a_hold_reads_nothing_until_its_release() {
    held_and_released(300).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes many minutes"]
async fn a_hold_of_100000_reads_nothing_until_its_release() {
    held_and_released(100_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_hold_reads_nothing_until_its_limit() {
    let rig = held(50).await;
    rig.until(nine(3720.0)).await;
    let ends: Vec<_> = rig.unsent().await.iter().map(|it| json!([it["status"], it["reason"]])).collect();
    assert_eq!(ends, vec![json!(["is_missed", "hold"]); 50]);
}

async fn erased_with_a_history(deliveries: usize) {
    let rig = Rig::new(EXPO_CAP).await;
    rig.crowd("veteran", 1, Value::Null).await;
    for number in 0..deliveries {
        let send_at = nine(0.0) + SignedDuration::from_hours(24 + number as i64 % 3);
        let notification = json!({"category": "custom", "title": "News", "send_at": send_at});
        rig.post("/v1/users/veteran-0/notifications", notification).await.ok();
    }
    let partition = format!("user#{}", "veteran-0".parse::<UserId>().unwrap().key());
    let stored = async || {
        rig.platform.table.query(&Query::partition(partition.clone(), usize::MAX), None).await.unwrap().rows.len()
    };
    assert!(stored().await > deliveries);

    rig.traffic().about_users.clear();
    rig.delete("/v1/users/veteran-0").await.ok();
    let calls = rig.traffic().about_users[&Function::Api];
    println!("erasing {deliveries} deliveries took {calls} calls about the user inside the request");
    assert!(calls <= 4, "{calls}");
    assert_eq!(rig.get("/v1/users/veteran-0/deliveries").await.status, 404);
    rig.advance(Duration::from_mins(10)).await;
    assert_eq!(stored().await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_erasure_returns_at_once_and_a_job_finishes_it() {
    erased_with_a_history(300).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn an_erasure_of_25000_deliveries_returns_at_once_and_a_job_finishes_it() {
    erased_with_a_history(25_000).await;
}
