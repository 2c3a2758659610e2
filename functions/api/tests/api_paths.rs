//! No character of an id changes the route or the user, with paths as API Gateway decodes them.

use serde_json::{Value, json};
use tasan_tests::function::RunningFunction;

fn pill() -> Option<Value> {
    Some(json!({"category": "medication", "schedule": {"times": ["09:00"]}, "title": "Pill"}))
}

async fn api_with_alice() -> RunningFunction {
    let mut api = RunningFunction::start(env!("CARGO_BIN_EXE_api")).await;
    api.request("PUT", "/v1/users/alice", "", Some(json!({"time_zone": "UTC"}))).await.ok();
    api.request("PUT", "/v1/users/alice/reminders/r", "", pill()).await.ok();
    api
}

#[tokio::test]
async fn every_character_that_an_id_may_hold_names_its_own_user() {
    let mut api = api_with_alice().await;
    let signs = ('!'..='~').filter(|sign| sign.is_ascii_punctuation() && !"/\\?%".contains(*sign)).chain(['é', '李']);
    let users = signs.map(|sign| format!("alice{sign}")).chain(["alice#EXT#@x.example".into(), "#".into()]);
    for user in users {
        let path = format!("/v1/users/{user}");
        assert_eq!(api.request("PUT", &path, "", Some(json!({"time_zone": "UTC"}))).await.ok()["id"], user);
        api.request("PUT", &format!("{path}/reminders/r"), "", pill()).await.ok();
        assert_eq!(api.request("GET", &format!("{path}/upcoming"), "limit=2", None).await.items().len(), 2, "{user}");
        api.request("DELETE", &format!("{path}/reminders/r"), "", None).await.ok();
        assert_eq!(api.request("GET", &format!("{path}/reminders"), "", None).await.items().len(), 0, "{user}");
    }
    api.app.get("/v1/users/alice/reminders/r").await.ok();
    api.app.get("/v1/users/alice%23EXT%23@x.example").await.ok();
}

#[tokio::test]
async fn a_path_that_may_have_been_another_is_refused() {
    let mut api = api_with_alice().await;
    let users = ["alice?x", "alice\\", "x\\..\\alice", "x/../alice", "./alice", "al%69ce", "al\tice", "alice ", ".."];
    for path in users.iter().flat_map(|user| [format!("/v1/users/{user}"), format!("/v1/users/{user}/reminders/r")]) {
        api.request("DELETE", &path, "", None).await.assert_problem(400, "path: ");
    }
    for reminder in ["..", "../../alice", "r#", "r?"] {
        let path = format!("/v1/users/alice/reminders/{reminder}");
        api.request("DELETE", &path, "", None).await.assert_problem(400, "path: ");
    }
    api.app.get("/v1/users/alice/reminders/r").await.ok();
}

#[tokio::test]
async fn a_path_that_was_cut_is_refused_wherever_the_rest_shows() {
    let mut api = api_with_alice().await;
    for method in ["GET", "PUT", "PATCH", "DELETE"] {
        let body = Some(json!({"time_zone": "Asia/Tokyo"}));
        api.request(method, "/v1/users/alice", "x/reminders/r", body).await.assert_problem(400, "query: ");
    }
    for rest in ["?x/reminders/r", "%3fx/reminders/r", "#x/reminders/r"] {
        let mut event = RunningFunction::event("DELETE", "/v1/users/alice", "", None);
        event["pathParameters"] = json!({"proxy": format!("users/alice{rest}")});
        api.invoke(event).await.assert_problem(400, "path: ");
        let mut event = RunningFunction::event("DELETE", "/v1/users/alice", "", None);
        event["requestContext"]["http"]["path"] = format!("/v1/users/alice{rest}").into();
        api.invoke(event).await.assert_problem(400, "path: ");
    }
    assert_eq!(api.app.get("/v1/users/alice").await.ok()["time_zone"], "UTC");
}
