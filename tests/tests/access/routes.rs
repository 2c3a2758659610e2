//! Every route in the OpenAPI document, with every kind of credential.

use std::collections::BTreeSet;

use http::Request;
use serde_json::json;
use tasan_platform::Secret;
use tasan_tests::{Answer, TestApp};

use crate::provider::{Provider, Signer};

const START: &str = "2027-01-15T07:00:00Z";
const USER: &str = "auth0|123";
const USER_PATH: &str = "/v1/users/auth0%7C123";

struct Route {
    method: String,
    template: String,
}

impl Route {
    /// Access is decided before ids are read, so only the user has to be a real one.
    fn path(&self) -> String {
        self.template.replace("/v1/users/{user}", USER_PATH).replace(['{', '}'], "")
    }

    fn is_teams(&self) -> bool {
        self.template.starts_with("/v1/teams")
    }

    fn is_of_both_halves(&self) -> bool {
        self.template.starts_with("/v1/endpoints")
    }

    /// These carry their secret in the body.
    fn needs_no_bearer(&self) -> bool {
        self.template == "/v1/revoke" || self.template.starts_with("/webhooks/")
    }
}

struct Deployment {
    app: TestApp,
    provider: Provider,
    signer: Signer,
}

fn key(name: &str) -> String {
    format!("{name}-key-0123456789abcdef")
}

impl Deployment {
    async fn start() -> Self {
        let labels = ["admin", "backend:reminders", "it:teams", "dashboard:read", "desk:teams,read", "typo:remidners"];
        let keys = labels.map(|label| (label.to_owned(), key(label.split(':').next().unwrap()).into()));
        let signer = Signer::elliptic("current");
        let mut provider = None;
        let app = TestApp::with(START, |options| {
            options.network = provider.insert(Provider::new(options.clock.clone(), &signer)).transport();
            options.oidc = Some(Provider::oidc());
            options.secrets.insert(Secret::ApiKeys, json!(serde_json::Map::from_iter(keys)).to_string().into());
        });
        Self { app: app.await, provider: provider.unwrap(), signer }
    }

    fn token(&self, user: &str) -> String {
        self.signer.sign(&self.provider.claims(user))
    }

    async fn call(&self, method: &str, path: &str, authorization: Option<&str>, body: &str) -> Answer {
        let mut request = Request::builder().method(method).uri(path).header("content-type", "application/json");
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        self.app.send(request.body(body.to_owned()).unwrap()).await
    }

    async fn routes(&self) -> Vec<Route> {
        let document = self.call("GET", "/openapi.json", None, "").await.ok();
        let mut routes = Vec::new();
        for (template, operations) in document["paths"].as_object().unwrap() {
            for (method, operation) in operations.as_object().unwrap() {
                let route = Route { method: method.to_uppercase(), template: template.clone() };
                let documented_as_open = operation.get("security").is_some();
                assert_eq!(documented_as_open, route.needs_no_bearer(), "{method} {template}");
                routes.push(route);
            }
        }
        let areas: BTreeSet<_> = routes.iter().map(|route| (route.is_teams(), route.needs_no_bearer())).collect();
        assert!(routes.len() > 40 && areas.len() == 3, "only {} routes are described", routes.len());
        routes.retain(|route| !route.needs_no_bearer());
        routes
    }
}

#[tokio::test(start_paused = true)]
async fn every_route_refuses_every_bad_credential() {
    let deployment = Deployment::start().await;
    let registration = json!({"token": "ExponentPushToken[a]", "time_zone": "UTC"}).to_string();
    let own = format!("Bearer {}", deployment.token(USER));
    let device = format!("{USER_PATH}/devices/0123456789abcdef");
    let registered = deployment.call("PUT", &device, Some(&own), &registration).await.ok();
    let mut expired = deployment.provider.claims(USER);
    expired["exp"] = json!(1);
    let credentials = [
        ("none", None),
        ("an empty bearer", Some("Bearer ".to_owned())),
        ("another scheme", Some(format!("Basic {}", key("admin")))),
        ("an unknown key", Some(format!("Bearer {}", key("unknown")))),
        ("the webhooks' secret", Some(format!("Bearer {}", deployment.app.client_state))),
        ("a revoke token", Some(format!("Bearer {}", registered["revoke_token"].as_str().unwrap()))),
        ("an expired token", Some(format!("Bearer {}", deployment.signer.sign(&expired)))),
        (
            "a forged token",
            Some(format!("Bearer {}", Signer::elliptic("current").sign(&deployment.provider.claims(USER)))),
        ),
    ];
    for route in deployment.routes().await {
        for (name, authorization) in &credentials {
            let answer = deployment.call(&route.method, &route.path(), authorization.as_deref(), "{}").await;
            assert_eq!(answer.status, 401, "{} {} with {name}", route.method, route.template);
            answer.assert_problem(401, "Authorization");
        }
    }
    let devices = deployment.call("GET", &format!("{USER_PATH}/devices"), Some(&own), "").await.items();
    assert_eq!(devices[0]["active"], true, "a refused request changes nothing");
}

#[tokio::test(start_paused = true)]
async fn every_good_credential_reaches_its_own_routes_and_no_others() {
    type Reach = fn(&Route) -> bool;
    let deployment = Deployment::start().await;
    let credentials: [(&str, String, Reach); 9] = [
        ("a key with no scopes listed", key("admin"), |_| true),
        ("scope reminders", key("backend"), |route| !route.is_teams()),
        ("scope teams", key("it"), |route| route.is_teams() || route.is_of_both_halves()),
        ("scope read", key("dashboard"), |route| route.method == "GET"),
        ("scopes teams and read", key("desk"), |route| {
            route.is_teams() || route.is_of_both_halves() || route.method == "GET"
        }),
        ("a misspelt scope", key("typo"), |_| false),
        ("the user's token", deployment.token(USER), |route| {
            route.template.starts_with("/v1/users/{user}") && !route.template.ends_with("/tags")
        }),
        ("the token of a user whose id is a prefix", deployment.token("auth0|12"), |_| false),
        ("the token of a user whose id differs in case", deployment.token("AUTH0|123"), |_| false),
    ];
    for route in deployment.routes().await {
        for (name, bearer, reaches) in &credentials {
            let answer = deployment.call(&route.method, &route.path(), Some(&format!("Bearer {bearer}")), "{}").await;
            let context = format!("{} {} with {name}: {}", route.method, route.template, answer.json);
            if reaches(&route) {
                let reached_nothing = answer.json["detail"] == "there is no such route";
                assert!(
                    ![401, 403, 405].contains(&answer.status) && answer.status < 500 && !reached_nothing,
                    "{context}"
                );
            } else {
                assert_eq!(answer.status, 403, "{context}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_records_who_made_it() {
    let deployment = Deployment::start().await;
    for (bearer, zone, author) in [(key("backend"), "UTC", "backend"), (deployment.token(USER), "CET", "user")] {
        let body = json!({"time_zone": zone}).to_string();
        let user = deployment.call("PUT", USER_PATH, Some(&format!("Bearer {bearer}")), &body).await.ok();
        assert_eq!(user["updated_by"], author);
    }
}

#[tokio::test(start_paused = true)]
async fn a_users_token_sends_sixty_notifications_an_hour_and_a_key_any_number() {
    let deployment = Deployment::start().await;
    let (backend, path) = (format!("Bearer {}", key("backend")), format!("{USER_PATH}/notifications"));
    deployment.call("PUT", USER_PATH, Some(&backend), r#"{"time_zone": "UTC"}"#).await.ok();
    let send = async |bearer: &str| {
        deployment.call("POST", &path, Some(bearer), r#"{"category": "safety", "title": "Hi"}"#).await
    };
    let own = format!("Bearer {}", deployment.token(USER));
    for _ in 0..60 {
        send(&own).await.ok();
    }
    send(&own).await.assert_problem(429, "60 pushes an hour");
    send(&backend).await.ok();
    deployment.app.advance(std::time::Duration::from_mins(61)).await;
    send(&format!("Bearer {}", deployment.token(USER))).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_users_token_cannot_get_round_its_allowance_by_saving_reminders() {
    let deployment = Deployment::start().await;
    let own = format!("Bearer {}", deployment.token(USER));
    deployment.call("PUT", USER_PATH, Some(&own), r#"{"time_zone": "UTC"}"#).await.ok();
    let path = |id: usize| format!("{USER_PATH}/reminders/r{id}");
    let save = async |id, between: [&str; 2]| {
        let schedule = serde_json::json!({"every_minutes": 2, "between": between});
        let body = serde_json::json!({"category": "safety", "title": "Hi", "schedule": schedule});
        deployment.call("PUT", &path(id), Some(&own), &body.to_string()).await
    };
    for id in 0..2 {
        save(id, ["20:00", "22:00"]).await.ok();
    }
    save(2, ["20:00", "22:00"]).await.assert_problem(400, "more than 60 in an hour");

    let later = |id| {
        let schedule = json!({"every_minutes": 2, "between": ["02:00", "04:00"], "start": "2027-03-01"});
        (path(id), json!({"category": "safety", "title": "Hi", "schedule": schedule}).to_string())
    };
    for (id, status) in [(5, 200), (6, 200), (7, 400)] {
        let (path, body) = later(id);
        assert_eq!(deployment.call("PUT", &path, Some(&own), &body).await.status, status);
    }

    // Deleting a reminder gives back nothing.
    for _ in 0..2 {
        save(3, ["05:00", "12:00"]).await.ok();
        deployment.call("DELETE", &path(3), Some(&own), "").await.ok();
    }
    save(3, ["05:00", "12:00"]).await.assert_problem(429, "60 pushes an hour");
    let test = r#"{"category": "safety", "title": "Hi", "test": true}"#;
    deployment.call("POST", &format!("{USER_PATH}/notifications"), Some(&own), test).await.assert_problem(403, "test");
}

#[tokio::test(start_paused = true)]
async fn a_users_token_neither_sets_nor_sees_caregivers() {
    let deployment = Deployment::start().await;
    let (app, own) = (&deployment.app, format!("Bearer {}", deployment.token(USER)));
    for user in [USER_PATH, "/v1/users/daughter"] {
        let backend = format!("Bearer {}", key("backend"));
        deployment.call("PUT", user, Some(&backend), r#"{"time_zone": "UTC"}"#).await.ok();
    }
    let (path, backend) = (format!("{USER_PATH}/reminders/pill"), format!("Bearer {}", key("backend")));
    let mut pill = json!({"category": "medication", "title": "Pill", "schedule": {"times": ["09:00"]}});
    let plain = pill.to_string();
    pill["escalate"] = json!({"after_minutes": 20, "to": ["daughter"], "title": "Overdue"});
    let saved = deployment.call("PUT", &path, Some(&backend), &pill.to_string()).await.ok();

    deployment.call("PUT", &path, Some(&own), &pill.to_string()).await.assert_problem(403, "escalate");
    deployment.call("PATCH", &path, Some(&own), r#"{"escalate": null}"#).await.assert_problem(403, "escalate");
    let calls = [
        ("GET", path.clone(), ""),
        ("PUT", path.clone(), plain.as_str()),
        ("PATCH", path.clone(), r#"{"title": "Mine"}"#),
        ("GET", format!("{USER_PATH}/reminders"), ""),
        ("POST", format!("{USER_PATH}/export"), ""),
    ];
    for (method, path, body) in calls {
        let seen = deployment.call(method, &path, Some(&own), body).await.ok().to_string();
        assert!(seen.contains("09:00") && !seen.contains("daughter"), "{method} {path}: {seen}");
    }
    let kept = app.request("GET", &path, &[("authorization", &backend)], None).await.ok();
    assert_eq!(kept["escalate"], saved["escalate"]);
    deployment.call("PATCH", &path, Some(&own), r#"{"category": "meal"}"#).await.ok();
    let kept = app.request("GET", &path, &[("authorization", &backend)], None).await.ok();
    assert_eq!(kept["escalate"]["category"], "medication");
}

#[tokio::test(start_paused = true)]
async fn an_allowance_stored_in_format_version_1_keeps_opening() {
    use tasan_platform::table::{Expect, Item, Key, Write};
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Fixture(serde_json::Value);
    impl Item for Fixture {}

    let deployment = Deployment::start().await;
    let own = format!("Bearer {}", deployment.token(USER));
    deployment.call("PUT", USER_PATH, Some(&own), r#"{"time_zone": "UTC"}"#).await.ok();
    let key = Key::new(format!("user#{}", tasan_platform::digest::of(&[USER])), "allowance");
    let spent = Fixture(json!({"life": "0Pblqx12", "used": 60, "until": "2027-01-15T07:30:00Z"}));
    deployment.app.platform.table.write(Write::put(key, &spent, Expect::Anything)).await.unwrap();
    let body = r#"{"category": "custom", "title": "Hi"}"#;
    deployment.call("POST", &format!("{USER_PATH}/notifications"), Some(&own), body).await.assert_problem(429, "07:30");
}
