//! T7: `compliant` and `applied` say only what a read has shown.

use std::time::Duration;

use serde_json::json;
use tasan_fake_graph::{Fault, Operation, team_id};
use tasan_local::Function;

use crate::tenant::{FORBIDDEN, REQUIRED, Tenant, add_forbidden, compliant, drift, drifted, obstacles, policy};

#[tokio::test(start_paused = true)]
async fn teams_that_cannot_be_read_under_a_new_policy_are_unchecked_and_the_sync_says_so() {
    for fault in [Fault::Throttle(300.0), Fault::Status(503)] {
        let tenant = Tenant::enforcing(20).await;
        tenant.graph.fail(move |call| call.team.is_some().then_some(fault));
        tenant.apply(json!({"mode": "enforce", "rules": [{"name": "ban", "apps": {"forbidden": [REQUIRED]}}]})).await;
        // The second sync meets every team in its backoff.
        for _ in 0..2 {
            let overview = tenant.overview().await;
            let figures = ["/counts/compliant", "/counts/unchecked", "/unreadable", "/sync/checked", "/sync/unread"];
            assert_eq!(figures.map(|it| overview.pointer(it).unwrap()), [0, 20, 20, 0, 20], "{fault:?}");
            for (query, teams) in [("status=unchecked", 20), ("in_trouble=true", 20), ("status=compliant", 0)] {
                assert_eq!(tenant.all(&format!("/v1/teams?{query}"), 7).await.len(), teams, "{query}");
            }
            tenant.post("/v1/teams/sync", json!({})).await.ok();
            tenant.finish_sync().await;
        }
        tenant.graph.heal();
        tenant.seconds(400).await;
        assert_eq!(tenant.overview().await["counts"]["compliant"], 20);
        assert_eq!(tenant.graph.count_teams(|team| team.apps.is_empty()), 20);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_policy_makes_every_team_unchecked_until_it_is_read() {
    let tenant = Tenant::enforcing(3).await;
    tenant.stop(&[Function::TeamsReconcile]);
    tenant.put("/v1/teams/policy", policy("report")).await.ok();
    assert_eq!(tenant.team(&tenant.ids[0]).await["status"], "unchecked");
    assert_eq!(tenant.overview().await["counts"]["unchecked"], 3);
    assert_eq!(tenant.all("/v1/teams?status=unchecked", 2).await.len(), 3);
    assert_eq!(tenant.all("/v1/teams?status=compliant", 2).await.len(), 0);
    tenant.resume(&[Function::TeamsReconcile]);
    tenant.finish_sync().await;
    assert_eq!(tenant.overview().await["counts"]["compliant"], 3);
}

#[tokio::test(start_paused = true)]
async fn a_new_team_whose_first_read_fails_is_counted_and_listed_as_unchecked() {
    for status in [403, 404, 429, 500] {
        let (tenant, id) = (Tenant::enforcing(0).await, &team_id(7));
        tenant.fail(id, Operation::ReadTeam, Fault::Status(status));
        tenant.graph.create(id, compliant(7));
        tenant.seconds(1).await;
        assert_eq!(tenant.overview().await["counts"]["unchecked"], 1, "{status}");
        let listed = tenant.all("/v1/teams?status=unchecked", 10).await;
        assert!(listed[0]["findings"][0]["detail"].as_str().unwrap().contains(&status.to_string()));
        tenant.graph.heal();
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_graph_takes_and_does_not_make_is_never_applied_and_becomes_a_finding() {
    let tenant = Tenant::new(1, drifted, |_| {}).await;
    let id = &tenant.ids[0];
    tenant.finish_sync().await;
    tenant.graph.fail(|call| call.operation.writes_team().then_some(Fault::Ignore));
    tenant.put("/v1/teams/policy", policy("enforce")).await.ok();
    for _ in 0..100 {
        tenant.seconds(1).await;
        assert_ne!(tenant.team(id).await["status"], "compliant");
    }
    tenant.seconds(3600).await;
    let team = tenant.team(id).await;
    let expected = ["funSettings.allowGiphy", FORBIDDEN, REQUIRED].map(|subject| (subject, "not_held"));
    assert_eq!(
        (&team["status"], obstacles(&team).into_iter().collect()),
        (&json!("blocked"), std::collections::BTreeSet::from(expected))
    );
    assert!(tenant.events(id, "change").await.iter().all(|change| change["outcome"] == "not_held"));
    let overview = tenant.overview().await;
    assert_eq!((&overview["failing"], &overview["brake"]["teams_this_hour"]), (&json!(1), &json!(0)));

    let writes = tenant.graph.counters().team_writes;
    tenant.seconds(3600).await;
    assert_eq!(tenant.graph.counters().team_writes, writes, "it is not written for ever");
}

#[tokio::test(start_paused = true)]
async fn reads_that_lag_behind_a_write_cause_no_second_write_and_no_early_assurance() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.graph.configure(|graph| graph.lag = Duration::from_secs(20));
    tenant.graph.change(id, drift);
    tenant.seconds(15).await;
    assert!(tenant.keeps_policy(id));
    assert_eq!(tenant.team(id).await["status"], "unchecked");
    assert_eq!(tenant.outcomes(id).await, ["accepted"; 3]);
    tenant.seconds(30).await;
    assert_eq!(tenant.team(id).await["status"], "compliant");
    assert_eq!(tenant.outcomes(id).await, ["applied"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_corrected_team_is_unchecked_for_as_long_as_the_read_after_the_write_fails() {
    let tenant = Tenant::enforcing(1).await;
    let (id, mut has_written) = (&tenant.ids[0], false);
    tenant.graph.fail(move |call| {
        has_written |= call.operation.writes_team();
        (has_written && call.operation == Operation::ReadTeam).then_some(Fault::Status(503))
    });
    tenant.graph.change(id, add_forbidden);
    tenant.seconds(120).await;
    assert!(tenant.keeps_policy(id));
    assert_eq!(tenant.team(id).await["status"], "unchecked");
    assert_eq!(tenant.outcomes(id).await, ["accepted"]);
    tenant.graph.heal();
}

#[tokio::test(start_paused = true)]
async fn discovery_settings_are_only_reported() {
    let tenant = Tenant::new(1, compliant, |_| {}).await;
    let settings = json!({"discoverySettings": {"showInTeamsSearchAndSuggestions": false}});
    tenant.apply(json!({"mode": "enforce", "rules": [{"name": "hidden", "settings": settings}]})).await;
    let team = tenant.team(&tenant.ids[0]).await;
    assert_eq!((&team["status"], &team["findings"][0]["enforced"]), (&json!("drifted"), &json!(false)));
    assert_eq!(tenant.graph.counters().team_writes, 0);
}

#[tokio::test(start_paused = true)]
async fn changes_and_findings_keep_the_name_of_an_app_that_no_team_has_any_more() {
    let tenant = Tenant::new(1, |number| compliant(number).with_apps(&[FORBIDDEN]), |_| {}).await;
    let id = &tenant.ids[0];
    tenant.apply(policy("enforce")).await;
    tenant.apply(policy("report")).await;
    tenant.graph.change(id, |team| team.apps.clear());
    tenant.seconds(5).await;
    assert_eq!(tenant.all("/v1/teams/apps", 10).await.len(), 0);
    assert_eq!(tenant.events(id, "change").await[0]["app_name"], "Meme Maker");
    assert_eq!(tenant.team(id).await["findings"][0]["app_name"], "Helpdesk");
}
