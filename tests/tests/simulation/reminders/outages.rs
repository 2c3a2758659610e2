//! Long failures of one service, which must mend with no one's help.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::{Value, json};
use tasan_fake_expo::Fault;
use tasan_local::Halves;
use tasan_platform::Queue;

use super::{
    judge::judge,
    model::{CAPPED, RESENT, Reminder},
    scene::{daily, utc},
    world::World,
};
use crate::frame::{Faults, Service, all_items, app, virtual_time};

struct Burst {
    users: usize,
    rate: u32,
    /// From the due time to the first 504.
    begins_after: Duration,
    lasts: Duration,
    /// How long a 504 takes to come.
    latency: Duration,
}

impl Burst {
    async fn mostly_waits_out_the_outage(self) {
        let Self { users, rate, begins_after, lasts, latency } = self;
        let app = app(0, &utc("08:50:00").to_string(), |options| {
            (options.halves, options.expo_rate) = (Halves::Reminders, rate)
        })
        .await;
        let row = |user| {
            json!({
                "user": format!("user-{user}"),
                "device": {"id": format!("installation-{user:05}"), "token": format!("ExponentPushToken[{user}]"), "time_zone": "UTC"},
                "reminder": {"id": "pills", "category": "medication", "title": "Pills", "schedule": {"times": ["09:00"]}},
            })
        };
        for rows in Vec::from_iter((0..users).map(row)).chunks(1000) {
            assert_eq!(app.post("/v1/import", json!({"rows": rows})).await.ok()["imported"], rows.len());
        }
        app.platform.clock.sleep_until(utc("08:59:59.99") + begins_after).await;
        app.expo.fail_always(Some(Fault::GatewayTimeout));
        app.expo.set_latency(latency);
        app.advance(lasts).await;
        let (before, back) = (app.expo.counts().delivered, app.now());
        app.expo.heal();
        app.expo.set_latency(Duration::from_millis(100));
        app.advance(Duration::from_mins(3)).await;

        let mut statuses = BTreeMap::<String, usize>::new();
        for item in all_items(&app).await.iter().filter(|item| item["sk"]["S"].as_str().unwrap().starts_with("d#")) {
            let delivery: Value = serde_json::from_str(item["body"]["S"].as_str().unwrap()).unwrap();
            *statuses.entry(delivery["status"].as_str().unwrap().into()).or_default() += 1;
        }
        let (counts, unknown) = (app.expo.counts(), statuses["unknown"]);
        let drained = counts.last_push_at.unwrap().duration_since(back);
        println!(
            "{users} due, {before} sent before 504s that take {latency:?}: {statuses:?}, the last {drained:#} after Expo is back"
        );
        assert!(unknown * 20 < users, "{statuses:?}");
        assert_eq!(statuses["success"], users - unknown, "{statuses:?}");
        let phones: BTreeSet<_> = app.expo.pushes().into_iter().map(|push| push.token).collect();
        assert_eq!(
            (phones.len(), counts.delivered as usize, counts.rate_limited()),
            (users - unknown, users - unknown, 0)
        );
    }
}

#[test]
fn a_small_burst_waits_out_a_minute_of_504s() {
    let (begins_after, lasts, latency) = (Duration::from_secs(10), Duration::from_mins(1), Duration::from_millis(100));
    virtual_time(Burst { users: 400, rate: 10, begins_after, lasts, latency }.mostly_waits_out_the_outage());
}

#[test]
#[ignore = "takes minutes"]
fn a_burst_of_20000_waits_out_ten_minutes_of_504s() {
    for (begins_after, latency) in [(0, 9000), (10, 9000), (10, 100)] {
        let (begins_after, latency) = (Duration::from_secs(begins_after), Duration::from_millis(latency));
        let burst = Burst { users: 20_000, rate: 600, begins_after, lasts: Duration::from_mins(10), latency };
        virtual_time(burst.mostly_waits_out_the_outage());
    }
}

/// The outage begins after the first minute's fan-out and before its send.
async fn an_hour_without(service: Service) {
    let world = World::scripted().await;
    let faults = Faults::none(&world.app.platform.clock);
    world.inject(Some(faults.clone()));
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    for (name, category) in [("pills", "medication"), ("water", CAPPED), ("alarm", RESENT)] {
        world.save(life, name, Reminder { category, ..daily(&["11:00", "11:30", "12:15"]) }).await;
    }
    world.notify(life, "custom", Some(utc("09:40:00"))).await;
    world.sweep_until(utc("08:59:30")).await;
    faults.take_down(service, Duration::from_hours(1));
    world.sweep_until(utc("10:40:00")).await;

    assert_eq!(judge(&world, Some(utc("09:59:30"))).await, Ok(()));
    let shown = world.list(life, "deliveries").await;
    let status =
        |id: &str| shown.iter().find(|delivery| delivery["id"] == format!("20270301T{id}")).unwrap()["status"].clone();
    assert_eq!(shown.len(), 10);
    assert!(
        shown.iter().all(|delivery| delivery["status"] == "success" || delivery["status"] == "is_missed"),
        "{shown:?}"
    );
    assert_eq!(
        [status("1130.r.pills"), status("1130.r.water"), status("1215.r.water")],
        ["success", "is_missed", "success"]
    );
    for queue in [Queue::Urgent, Queue::High, Queue::Normal, Queue::Low, Queue::Receipts] {
        assert_eq!(world.app.queues.depth(queue).await.unwrap(), 0);
    }
}

#[test]
fn after_an_hour_without_dynamodb_everything_is_sent_or_missed() {
    virtual_time(an_hour_without(Service::Table));
}

#[test]
fn after_an_hour_without_sqs_everything_is_sent_or_missed() {
    virtual_time(an_hour_without(Service::Queues));
}
