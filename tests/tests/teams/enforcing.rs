use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, Fault, Operation};

use crate::tenant::{FORBIDDEN, Tenant, add_forbidden, compliant, drifted, policy};

#[tokio::test(start_paused = true)]
async fn nothing_is_written_without_a_policy_or_in_the_default_mode() {
    let tenant = Tenant::new(1, drifted, |_| {}).await;
    let id = &tenant.ids[0];
    tenant.finish_sync().await;
    assert_eq!(tenant.team(id).await["status"], "unmanaged");

    tenant.apply(json!({"rules": policy("")["rules"]})).await;
    let team = tenant.team(id).await;
    let kinds: Vec<_> = team["findings"].as_array().unwrap().iter().map(|finding| &finding["kind"]).collect();
    assert_eq!(kinds, ["setting", "missing_app", "forbidden_app"]);
    assert_eq!(
        (&team["status"], &team["rules"], &team["policy_version"]),
        (&json!("drifted"), &json!(["baseline"]), &json!(1))
    );
    assert_eq!(tenant.graph.counters().team_writes, 0);
}

#[tokio::test(start_paused = true)]
async fn only_what_differs_is_written_and_the_echo_writes_nothing() {
    let tenant = Tenant::new(1, |number| compliant(number).with_apps(&[FakeTeam::PLANNER]), |_| {}).await;
    let id = &tenant.ids[0];
    tenant.graph.change(id, |team| team.settings["funSettings"]["giphyContentRating"] = json!("unknownFutureValue"));
    tenant.graph.change(id, |team| team.visibility = "unknownFutureValue".into());
    let mut policy = policy("enforce");
    policy["rules"][0]["settings"]["funSettings"]["giphyContentRating"] = json!("strict");
    tenant.apply(policy).await;
    tenant.seconds(60).await;

    let patch = tenant.calls(id, Operation::PatchTeam).remove(0).subject.unwrap();
    assert_eq!(patch, r#"{"funSettings":{"giphyContentRating":"strict"}}"#);
    assert_eq!(tenant.graph.counters().team_writes, 1);
    assert_eq!(tenant.team(id).await["status"], "compliant");
}

#[tokio::test(start_paused = true)]
async fn a_rule_can_be_enforced_on_a_few_teams_first() {
    let tenant = Tenant::new(3, drifted, |_| {}).await;
    let mut policy = policy("report");
    let mut pilot = policy["rules"][0].clone();
    (pilot["name"], pilot["mode"]) = (json!("pilot"), json!("enforce"));
    pilot["match"] = json!({"ids": [tenant.ids[1].to_uppercase()]});
    policy["rules"].as_array_mut().unwrap().insert(0, pilot);
    tenant.apply(policy).await;
    assert_eq!(tenant.ids.iter().map(|id| tenant.keeps_policy(id)).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(tenant.overview().await["enforced_rules"], json!(["pilot"]));
}

#[tokio::test(start_paused = true)]
async fn rules_match_and_override_as_documented() {
    let tenant = Tenant::new(1, drifted, |_| {}).await;
    tenant.finish_sync().await;
    let id = &tenant.ids[0];
    let forbid = |mode: &str, selector: Value| json!({"name": "forbid", "mode": mode, "match": selector, "apps": {"forbidden": [FORBIDDEN]}});
    let require = |mode: &str| json!({"name": "require", "mode": mode, "apps": {"required": [FORBIDDEN]}});
    let cases = [
        (json!([forbid("enforce", json!({"name": "project *", "visibility": "private"}))]), Some(true)),
        (json!([forbid("enforce", json!({"name": "Project\u{a0} *"}))]), Some(true)),
        (json!([forbid("enforce", json!({"name": "Project"}))]), None),
        (json!([forbid("enforce", json!({"name": "Project ?", "visibility": "public"}))]), None),
        (json!([forbid("enforce", json!({"ids": []}))]), None),
        (json!([forbid("enforce", json!({"ids": [id], "except": [id]}))]), None),
        (json!([forbid("enforce", json!({})), require("enforce")]), None),
        (json!([forbid("enforce", json!({})), require("report")]), Some(true)),
        (json!([forbid("report", json!({})), require("report")]), None),
        (json!([require("report"), forbid("report", json!({}))]), Some(false)),
        (json!([require("enforce"), forbid("report", json!({}))]), None),
    ];
    for (rules, enforced) in cases {
        let planned = tenant.post("/v1/teams/policy/plan", json!({"rules": rules})).await.items();
        assert_eq!(planned[0]["findings"][0]["enforced"].as_bool(), enforced, "{rules}");
    }
    assert_eq!((tenant.get("/v1/teams/policy").await.status, tenant.graph.counters().team_writes), (404, 0));
}

#[tokio::test(start_paused = true)]
async fn too_few_owners_is_only_reported_also_where_graph_gives_no_summary() {
    let tenant = Tenant::new(2, |number| FakeTeam { summary: number == 0, ..compliant(number) }, |_| {}).await;
    tenant.graph.configure(|graph| graph.page_size = 2);
    tenant.apply(json!({"mode": "enforce", "rules": [{"name": "owners", "min_owners": 2}]})).await;
    assert_eq!(tenant.overview().await["counts"]["compliant"], 2);
    tenant.ids.iter().for_each(|id| assert!(tenant.graph.change(id, |team| team.owners = 1)));
    tenant.seconds(5).await;
    for id in &tenant.ids {
        let team = tenant.team(id).await;
        assert_eq!((&team["status"], &team["findings"][0]["actual"]), (&json!("drifted"), &json!(1)));
    }
    assert_eq!(tenant.graph.counters().team_writes, 0);
}

#[tokio::test(start_paused = true)]
async fn a_switch_to_report_mode_stops_a_run_that_has_already_read_the_team() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.fail(id, Operation::ListApps, Fault::Slow(std::time::Duration::from_secs(3)));
    tenant.graph.change(id, add_forbidden);
    tenant.seconds(1).await;
    tenant.apply(policy("report")).await;
    assert_eq!(tenant.graph.counters().team_writes, 0);
    assert_eq!(tenant.team(id).await["policy_version"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_setting_that_graph_does_not_show_is_not_written_blindly() {
    let tenant = Tenant::enforcing(1).await;
    tenant.graph.change(&tenant.ids[0], |team| team.settings["funSettings"] = Value::Null);
    tenant.seconds(5).await;
    assert_eq!(tenant.team(&tenant.ids[0]).await["findings"][0]["blocked"], "not_shown");
    assert_eq!(tenant.graph.counters().team_writes, 0);
}

#[tokio::test(start_paused = true)]
async fn guests_are_counted_and_only_reported_also_where_graph_gives_no_summary() {
    let tenant =
        Tenant::new(2, |number| FakeTeam { summary: number == 0, guests: 1, ..compliant(number) }, |_| {}).await;
    tenant.apply(json!({"mode": "enforce", "rules": [{"name": "guests", "max_guests": 1}]})).await;
    assert_eq!(tenant.overview().await["counts"]["compliant"], 2);
    tenant.ids.iter().for_each(|id| assert!(tenant.graph.change(id, |team| team.guests = 3)));
    tenant.seconds(5).await;
    let teams = tenant.all("/v1/teams?finding=too_many_guests", 10).await;
    let facts = |team: &Value| json!([team["status"], team["guests"], team["findings"][0]["expected"]]);
    assert_eq!(Vec::from_iter(teams.iter().map(facts)), vec![json!(["drifted", 3, 1]); 2]);
    assert_eq!(tenant.graph.counters().team_writes, 0);
}
