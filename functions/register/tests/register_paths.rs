//! A device goes to the user that the path names, with paths as API Gateway decodes them.

use serde_json::json;
use tasan_tests::function::RunningFunction;

#[tokio::test]
async fn a_device_is_registered_for_the_whole_id_or_for_nobody() {
    let mut register = RunningFunction::start(env!("CARGO_BIN_EXE_register")).await;
    let path = |user: &str| format!("/v1/users/{user}/devices/0123456789abcdef");
    let device = Some(json!({"token": "ExponentPushToken[a]", "time_zone": "UTC"}));
    register.request("PUT", &path("alice#EXT#@x.example"), "", device.clone()).await.ok();
    for user in ["al%69ce", "x\\..\\alice", "x/../alice", "alice/devices/0123456789abcdef?"] {
        register.request("PUT", &path(user), "", device.clone()).await.assert_problem(400, "path: ");
    }
    register.request("PUT", &path("alice"), "/devices/x", device).await.assert_problem(400, "query: ");
    let users = register.app.get("/v1/users").await.items();
    assert_eq!(Vec::from_iter(users.iter().map(|user| &user["id"])), ["alice#EXT#@x.example"]);
}
