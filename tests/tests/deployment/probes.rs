//! The routes behind `tasan verify`.

use std::time::Duration;

use serde_json::{Value, json};
use tasan_local::Function;
use tasan_platform::{digest, table::Query};
use tasan_tests::TestApp;

const START: &str = "2027-03-01T00:00:00Z";

async fn start(app: &TestApp, probes: &str) -> String {
    format!("{probes}/{}", app.post(probes, json!({})).await.ok()["id"].as_str().unwrap())
}

/// The steps that the probe has passed with no fault, and when.
async fn passed(app: &TestApp, probe: &str) -> Vec<(String, String)> {
    let steps: Vec<Value> = serde_json::from_value(app.get(probe).await.ok()["steps"].take()).unwrap();
    let passed = steps.iter().filter(|step| step["visit"]["fault"].is_null());
    passed.filter_map(|it| Some((it["name"].as_str()?.into(), it["visit"]["at"].as_str()?[11..19].into()))).collect()
}

async fn items_of(app: &TestApp, probe: &str) -> usize {
    let partition = format!("probe#{}", digest::of(&[probe.rsplit('/').next().unwrap()]));
    app.platform.table.query(&Query::partition(partition, 100), None).await.unwrap().rows.len()
}

#[tokio::test(start_paused = true)]
async fn a_probe_passes_a_schedule_and_every_queue_and_pushes_nothing() {
    let app = TestApp::at(START).await;
    let (reminders, teams) = (start(&app, "/v1/probes").await, start(&app, "/v1/teams/probes").await);
    app.advance(Duration::from_mins(3)).await;

    let at = |second: &'static str| move |name: &str| (name.to_owned(), second.to_owned());
    let when_due =
        ["urgent", "high", "normal", "low", "receipts", "events", "events-slow", "claim"].map(at("00:02:10"));
    assert_eq!(passed(&app, &reminders).await, [&[at("00:00:10")("schedule")][..], &when_due].concat());
    assert_eq!(passed(&app, &teams).await, ["teams", "teams-wake"].map(at("00:00:00")));
    assert_eq!(app.expo.counts().send_requests, 0);
    for probe in [reminders, teams] {
        assert!(items_of(&app, &probe).await > 0);
        app.delete(&probe).await.ok();
        assert_eq!(items_of(&app, &probe).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_stuck_shows_where_and_leaves_nothing_once_removed() {
    let app = TestApp::at(START).await;
    app.stop(&[Function::Dispatch]);
    let probe = start(&app, "/v1/probes").await;
    app.advance(Duration::from_mins(3)).await;
    assert_eq!(
        passed(&app, &probe).await.into_iter().map(|it| it.0).collect::<Vec<_>>(),
        ["schedule", "receipts", "events", "events-slow"]
    );

    app.delete(&probe).await.ok();
    app.resume(&[Function::Dispatch]);
    app.advance(Duration::from_mins(3)).await;
    assert_eq!(items_of(&app, &probe).await, 0);
    app.get(&probe).await.assert_problem(404, "no such probe");
}
