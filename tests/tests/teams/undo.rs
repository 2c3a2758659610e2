use std::collections::BTreeMap;

use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, Fault, Operation};
use tasan_local::Function;

use crate::tenant::{FORBIDDEN, REQUIRED, Tenant, drifted, policy};

const UNDO: &str = "/v1/teams/policy/versions/1/undo";

fn is_as_before(team: &FakeTeam) -> bool {
    FakeTeam { name: drifted(0).name, ..team.clone() } == drifted(0)
}

/// Version 1 has made three changes in each team, and version 2 only reports.
async fn after_a_mistake(teams: usize) -> Tenant {
    let tenant = Tenant::new(teams, drifted, |_| {}).await;
    tenant.apply(policy("enforce")).await;
    tenant.apply(policy("report")).await;
    assert_eq!(tenant.graph.count_teams(crate::tenant::keeps_policy), teams);
    tenant
}

async fn verdicts(tenant: &Tenant) -> Value {
    let mut counts = BTreeMap::<String, usize>::new();
    for item in tenant.all(&format!("{UNDO}/plan"), 7).await {
        *counts.entry(item["verdict"].as_str().unwrap().into()).or_default() += 1;
    }
    json!(counts)
}

async fn undo(tenant: &Tenant) {
    assert_eq!(tenant.post(UNDO, json!({})).await.status, 202);
    tenant.seconds(120).await;
    assert!(tenant.get(UNDO).await.ok()["finished_at"].is_string());
}

#[tokio::test(start_paused = true)]
async fn an_undo_is_shown_then_made_within_graphs_limits_audited_and_safe_to_repeat() {
    let tenant = after_a_mistake(40).await;
    let writes = tenant.graph.counters().team_writes;
    assert_eq!(verdicts(&tenant).await, json!({"reverse": 120}));
    assert_eq!(tenant.graph.counters().team_writes, writes, "showing it writes nothing");

    let began = tenant.now();
    for _ in 0..2 {
        undo(&tenant).await;
        let counters = tenant.graph.counters();
        assert_eq!(tenant.graph.count_teams(is_as_before), 40);
        assert_eq!((counters.team_writes - writes, counters.throttled, counters.overlaps), (120, 0, 0));
        assert_eq!(verdicts(&tenant).await, json!({"undone": 120}));
    }
    let changes = tenant.all(&format!("/v1/teams/changes?from={began}"), 100).await;
    let facts =
        |change: &Value| json!([change["undoes"], change["trigger"], change["requested_by"], change["outcome"]]);
    assert_eq!(Vec::from_iter(changes.iter().map(facts)), vec![json!([1, "undo", "dev", "applied"]); 120]);
    assert_eq!(tenant.overview().await["counts"]["drifted"], 40);
}

#[tokio::test(start_paused = true)]
async fn what_someone_has_changed_since_is_left_alone_even_unannounced() {
    let strict = json!({"funSettings": {"giphyContentRating": "strict"}});
    let tenant = Tenant::new(4, drifted, |_| {}).await;
    tenant.apply(json!({"mode": "enforce", "rules": [{"name": "strict", "settings": strict}]})).await;
    tenant.apply(json!({"rules": []})).await;
    let [untouched, changed, archived, deleted] = &tenant.ids[..] else { unreachable!() };
    tenant.graph.change_quietly(untouched, |team| team.apps.clear());
    tenant.graph.change_quietly(changed, |team| team.settings["funSettings"]["giphyContentRating"] = json!("other"));
    tenant.graph.change_quietly(archived, |team| team.archived = true);
    tenant.graph.delete(deleted);
    let earlier = tenant.graph.calls().len();
    undo(&tenant).await;

    let writes = tenant.graph.calls().split_off(earlier).into_iter().filter(|call| call.operation.writes_team());
    let expected = (Some(untouched.clone()), Some(r#"{"funSettings":{"giphyContentRating":"moderate"}}"#.into()));
    assert_eq!(Vec::from_iter(writes.map(|call| (call.team, call.subject))), [expected]);
    assert_eq!(verdicts(&tenant).await, json!({"undone": 1, "changed_since": 1, "team_closed": 2}));
}

#[tokio::test(start_paused = true)]
async fn what_the_policy_in_force_would_make_again_is_refused() {
    let tenant = Tenant::new(2, drifted, |_| {}).await;
    tenant.apply(policy("enforce")).await;
    assert_eq!(verdicts(&tenant).await, json!({"policy_would_redo": 6}));
    tenant.post(UNDO, json!({})).await.assert_problem(409, "in force");
    tenant.post("/v1/teams/policy/versions/9/undo", json!({})).await.assert_problem(404, "no version 9");

    tenant.apply(json!({"mode": "enforce", "rules": [{"name": "ban", "apps": {"forbidden": [FORBIDDEN]}}]})).await;
    tenant.post(UNDO, json!({"policy_version": 1})).await.assert_problem(409, "2 is in force");
    undo(&tenant).await;
    assert_eq!(verdicts(&tenant).await, json!({"undone": 4, "policy_would_redo": 2}));
    assert_eq!(tenant.calls(&tenant.ids[0], Operation::Install).len(), 1, "only version 1's own");
}

#[tokio::test(start_paused = true)]
async fn an_undo_goes_on_after_its_function_was_stopped_and_after_graph_has_failed() {
    let tenant = after_a_mistake(40).await;
    tenant.fail(&tenant.ids[0], Operation::ReadTeam, Fault::Status(500));
    tenant.post(UNDO, json!({})).await.ok();
    tenant.seconds(10).await;
    tenant.stop(&[Function::TeamsReconcile]);
    tenant.seconds(600).await;
    assert!((1..39).contains(&tenant.graph.count_teams(is_as_before)));
    tenant.resume(&[Function::TeamsReconcile]);
    tenant.seconds(200).await;
    assert_eq!(tenant.graph.count_teams(is_as_before), 39);
    tenant.graph.heal();
    tenant.seconds(310).await;
    assert_eq!(tenant.graph.count_teams(is_as_before), 40);
}

#[tokio::test(start_paused = true)]
async fn removing_what_was_installed_keeps_to_the_brake_and_goes_on_after_its_release() {
    let tenant = Tenant::new(5, drifted, |_| {}).await;
    tenant.apply(json!({"mode": "enforce", "rules": [{"name": "all", "apps": {"required": [REQUIRED]}}]})).await;
    tenant.apply(json!({"rules": [], "max_removals_per_hour": 2})).await;
    undo(&tenant).await;
    assert_eq!(verdicts(&tenant).await, json!({"undone": 2, "reverse": 3}));
    tenant.post("/v1/teams/resume", json!({"policy_version": 2})).await.ok();
    tenant.finish_sync().await;
    assert_eq!(tenant.graph.count_teams(is_as_before), 5);
}

#[tokio::test(start_paused = true)]
async fn an_app_that_needs_consent_does_not_come_back_and_the_plan_says_why() {
    let tenant = Tenant::new(1, |number| drifted(number).with_apps(&[FakeTeam::STANDUP]), |_| {}).await;
    tenant
        .apply(json!({"mode": "enforce", "rules": [{"name": "ban", "apps": {"forbidden": [FakeTeam::STANDUP]}}]}))
        .await;
    tenant.apply(json!({"rules": []})).await;
    undo(&tenant).await;
    let item = tenant.get(&format!("{UNDO}/plan")).await.items().remove(0);
    assert!(item["verdict"] == "reverse" && item["error"].as_str().unwrap().contains("Permissions"), "{item}");
    assert!(!tenant.graph.team(&tenant.ids[0]).unwrap().apps.contains(FakeTeam::STANDUP));
}

#[tokio::test(start_paused = true)]
async fn an_app_that_was_seen_to_go_and_is_back_is_its_owners() {
    let tenant = after_a_mistake(1).await;
    let installed = tenant.graph.team(&tenant.ids[0]).unwrap().apps;
    for apps in [Default::default(), installed] {
        tenant.graph.change_quietly(&tenant.ids[0], |team| team.apps = apps);
        tenant.post("/v1/teams/sync", json!({})).await.ok();
        tenant.seconds(30).await;
    }
    assert_eq!(verdicts(&tenant).await, json!({"changed_since": 1, "reverse": 2}));
    undo(&tenant).await;
    assert_eq!(tenant.graph.count_teams(|team| team.apps.contains(REQUIRED)), 1);
}

#[tokio::test(start_paused = true)]
async fn an_undo_leaves_alone_what_an_exception_covers() {
    let tenant = after_a_mistake(1).await;
    let exception =
        json!({"team": tenant.ids[0], "subject": REQUIRED, "until": "2099-01-01T00:00:00Z", "reason": "In use"});
    let rules = json!([{"name": "ban", "apps": {"forbidden": [REQUIRED]}}]);
    tenant.apply(json!({"mode": "enforce", "rules": rules, "exceptions": [exception]})).await;
    assert_eq!(verdicts(&tenant).await, json!({"excused": 1, "reverse": 2}));
    undo(&tenant).await;
    assert_eq!(tenant.graph.count_teams(|team| team.apps.contains(REQUIRED)), 1);
}

#[tokio::test(start_paused = true)]
async fn saving_a_policy_cancels_what_the_brake_held_of_an_undo() {
    let tenant = after_a_mistake(5).await;
    tenant.seconds(3700).await;
    tenant.apply(json!({"rules": [], "max_removals_per_hour": 2})).await;
    undo(&tenant).await;
    let with_the_app = || tenant.graph.count_teams(|team| team.apps.contains(REQUIRED));
    let held = with_the_app();
    assert!(held > 0);
    tenant.apply(json!({"rules": []})).await;
    tenant.post("/v1/teams/resume", json!({})).await.ok();
    tenant.seconds(120).await;
    assert_eq!(with_the_app(), held);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_lacks_what_a_later_release_saved_cannot_be_saved() {
    let tenant = Tenant::new(1, drifted, |_| {}).await;
    let mut shown = policy("enforce");
    shown["is_partly_unknown"] = true.into();
    tenant.put("/v1/teams/policy", shown).await.assert_problem(400, "later release");
}
