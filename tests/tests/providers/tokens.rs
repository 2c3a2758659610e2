//! Which answers retire a token, and a phone that changes its provider.

use serde_json::json;
use tasan_fake_push::Behaviour;
use tasan_tests::instant;

use crate::phones::*;

const DAY: i64 = 24 * 3600;

#[tokio::test(start_paused = true)]
async fn a_token_that_the_provider_calls_dead_is_never_used_again_and_the_users_other_phones_are() {
    for provider in DIRECT {
        let (app, dead, alive) = (App::new().await, Phone(provider, 0), Phone(provider, 1));
        app.ada_has(&[dead, alive]).await;
        app.fake(provider).set_behaviour(&dead.token(), Behaviour::Unregistered(None));
        app.until(5).await;
        assert_eq!(app.device_states("ada").await, ["DeviceNotRegistered", "active"]);
        app.notify("ada", json!({"category": "safety"})).await;
        app.until(60).await;
        assert_eq!((app.fake(provider).counts().requests, app.shown_on(alive).len()), (3, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn apples_word_does_not_retire_a_registration_that_is_newer_than_it() {
    let (app, phone) = (App::new().await, Phone(Apns, 0));
    app.ada_has(&[phone]).await;
    app.apns.set_behaviour(&phone.token(), Behaviour::Unregistered(Some(instant("2027-01-14T00:00:00Z"))));
    app.until(5).await;
    assert_eq!(app.apns.counts().requests, 1);
    assert_eq!(app.device_states("ada").await, ["active"]);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_environment_or_app_retires_nothing_however_many_days_it_lasts() {
    // Days of sweeps would only make it slow.
    let app = App::with(NINE, |options| options.recurring = false).await;
    app.put("/v1/categories/medication", json!({"max_late_minutes": 2})).await.ok();
    let cases = [
        (Phone(Apns, 0), Behaviour::BadToken, "failed: bad_token"),
        (Phone(Apns, 1), Behaviour::OtherApp, "failed: wrong_app"),
        (Phone(Fcm, 0), Behaviour::BadToken, "failed: bad_token"),
        (Phone(Fcm, 1), Behaviour::OtherApp, "is_missed: MismatchSenderId"),
    ];
    for (phone, behaviour, _) in cases {
        app.install(&phone.name(), &phone.name(), phone.registration()).await;
        app.fake(phone.0).set_behaviour(&phone.token(), behaviour);
    }
    for day in 1..=4 {
        for (phone, ..) in cases {
            app.notify(&phone.name(), json!({})).await;
        }
        app.until(day * DAY).await;
    }
    for (phone, _, outcome) in cases {
        assert_eq!(app.outcomes(&phone.name()).await, [outcome; 4]);
        assert_eq!(app.device_states(&phone.name()).await, ["active"]);
    }
    assert_eq!(app.metric("ApnsOutage") + app.metric("FcmOutage") + app.metric("RetiredTokens"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_phone_that_moves_from_expo_is_reminded_once_whenever_it_moves() {
    for (provider, millis) in DIRECT.into_iter().flat_map(|it| [0, 1000, 1500, 1990, 2000, 2100].map(|at| (it, at))) {
        let (app, old, new) = (App::new().await, Phone(Expo, 0), Phone(provider, 0));
        app.expo.set_latency(seconds(1));
        app.ada_has(&[old]).await;
        app.until(-2).await;
        app.advance(std::time::Duration::from_millis(millis)).await;
        app.install("ada", &old.name(), new.registration()).await;
        app.until(300).await;
        let shown = [old, new].map(|phone| app.shown_on(phone).len());
        assert!(shown == [0, 1] || (shown == [1, 0] && millis > 1000), "{shown:?}, moved at {millis} ms");

        app.notify("ada", json!({})).await;
        app.until(310).await;
        assert_eq!([old, new].map(|phone| app.shown_on(phone).len()), [shown[0], shown[1] + 1]);
        assert_eq!(app.device_states("ada").await, ["active"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_push_that_waits_for_expo_follows_the_phone_to_its_new_provider() {
    let (app, old, new) = (App::new().await, Phone(Expo, 0), Phone(Apns, 0));
    app.ada_has(&[old]).await;
    app.expo.fail_always(Some(tasan_fake_expo::Fault::Unavailable));
    app.until(10).await;
    app.install("ada", &old.name(), new.registration()).await;
    app.until(60).await;
    app.expo.heal();
    app.until(300).await;
    assert_eq!([old, new].map(|phone| app.shown_on(phone).len()), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_late_receipt_for_the_old_expo_token_does_not_retire_the_new_one() {
    let (app, old, new) = (App::new().await, Phone(Expo, 0), Phone(Fcm, 0));
    app.ada_has(&[old]).await;
    app.expo.set_behaviour(&old.token(), tasan_fake_expo::Behaviour::ReceiptError("DeviceNotRegistered"));
    app.until(60).await;
    app.install("ada", &old.name(), new.registration()).await;
    app.until(1200).await;
    assert_eq!(app.expo.counts().receipt_requests, 1);
    assert_eq!(app.device_states("ada").await, ["active"]);
}

#[tokio::test(start_paused = true)]
async fn a_direct_token_belongs_to_the_last_user_who_registers_it_in_either_case_of_letters() {
    let (app, phone) = (App::new().await, Phone(Apns, 0xabc));
    app.ada_has(&[phone]).await;
    app.install("ben", "other", with(phone.registration(), json!({"token": phone.token().to_uppercase()}))).await;
    app.until(60).await;
    assert_eq!(app.device_states("ada").await, ["replaced"]);
    assert!(app.shown_on(phone).is_empty());
}
