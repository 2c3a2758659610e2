//! The client against the fake.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use serde_json::{Value, json};
use tasan_base::{InProcess, Transport};
use tasan_fake_expo::{Behaviour, FakeExpo, Fault};
use tasan_push::{Channel, Code, MAX_PAYLOAD_BYTES, Outcome, Outcome::*, Provider, Receipt};
use tokio::time::advance;

use super::{pushes, token};
use crate::{channel, clock, retry, send};

const HOUR: Duration = Duration::from_secs(3600);

fn connect() -> (Arc<dyn Channel>, FakeExpo) {
    let expo = FakeExpo::new(clock());
    (channel(Provider::Expo, "http://localhost/", InProcess(expo.router()), clock()), expo)
}

fn ids(outcomes: &[Outcome]) -> Vec<String> {
    let id = |outcome: &Outcome| if let Accepted(id) = outcome { id.clone() } else { None };
    outcomes.iter().filter_map(id).collect()
}

async fn call(expo: &FakeExpo, request: http::request::Builder, body: Value) -> Value {
    let request = request.body(body.to_string().into()).unwrap();
    serde_json::from_slice(InProcess(expo.router()).send(request, HOUR).await.unwrap().body()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_message_reaches_the_phone_whole() {
    let (client, expo) = connect();
    send(&client, &pushes(1)).await;
    let expected = json!([{
        "at": "2027-01-15T07:00:00Z", "token": token(0), "title": "Insulin", "body": "Eight units",
        "data": {"url": "/doses"}, "ttl": 600, "priority": "high", "sound": "bell.wav", "channel_id": "medication",
        "category_id": "answerable", "collapse_id": "dose0", "tag": "dose0", "interruption_level": "time-sensitive",
    }]);
    assert_eq!(call(&expo, http::Request::get("/inbox"), Value::Null).await["items"], expected);
}

#[tokio::test(start_paused = true)]
async fn each_message_gets_its_own_ticket_and_receipt() {
    let (client, expo) = connect();
    expo.set_behaviour(&token(0), Behaviour::DEAD_BY_TICKET);
    expo.set_behaviour(&token(1), Behaviour::OkWithoutId);
    expo.set_behaviour(&token(2), Behaviour::TicketErrorWithId("SomethingNew"));
    expo.behave_next(&token(3), 1, Behaviour::DEAD_BY_RECEIPT);
    let tickets = send(&client, &pushes(5)).await;
    let expected = [Gone(None), Accepted(None), Rejected(Code::Other)];
    assert_eq!(tickets[..3], expected);
    let receipts: Vec<_> = client.receipts(&ids(&tickets)).await.unwrap().into_values().collect();
    assert_eq!(receipts, [Receipt::Gone, Receipt::Delivered]);
    assert_eq!(expo.pushes().into_iter().map(|push| push.token).collect::<Vec<_>>(), [token(1), token(4)]);

    send(&client, &pushes(5)).await;
    assert_eq!((expo.attempts(&token(3)), expo.pushes_to(&token(3)).len()), (Some(2), 1));
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_may_have_delivered_is_in_doubt_and_never_repeated() {
    let wait = Duration::from_secs(7);
    let cases = [
        (Fault::DeliverThen504, Outcome::IN_DOUBT, 2),
        (Fault::GatewayTimeout, Outcome::IN_DOUBT, 0),
        (Fault::InternalError, Outcome::IN_DOUBT, 0),
        (Fault::Hang, Outcome::IN_DOUBT, 0),
        (Fault::DeliverThenHang, Outcome::IN_DOUBT, 2),
        (Fault::WrongTicketCount, Outcome::IN_DOUBT, 2),
        (Fault::Unavailable, retry(Code::Unavailable), 0),
        (Fault::TooManyRequests(Some(wait)), Retry(Code::RateLimited, wait), 0),
        (Fault::Unauthorized, retry(Code::CredentialsRefused), 0),
        (Fault::InvalidToken, retry(Code::CredentialsRefused), 0),
    ];
    for (fault, outcome, delivered) in cases {
        let (client, expo) = connect();
        expo.fail_next(1, fault);
        client.connect(None, &[]).await.unwrap();
        assert_eq!(send(&client, &pushes(2)).await, vec![outcome; 2], "{fault:?}");
        assert_eq!((expo.counts().send_requests, expo.counts().delivered), (1, delivered), "{fault:?}");
        assert_eq!(ids(&send(&client, &pushes(2)).await).len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn mixed_projects_and_invalid_messages_refuse_the_whole_request() {
    let (client, expo) = connect();
    expo.set_project(&token(1), "@other/app");
    let groups = send(&client, &pushes(3)).await;
    assert!(matches!(groups[..], [Apart(first), Apart(other), Apart(last)] if first == last && first != other));
    expo.set_behaviour(&token(2), Behaviour::Invalid);
    assert_eq!(send(&client, &pushes(5)[2..]).await, [0, 1, 1].map(Apart));
    assert_eq!(send(&client, &pushes(3)[2..]).await, [retry(Code::InvalidMessage)]);
    assert_eq!((expo.counts().refused(), expo.counts().delivered), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn the_access_token_is_sent_when_there_is_one() {
    let (client, expo) = connect();
    expo.require_access_token(Some("right"));
    assert_eq!(send(&client, &pushes(1)).await, [retry(Code::CredentialsRefused)]);
    assert_eq!(client.check(Some(&"wrong".into())).await, Err(Code::CredentialsRefused));
    client.connect(Some(&"right\n".into()), &[]).await.unwrap();
    assert_eq!(ids(&send(&client, &pushes(1)).await).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_rate_limit_holds_in_any_second() {
    let (client, expo) = connect();
    advance(Duration::from_millis(900)).await;
    for _ in 0..6 {
        send(&client, &pushes(100)).await;
    }
    advance(Duration::from_millis(999)).await;
    assert_eq!(send(&client, &pushes(1)).await, [retry(Code::RateLimited)]);
    advance(Duration::from_millis(1)).await;
    send(&client, &pushes(100)).await;
    assert_eq!((expo.counts().busiest_second, expo.counts().rate_limited()), (600, 1));
}

#[tokio::test(start_paused = true)]
async fn the_fake_refuses_what_the_client_never_sends() {
    let (client, expo) = connect();
    assert_eq!(send(&client, &pushes(101)).await[49..51], [0, 1].map(Apart));
    assert_eq!(expo.counts().send_requests, 0);
    for (action, body, code) in [
        ("send", json!({"to": (0..101).map(token).collect::<Vec<_>>()}), "PUSH_TOO_MANY_NOTIFICATIONS"),
        ("send", json!([{"to": token(0), "data": []}]), "VALIDATION_ERROR"),
        ("getReceipts", json!({"ids": vec!["id"; 1001]}), "PUSH_TOO_MANY_RECEIPTS"),
    ] {
        let request = http::Request::post(format!("/--/api/v2/push/{action}"));
        assert_eq!(call(&expo, request, body).await["errors"][0]["code"], code);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_within_the_payload_limit_is_delivered() {
    let (client, _) = connect();
    let mut batch = pushes(2);
    let room = MAX_PAYLOAD_BYTES - batch[0].payload_bytes();
    batch[0].body += &"ä".repeat(room / 4);
    batch[1].body += &"ä".repeat(MAX_PAYLOAD_BYTES / 2);
    assert!(batch[0].payload_bytes() <= MAX_PAYLOAD_BYTES && batch[1].payload_bytes() > MAX_PAYLOAD_BYTES);
    let ids = ids(&send(&client, &batch).await);
    let receipts: Vec<_> = client.receipts(&ids).await.unwrap().into_values().collect();
    assert_eq!(receipts, [Receipt::Delivered, Receipt::Failed(Code::MessageTooBig)]);
}

#[tokio::test(start_paused = true)]
async fn receipts_come_late_or_never_and_are_cleared_after_a_day() {
    let (client, expo) = connect();
    expo.delay_receipts(&token(1), HOUR);
    expo.delay_receipts(&token(2), Duration::MAX);
    let ids = ids(&send(&client, &pushes(3)).await);
    for (wait, ready) in [(Duration::ZERO, 1), (HOUR, 2), (23 * HOUR, 0)] {
        advance(wait).await;
        assert_eq!(client.receipts(&ids).await.unwrap().into_keys().collect::<Vec<_>>(), ids[..ready]);
    }
}

#[tokio::test(start_paused = true)]
async fn any_number_of_receipts_can_be_fetched_from_a_fake_that_only_counts() {
    let (client, expo) = connect();
    let (sender, seen) = mpsc::channel();
    expo.subscribe(move |push| sender.send(push.at).unwrap());
    expo.set_rate_limit(None);
    expo.count_only();
    let mut all = Vec::new();
    for _ in 0..11 {
        all.extend(ids(&send(&client, &pushes(100)).await));
    }
    assert_eq!(client.receipts(&all).await.unwrap().len(), 1100);
    assert_eq!((expo.counts().delivered, seen.try_iter().count(), expo.pushes().len()), (1100, 1100, 0));
}
