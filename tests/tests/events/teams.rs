use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, team_notification};

use crate::backend::{App, START};

pub const FORBIDDEN: &str = FakeTeam::MEME_MAKER;

pub fn policy(mode: &str) -> Value {
    json!({"mode": mode, "rules": [{"name": "baseline", "apps": {"forbidden": [FORBIDDEN]}}]})
}

pub fn drifted(number: usize) -> FakeTeam {
    FakeTeam::named(format!("Project {number}")).with_apps(&[FORBIDDEN])
}

pub async fn apply(app: &App, policy: Value) {
    app.put("/v1/teams/policy", policy).await.ok();
    app.seconds(120).await;
}

/// How many of each: drifted, corrected, blocked and the brake.
pub fn counts(app: &App) -> [usize; 4] {
    ["team.drifted", "team.corrected", "team.blocked", "teams.brake"].map(|kind| app.heard("backend", kind).len())
}

#[tokio::test(start_paused = true)]
async fn a_drift_and_its_correction_are_each_told_once() {
    let app = App::new().await;
    app.subscribe("backend", &["team.*"]).await;
    let team = app.graph.populate(1, drifted).remove(0);
    apply(&app, policy("report")).await;
    app.post("/webhooks/teams", json!({"value": [team_notification(&team, "updated", &app.client_state)]})).await.ok();
    app.seconds(60).await;
    assert_eq!(counts(&app), [1, 0, 0, 0]);

    apply(&app, policy("enforce")).await;
    assert_eq!(counts(&app), [1, 1, 0, 0]);
    for kind in ["team.drifted", "team.corrected"] {
        let data = app.heard("backend", kind).remove(0);
        assert_eq!((&data["team"], &data["name"]), (&json!(team), &json!("Project 0")));
        assert_eq!(
            (&data["findings"][0]["kind"], &data["findings"][0]["subject"]),
            (&json!("forbidden_app"), &json!(FORBIDDEN))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_is_dropped_corrects_nothing() {
    let app = App::new().await;
    app.subscribe("backend", &["team.*"]).await;
    let team = app.graph.populate(1, drifted).remove(0);
    apply(&app, policy("report")).await;
    let mut other = policy("report");
    other["rules"][0]["apps"]["forbidden"] = json!([FakeTeam::HELPDESK]);
    apply(&app, other).await;
    assert_eq!(app.get(&format!("/v1/teams/{team}")).await.ok()["status"], "compliant");
    assert_eq!(counts(&app), [1, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_brake_is_told_once_with_each_team_that_it_holds_even_to_ten_endpoints() {
    let app = App::with(START, |options| options.graph_rate = 0).await;
    for endpoint in ["backend", "e1", "e2", "e3", "e4", "e5", "e6", "e7", "e8", "e9"] {
        app.subscribe(endpoint, &["team.*", "teams.*"]).await;
    }
    app.graph.populate(14, drifted);
    let mut limited = policy("enforce");
    limited["max_removals_per_hour"] = 2.into();
    apply(&app, limited).await;
    assert_eq!(counts(&app), [14, 2, 12, 1]);
    assert_eq!(app.heard("e9", "teams.brake"), [json!({"policy_version": 1})]);
    assert_eq!(app.heard("e9", "team.blocked")[0]["findings"][0]["blocked"], "brake");
}
