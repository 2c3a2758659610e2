use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::json;
use tasan_fake_graph::{FakeTeam, Fault, Operation};
use tasan_local::{Call, Function, Hook, Invocation, Outside, Reply};
use tasan_platform::Queue;

use crate::tenant::{Tenant, add_forbidden, compliant, drifted, keeps_policy, policy};

#[tokio::test(start_paused = true)]
async fn drift_with_no_notification_is_repaired_by_the_daily_sync_on_every_page() {
    let tenant =
        Tenant::new(23, |number| compliant(number).with_apps(&["a.one", "a.two", "a.zed", "a1"]), |_| {}).await;
    tenant.graph.configure(|graph| graph.page_size = 4);
    tenant.apply(policy("enforce")).await;
    tenant.ids.iter().for_each(|id| assert!(tenant.graph.change_quietly(id, add_forbidden)));
    tenant.advance_to("2027-03-02T08:59:00Z").await;
    assert_eq!(tenant.graph.count_teams(keeps_policy), 0, "nothing polls in between");
    tenant.advance_to("2027-03-02T09:01:00Z").await;

    assert_eq!(tenant.graph.count_teams(keeps_policy), 23);
    let sync = tenant.overview().await["sync"].take();
    assert_eq!((&sync["reason"], &sync["found"], &sync["checked"]), (&json!("daily"), &json!(23), &json!(23)));
}

#[tokio::test(start_paused = true)]
async fn a_sync_finds_teams_that_were_made_or_deleted_unannounced() {
    let tenant = Tenant::enforcing(2).await;
    tenant.graph.configure(|graph| graph.notify = false);
    tenant.graph.delete(&tenant.ids[0]);
    tenant.graph.create(&tasan_fake_graph::team_id(5), drifted(5));
    tenant.post("/v1/teams/sync", json!({})).await.ok();
    tenant.seconds(21 * 60).await;
    let counts = tenant.overview().await["counts"].take();
    assert_eq!((&counts["compliant"], &counts["deleted"]), (&json!(2), &json!(1)));
}

#[tokio::test(start_paused = true)]
async fn a_sync_keeps_the_queue_short_and_goes_on_where_it_was_stopped() {
    let tenant = Tenant::new(200, compliant, |_| {}).await;
    tenant.graph.configure(|graph| graph.page_size = 20);
    for _ in 0..15 {
        tenant.seconds(1).await;
        let depth = tenant.queues.depth(Queue::Teams).await.unwrap();
        assert!(depth <= 32, "{depth}");
    }
    tenant.stop(&[Function::TeamsReconcile]);
    let checked = tenant.overview().await["sync"]["checked"].as_u64().unwrap();
    assert!((20..180).contains(&checked), "{checked}");
    tenant.seconds(60).await;
    tenant.resume(&[Function::TeamsReconcile]);
    tenant.finish_sync().await;

    assert_eq!(tenant.overview().await["counts"]["unmanaged"], 200);
    assert!(tenant.graph.counters().team_reads <= 240, "{:?}", tenant.graph.counters());
}

#[tokio::test(start_paused = true)]
async fn a_sync_outlasts_a_failing_list_an_expired_link_and_a_failing_team() {
    let tenant = Tenant::new(12, drifted, |_| {}).await;
    tenant.graph.configure(|graph| graph.page_size = 5);
    let (sick, mut lists) = (Some(tenant.ids[3].clone()), 0);
    tenant.graph.fail(move |call| {
        lists += usize::from(call.operation == Operation::ListTeams);
        match (call.operation, lists) {
            (Operation::ListTeams, 1..=3) => Some(Fault::Status(503)),
            (Operation::ListTeams, 5 | 6) => Some(Fault::Status(410)),
            _ => (call.team == sick).then_some(Fault::Hang),
        }
    });
    tenant.apply(policy("enforce")).await;
    assert_eq!(tenant.graph.count_teams(keeps_policy), 11);
}

#[derive(Default)]
struct OtherHosts(AtomicUsize);

#[async_trait::async_trait]
impl Hook for OtherHosts {
    async fn around(&self, _: &Invocation, call: Call, outside: &Outside) -> Reply {
        if matches!(&call, Call::Http { request, .. } if !request.uri().to_string().starts_with("https://graph.invalid/"))
        {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
        outside.perform(call).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_paging_link_is_followed_only_on_the_configured_graph() {
    for base in [
        "https://other.invalid",
        "http://graph.invalid",
        "https://graph.invalid:444",
        "https://graph.invalid@other.invalid",
    ] {
        let others = Arc::new(OtherHosts::default());
        let tenant = Tenant::new(3, |_| FakeTeam::default(), |options| options.hook = Some(others.clone())).await;
        tenant.allow_leftovers();
        tenant.graph.configure(|graph| (graph.page_size, graph.link_base) = (2, Some(base.into())));
        tenant.seconds(30).await;
        assert_eq!(others.0.load(Ordering::Relaxed), 0, "{base}");
        assert!(tenant.overview().await["sync"]["error"].as_str().unwrap().contains("another host"));
    }
}
