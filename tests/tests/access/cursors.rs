//! Every route that takes a cursor, with its own mangled and with those of the other routes.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use fastrand::Rng;
use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, team_notification};
use tasan_tests::TestApp;

const PIECES: [&str; 12] =
    ["", " ", "#", "-", "~", "\0", "\u{10ffff}", "ä", "0", "9999", "-009999", "18446744073709551615"];

fn policy(name: &str) -> Value {
    json!({"mode": "enforce", "rules": [{"name": name, "apps": {"required": [FakeTeam::HELPDESK]}}]})
}

/// Two of everything that can be listed. Returns a team's id.
async fn populate(app: &TestApp) -> String {
    let team = app.graph.populate(2, |_| FakeTeam::default().with_apps(&[FakeTeam::MEME_MAKER])).remove(0);
    for user in ["ada", "ben"] {
        app.put("/v1/teams/policy", policy(user)).await.ok();
        let template = json!({"locales": {"en": {"title": "Hi"}}, "fallback": "en"});
        app.put(&format!("/v1/templates/{user}"), template).await.ok();
        let endpoint = json!({"url": "https://backend.invalid/", "events": ["teams.brake"]});
        app.put(&format!("/v1/endpoints/{user}"), endpoint).await.ok();
        for name in ["one", "two"] {
            let device = json!({"token": format!("ExponentPushToken[{user}{name}]"), "time_zone": "UTC"});
            app.put(&format!("/v1/users/{user}/devices/installation-{user}-{name}"), device).await.ok();
            let reminder = json!({"category": "meal", "title": "Eat", "schedule": {"times": ["07:01"]}});
            app.put(&format!("/v1/users/{user}/reminders/{name}"), reminder).await.ok();
        }
    }
    app.patch("/v1/users/ben", json!({"paused": true})).await.ok();
    app.post("/webhooks/teams", json!({"value": [team_notification(&team, "updated", &app.client_state)]})).await.ok();
    app.advance(Duration::from_secs(120)).await;
    team
}

#[tokio::test(start_paused = true)]
async fn a_mangled_cursor_gets_a_page_or_a_refusal_that_names_it() {
    let (app, mut rng) = (TestApp::at("2027-01-15T07:00:00Z").await, Rng::with_seed(0));
    let team = populate(&app).await;
    let (mut lists, mut positions) = (Vec::new(), Vec::new());
    for (template, operations) in app.get("/openapi.json").await.ok()["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let takes = |name| operation["parameters"].as_array().into_iter().flatten().any(|it| it["name"] == name);
            if !takes("cursor") {
                continue;
            }
            let path = template.replace("{user}", "ada").replace("{team}", &team).replace("{version}", "2");
            let path = path.replace("endpoints/{id}", "endpoints/ada");
            let path = path + if takes("limit") { "?limit=1&cursor=" } else { "?cursor=" };
            let (method, body) = (method.to_uppercase(), operation.get("requestBody").map(|_| policy("plan")));
            let next = app.request(&method, &path, &[], body.clone()).await.ok()["next"].take();
            let own =
                next.as_str().map(|next| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).unwrap()).unwrap());
            positions.extend(own.clone());
            lists.push((method, path, body, own.unwrap_or_default()));
        }
    }
    assert!(positions.len() >= 14, "only {positions:?}");

    for (method, path, body, own) in lists {
        let mangled = (0..60).map(|_| {
            let start = own.floor_char_boundary(rng.usize(..=own.len()));
            let end = own.floor_char_boundary(start + rng.choice([0, 1, 4, 100]).unwrap());
            [&own[..start], rng.choice(PIECES).unwrap(), &own[end..]].concat()
        });
        for position in mangled.chain(positions.clone()) {
            let path = path.clone() + &BASE64_URL_SAFE_NO_PAD.encode(&position);
            let answer = app.request(&method, &path, &[], body.clone()).await;
            let is_named = answer.status == 400 && answer.json["detail"].as_str().unwrap().starts_with("cursor");
            assert!(answer.status == 200 || is_named, "{path} after {position:?}: {}", answer.json);
        }
    }
}
