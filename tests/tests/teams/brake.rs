use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, Fault, Operation};
use tasan_teams::metric;

use crate::tenant::{FORBIDDEN, REQUIRED, Tenant, add_forbidden, drifted, keeps_policy, policy};

fn with_limit(limit: u32) -> Value {
    let mut policy = policy("enforce");
    policy["max_removals_per_hour"] = json!(limit);
    policy
}

#[tokio::test(start_paused = true)]
async fn removals_stop_after_200_teams_until_someone_resumes_them() {
    let tenant = Tenant::new(230, drifted, |options| options.graph_rate = 0).await;
    tenant.apply(policy("enforce")).await;
    tenant.seconds(2 * 3600).await;
    tenant.post("/v1/teams/sync", json!({})).await.ok();
    tenant.finish_sync().await;

    assert_eq!(tenant.graph.count_teams(keeps_policy), 200);
    assert_eq!(tenant.graph.count_teams(|team| team.apps.contains(REQUIRED)), 230, "other changes go on");
    let overview = tenant.overview().await;
    assert_eq!((&overview["brake"]["engaged"], &overview["counts"]["blocked"]), (&json!(true), &json!(30)));
    assert_eq!(tenant.all("/v1/teams?status=blocked", 7).await[29]["findings"][0]["blocked"], "brake");
    assert!(tenant.metric(metric::BRAKE) > 0);

    tenant.post("/v1/teams/resume", json!({})).await.ok();
    tenant.finish_sync().await;
    assert_eq!(tenant.graph.count_teams(keeps_policy), 230);
    assert_eq!(tenant.overview().await["brake"]["approval"]["by"], "dev");
}

#[tokio::test(start_paused = true)]
async fn resuming_approves_one_policy_version_only() {
    let tenant = Tenant::new(9, drifted, |_| {}).await;
    tenant.apply(with_limit(2)).await;
    tenant.post("/v1/teams/resume", json!({})).await.ok();
    tenant.finish_sync().await;
    assert_eq!(tenant.graph.count_teams(keeps_policy), 9);

    tenant.seconds(3600).await;
    let mut mistaken = with_limit(2);
    mistaken["rules"][0]["apps"] = json!({"forbidden": [REQUIRED]});
    tenant.apply(mistaken).await;
    assert_eq!(tenant.graph.count_teams(|team| team.apps.contains(REQUIRED)), 7);
}

#[tokio::test(start_paused = true)]
async fn everyday_removals_never_engage_the_brake() {
    let pinned = |number| FakeTeam { pinned: [(FORBIDDEN.into(), 403)].into(), ..drifted(number) };
    let tenant = Tenant::new(4, pinned, |_| {}).await;
    tenant.apply(policy("enforce")).await;
    assert_eq!(tenant.overview().await["brake"]["teams_this_hour"], 0, "nothing was removed");

    tenant.apply(json!({"rules": []})).await;
    tenant.ids.iter().for_each(|id| assert!(tenant.graph.change(id, |team| *team = crate::tenant::compliant(0))));
    tenant.apply(with_limit(2)).await;
    for pair in tenant.ids.chunks(2) {
        for id in pair.iter().cycle().take(6) {
            tenant.graph.change(id, add_forbidden);
            tenant.seconds(5).await;
        }
        tenant.seconds(3700).await;
    }
    assert_eq!(tenant.graph.count_teams(keeps_policy), 4);
    assert_eq!(tenant.overview().await["brake"]["engaged"], false);
}

#[tokio::test(start_paused = true)]
async fn a_release_that_names_a_version_no_longer_in_force_is_refused() {
    let tenant = Tenant::new(4, drifted, |_| {}).await;
    tenant.apply(with_limit(1)).await;
    tenant.apply(with_limit(2)).await;
    tenant.post("/v1/teams/resume", json!({"policy_version": 1})).await.assert_problem(409, "2 is in force, not 1");
    assert_eq!(tenant.overview().await["brake"]["engaged"], true);
    assert_eq!(tenant.request("POST", "/v1/teams/resume", &[], None).await.status, 202, "the body is optional");
    assert_eq!(tenant.overview().await["brake"]["approval"]["policy_version"], 2);
}

#[tokio::test(start_paused = true)]
async fn removals_that_graph_does_not_make_engage_nothing() {
    for fault in [Fault::Throttle(5.0), Fault::Status(503), Fault::Status(403), Fault::Ignore] {
        let tenant = Tenant::new(6, drifted, |_| {}).await;
        tenant.graph.fail(move |call| (call.operation == Operation::Uninstall).then_some(fault));
        tenant.apply(with_limit(2)).await;
        tenant.seconds(1200).await;
        let brake = tenant.overview().await["brake"].take();
        assert_eq!((&brake["engaged"], &brake["teams_this_hour"]), (&json!(false), &json!(0)), "{fault:?}");

        tenant.graph.heal();
        tenant.post("/v1/teams/sync", json!({})).await.ok();
        tenant.seconds(600).await;
        assert_eq!(tenant.graph.count_teams(keeps_policy), 2, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_figures_stay_true_after_a_change_of_the_limit_and_after_a_release() {
    let tenant = Tenant::new(7, drifted, |_| {}).await;
    let figures = async || {
        let brake = tenant.overview().await["brake"].take();
        json!([brake["teams_this_hour"], brake["counted"], brake["limit"], brake["cause"]])
    };
    tenant.apply(with_limit(3)).await;
    tenant.seconds(60).await;
    tenant.apply(with_limit(50)).await;
    assert_eq!(figures().await, json!([3, 3, 50, {"policy_version": 1, "limit": 3, "teams": 3}]));
    tenant.post("/v1/teams/resume", json!({})).await.ok();
    tenant.finish_sync().await;
    assert_eq!(figures().await, json!([7, 0, 50, null]));
    tenant.seconds(3700).await;
    assert_eq!(figures().await, json!([0, 0, 50, null]));
}
