use std::time::Duration;

use futures::future::join;
use tasan_fake_graph::{Fault, Operation};
use tasan_local::Function;
use tasan_platform::Queue;

use crate::tenant::{Tenant, add_forbidden, drift, keeps_policy};

#[tokio::test(start_paused = true)]
async fn with_both_endpoints_firing_no_calls_for_one_team_overlap_while_teams_run_in_parallel() {
    let tenant = Tenant::enforcing(8).await;
    tenant.graph.configure(|graph| graph.latency = Duration::from_millis(300));
    for round in 0..40 {
        for id in &tenant.ids {
            if round % 10 == 0 {
                tenant.graph.change(id, drift);
            }
            join(tenant.notify(id), tenant.notify_of_app(id)).await;
        }
        tenant.advance(Duration::from_millis(170)).await;
    }
    tenant.seconds(20).await;

    let counters = tenant.graph.counters();
    assert_eq!((counters.overlaps, counters.most_teams_at_once, counters.throttled), (0, 8, 0));
    assert_eq!(tenant.graph.count_teams(keeps_policy), 8);
    assert!(counters.team_writes >= 2 * 3 * 8);
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_lambda_throttled_never_overlaps_its_own_repeat() {
    // The queue hands a batch out again after 90 seconds. These are the waits of its deliveries, in turn.
    for waits in [&[89][..], &[91], &[95, 89], &[95, 91], &[91, 89, 89]] {
        let tenant = Tenant::enforcing(1).await;
        let id = &tenant.ids[0];
        tenant.graph.configure(|graph| graph.latency = Duration::from_millis(1700));
        let mut left = waits.iter().copied().map(Duration::from_secs).collect::<Vec<_>>().into_iter();
        tenant.queues.throttle(move |_| left.next().unwrap_or_default());
        tenant.graph.change_quietly(id, drift);
        let writes = tenant.graph.counters().team_writes;
        tenant.notify(id).await;
        tenant.seconds(300).await;

        let counters = tenant.graph.counters();
        assert_eq!((counters.overlaps, counters.team_writes - writes), (0, 3), "{waits:?}");
        assert!(tenant.keeps_policy(id), "{waits:?}");
        assert_eq!(tenant.queues.depth(Queue::Teams).await.unwrap(), 0, "{waits:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_starts_promptly_costs_no_call_to_keep_it_hidden() {
    let tenant = Tenant::enforcing(3).await;
    assert!(tenant.accesses().iter().all(|access| access.action != "sqs:ChangeMessageVisibility"));
}

#[tokio::test(start_paused = true)]
async fn a_mixed_batch_returns_only_what_stands_behind_a_record_that_cannot_be_read() {
    let tenant = Tenant::enforcing(3).await;
    tenant.allow_leftovers();
    let [broken, failing, sound] = &tenant.ids[..] else { unreachable!() };
    tenant.stop(&[Function::TeamsReconcile]);
    tenant.ids.iter().for_each(|id| assert!(tenant.graph.change_quietly(id, drift)));
    tenant.fail(failing, Operation::ReadTeam, Fault::Status(500));
    let earlier = tenant.queues.sent().len();
    for id in tenant.ids.iter().cycle().take(9) {
        tenant.notify(id).await;
    }
    let mut batch = tenant.batch_since(earlier);
    batch.records[3].body = r#"{"v":2,"message":{}}"#.into();

    assert_eq!(Tenant::function(tenant.platform.clone()).reconcile(batch).await, ["3", "6"]);
    assert!(tenant.keeps_policy(broken) && tenant.keeps_policy(sound));
    for (id, journalled) in [(broken, 1), (failing, 3), (sound, 3)] {
        assert_eq!(tenant.events(id, "notification").await.len(), journalled);
    }
    let wakes = tenant.queues.sent().split_off(earlier).into_iter().filter(|sent| sent.queue == Queue::TeamsWake);
    let of_failing = wakes.filter(|wake| wake.message.body.contains(failing));
    assert_eq!(of_failing.count(), 1);
    assert_eq!(tenant.graph.counters().overlaps, 0);
}

#[tokio::test(start_paused = true)]
async fn a_burst_costs_a_few_reads_and_its_last_notification_is_still_followed_by_one() {
    let tenant = Tenant::enforcing(1).await;
    let (id, calls) = (&tenant.ids[0], tenant.graph.counters().calls);
    for _ in 0..300 {
        tenant.notify(id).await;
        tenant.advance(Duration::from_millis(10)).await;
    }
    let last = tenant.now();
    tenant.notify(id).await;
    tenant.seconds(10).await;

    assert!(tenant.graph.counters().calls - calls <= 8);
    assert!(tenant.calls(id, Operation::ReadTeam).last().unwrap().began >= last);
    assert_eq!(tenant.events(id, "notification").await.len(), 301);
    assert_eq!(tenant.queues.depth(Queue::TeamsWake).await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_same_body_sent_again_after_fresh_drift_repairs_it() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.graph.configure(|graph| graph.notify = false);
    for pause in [0, 0, 1, 400] {
        tenant.seconds(pause).await;
        tenant.graph.change(id, add_forbidden);
        tenant.notify(id).await;
        tenant.advance(Duration::from_millis(2500)).await;
        assert!(tenant.keeps_policy(id));
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_during_a_read_is_not_covered_by_that_read() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.fail(id, Operation::ListApps, Fault::Slow(Duration::from_secs(3)));
    tenant.notify(id).await;
    tenant.advance(Duration::from_millis(200)).await;
    tenant.graph.change(id, add_forbidden);
    tenant.seconds(10).await;
    assert!(tenant.keeps_policy(id));
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_with_the_clock_set_back_notifications_and_syncs_still_lead_to_reads() {
    let data = tempfile::tempdir().unwrap();
    for wait in [3600, 0] {
        let tenant = Tenant::new(2, crate::tenant::compliant, |options| options.data = Some(data.path().into())).await;
        tenant.seconds(wait).await;
        tenant.apply(crate::tenant::policy("enforce")).await;
        tenant.ids.iter().for_each(|id| assert!(tenant.graph.change_quietly(id, add_forbidden)));
        tenant.notify(&tenant.ids[0]).await;
        tenant.seconds(3).await;
        assert!(tenant.keeps_policy(&tenant.ids[0]));
        tenant.post("/v1/teams/sync", serde_json::json!({})).await.ok();
        tenant.finish_sync().await;
        assert!(tenant.keeps_policy(&tenant.ids[1]));
        drop(tenant);
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
