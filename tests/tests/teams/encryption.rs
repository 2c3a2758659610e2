//! Notifications about apps, whose team is named only in their encrypted part.

use std::time::Duration;

use serde_json::{Value, json};
use tasan_fake_graph::{
    Fault, Operation, Subscription, encrypted_app_notification, validation_claims, validation_token,
};
use tasan_teams::metric;

use crate::tenant::{FORBIDDEN, Tenant, add_forbidden};

fn subscription(tenant: &Tenant) -> Subscription {
    tenant.graph.subscriptions().into_iter().find(|it| it.resource.contains(FORBIDDEN)).unwrap()
}

/// A POST as Graph makes it, about the first team.
fn post(tenant: &Tenant, subscription: &Subscription) -> Value {
    let token = validation_token(&validation_claims(&subscription.application_id, tenant.now()));
    let item = encrypted_app_notification(&tenant.ids[0], FORBIDDEN, "created", subscription);
    json!({"value": [item], "validationTokens": [token]})
}

async fn leads_to_a_read(tenant: &Tenant, post: &Value) -> bool {
    let reads = tenant.graph.counters().team_reads;
    assert_eq!(tenant.webhook("apps", post.to_string()).await.status, 202);
    tenant.seconds(3).await;
    tenant.graph.counters().team_reads > reads
}

#[tokio::test(start_paused = true)]
async fn an_installation_whose_id_does_not_decode_corrects_its_own_team_with_no_sync() {
    let tenant = Tenant::enforcing(3).await;
    tenant.graph.configure(|graph| graph.opaque_ids = true);
    let earlier = tenant.graph.calls().len();
    tenant.graph.change(&tenant.ids[1], add_forbidden);
    tenant.seconds(60).await;
    assert!(tenant.keeps_policy(&tenant.ids[1]));
    let calls = tenant.graph.calls().split_off(earlier);
    assert!(
        calls.iter().all(|call| call.team.as_ref() == Some(&tenant.ids[1]) || call.operation == Operation::SigningKeys)
    );
}

#[tokio::test(start_paused = true)]
async fn a_notification_only_asks_for_a_read_whatever_it_says() {
    let tenant = Tenant::enforcing(1).await;
    assert!(leads_to_a_read(&tenant, &post(&tenant, &subscription(&tenant))).await);
    assert_eq!(tenant.graph.counters().team_writes, 0);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_validation_token_or_signature_drops_the_item_and_is_counted() {
    let tenant = Tenant::enforcing(1).await;
    let subscription = subscription(&tenant);
    let sound = post(&tenant, &subscription);
    let claiming = |name: &str, value: Value| {
        let mut claims = validation_claims(&subscription.application_id, tenant.now());
        claims[name] = value;
        json!(validation_token(&claims))
    };
    let token = sound["validationTokens"][0].as_str().unwrap();
    let other = post(&tenant, &subscription);
    let content = "/value/0/encryptedContent";
    let from_other =
        |field| (format!("{content}/{field}"), other.pointer(&format!("{content}/{field}")).unwrap().clone());
    let tokens = [
        json!([claiming("aud", json!("another-app"))]),
        json!([claiming("iss", json!("https://sts.windows.net/00000000-0000-4000-8000-000000000000/"))]),
        json!([claiming("appid", json!("00000000-0000-4000-8000-000000000000"))]),
        json!([claiming("exp", json!(tenant.now().as_second() - 600))]),
        json!([claiming("ver", json!("2.0"))]),
        json!([format!("{}.AAAA", token.rsplit_once('.').unwrap().0)]),
        json!([token, "not a token"]),
        json!([]),
        json!(null),
    ];
    let cases = tokens.map(|tokens| ("/validationTokens".to_owned(), tokens)).into_iter();
    for (place, (pointer, value)) in cases.chain(["data", "dataKey", "dataSignature"].map(from_other)).enumerate() {
        let mut wrong = sound.clone();
        *wrong.pointer_mut(&pointer).unwrap() = value;
        assert!(!leads_to_a_read(&tenant, &wrong).await, "case {place}");
        assert_eq!(tenant.metric(metric::REJECTED) as usize, place + 1);
    }
    assert!(leads_to_a_read(&tenant, &sound).await);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_cannot_be_checked_yet_is_not_acknowledged_so_that_graph_sends_it_again() {
    let tenant = Tenant::enforcing(1).await;
    tenant.graph.fail(|call| (call.operation == Operation::SigningKeys).then_some(Fault::Status(503)));
    tenant.graph.change(&tenant.ids[0], add_forbidden);
    tenant.seconds(30).await;
    assert_eq!((tenant.graph.undelivered(), tenant.metric(metric::REJECTED)), (1, 0));
    tenant.graph.heal();
    tenant.seconds(30).await;
    assert!(tenant.keeps_policy(&tenant.ids[0]));
}

#[tokio::test(start_paused = true)]
async fn the_key_is_replaced_after_a_month_and_the_last_one_still_opens() {
    let tenant = Tenant::new(1, crate::tenant::compliant, |options| options.recurring = false).await;
    tenant.apply(crate::tenant::policy("enforce")).await;
    let first = subscription(&tenant);
    for _ in 0..16 {
        tenant.advance(Duration::from_hours(47)).await;
        assert!(tenant.fire(tasan_local::Function::TeamsSync, tasan_teams::RECURRING[0].input).await);
        tenant.seconds(5).await;
    }
    let second = subscription(&tenant);
    assert_eq!(first.id, second.id, "the subscription goes on");
    assert_ne!(first.encryption_certificate, second.encryption_certificate);
    for subscription in [first, second] {
        assert!(leads_to_a_read(&tenant, &post(&tenant, &subscription)).await);
    }
    assert_eq!(tenant.events(&tenant.ids[0], "notification").await.len(), 2);
}
