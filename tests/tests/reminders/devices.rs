use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

async fn revoke(app: &App, registration: &Value) {
    let request =
        http::Request::post("/v1/revoke").body(json!({"revoke_token": registration["revoke_token"]}).to_string());
    assert_eq!(app.send(request.unwrap()).await.status, 204);
}

#[tokio::test(start_paused = true)]
async fn eight_logins_at_once_on_one_device_all_succeed_and_leave_one_owner() {
    let app = App::new().await;
    let users: Vec<_> = (0..8).map(|number| format!("u{number}")).collect();
    join_all(users.iter().map(|user| app.register(user, "shared"))).await;
    let mut states = join_all(users.iter().map(|user| app.device_states(user))).await.concat();
    states.sort();
    assert_eq!(states, [["active"].as_slice(), &["replaced"; 7]].concat());
    join_all(users.iter().map(|user| app.notify(user, json!({})))).await;
    app.advance(minutes(1)).await;
    assert_eq!(app.inbox("shared").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_device_has_one_token_and_a_token_has_one_device() {
    let app = App::new().await;
    let put = async |user: &str, phone: &str, name: &str| {
        let body = json!({"token": token(name), "time_zone": "UTC"});
        app.put(&format!("/v1/users/{user}/devices/{}", device(phone)), body).await.ok()
    };
    put("ada", "a", "old").await;
    put("ada", "a", "new").await;
    put("ada", "b", "new").await;
    put("bea", "c", "old").await;
    assert_eq!(app.device_states("ada").await, ["replaced", "active"]);
    put("cai", "c", "new").await;
    assert_eq!(app.device_states("ada").await, ["replaced", "replaced"], "lost by its token");
    assert_eq!(app.device_states("bea").await, ["replaced"], "lost by its id");
    for user in ["ada", "bea", "cai"] {
        app.notify(user, json!({"title": user})).await;
    }
    app.advance(minutes(1)).await;
    let got: Vec<_> = app.expo.pushes().into_iter().map(|push| (push.token, push.title)).collect();
    assert_eq!(got, [(token("new"), "cai".to_owned())]);
}

#[tokio::test(start_paused = true)]
async fn a_former_owners_logout_leaves_the_new_owner_alone() {
    let app = App::new().await;
    let former = app.register("ada", "shared").await;
    app.register("bea", "shared").await;
    app.delete(&format!("/v1/users/ada/devices/{}", device("shared"))).await.ok();
    revoke(&app, &former).await;
    app.delete("/v1/users/ada").await.ok();
    assert_eq!(app.device_states("bea").await, ["active"]);
    app.register("cai", "shared").await;
    assert_eq!(app.device_states("bea").await, ["replaced"]);
}

#[tokio::test(start_paused = true)]
async fn a_revoke_token_ends_its_own_registration_and_no_later_one() {
    let app = App::new().await;
    let (earlier, later) = (app.register("ada", "ada").await, app.register("ada", "ada").await);
    revoke(&app, &earlier).await;
    assert_eq!(app.device_states("ada").await, ["active"]);
    revoke(&app, &later).await;
    revoke(&app, &later).await;
    assert_eq!(app.device_states("ada").await, ["logged_out"]);
}

#[tokio::test(start_paused = true)]
async fn past_twenty_devices_an_inactive_one_makes_room_or_the_limit_is_named() {
    let app = App::new().await;
    app.patients(1, 20).await;
    let one_more = format!("/v1/users/u0/devices/{}", device("more"));
    app.put(&one_more, json!({"token": token("more")})).await.assert_problem(400, "at most 20 active devices");
    app.delete(&format!("/v1/users/u0/devices/{}", device("u0-3"))).await.ok();
    app.put(&one_more, json!({"token": token("more")})).await.ok();
    assert_eq!(app.device_states("u0").await, ["active"; 20]);
}

#[tokio::test(start_paused = true)]
async fn a_null_list_is_an_empty_one() {
    let app = App::new().await;
    let user = app.put("/v1/users/ada", json!({"time_zone": "UTC", "muted": null})).await.ok();
    assert_eq!(user["muted"], json!([]));
    let phone = json!({"token": token("ada"), "channels": null});
    app.put(&format!("/v1/users/ada/devices/{}", device("ada")), phone).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_known_users_new_token_is_taken_although_its_zone_or_locale_is_not_understood() {
    let app = App::new().await;
    app.patient("ada").await;
    let body = json!({"token": token("new"), "time_zone": "Asia/Hanoi", "locale": "und#Latn"});
    let reply = app.put(&format!("/v1/users/ada/devices/{}", device("ada")), body.clone()).await.ok();
    for part in ["Asia/Hanoi", "stays in Europe/Helsinki", "locale"] {
        assert!(reply["warning"].as_str().unwrap().contains(part), "{reply}");
    }
    app.put(&format!("/v1/users/bea/devices/{}", device("bea")), body).await.assert_problem(400, "time_zone");
    app.until(5).await;
    assert_eq!((app.inbox("ada").len(), app.arrivals("new")), (0, vec![NINE.to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_channel_that_is_switched_off_is_no_success() {
    let app = App::new().await;
    app.patient("ada").await;
    app.remind("ada", "lunch", daily("meal", &["09:01"])).await;
    let body = json!({"token": token("ada"), "channels": ["medication", "meal"], "muted_channels": ["medication"]});
    app.put(&format!("/v1/users/ada/devices/{}", device("ada")), body).await.ok();
    app.until(65).await;
    assert_eq!(app.outcomes("ada").await, ["skipped: channel_muted", "success"]);
}
