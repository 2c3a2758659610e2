//! Pushes to the policy's `notify` user.

use std::sync::Arc;

use serde_json::{Value, json};
use tasan_fake_graph::FakeTeam;
use tasan_local::{Call, Halves, Hook, Invocation, Outside, Reply};
use tasan_platform::{Queue, TransportError};

use crate::tenant::{REQUIRED, Tenant, drifted, policy};

fn ownerless(number: usize) -> FakeTeam {
    FakeTeam { owners: 0, ..drifted(number) }
}

fn needing_an_owner() -> Value {
    json!({"mode": "enforce", "notify": "admin", "rules": [{"name": "helpdesk", "apps": {"required": [REQUIRED]}}]})
}

async fn with_admin(count: usize, team: fn(usize) -> FakeTeam) -> Tenant {
    let tenant = Tenant::new(count, team, |options| options.halves = Halves::Both).await;
    let device = json!({"token": "ExponentPushToken[admin]", "time_zone": "UTC"});
    tenant.put("/v1/users/admin/devices/installation-of-the-admin", device).await.ok();
    tenant
}

async fn pushes(tenant: &Tenant) -> Vec<String> {
    tenant.seconds(5).await;
    tenant.expo.pushes().iter().map(|push| format!("{push:?}")).collect()
}

#[tokio::test(start_paused = true)]
async fn a_user_whom_no_push_could_reach_is_refused_and_one_who_goes_is_reported() {
    for halves in [Halves::Both, Halves::Teams] {
        let tenant = Tenant::new(0, ownerless, |options| options.halves = halves).await;
        tenant.put("/v1/teams/policy", needing_an_owner()).await.assert_problem(400, "notify");
        tenant.post("/v1/teams/policy/plan", needing_an_owner()).await.assert_problem(400, "notify");
    }
    let tenant = with_admin(0, ownerless).await;
    tenant.apply(needing_an_owner()).await;
    assert_eq!(tenant.overview().await["notify_missing"], false);
    tenant.delete("/v1/users/admin").await.ok();
    assert_eq!(tenant.overview().await["notify_missing"], true);
}

#[tokio::test(start_paused = true)]
async fn a_newly_blocked_team_gives_one_push_and_ten_an_hour_at_most() {
    for (blocked, expected) in [(1, 1), (14, 10)] {
        let tenant = with_admin(blocked, ownerless).await;
        tenant.apply(needing_an_owner()).await;
        tenant.notify(&tenant.ids[0]).await;
        let pushes = pushes(&tenant).await;
        assert!(pushes.len() == expected && pushes.iter().all(|push| push.contains("Team Project ")), "{pushes:?}");
        assert_eq!(tenant.overview().await["counts"]["blocked"], blocked);
    }
}

#[tokio::test(start_paused = true)]
async fn the_brake_gives_one_push_that_names_it_however_many_teams_it_holds() {
    let tenant = with_admin(8, drifted).await;
    let mut policy = policy("enforce");
    (policy["notify"], policy["max_removals_per_hour"]) = (json!("admin"), json!(2));
    tenant.apply(policy).await;
    tenant.seconds(3600).await;
    let pushes = pushes(&tenant).await;
    assert!(matches!(&pushes[..], [push] if push.contains("brake") && push.contains("version 1")), "{pushes:?}");
}

struct NoticesFail;

#[async_trait::async_trait]
impl Hook for NoticesFail {
    async fn around(&self, _: &Invocation, call: Call, outside: &Outside) -> Reply {
        match call {
            Call::Queue { queue: Queue::Normal, .. } => Err(TransportError::NotSent),
            call => outside.perform(call).await,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_notice_that_cannot_be_queued_holds_back_no_teams_result_and_follows_later() {
    let tenant = with_admin(5, |number| if number == 0 { ownerless(0) } else { drifted(number) }).await;
    tenant.finish_sync().await;
    tenant.set_hook(Some(Arc::new(NoticesFail)));
    tenant.apply(needing_an_owner()).await;
    let counts = tenant.overview().await["counts"].take();
    assert_eq!([&counts["compliant"], &counts["blocked"]], [4, 1]);
    assert_eq!(tenant.queues.depth(Queue::Teams).await.unwrap(), 0, "no record went back");
    tenant.set_hook(None);
    tenant.seconds(60).await;
    assert_eq!(pushes(&tenant).await.len(), 1);
}
