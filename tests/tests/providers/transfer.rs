//! Import, export and erasure of direct devices.

use serde_json::{Value, json};
use tasan_fake_push::{Behaviour, Fault};

use crate::phones::*;

async fn export(app: &App) -> Vec<Value> {
    app.post("/v1/users/ada/export", json!({})).await.items()
}

#[tokio::test(start_paused = true)]
async fn an_export_brings_each_device_to_another_stack_with_its_provider_layout_and_state() {
    let (first, [expo, iphone, android], dead) = (App::new().await, three_phones(), Phone(Fcm, 1));
    first.ada_has(&[expo, android, dead]).await;
    let native = with(iphone.registration(), json!({"environment": "sandbox", "layout": "plain"}));
    first.install("ada", &iphone.name(), native).await;
    first.fcm.set_behaviour(&dead.token(), Behaviour::Unregistered(None));
    first.notify("ada", json!({})).await;
    first.advance(seconds(5)).await;
    let rows = export(&first).await;
    let devices = |rows: &[Value]| Vec::from_iter(rows.iter().filter_map(|row| row.get("stored_device").cloned()));
    assert_eq!(devices(&rows)[0][1]["environment"], "sandbox");

    let second = App::at("2027-01-15T06:55:00Z").await;
    assert_eq!(second.post("/v1/import", json!({"rows": rows})).await.ok()["errors"], json!([]));
    assert_eq!(devices(&export(&second).await), devices(&rows));
    second.until(60).await;
    assert_eq!([expo, iphone, android, dead].map(|phone| second.shown_on(phone).len()), [1, 1, 1, 0]);
    assert_eq!(second.apns.payloads_to(&iphone.token())[0]["delivery"], PILL);
}

#[tokio::test(start_paused = true)]
async fn a_device_that_no_provider_could_serve_is_refused_with_the_cause_by_registration_and_import() {
    let (app, [expo, iphone, android]) = (App::new().await, three_phones());
    for (phone, change, cause) in [
        (iphone, json!({"app": null}), "bundle id"),
        (iphone, json!({"app": "com.example\r\napns-priority: 1"}), "bundle id"),
        (iphone, json!({"token": expo.token()}), "looks like an Expo token"),
        (expo, json!({"token": iphone.token()}), "looks like an APNs token"),
        (android, json!({"environment": "sandbox"}), "environment"),
        (expo, json!({"layout": "plain"}), "layout"),
    ] {
        let registration = with(phone.registration(), change);
        let path = format!("/v1/users/ada/devices/{}", device("phone"));
        app.put(&path, registration.clone()).await.assert_problem(400, cause);
        let row = json!({"user": "ada", "device": with(registration, json!({"id": device("phone")}))});
        let errors = app.post("/v1/import", json!({"rows": [row]})).await.ok()["errors"].to_string();
        assert!(errors.contains(cause), "{errors}");
    }
    assert_eq!(app.get("/v1/users/ada").await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn erasure_ends_a_push_that_waits_for_its_provider_and_frees_the_tokens() {
    let (app, phones) = (App::new().await, DIRECT.map(|provider| Phone(provider, 0)));
    app.ada_has(&phones).await;
    DIRECT.iter().for_each(|it| app.fake(*it).fail_next(1, Fault::TooManyRequests(Some(seconds(40)))));
    app.until(10).await;
    assert_eq!(app.outcomes("ada").await, ["pending: rate_limited"]);
    app.delete("/v1/users/ada").await.ok();
    app.until(300).await;
    assert!(phones.iter().all(|phone| app.shown_on(*phone).is_empty()));
    // An import takes no device or token that still has an owner.
    app.owners_of(&phones).await;
}
