use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;
use tasan_fake_graph::{FakeTeam, Fault, Operation};
use tasan_local::Function;
use tasan_platform::{Platform, Secret, Secrets};
use tasan_teams::metric;

use crate::tenant::{FORBIDDEN, REQUIRED, Tenant, add_forbidden, compliant, drifted, policy};

fn resources(tenant: &Tenant) -> Vec<String> {
    tenant.graph.subscriptions().into_iter().map(|subscription| subscription.resource).collect()
}

fn count(tenant: &Tenant, operation: Operation) -> usize {
    tenant.graph.calls().iter().filter(|call| call.operation == operation).count()
}

#[tokio::test(start_paused = true)]
async fn a_fresh_stack_subscribes_at_once_and_then_to_each_app_that_the_policy_names() {
    let tenant = Tenant::new(1, compliant, |_| {}).await;
    tenant.seconds(2).await;
    assert_eq!(resources(&tenant), ["/teams"]);

    tenant.apply(policy("report")).await;
    let of = |app| format!("/appCatalogs/teamsApps/{app}/installations?$filter=(scopeInfo/scope eq 'team')");
    assert_eq!(resources(&tenant), ["/teams".into(), of(REQUIRED), of(FORBIDDEN)]);
    assert!(!tenant.overview().await.to_string().contains(&tenant.client_state));

    tenant.apply(json!({"rules": [{"name": "owners", "min_owners": 2}]})).await;
    assert_eq!(resources(&tenant), ["/teams", "/teams/getAllMembers"]);
}

#[tokio::test(start_paused = true)]
async fn subscriptions_are_renewed_long_before_they_lapse() {
    let tenant = Tenant::enforcing(1).await;
    tenant.seconds(4 * 24 * 3600).await;
    assert_eq!((resources(&tenant).len(), count(&tenant, Operation::Subscribe)), (3, 3));
    assert_eq!((count(&tenant, Operation::Renew), tenant.metric(metric::SUBSCRIPTIONS_LAPSED)), (3 * 4, 0));
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_vanishes_is_made_again_and_the_gap_is_synced() {
    let tenant = Tenant::enforcing(1).await;
    tenant.graph.drop_subscriptions();
    tenant.graph.change(&tenant.ids[0], add_forbidden);
    tenant.seconds(15 * 60).await;
    assert!(tenant.keeps_policy(&tenant.ids[0]));
    assert_eq!((resources(&tenant).len(), &tenant.overview().await["sync"]["reason"]), (3, &json!("gap")));
}

#[tokio::test(start_paused = true)]
async fn lifecycle_items_with_an_organization_id_and_no_resource_are_acted_on() {
    let tenant = Tenant::enforcing(1).await;
    tenant.graph.announce_lifecycle("somethingNew");
    tenant.graph.announce_lifecycle("reauthorizationRequired");
    tenant.seconds(2).await;
    assert_eq!((count(&tenant, Operation::Renew), tenant.graph.undelivered()), (3, 0));

    let notice = |id: &str| json!({"lifecycleEvent": "reauthorizationRequired", "subscriptionId": id, "clientState": tenant.client_state});
    for (id, renewals) in [(tenant.graph.subscriptions()[1].id.as_str(), 4), ("unknown", 7)] {
        tenant.deliver("lifecycle", [notice(id)]).await;
        tenant.seconds(2).await;
        assert_eq!(count(&tenant, Operation::Renew), renewals);
    }

    for event in ["missed", "subscriptionRemoved"] {
        tenant.graph.change_quietly(&tenant.ids[0], add_forbidden);
        tenant.graph.announce_lifecycle(event);
        tenant.finish_sync().await;
        assert!(tenant.keeps_policy(&tenant.ids[0]), "{event}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_cannot_be_made_is_shown_and_does_not_stop_the_others() {
    let tenant = Tenant::new(1, compliant, |_| {}).await;
    tenant.graph.fail(|call| {
        call.subject.as_ref().is_some_and(|subject| subject.contains(REQUIRED)).then_some(Fault::Status(403))
    });
    tenant.apply(policy("report")).await;
    assert_eq!(resources(&tenant).len(), 2);
    assert!(tenant.overview().await["subscriptions"][1]["error"].as_str().unwrap().contains("403"));
    assert!(tenant.metric(metric::SUBSCRIPTIONS_LAPSED) > 0);
    tenant.graph.heal();
    tenant.seconds(60).await;
    assert_eq!(resources(&tenant).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_whose_answer_was_lost_is_replaced_and_not_doubled() {
    let tenant = Tenant::new(1, compliant, |_| {}).await;
    let mut first = Some(Fault::DoneBut(504));
    tenant.graph.fail(move |call| first.take_if(|_| call.operation == Operation::Subscribe));
    tenant.seconds(10).await;
    let live = tenant.graph.subscriptions();
    assert_eq!((live.len(), &tenant.overview().await["subscriptions"][0]["id"]), (1, &json!(live[0].id)));
}

#[tokio::test(start_paused = true)]
async fn the_status_names_refused_credentials_and_missing_permissions() {
    let tenant = Tenant::new(1, compliant, |_| {}).await;
    tenant.graph.fail(|call| (call.operation == Operation::Token).then_some(Fault::Status(401)));
    tenant.seconds(2).await;
    let graph = tenant.overview().await["graph"].take();
    assert!(graph["ok"] == false && graph["error"].as_str().unwrap().contains("token service answered 401"));
    assert!(tenant.metric(metric::CREDENTIALS_REFUSED) > 0);

    tenant.graph.heal();
    tenant.graph.configure(|graph| graph.permissions = vec!["TeamSettings.Read.All".into()]);
    tenant.apply(policy("report")).await;
    assert_eq!(tenant.overview().await["missing_permissions"], json!(["TeamsAppInstallation.ReadForTeam.All"]));
    tenant.apply(policy("enforce")).await;
    let overview = tenant.overview().await;
    assert_eq!(
        overview["missing_permissions"],
        json!(["TeamSettings.ReadWrite.All", "TeamsAppInstallation.ReadWriteForTeam.All"])
    );
    assert_eq!(overview["graph"]["ok"], true);
}

#[tokio::test(start_paused = true)]
async fn without_its_secrets_the_stack_says_so_and_trusts_no_notification() {
    let unset = [Secret::GraphClientSecret, Secret::ClientState].map(|secret| (secret, "unset".into()));
    let tenant = Tenant::new(1, compliant, |options| options.secrets = unset.into()).await;
    tenant.allow_leftovers();
    tenant.seconds(2).await;
    assert!(tenant.overview().await["graph"]["error"].as_str().unwrap().contains("client secret is not set"));
    let item = tasan_fake_graph::team_notification(&tenant.ids[0], "updated", "unset");
    tenant.webhook("teams", json!({"value": [item]}).to_string()).await.assert_problem(503, "clientState");
}

#[tokio::test(start_paused = true)]
async fn a_new_client_state_replaces_the_subscriptions() {
    let tenant = Tenant::enforcing(0).await;
    tenant.stop(&[Function::TeamsReconcile]);
    let vault =
        BTreeMap::from([Secret::ClientState, Secret::GraphClientSecret].map(|secret| (secret, "rotated".into())));
    let secrets = Secrets::new(tenant.platform.clock.clone(), Arc::new(vault));
    let earlier = tenant.queues.sent().len();
    tenant.post("/v1/teams/sync", json!({})).await.ok();
    Tenant::function(Platform { secrets, ..tenant.platform.clone() }).reconcile(tenant.batch_since(earlier)).await;
    let live = tenant.graph.subscriptions();
    assert_eq!(live.iter().map(|subscription| &subscription.client_state).collect::<Vec<_>>(), ["rotated"; 3]);
}

/// The permissions in one column of the table in the docs.
fn documented_permissions(column: usize) -> Vec<String> {
    let rows = include_str!("../../../docs/entra.md").lines().filter(|line| line.contains(".All` |"));
    let cells = rows.filter_map(|row| row.split('|').nth(column));
    cells.flat_map(|cell| cell.split('`').filter(|word| word.ends_with(".All")).map(String::from)).collect()
}

#[tokio::test(start_paused = true)]
async fn the_documented_permissions_are_enough_to_report_and_to_enforce() {
    for (mode, column, status) in [("report", 2, "drifted"), ("enforce", 3, "compliant")] {
        let tenant = Tenant::new(1, |number| FakeTeam { summary: false, ..drifted(number) }, |_| {}).await;
        tenant.graph.configure(|graph| graph.permissions = documented_permissions(column));
        let mut policy = policy(mode);
        let apps =
            json!({"required": [FakeTeam::STANDUP], "consent": {FakeTeam::STANDUP: ["ChannelMessage.Read.Group"]}});
        policy["rules"].as_array_mut().unwrap().push(json!({"name": "more", "min_owners": 1, "apps": apps}));
        tenant.apply(policy).await;
        tenant.seconds(10).await;
        assert_eq!(tenant.team(&tenant.ids[0]).await["status"], status);
        assert_eq!((resources(&tenant).len(), &tenant.overview().await["missing_permissions"]), (5, &json!([])));
        assert!(tenant.graph.calls().iter().all(|call| call.status != Some(403)), "{mode}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_write_permission_alone_cannot_subscribe_and_the_status_names_what_is_missing() {
    let tenant = Tenant::new(1, compliant, |_| {}).await;
    tenant.graph.configure(|graph| graph.permissions.retain(|name| name != "TeamSettings.Read.All"));
    tenant.apply(policy("enforce")).await;
    let overview = tenant.overview().await;
    assert_eq!(overview["missing_permissions"], json!(["TeamSettings.Read.All"]));
    assert!(overview["subscriptions"][0]["error"].as_str().unwrap().contains("403"));
    tenant.allow_leftovers();
}
