//! Healthy providers.

use http::Request;
use serde_json::{Value, json};
use tasan_platform::{InProcess, Transport};

use crate::phones::*;

#[tokio::test(start_paused = true)]
async fn a_user_with_a_phone_on_each_provider_is_reminded_once_on_each_and_has_one_delivery() {
    let app = App::new().await;
    app.ada_has(&three_phones()).await;
    app.until(1200).await;
    assert_eq!(three_phones().map(|phone| app.lateness(phone)), [[0], [0], [0]]);
    assert_eq!(app.outcomes("ada").await, ["success"]);
    let delivery = &app.list("ada", "deliveries").await[0];
    let statuses: Vec<_> = delivery["devices"].as_array().unwrap().iter().map(|it| &it["status"]).collect();
    assert_eq!(statuses, ["success"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_push_has_the_same_text_link_sound_channel_and_buttons_through_every_provider() {
    let app = App::new().await;
    app.put("/v1/categories/medication", json!({"channel": "pills", "sound": "chime.wav"})).await.ok();
    for phone in three_phones() {
        app.install("ada", &phone.name(), with(phone.registration(), json!({"channels": ["pills"]}))).await;
    }
    let content = json!({"url": "app://doses", "data": {"dose": 2}});
    app.remind("ada", "pill", with(daily("medication", &["09:00"]), content)).await;
    app.until(5).await;

    let shown = three_phones().map(|phone| app.shown_on(phone).remove(0));
    for push in &shown {
        let looks = json!([push.title, push.body, push.data, push.sound, push.category_id]);
        let data = json!({"url": "app://doses", "dose": 2, "delivery": PILL});
        assert_eq!(looks, json!(["Time for it", "One, with water", data, "chime.wav", "tasan_reminder"]));
        assert!(push.tag.is_some() && push.tag == shown[0].tag);
    }
    assert_eq!(shown.each_ref().map(|push| push.channel_id.as_deref()), [Some("pills"), None, Some("pills")]);
}

#[tokio::test(start_paused = true)]
async fn the_plain_layout_puts_the_data_where_native_apps_read_it() {
    let (app, [_, iphone, android]) = (App::new().await, three_phones());
    for phone in [iphone, android] {
        app.install("ada", &phone.name(), with(phone.registration(), json!({"layout": "plain"}))).await;
    }
    app.remind("ada", "pill", with(daily("medication", &["09:00"]), json!({"data": {"dose": 2}}))).await;
    app.until(5).await;
    let to_apple = &app.apns.payloads_to(&iphone.token())[0];
    assert_eq!((&to_apple["delivery"], &to_apple["dose"]), (&json!(PILL), &json!(2)));
    assert_eq!(app.fcm.payloads_to(&android.token())[0]["message"]["data"], json!({"delivery": PILL, "dose": "2"}));
}

#[tokio::test(start_paused = true)]
async fn expos_backlog_holds_up_no_direct_push() {
    let app = App::with("2027-01-15T06:50:00Z", |options| options.expo_rate = 20).await;
    let phones = crowd(200);
    app.owners_of(&phones).await;
    app.until(30).await;
    let last = |provider| phones.iter().filter(|it| it.0 == provider).flat_map(|it| app.lateness(*it)).max().unwrap();
    assert!(last(Expo) >= 9 && last(Apns) <= 1 && last(Fcm) <= 1, "{:?}", Provider::ALL.map(last));
    assert!(phones.iter().all(|phone| app.shown_on(*phone).len() == 1));
    assert_eq!(app.expo.counts().refused(), 0);
}

#[tokio::test(start_paused = true)]
async fn each_direct_provider_keeps_its_own_pace() {
    let app = App::with("2027-01-15T06:50:00Z", |options| (options.apns_rate, options.fcm_rate) = (10, 40)).await;
    let phones = crowd(100);
    app.owners_of(&phones).await;
    app.until(30).await;
    for (provider, rate, done_by) in [(Apns, 10, 11), (Fcm, 40, 4)] {
        let pushes = app.fake(provider).pushes();
        assert_eq!(pushes.len(), 100);
        assert!(pushes.windows(rate + 1).all(|some| some[rate].at >= some[0].at + seconds(1)), "{provider:?}");
        let last = phones.iter().filter(|it| it.0 == provider).flat_map(|it| app.lateness(*it)).max().unwrap();
        assert!(last <= done_by, "{provider:?} took {last} s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stack_whose_phones_are_all_on_expo_never_calls_apple_or_google() {
    let app = App::new().await;
    app.ada_has(&[Phone(Expo, 0)]).await;
    app.until(1200).await;
    assert_eq!(app.outcomes("ada").await, ["success"]);
    assert_eq!(DIRECT.map(|provider| app.fake(provider).counts()), [(); 2].map(|()| Default::default()));
}

#[tokio::test(start_paused = true)]
async fn the_fake_phone_lists_the_pushes_of_every_provider() {
    let app = App::new().await;
    app.ada_has(&three_phones()).await;
    app.until(5).await;
    let request = Request::get("/inbox").body(Default::default()).unwrap();
    let reply = InProcess(app.phone_router()).send(request, seconds(1)).await.unwrap();
    let inbox: Value = serde_json::from_slice(reply.body()).unwrap();
    let mut providers: Vec<_> = inbox["items"].as_array().unwrap().iter().map(|it| it["provider"].as_str()).collect();
    providers.sort_unstable();
    assert_eq!(providers, ["apns", "expo", "fcm"].map(Some));
}
