use std::time::Duration;

use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, Fault, Operation, team_id};
use tasan_platform::Queue;
use tasan_teams::metric;

use crate::tenant::{FORBIDDEN, REQUIRED, Tenant, add_forbidden, drift, drifted, obstacles};

#[tokio::test(start_paused = true)]
async fn a_team_that_fails_or_hangs_for_ever_holds_up_no_other_and_recovers_by_itself() {
    for fault in [Fault::Status(500), Fault::Hang, Fault::Garbage] {
        let tenant = Tenant::enforcing(2).await;
        let (sick, well) = (&tenant.ids[0], &tenant.ids[1]);
        tenant.fail(sick, Operation::ReadTeam, fault);
        tenant.graph.change_quietly(sick, add_forbidden);
        for _ in 0..8 {
            tenant.graph.change_quietly(well, add_forbidden);
            tenant.deliver("teams", [tenant.item(sick, "updated"), tenant.item(well, "updated")]).await;
            tenant.seconds(2).await;
            assert!(tenant.keeps_policy(well), "{fault:?}");
            let checked = tenant.team(well).await["checked_at"].as_str().map(tasan_tests::instant);
            assert!(checked >= Some(tenant.now() - Duration::from_secs(2)), "its result is stored meanwhile");
            tenant.seconds(178).await;
        }
        let team = tenant.team(sick).await;
        assert_eq!((&team["status"], obstacles(&team)), (&json!("blocked"), vec![("team", "keeps_failing")]));
        assert!(team["retrying"]["attempts"].as_u64().unwrap() < 20, "it backs off");
        assert_eq!(tenant.queues.depth(Queue::Teams).await.unwrap(), 0, "it builds no backlog");

        tenant.graph.heal();
        tenant.seconds(305).await;
        assert!(tenant.keeps_policy(sick));
        assert_eq!(tenant.team(sick).await["status"], "compliant");
        assert!(tenant.queues.dead_letters().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_team_that_reads_as_404_at_first_is_corrected_when_it_appears() {
    let tenant = Tenant::enforcing(0).await;
    let id = &team_id(7);
    tenant.fail(id, Operation::ReadTeam, Fault::Status(404));
    tenant.graph.create(id, drifted(7));
    tenant.seconds(120).await;
    assert_eq!(tenant.team(id).await["status"], "unchecked");
    tenant.graph.heal();
    tenant.seconds(300).await;
    assert!(tenant.keeps_policy(id));
    assert_eq!(tenant.team(id).await["status"], "compliant");
}

#[tokio::test(start_paused = true)]
async fn a_missing_team_is_deleted_at_once_if_announced_and_otherwise_after_a_quarter_of_an_hour() {
    let tenant = Tenant::enforcing(2).await;
    let (announced, silent, never) = (&tenant.ids[0], &tenant.ids[1], &team_id(9));
    tenant.graph.delete(announced);
    tenant.graph.configure(|graph| graph.notify = false);
    tenant.graph.delete(silent);
    tenant.deliver("teams", [tenant.item(silent, "updated"), tenant.item(never, "updated")]).await;
    tenant.seconds(1).await;
    assert_eq!(tenant.team(announced).await["status"], "deleted");
    tenant.seconds(14 * 60).await;
    assert_eq!(tenant.team(silent).await["status"], "unchecked");
    tenant.seconds(7 * 60).await;
    assert_eq!(tenant.team(silent).await["status"], "deleted");
    tenant.get(&format!("/v1/teams/{never}")).await.assert_problem(404, "has not been seen");
    assert_eq!(tenant.overview().await["counts"]["deleted"], 2);
    assert_eq!(tenant.queues.depth(Queue::TeamsWake).await.unwrap(), 0);

    tenant.graph.configure(|graph| graph.notify = true);
    tenant.graph.create(announced, drifted(0));
    tenant.seconds(5).await;
    assert_eq!(tenant.team(announced).await["status"], "compliant", "a restored team is managed again");
}

#[tokio::test(start_paused = true)]
async fn an_archived_team_is_left_alone_until_it_is_brought_back() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.graph.change(id, |team| {
        drift(team);
        team.archived = true;
    });
    tenant.seconds(10).await;
    assert_eq!(tenant.team(id).await["status"], "archived");
    assert_eq!(tenant.graph.counters().team_writes, 0);
    tenant.graph.change(id, |team| team.archived = false);
    tenant.seconds(5).await;
    assert!(tenant.keeps_policy(id));
}

#[tokio::test(start_paused = true)]
async fn an_app_that_cannot_be_removed_is_a_finding_and_the_other_changes_still_happen() {
    for status in [403, 412] {
        let tenant = Tenant::enforcing(1).await;
        let id = &tenant.ids[0];
        tenant.graph.change(id, |team| {
            drift(team);
            team.pinned.insert(FORBIDDEN.into(), status);
        });
        tenant.seconds(20).await;
        let team = tenant.team(id).await;
        assert_eq!((&team["status"], obstacles(&team)), (&json!("blocked"), vec![(FORBIDDEN, "refused")]));
        assert!(team["findings"][0]["detail"].as_str().unwrap().contains(&status.to_string()));
        assert!(tenant.graph.team(id).unwrap().apps.contains(REQUIRED));

        tenant.seconds(720).await;
        let attempts = tenant.calls(id, Operation::Uninstall).len();
        tenant.seconds(3600).await;
        assert_eq!(tenant.calls(id, Operation::Uninstall).len(), attempts, "the retries of a refusal end");
        assert_eq!(tenant.metric(metric::BLOCKED), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_that_someone_else_just_made_counts_as_done() {
    for (operation, status, subject) in [(Operation::Install, 409, REQUIRED), (Operation::Uninstall, 404, FORBIDDEN)] {
        let tenant = Tenant::enforcing(1).await;
        let id = &tenant.ids[0];
        tenant.fail(id, operation, Fault::DoneBut(status));
        tenant.graph.change(id, drift);
        tenant.seconds(10).await;
        assert_eq!(tenant.team(id).await["status"], "compliant");
        let changes = tenant.events(id, "change").await;
        let about = changes.iter().filter(|change| change["subject"] == subject);
        assert_eq!(about.map(|change| &change["outcome"]).collect::<Vec<_>>(), ["already_done"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_team_without_an_owner_is_blocked_from_installs_only() {
    let tenant = Tenant::enforcing(2).await;
    for (id, summary) in tenant.ids.iter().zip([true, false]) {
        tenant.graph.change(id, |team| {
            drift(team);
            (team.owners, team.summary) = (0, summary);
        });
        tenant.seconds(10).await;
        let team = tenant.team(id).await;
        assert_eq!((obstacles(&team), &team["retrying"]), (vec![(REQUIRED, "no_owner")], &Value::Null));
        assert!(tenant.graph.team(id).unwrap().apps.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn members_that_cannot_be_listed_stop_no_correction() {
    for status in [400, 403, 404] {
        let tenant = Tenant::new(1, |number| FakeTeam { summary: false, ..drifted(number) }, |_| {}).await;
        tenant.fail(&tenant.ids[0], Operation::ListMembers, Fault::Status(status));
        let mut policy = crate::tenant::policy("enforce");
        policy["rules"][0]["min_owners"] = json!(2);
        tenant.apply(policy).await;
        assert!(tenant.keeps_policy(&tenant.ids[0]), "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_team_whose_apps_answer_404_is_not_taken_for_deleted() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.fail(id, Operation::ListApps, Fault::Status(404));
    tenant.graph.change(id, add_forbidden);
    tenant.seconds(25 * 60).await;
    assert_eq!(obstacles(&tenant.team(id).await), [("team", "keeps_failing")]);
    tenant.graph.heal();
    tenant.seconds(305).await;
    assert!(tenant.keeps_policy(id));
}

#[tokio::test(start_paused = true)]
async fn one_change_that_keeps_failing_does_not_stop_the_next() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.fail(id, Operation::PatchTeam, Fault::Status(500));
    tenant.graph.change(id, drift);
    tenant.seconds(10).await;
    assert_eq!(obstacles(&tenant.team(id).await), [("funSettings.allowGiphy", "")]);
    tenant.seconds(25 * 60).await;
    assert_eq!(obstacles(&tenant.team(id).await), [("funSettings.allowGiphy", "keeps_failing")]);
    tenant.graph.heal();
    tenant.post(&format!("/v1/teams/{id}/sync"), json!({})).await.ok();
    tenant.seconds(3).await;
    assert!(tenant.keeps_policy(id), "a manual sync does not wait for the backoff");
}

#[tokio::test(start_paused = true)]
async fn a_write_without_an_answer_is_audited_as_unknown_and_given_time_to_end() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.fail(id, Operation::Uninstall, Fault::Hang);
    tenant.graph.change(id, add_forbidden);
    tenant.seconds(2).await;
    assert_eq!(tenant.events(id, "change").await[0]["outcome"], "unknown");
    tenant.graph.heal();
    tenant.seconds(30).await;
    let (hung, reads) = (&tenant.calls(id, Operation::Uninstall)[0], tenant.calls(id, Operation::ReadTeam));
    let next = reads.iter().find(|read| read.began > hung.began).unwrap();
    assert!(next.began >= hung.ended.unwrap() + Duration::from_secs(10));
    assert!(tenant.keeps_policy(id));
}

#[tokio::test(start_paused = true)]
async fn a_change_that_does_not_stick_becomes_a_finding_and_is_made_only_seldom() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    for _ in 0..60 {
        tenant.graph.change(id, add_forbidden);
        tenant.seconds(3).await;
    }
    assert_eq!(tenant.calls(id, Operation::Uninstall).len(), 10);
    assert_eq!(obstacles(&tenant.team(id).await), [(FORBIDDEN, "keeps_returning")]);
    tenant.seconds(300).await;
    assert!(tenant.keeps_policy(id));
    assert_eq!(tenant.team(id).await["status"], "compliant");
}

#[tokio::test(start_paused = true)]
async fn a_team_that_may_not_be_read_is_blocked() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.fail(id, Operation::ListApps, Fault::Status(403));
    tenant.notify(id).await;
    tenant.seconds(20).await;
    let team = tenant.team(id).await;
    assert_eq!((&team["name"], obstacles(&team)), (&json!("Project 0"), vec![("team", "refused")]));
}

#[tokio::test(start_paused = true)]
async fn a_token_is_reused_and_replaced_when_graph_stops_taking_it() {
    let tenant = Tenant::enforcing(5).await;
    let (id, tokens) = (&tenant.ids[0], tenant.graph.counters().tokens);
    tenant.deliver("teams", tenant.ids.iter().map(|id| tenant.item(id, "updated"))).await;
    tenant.seconds(5).await;
    assert_eq!(tenant.graph.counters().tokens, tokens);
    tenant.graph.revoke_tokens();
    tenant.graph.change(id, add_forbidden);
    tenant.seconds(6).await;
    assert!(tenant.keeps_policy(id));
    assert_eq!(tenant.graph.counters().tokens, tokens + 1);
}

#[tokio::test(start_paused = true)]
async fn a_graph_that_takes_six_seconds_for_every_call_is_still_synced_and_corrected() {
    let tenant = Tenant::new(2, drifted, |_| {}).await;
    tenant.graph.configure(|graph| graph.latency = Duration::from_secs(6));
    tenant.apply(crate::tenant::policy("enforce")).await;
    tenant.seconds(120).await;
    assert!(tenant.ids.iter().all(|id| tenant.keeps_policy(id)));
}

#[tokio::test(start_paused = true)]
async fn at_eight_seconds_a_call_a_team_that_needs_three_reads_is_corrected() {
    let apps = ["a.one", "a.two"];
    let tenant = Tenant::new(1, drifted, |_| {}).await;
    let id = &tenant.ids[0];
    tenant.graph.change_quietly(id, |team| team.apps.extend(apps.map(String::from)));
    tenant.graph.configure(|graph| (graph.latency, graph.page_size) = (Duration::from_secs(8), 2));
    tenant.apply(crate::tenant::policy("enforce")).await;
    tenant.seconds(600).await;
    assert!(tenant.keeps_policy(id));
    assert_eq!(tenant.team(id).await["status"], "compliant");
}

#[tokio::test(start_paused = true)]
async fn a_team_that_is_too_slow_to_be_read_at_all_is_blocked() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.graph.configure(|graph| (graph.latency, graph.page_size) = (Duration::from_secs(8), 1));
    tenant.graph.change(id, |team| team.apps.extend((0..9).map(|number| format!("app.{number}"))));
    tenant.notify(id).await;
    tenant.seconds(25 * 60).await;
    assert_eq!(obstacles(&tenant.team(id).await), [("team", "keeps_failing")]);
    tenant.graph.configure(|graph| (graph.latency, graph.page_size) = (Duration::ZERO, 100));
}

#[tokio::test(start_paused = true)]
async fn a_passing_outage_that_comes_as_a_refusal_does_not_wait_for_the_daily_sync() {
    use Operation::{Install, ListApps, PatchTeam, ReadTeam, Uninstall};
    for (operation, status, lasts) in
        [(ReadTeam, 400, 2), (ListApps, 403, 100), (PatchTeam, 400, 600), (Install, 403, 10), (Uninstall, 400, 100)]
    {
        let tenant = Tenant::enforcing(1).await;
        let id = &tenant.ids[0];
        tenant.fail(id, operation, Fault::Status(status));
        tenant.graph.change(id, drift);
        tenant.seconds(lasts).await;
        assert!(!tenant.keeps_policy(id));
        tenant.graph.heal();
        tenant.seconds(130).await;
        assert_eq!(tenant.team(id).await["status"], "compliant", "{operation:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_whose_link_leads_back_is_given_up_and_reported() {
    use Operation::{ListApps, ListMembers, ListSubscriptions, ListTeams};
    for operation in [ListTeams, ListApps, ListMembers, ListSubscriptions] {
        let team = |number| FakeTeam { summary: false, ..drifted(number).with_apps(&["a.one", "a.two"]) };
        let tenant = Tenant::new(5, team, |_| {}).await;
        tenant.finish_sync().await;
        tenant.graph.configure(|graph| graph.page_size = 2);
        tenant.graph.fail(move |call| (call.operation == operation).then_some(Fault::Circle));
        tenant.apply(json!({"rules": [{"name": "owners", "min_owners": 1}]})).await;
        tenant.seconds(60).await;

        let shown = json!([tenant.overview().await, tenant.team(&tenant.ids[0]).await]).to_string();
        assert!(shown.contains("lead back to an earlier page"), "{operation:?}: {shown}");
        let calls = tenant.graph.calls().iter().filter(|call| call.operation == operation).count();
        assert!(calls < 200, "{operation:?}: {calls}");
        tenant.graph.heal();
    }
}
