use std::sync::Arc;

use serde_json::json;
use tasan_fake_graph::{Operation, installation_id, team_notification};
use tasan_local::{Call, Function, Hook, Invocation, Outside, Reply};
use tasan_platform::TransportError;
use tasan_teams::metric;

use crate::tenant::{FORBIDDEN, Tenant, add_forbidden};

#[tokio::test(start_paused = true)]
async fn every_endpoint_answers_the_handshake_with_the_decoded_token_as_plain_text() {
    let tenant = Tenant::enforcing(0).await;
    for endpoint in ["teams", "apps", "lifecycle"] {
        let answer =
            tenant.webhook(&format!("{endpoint}?validationToken=Validation%3a+a%2Bb%20%3Cb%3E"), String::new()).await;
        assert_eq!((answer.status, &answer.json), (200, &json!("Validation: a+b <b>")));
        assert!(answer.header("content-type").starts_with("text/plain"));
        assert_eq!(answer.header("x-content-type-options"), "nosniff");
    }
    tenant.webhook("other?validationToken=a", String::new()).await.assert_problem(404, "route");
}

#[tokio::test(start_paused = true)]
async fn a_wrong_client_state_drops_that_item_alone_and_is_counted() {
    let tenant = Tenant::enforcing(2).await;
    let (forged, real) = (&tenant.ids[0], &tenant.ids[1]);
    tenant.ids.iter().for_each(|id| assert!(tenant.graph.change_quietly(id, add_forbidden)));
    let mut without = tenant.item(forged, "updated");
    without["clientState"] = json!(null);
    let wrong = team_notification(forged, "updated", &tenant.client_state[1..]);
    tenant.deliver("teams", [wrong, without, json!(7), tenant.item(real, "updated")]).await;
    tenant.seconds(2).await;

    assert!(tenant.keeps_policy(real) && !tenant.keeps_policy(forged));
    assert_eq!(tenant.events(forged, "notification").await.len(), 0);
    assert_eq!(tenant.metric(metric::REJECTED), 3);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_is_not_a_notification_is_refused() {
    let tenant = Tenant::enforcing(0).await;
    let queued = tenant.queues.sent().len();
    for body in ["", "not json", r#"{"value": [{"#, "{}", r#"{"value": 1}"#] {
        assert_eq!(tenant.webhook("teams", body.into()).await.status, 400, "{body}");
    }
    assert_eq!(tenant.webhook("teams", " ".repeat(2 << 20)).await.status, 413);
    assert_eq!(tenant.queues.sent().len(), queued);
}

#[tokio::test(start_paused = true)]
async fn every_form_of_resource_leads_to_a_read_of_its_team() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    let installation = installation_id(id, FORBIDDEN);
    let resources = [
        format!("teams('{id}')"),
        format!("teams('{}')", id.to_uppercase()),
        format!("teams('{id}')/members('bWVtYmVy')"),
        format!("teams('{id}')/channels('19:a@thread.tacv2')/messages('1')"),
        format!("Groups/{id}"),
        format!("/teams/{id}/channels"),
        format!("teams/{id}"),
        format!("appCatalogs/teamsApps('{FORBIDDEN}')/installations('{installation}')"),
        format!("/appCatalogs/teamsApps/{FORBIDDEN}/installations/{}", installation.trim_end_matches('=')),
    ];
    for resource in resources {
        let reads = tenant.calls(id, Operation::ReadTeam).len();
        // Graph's own samples name another team here.
        let data = json!({"id": "1612289765949", "@odata.id": "teams('00000000-0000-4000-8000-000000000000')"});
        let item = json!({"clientState": tenant.client_state, "changeType": "updated", "resource": resource, "resourceData": data});
        tenant.deliver("lifecycle", [item]).await;
        tenant.seconds(3).await;
        assert_eq!(tenant.calls(id, Operation::ReadTeam).len(), reads + 1, "{resource}");
        assert_eq!(tenant.events(id, "notification").await[0]["resource"], resource);
    }
}

#[tokio::test(start_paused = true)]
async fn a_team_id_that_is_not_a_guid_never_reaches_graph() {
    let tenant = Tenant::enforcing(1).await;
    let calls = tenant.graph.counters().calls;
    let id = &tenant.ids[0];
    let odd =
        ["../users".to_owned(), String::new(), format!("{id}?$select=id"), format!("{id}0"), id.replace('-', "_")];
    tenant.deliver("teams", odd.iter().map(|id| tenant.item(id, "updated"))).await;
    tenant.post("/v1/teams/..%2Fusers/sync", json!({})).await.assert_problem(400, "GUID");
    tenant.seconds(10).await;
    assert_eq!(tenant.graph.counters().calls, calls);
    assert_eq!(tenant.metric(metric::IGNORED), 5);
}

#[tokio::test(start_paused = true)]
async fn every_item_of_a_large_post_is_journalled_in_order() {
    let tenant = Tenant::enforcing(3).await;
    let numbered = |number: usize| {
        let mut item = tenant.item(&tenant.ids[number % 3], "updated");
        item["resource"] = json!(format!("teams('{}')/members('{number}')", tenant.ids[number % 3]));
        item
    };
    tenant.deliver("teams", (0..600).map(numbered)).await;
    tenant.seconds(5).await;
    let journal = tenant.all(&format!("/v1/teams/{}/events", tenant.ids[1]), 7).await;
    let journalled: Vec<_> = journal.iter().rev().map(|event| event["resource"].clone()).collect();
    assert_eq!(journalled, (1..600).step_by(3).map(|number| numbered(number)["resource"].take()).collect::<Vec<_>>());
}

struct QueueDown;

#[async_trait::async_trait]
impl Hook for QueueDown {
    async fn around(&self, _: &Invocation, call: Call, outside: &Outside) -> Reply {
        if matches!(call, Call::Queue { .. }) { Err(TransportError::NotSent) } else { outside.perform(call).await }
    }
}

#[tokio::test(start_paused = true)]
async fn a_notification_is_accepted_only_once_the_queue_holds_it() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    tenant.set_hook(Some(Arc::new(QueueDown)));
    assert_eq!(tenant.webhook("teams", json!({"value": [tenant.item(id, "updated")]}).to_string()).await.status, 503);
    tenant.set_hook(None);

    tenant.stop(&[Function::TeamsReconcile]);
    tenant.graph.change_quietly(id, add_forbidden);
    tenant.notify(id).await;
    tenant.seconds(600).await;
    assert!(!tenant.keeps_policy(id));
    tenant.resume(&[Function::TeamsReconcile]);
    tenant.seconds(2).await;
    assert!(tenant.keeps_policy(id));
}

#[tokio::test(start_paused = true)]
async fn an_installation_whose_team_cannot_be_told_starts_a_sync_but_not_one_each() {
    let tenant = Tenant::enforcing(3).await;
    let lists = || tenant.graph.calls().iter().filter(|call| call.operation == Operation::ListTeams).count();
    let before = lists();
    tenant.graph.change_quietly(&tenant.ids[2], add_forbidden);
    let resource = format!("appCatalogs/teamsApps('{FORBIDDEN}')/installations('opaque')");
    for _ in 0..200 {
        tenant.deliver("apps", [json!({"clientState": tenant.client_state, "resource": resource})]).await;
        tenant.advance(std::time::Duration::from_millis(10)).await;
    }
    tenant.finish_sync().await;
    assert!(tenant.keeps_policy(&tenant.ids[2]));
    assert!((1..=2).contains(&(lists() - before)));
}

#[tokio::test(start_paused = true)]
async fn an_installation_whose_id_points_to_no_team_starts_a_sync_once_that_is_sure() {
    let tenant = Tenant::enforcing(1).await;
    let (id, no_team) = (&tenant.ids[0], &tasan_fake_graph::team_id(9));
    tenant.graph.change_quietly(id, add_forbidden);
    tenant.notify(no_team).await;
    tenant.seconds(21 * 60).await;
    assert!(!tenant.keeps_policy(id), "a notification that names its team is no guess");
    tenant.notify_of_app(no_team).await;
    tenant.seconds(10).await;
    assert!(tenant.keeps_policy(id));
}

#[tokio::test(start_paused = true)]
async fn a_resource_with_characters_that_sqs_refuses_is_journalled_as_it_came() {
    let tenant = Tenant::enforcing(1).await;
    let id = &tenant.ids[0];
    let mut item = tenant.item(id, "updated");
    item["resource"] = json!(format!("teams('{id}')/channels('\u{fffe}ä\u{ffff}')"));
    tenant.deliver("teams", [item.clone()]).await;
    tenant.seconds(5).await;
    assert_eq!(tenant.events(id, "notification").await[0]["resource"], item["resource"]);
}
