//! R8: a dose waits for no backlog of lower priority, and for no single user's volume.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tasan_local::Function;

use crate::rig::{EXPO_CAP, Rig, SMALL_CAP, at_nine, device, nine};

const LONGEST_WAIT_SECONDS: f64 = 2.0;

/// As many as the cap lets through in a sixth of a second.
fn patients(cap: u32) -> usize {
    cap as usize / 6
}

#[track_caller]
fn assert_doses_are_prompt(rig: &Rig, cap: u32, beside: &str) {
    let waited = rig.last_of("patient", patients(cap), nine(0.0));
    println!("beside {beside}, the last of {} doses waited {waited:.2} s", patients(cap));
    assert!(waited <= LONGEST_WAIT_SECONDS, "{waited} s");
}

async fn due_with_meals(cap: u32, meals: usize) {
    let rig = Rig::new(cap).await;
    rig.crowd("eater", meals, at_nine("meal")).await;
    rig.crowd("patient", patients(cap), at_nine("medication")).await;
    rig.until(nine(60.0)).await;
    assert!(rig.last_of("eater", meals, nine(0.0)) > 2.0 * LONGEST_WAIT_SECONDS, "there was no backlog");
    assert_doses_are_prompt(&rig, cap, &format!("{meals} meals"));
}

#[tokio::test(start_paused = true)]
async fn a_dose_does_not_wait_for_the_meals_of_its_minute() {
    due_with_meals(SMALL_CAP, 700).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn a_dose_does_not_wait_for_9000_meals() {
    due_with_meals(EXPO_CAP, 9000).await;
}

/// Ten notifications for each of a crowd, from sixteen callers at once.
pub async fn notify_many(rig: &Rig, name: &str, count: usize) {
    let notify = async |number: usize| {
        let path = format!("/v1/users/{name}-{}/notifications", number % (count / 10));
        rig.post(&path, json!({"category": "custom", "title": "Your results are in"})).await.ok();
    };
    stream::iter(0..count).for_each_concurrent(16, notify).await;
}

async fn due_during_notifications(cap: u32, count: usize) {
    let rig = Rig::new(cap).await;
    rig.crowd("reader", count / 10, Value::Null).await;
    rig.crowd("patient", patients(cap), at_nine("medication")).await;
    rig.until(nine(-60.0)).await;
    rig.stop(&[Function::Dispatch]);
    notify_many(&rig, "reader", count).await;
    rig.until(nine(-3.0)).await;
    rig.resume(&[Function::Dispatch]);
    rig.until(nine(180.0)).await;
    let others: Vec<_> = rig.arrivals("reader").into_values().flatten().collect();
    assert_eq!(others.len(), count);
    assert!(others.iter().any(|at| *at > nine(2.0 * LONGEST_WAIT_SECONDS)), "there was no backlog");
    assert_doses_are_prompt(&rig, cap, &format!("{count} notifications"));
}

#[tokio::test(start_paused = true)]
async fn a_dose_does_not_wait_for_a_backlog_of_notifications() {
    due_during_notifications(SMALL_CAP, 900).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn a_dose_does_not_wait_for_10000_notifications() {
    due_during_notifications(EXPO_CAP, 10_000).await;
}

/// Patients who are due at nine, and the user `heavy`.
async fn with_a_heavy_user(cap: u32, zone: &str, (reminders, devices): (usize, usize), reminder: Value) -> Rig {
    let rig = Rig::new(cap).await;
    rig.crowd("patient", patients(cap), at_nine("medication")).await;
    rig.import((0..devices).map(|number| json!({"user": "heavy", "device": device(&format!("heavy-{number}"), zone)})))
        .await;
    rig.until(nine(-240.0)).await;
    rig.import((0..reminders).map(|number| {
        let mut row = json!({"user": "heavy", "reminder": reminder});
        row["reminder"]["id"] = format!("reminder-{number}").into();
        row
    }))
    .await;
    rig
}

async fn due_with_a_heavy_user(cap: u32, reminders: usize, devices: usize) {
    for category in ["medication", "safety"] {
        let rig = with_a_heavy_user(cap, "UTC", (reminders, devices), at_nine(category)).await;
        rig.until(nine(120.0)).await;
        assert_eq!(rig.arrivals("heavy").values().flatten().count(), reminders * devices);
        assert_doses_are_prompt(
            &rig,
            cap,
            &format!("one user's {reminders} {category} reminders on {devices} devices"),
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_one_waits_for_a_user_with_many_reminders_and_devices() {
    due_with_a_heavy_user(SMALL_CAP, 200, 3).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn no_one_waits_for_200_reminders_on_20_devices() {
    due_with_a_heavy_user(EXPO_CAP, 200, 20).await;
}

/// The journey jumps over seventeen hours of reminders, just before the others are due. Returns the calls to AWS.
async fn journey_east(cap: u32, reminders: usize, devices: usize) -> u64 {
    let mut reminder = at_nine("medication");
    reminder["schedule"] = json!({"every_minutes": 5, "between": ["00:00", "23:55"]});
    let rig = with_a_heavy_user(cap, "America/Los_Angeles", (reminders, devices), reminder).await;
    rig.until(nine(-3.0)).await;
    rig.usage.take();
    rig.patch("/v1/users/heavy", json!({"time_zone": "Asia/Tokyo"})).await.ok();
    let answered_in = rig.now().duration_since(nine(-3.0));
    rig.advance(Duration::from_secs(290)).await;
    let usage = rig.usage.take();
    let calls = usage.iter().filter(|(name, _)| !name.starts_with("lambda")).map(|(_, tally)| tally.requests).sum();
    println!("a journey with {reminders} reminders was saved in {answered_in:#}, and took {calls} calls to AWS");
    assert_doses_are_prompt(&rig, cap, "that journey");

    let missed = rig.unsent().await.into_iter().filter(|delivery| delivery["reason"] == "too_late");
    let sent = rig.expo.pushes().into_iter().filter(|push| push.token.contains("heavy"));
    let ids = missed.map(|delivery| delivery["id"].clone()).chain(sent.map(|push| push.data["delivery"].clone()));
    let ids: BTreeSet<_> = ids.map(|id| id.as_str().unwrap().to_owned()).collect();
    let jumped = ids.range("20270301T0100".to_owned().."20270301T1801".to_owned()).count();
    assert_eq!(jumped, reminders * (17 * 12 + 1), "each occurrence is sent or missed");
    calls
}

async fn journeys_east(cap: u32, reminders: usize, devices: usize) {
    let (of_half, of_all) =
        (journey_east(cap, reminders / 2, devices).await, journey_east(cap, reminders, devices).await);
    assert!(of_all * 10 <= of_half * 22, "twice the reminders took {of_all} calls in place of {of_half}");
}

#[tokio::test(start_paused = true)]
async fn a_journey_east_takes_work_in_proportion_and_no_one_waits_for_it() {
    journeys_east(SMALL_CAP, 6, 6).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes"]
async fn no_one_waits_for_a_journey_east_with_200_reminders_on_20_devices() {
    journeys_east(EXPO_CAP, 200, 20).await;
}
