//! A new account may run only ten functions at once, which is fewer than the template's mappings ask for.

use std::time::Duration;

use serde_json::json;
use tasan_fake_graph::FakeTeam;
use tasan_local::{Death, Function};
use tasan_tests::TestApp;

const USERS: usize = 600;
const TEAMS: usize = 150;

fn token(user: usize) -> String {
    format!("ExponentPushToken[{user}]")
}

#[tokio::test(start_paused = true)]
async fn with_ten_functions_at_once_the_defaults_lose_and_double_nothing() {
    let app = TestApp::with("2027-03-01T08:50:00Z", |options| options.functions_at_once = Some(10)).await;
    let rows = (0..USERS).flat_map(|number| {
        let (user, category) = (format!("u{number}"), ["medication", "meal", "safety"][number % 3]);
        let device = json!({"id": format!("installation-of-{user}"), "token": token(number), "time_zone": "UTC"});
        let reminder = json!({"id": "daily", "category": category, "title": "Now", "schedule": {"times": ["09:00"]}});
        [json!({"user": user, "device": device}), json!({"user": user, "reminder": reminder})]
    });
    for some in rows.collect::<Vec<_>>().chunks(1000) {
        assert_eq!(app.post("/v1/import", json!({"rows": some})).await.ok()["errors"], json!([]));
    }
    let policy = json!({"mode": "enforce", "rules": [{"name": "all", "apps": {"required": [FakeTeam::HELPDESK]}}]});
    app.put("/v1/teams/policy", policy).await.ok();

    // A slow Graph keeps the Teams half in every place when the reminders fall due.
    app.advance_to("2027-03-01T08:59:56Z").await;
    app.graph.configure(|graph| graph.latency = Duration::from_secs(2));
    let teams = app.graph.populate(TEAMS, |number| FakeTeam::named(format!("Project {number}")));
    for team in &teams {
        app.post(&format!("/v1/teams/{team}/sync"), json!({})).await.ok();
    }
    app.advance_to("2027-03-01T09:45:00Z").await;

    assert!(app.deaths().contains(&(Function::Dispatch, Death::Throttled)), "the limit never held `dispatch` back");
    assert!((0..USERS).all(|user| app.expo.pushes_to(&token(user)).len() == 1));
    assert_eq!(app.get("/v1/stats").await.ok()["total"]["success"], USERS);
    assert_eq!(app.get("/v1/teams/changes?limit=1000").await.items().len(), TEAMS);
    for team in &teams {
        assert_eq!(app.get(&format!("/v1/teams/{team}")).await.ok()["status"], "compliant");
    }
}
