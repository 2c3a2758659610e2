use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tasan_fake_graph::{Fault, Operation};

use crate::tenant::{Tenant, add_forbidden, compliant, drift, drifted, keeps_policy, policy};

fn busiest_second(times: &[Timestamp]) -> usize {
    let within =
        |start: &Timestamp| times.iter().filter(|at| (*start..*start + Duration::from_secs(1)).contains(at)).count();
    times.iter().map(within).max().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_wave_of_drift_stays_within_graphs_limits_and_uses_most_of_them() {
    let tenant = Tenant::enforcing(120).await;
    tenant.graph.configure(|graph| graph.notify = false);
    tenant.ids.iter().for_each(|id| assert!(tenant.graph.change(id, drift)));
    tenant.deliver("teams", tenant.ids.iter().map(|id| tenant.item(id, "updated"))).await;
    // 720 calls at 23 a second, and deletions beside them.
    tenant.seconds(35).await;
    assert_eq!(tenant.graph.count_teams(keeps_policy), 120);
    assert_eq!(tenant.graph.counters().throttled, 0);
}

#[tokio::test(start_paused = true)]
async fn a_team_with_much_to_correct_gets_one_call_a_second_on_its_apps() {
    let tenant = Tenant::new(1, compliant, |_| {}).await;
    let apps: Vec<_> = (0..12).map(|number| format!("com.example.app{number}")).collect();
    tenant.apply(json!({"mode": "enforce", "rules": [{"name": "many", "apps": {"required": apps}}]})).await;
    assert_eq!(tenant.graph.team(&tenant.ids[0]).unwrap().apps.len(), 13);
    let calls = tenant.graph.calls();
    let on_apps = calls.iter().filter(|call| matches!(call.operation, Operation::Install | Operation::ListApps));
    let times: Vec<_> = on_apps.map(|call| call.began).collect();
    assert_eq!((busiest_second(&times), tenant.graph.counters().throttled), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_sync_takes_half_of_the_rate_and_a_live_change_passes_it() {
    let tenant = Tenant::new(150, compliant, |_| {}).await;
    tenant.apply(policy("enforce")).await;
    let earlier = tenant.graph.calls().len();
    tenant.post("/v1/teams/sync", json!({})).await.ok();
    tenant.seconds(4).await;
    let last = tenant.ids.iter().max().unwrap();
    tenant.graph.change(last, add_forbidden);
    tenant.seconds(2).await;
    assert!(tenant.keeps_policy(last));
    assert!(tenant.overview().await["sync"]["finished_at"].is_null());
    tenant.finish_sync().await;

    let calls = tenant.graph.calls().split_off(earlier);
    let of_sync = calls.iter().filter(|call| call.team.as_ref().is_some_and(|team| team != last));
    assert!((11..=12).contains(&busiest_second(&of_sync.map(|call| call.began).collect::<Vec<_>>())));
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_kept_whatever_else_arrives() {
    let tenant = Tenant::new(1, drifted, |_| {}).await;
    tenant.apply(policy("enforce")).await;
    let (id, reads) = (&tenant.ids[0], tenant.calls(&tenant.ids[0], Operation::ReadTeam).len());
    tenant.fail(id, Operation::ReadTeam, Fault::Throttle(1200.128));
    tenant.graph.change(id, add_forbidden);
    tenant.seconds(1).await;
    tenant.graph.heal();
    tenant.notify(id).await;
    tenant.post(&format!("/v1/teams/{id}/sync"), json!({})).await.ok();
    tenant.seconds(1199).await;
    assert_eq!(tenant.calls(id, Operation::ReadTeam).len(), reads + 1);
    tenant.seconds(2).await;
    assert!(tenant.keeps_policy(id));
}

#[tokio::test(start_paused = true)]
async fn a_webhook_costs_one_send_and_a_share_of_its_batchs_calls() {
    let tenant = Tenant::new(100, compliant, |options| options.graph_rate = 0).await;
    tenant.apply(policy("enforce")).await;
    tenant.usage.take();
    futures::future::join_all(tenant.ids.iter().map(|id| tenant.notify(id))).await;
    tenant.seconds(5).await;
    let mut calls = tenant.usage.take();
    calls.retain(|name, _| !name.starts_with("lambda"));
    // Each batch shares a receive, a read, a write and a delete.
    let batches = calls["sqs:ReceiveMessage"].requests;
    assert!(batches < 30, "{calls:?}");
    assert_eq!(calls.values().map(|tally| tally.requests).sum::<u64>(), 100 + 4 * batches, "{calls:?}");
}

#[tokio::test(start_paused = true)]
async fn functions_that_share_only_the_table_keep_one_rate() {
    let tenant = Tenant::enforcing(60).await;
    tenant.stop(&[tasan_local::Function::TeamsReconcile]);
    let (reads, mut batches) = (tenant.graph.counters().team_reads, Vec::new());
    for some in tenant.ids.chunks(10) {
        let earlier = tenant.queues.sent().len();
        tenant.deliver("teams", some.iter().map(|id| tenant.item(id, "updated"))).await;
        batches.push(tenant.batch_since(earlier));
    }
    let runs = batches.into_iter().map(async |batch| Tenant::function(tenant.platform.clone()).reconcile(batch).await);
    assert_eq!(futures::future::join_all(runs).await.concat().len(), 0);
    let counters = tenant.graph.counters();
    assert!(counters.team_reads - reads >= 50 && counters.throttled == 0, "{counters:?}");
}

#[tokio::test(start_paused = true)]
async fn six_hundred_failing_teams_get_a_quarter_of_the_calls_and_a_healthy_team_is_corrected_in_five_seconds() {
    let tenant = Tenant::enforcing(610).await;
    let (healthy, failing) = tenant.ids.split_at(10);
    let spared = healthy.to_vec();
    tenant.graph.fail(move |call| call.team.as_ref().filter(|id| !spared.contains(id)).map(|_| Fault::Status(500)));
    tenant.post("/v1/teams/sync", json!({})).await.ok();
    for id in healthy.iter().cycle().take(30) {
        tenant.graph.change(id, add_forbidden);
        tenant.seconds(5).await;
        assert!(tenant.keeps_policy(id), "at {}", tenant.now());
    }
    assert_eq!(tenant.overview().await["unreadable"], failing.len());

    let earlier = tenant.graph.counters().calls;
    tenant.seconds(30).await;
    let calls = tenant.graph.counters().calls - earlier;
    assert!((30..=30 * 25 / 4).contains(&calls), "{calls}");
    assert_eq!(tenant.graph.counters().throttled, 0);
    tenant.allow_leftovers();
}
