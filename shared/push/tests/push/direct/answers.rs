use std::time::Duration;

use axum::{Router, http::StatusCode, routing::post};
use serde_json::{Value, json};
use tasan_base::InProcess;
use tasan_fake_push::{Behaviour, Fault};
use tasan_push::{Code::*, Outcome, Outcome::*, Provider, Provider::*};
use tokio::time::Instant;

use super::{BOTH, URL, connected, fake, secret};
use crate::{channel, clock, pushes, retry, send, token};

const WAIT: Duration = Duration::from_secs(7);
const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test(start_paused = true)]
async fn each_push_gets_its_own_outcome_and_only_a_dead_token_is_gone() {
    let since = "2027-01-01T00:00:00Z".parse().unwrap();
    let behaviours =
        [Behaviour::Unregistered(Some(since)), Behaviour::BadToken, Behaviour::OtherApp, Behaviour::TooManyRequests];
    for (provider, expected) in [
        (Apns, [Gone(Some(since)), Rejected(BadToken), Rejected(WrongApp), retry(MessageRateExceeded), Accepted(None)]),
        (
            Fcm,
            [
                Gone(None),
                Rejected(BadToken),
                retry(MismatchSenderId),
                Retry(MessageRateExceeded, MINUTE),
                Accepted(None),
            ],
        ),
    ] {
        let (channel, fake) = connected(provider).await;
        (0..).zip(behaviours).for_each(|(number, behaviour)| fake.set_behaviour(&token(provider, number), behaviour));
        assert_eq!(send(&channel, &pushes(provider, 5)).await, expected);
        assert_eq!((fake.counts().requests, fake.counts().delivered), (5, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_push_that_may_have_been_delivered_is_in_doubt_and_never_repeated() {
    let faults = [Fault::DeliverThenFail, Fault::DeliverThenHang, Fault::Hang, Fault::InternalError, Fault::BadGateway];
    let cases = BOTH.into_iter().flat_map(|provider| faults.map(|fault| (provider, fault)));
    for (provider, fault) in cases.chain([(Fcm, Fault::Unavailable(None))]) {
        let (channel, fake) = connected(provider).await;
        fake.fail_next(1, fault);
        let started = Instant::now();
        assert_eq!(
            send(&channel, &pushes(provider, 2)).await,
            [Outcome::IN_DOUBT, Accepted(None)],
            "{provider:?} {fault:?}"
        );
        assert_eq!(fake.counts().requests, 2);
        assert!(started.elapsed() <= channel.limits().timeout);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_by_the_whole_provider_says_how_long_to_wait() {
    for (provider, fault, outcome) in [
        (Apns, Fault::Unavailable(None), retry(Unavailable)),
        (Apns, Fault::Unavailable(Some(WAIT)), Retry(Unavailable, WAIT)),
        (Apns, Fault::TooManyRequests(None), retry(RateLimited)),
        (Apns, Fault::TooManyRequests(Some(WAIT)), Retry(RateLimited, WAIT)),
        (Apns, Fault::Forbidden, retry(CredentialsRefused)),
        (Apns, Fault::ExpiredToken, retry(CredentialsRefused)),
        (Fcm, Fault::TooManyRequests(Some(WAIT)), Retry(RateLimited, WAIT)),
        (Fcm, Fault::TooManyRequests(None), Retry(RateLimited, MINUTE)),
        (Fcm, Fault::Forbidden, retry(CredentialsRefused)),
        (Fcm, Fault::ExpiredToken, retry(CredentialsRefused)),
    ] {
        let (channel, fake) = connected(provider).await;
        fake.fail_always(Some(fault));
        assert_eq!(send(&channel, &pushes(provider, 1)).await, [outcome], "{provider:?} {fault:?}");
        assert!(fake.counts().requests <= 2 && fake.counts().delivered == 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_push_in_doubt_carries_retry_after() {
    let (channel, fake) = connected(Fcm).await;
    fake.fail_next(1, Fault::Unavailable(Some(WAIT)));
    assert_eq!(send(&channel, &pushes(Fcm, 2)).await, [InDoubt(WAIT), Accepted(None)]);
}

async fn outcome(provider: Provider, status: u16, body: Value) -> Outcome {
    let answer =
        (StatusCode::from_u16(status).unwrap(), [("retry-after", "Fri, 15 Jan 2027 07:00:07 GMT")], body.to_string());
    let router = Router::new().route("/token", post(async || r#"{"access_token": "any"}"#));
    let channel = channel(provider, URL, InProcess(router.fallback(async move || answer.clone())), clock());
    channel.connect(Some(&secret(&fake(provider))), &[]).await.unwrap();
    send(&channel, &pushes(provider, 1)).await.remove(0)
}

#[tokio::test(start_paused = true)]
async fn answers_that_the_fakes_do_not_give_are_read_with_care() {
    let reason = |reason| json!({ "reason": reason });
    let detail = |detail| json!({"error": {"details": [detail]}});
    let code = |code| detail(json!({"@type": "x/FcmError", "errorCode": code}));
    let field = |field| detail(json!({"@type": "x/BadRequest", "fieldViolations": [{"field": field}]}));
    for (provider, status, body, expected) in [
        (Apns, 410, reason("ExpiredToken"), Gone(None)),
        (Apns, 410, json!("<html>"), Retry(Unavailable, WAIT)),
        (Apns, 404, json!("<html>"), Retry(Unavailable, WAIT)),
        (Apns, 403, reason("BadEnvironmentKeyInToken"), Retry(InvalidCredentials, WAIT)),
        (Apns, 403, reason("SomethingNew"), Retry(CredentialsRefused, WAIT)),
        (Apns, 400, reason("TopicDisallowed"), Rejected(WrongApp)),
        (Apns, 400, reason("BadCollapseId"), Rejected(InvalidMessage)),
        (Apns, 504, reason("Unregistered"), InDoubt(WAIT)),
        (Fcm, 404, json!({"error": {"status": "NOT_FOUND"}}), Retry(Unavailable, WAIT)),
        (Fcm, 401, code("THIRD_PARTY_AUTH_ERROR"), Retry(InvalidCredentials, WAIT)),
        (Fcm, 400, field("message.token"), Rejected(BadToken)),
        (Fcm, 400, field("message.android.ttl"), Rejected(InvalidMessage)),
        (Fcm, 400, json!("<html>"), Retry(Unavailable, WAIT)),
    ] {
        assert_eq!(outcome(provider, status, body.clone()).await, expected, "{provider:?} {status} {body}");
    }
}
