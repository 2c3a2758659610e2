//! A provider fails, and the others go on.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use axum::body::Bytes;
use http::Request;
use serde_json::json;
use tasan_fake_push::{Behaviour, Fault};
use tasan_local::Reply;
use tasan_platform::{Transport, TransportError};

use crate::phones::*;

/// In a way that surely delivers nothing.
fn refuse_everything(app: &App, provider: Provider) {
    match provider {
        Expo => app.expo.fail_always(Some(tasan_fake_expo::Fault::Unavailable)),
        Apns => app.apns.fail_always(Some(Fault::Unavailable(None))),
        Fcm => app.fcm.fail_always(Some(Fault::TooManyRequests(Some(seconds(5))))),
    }
}

fn heal(app: &App) {
    app.expo.heal();
    DIRECT.iter().for_each(|provider| app.fake(*provider).heal());
}

#[track_caller]
fn assert_others_on_time(app: &App, phones: &[Phone], failing: Provider) {
    for phone in phones.iter().filter(|phone| phone.0 != failing) {
        assert_eq!(app.lateness(*phone), [0], "{phone:?} while {failing:?} fails");
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_delays_only_its_own_providers_pushes_and_loses_none() {
    for (failing, metric) in [(Expo, "ExpoOutage"), (Apns, "ApnsOutage"), (Fcm, "FcmOutage")] {
        let (app, phones) = (App::new().await, crowd(12));
        app.owners_of(&phones).await;
        refuse_everything(&app, failing);
        app.until(100).await;
        assert_others_on_time(&app, &phones, failing);
        for provider in Provider::ALL {
            assert_eq!(app.health_of(provider).await["outage_since"].is_string(), provider == failing);
        }
        let raised = ["ExpoOutage", "ApnsOutage", "FcmOutage"].into_iter().filter(|name| app.metric(name) > 0);
        assert_eq!(Vec::from_iter(raised), [metric]);

        heal(&app);
        app.until(300).await;
        for phone in phones {
            assert_eq!(app.shown_on(phone).len(), 1, "{phone:?} after {failing:?} failed");
            assert_eq!(app.outcomes(&phone.name()).await, ["success"]);
        }
        assert!(app.health_of(failing).await["outage_since"].is_null());
    }
}

#[tokio::test(start_paused = true)]
async fn one_users_phone_on_a_failing_provider_gets_its_push_later_and_the_others_no_second_one() {
    for failing in Provider::ALL {
        let app = App::new().await;
        app.ada_has(&three_phones()).await;
        refuse_everything(&app, failing);
        app.until(60).await;
        heal(&app);
        app.until(300).await;
        assert_others_on_time(&app, &three_phones(), failing);
        assert!(matches!(app.lateness(Phone(failing, 0))[..], [60..=150]), "{failing:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_never_answers_holds_up_no_other_and_its_pushes_are_not_repeated() {
    for failing in DIRECT {
        let (app, phones) = (App::new().await, crowd(350));
        app.owners_of(&phones).await;
        app.fake(failing).fail_always(Some(Fault::DeliverThenHang));
        app.until(5).await;
        heal(&app);
        app.until(120).await;
        assert_others_on_time(&app, &phones, failing);
        let tokens = Vec::from_iter(app.fake(failing).pushes().into_iter().map(|push| push.token));
        assert_eq!((tokens.len(), std::collections::BTreeSet::from_iter(&tokens).len()), (350, 350));
    }
}

/// A network that swallows every packet.
struct Silence;

#[async_trait]
impl Transport for Silence {
    async fn send(&self, _: Request<Bytes>, _: Duration) -> Reply {
        Err(TransportError::NotSent)
    }

    async fn connect(&self, _: Request<()>, _: usize) -> Result<(), TransportError> {
        tokio::time::sleep(seconds(4)).await;
        Err(TransportError::NotSent)
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_cannot_be_reached_holds_up_no_other_and_nothing_of_its_is_in_doubt() {
    let app = App::with("2027-01-15T06:50:00Z", |options| {
        (options.apns_url, options.network) = (Some("https://silent.invalid".into()), Arc::new(Silence));
    })
    .await;
    app.put("/v1/categories/medication", json!({"max_late_minutes": 2})).await.ok();
    let phones = crowd(150);
    app.owners_of(&phones).await;
    app.until(200).await;
    assert_others_on_time(&app, &phones, Apns);
    for phone in phones.iter().filter(|phone| phone.0 == Apns) {
        assert_eq!(app.outcomes(&phone.name()).await, ["is_missed: provider_unavailable"]);
    }
    assert!(app.metric("ApnsOutage") > 0);
}

#[tokio::test(start_paused = true)]
async fn refused_credentials_raise_the_alarm_retire_nothing_and_lose_nothing() {
    for failing in DIRECT {
        let (app, phones) = (App::new().await, crowd(6));
        app.owners_of(&phones).await;
        app.fake(failing).fail_always(Some(Fault::Forbidden));
        app.until(60).await;
        assert_others_on_time(&app, &phones, failing);
        for provider in Provider::ALL {
            let access = if provider == failing { "credentials_refused" } else { "working" };
            assert_eq!(app.health_of(provider).await["access"], access);
        }
        assert!(app.metric("RefusedCredentials") > 0);
        heal(&app);
        app.until(300).await;
        for phone in phones {
            assert_eq!(app.shown_on(phone).len(), 1, "{phone:?}");
            assert_eq!(app.device_states(&phone.name()).await, ["active"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn expired_access_is_renewed_without_delay() {
    for provider in DIRECT {
        let app = App::new().await;
        app.ada_has(&[Phone(provider, 0)]).await;
        app.fake(provider).fail_next(1, Fault::ExpiredToken);
        app.until(60).await;
        assert_eq!(app.lateness(Phone(provider, 0)), [0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_push_waits_for_retry_after_or_googles_minute() {
    let wait = Some(seconds(40));
    for (provider, fault, late) in [
        (Apns, Fault::Unavailable(wait), 40),
        (Apns, Fault::TooManyRequests(wait), 40),
        (Fcm, Fault::TooManyRequests(wait), 40),
        (Fcm, Fault::TooManyRequests(None), 60),
    ] {
        let app = App::new().await;
        app.ada_has(&[Phone(provider, 0)]).await;
        app.fake(provider).fail_next(1, fault);
        app.until(200).await;
        assert_eq!(app.lateness(Phone(provider, 0)), [late], "{provider:?} {fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn retry_after_from_a_whole_provider_also_holds_back_the_pushes_that_come_later() {
    let wait = Some(seconds(40));
    for (provider, fault) in
        [(Apns, Fault::Unavailable(wait)), (Fcm, Fault::TooManyRequests(wait)), (Fcm, Fault::Unavailable(wait))]
    {
        let app = App::new().await;
        app.owners_of(&crowd(6)).await;
        app.install("ada", "phone", Phone(provider, 99).registration()).await;
        app.fake(provider).fail_next(6, fault);
        app.until(10).await;
        app.notify("ada", json!({})).await;
        app.until(39).await;
        assert_eq!(app.fake(provider).counts().requests, 6, "{provider:?} {fault:?}");
        app.until(120).await;
        assert_eq!(app.shown_on(Phone(provider, 99)).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn one_phones_rate_limit_delays_that_phone_alone() {
    for provider in DIRECT {
        let (app, limited, other) = (App::new().await, Phone(provider, 0), Phone(provider, 99));
        app.ada_has(&[limited]).await;
        app.install("ben", "phone", other.registration()).await;
        app.fake(provider).behave_next(&limited.token(), 3, Behaviour::TooManyRequests);
        app.until(2).await;
        app.notify("ben", json!({})).await;
        app.until(300).await;
        assert_eq!((app.lateness(other), app.shown_on(limited).len()), (vec![2], 1), "{provider:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_error_is_in_doubt_and_is_not_sent_again() {
    for (provider, fault) in
        [(Apns, Fault::DeliverThenFail), (Fcm, Fault::DeliverThenFail), (Fcm, Fault::Unavailable(None))]
    {
        let app = App::new().await;
        app.ada_has(&[Phone(provider, 0)]).await;
        app.fake(provider).fail_next(1, fault);
        app.until(600).await;
        assert_eq!(app.outcomes("ada").await, ["unknown: no_clear_answer"]);
        assert_eq!(app.fake(provider).counts().requests, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_safety_alert_in_doubt_is_resent_after_retry_after() {
    let (app, phone) = (App::new().await, Phone(Fcm, 0));
    app.install("ada", "phone", phone.registration()).await;
    app.until(0).await;
    app.fcm.fail_next(1, Fault::Unavailable(Some(seconds(20))));
    app.notify("ada", json!({"category": "safety"})).await;
    app.until(60).await;
    assert!(matches!(app.lateness(phone)[..], [20 | 21]), "{:?}", app.lateness(phone));
}
