//! A tenant with a policy, and the few things that every test does to it.

use std::{ops::Deref, time::Duration};

use http::Request;
use serde_json::{Value, json};
use tasan_fake_graph::{Call, FakeTeam, Fault, Operation, TENANT_ID, app_notification, team_notification};
use tasan_local::{Halves, Options};
use tasan_platform::{Batch, Platform, Record};
use tasan_teams::{Config, Teams};
use tasan_tests::{Answer, TestApp};

pub const REQUIRED: &str = FakeTeam::HELPDESK;
pub const FORBIDDEN: &str = FakeTeam::MEME_MAKER;

pub fn policy(mode: &str) -> Value {
    json!({"mode": mode, "rules": [{
        "name": "baseline",
        "apps": {"required": [REQUIRED], "forbidden": [FORBIDDEN]},
        "settings": {"funSettings": {"allowGiphy": false}},
    }]})
}

pub fn compliant(number: usize) -> FakeTeam {
    let mut team = FakeTeam::named(format!("Project {number}")).with_apps(&[REQUIRED]);
    team.settings["funSettings"]["allowGiphy"] = json!(false);
    team
}

/// Three corrections' worth.
pub fn drift(team: &mut FakeTeam) {
    team.apps.remove(REQUIRED);
    team.apps.insert(FORBIDDEN.into());
    team.settings["funSettings"]["allowGiphy"] = json!(true);
}

pub fn drifted(number: usize) -> FakeTeam {
    let mut team = compliant(number);
    drift(&mut team);
    team
}

pub fn add_forbidden(team: &mut FakeTeam) {
    team.apps.insert(FORBIDDEN.into());
}

pub fn keeps_policy(team: &FakeTeam) -> bool {
    team.apps.contains(REQUIRED)
        && !team.apps.contains(FORBIDDEN)
        && team.settings["funSettings"]["allowGiphy"] == false
}

/// Each finding's subject, and what blocks it.
pub fn obstacles(team: &Value) -> Vec<(&str, &str)> {
    let findings = team["findings"].as_array().unwrap().iter();
    findings.map(|finding| (finding["subject"].as_str().unwrap(), finding["blocked"].as_str().unwrap_or(""))).collect()
}

pub struct Tenant {
    app: TestApp,
    pub ids: Vec<String>,
}

impl Tenant {
    /// With no policy. The stack has not yet had time to do anything.
    pub async fn new(count: usize, team: fn(usize) -> FakeTeam, adjust: impl FnOnce(&mut Options)) -> Self {
        let app = TestApp::with("2027-03-01T09:00:00Z", |options| {
            options.halves = Halves::Teams;
            adjust(options);
        })
        .await;
        app.graph.configure(|graph| graph.latency = Duration::from_millis(50));
        Self { ids: app.graph.populate(count, team), app }
    }

    /// Compliant teams under an enforced policy, at rest.
    pub async fn enforcing(count: usize) -> Self {
        let tenant = Self::new(count, compliant, |_| {}).await;
        tenant.apply(policy("enforce")).await;
        tenant
    }

    pub async fn apply(&self, policy: Value) {
        self.put("/v1/teams/policy", policy).await.ok();
        self.finish_sync().await;
    }

    /// Waits until no sync is running or promised, and the teams have rested.
    pub async fn finish_sync(&self) {
        for _ in 0..200 {
            self.seconds(5).await;
            let sync = self.overview().await["sync"].take();
            if !sync["finished_at"].is_null() && sync["next"].is_null() {
                return self.seconds(5).await;
            }
        }
        panic!("the sync does not end: {}", self.overview().await);
    }

    pub async fn seconds(&self, seconds: u64) {
        self.advance(Duration::from_secs(seconds)).await;
    }

    pub async fn overview(&self) -> Value {
        self.get("/v1/teams/status").await.ok()
    }

    pub async fn team(&self, id: &str) -> Value {
        self.get(&format!("/v1/teams/{id}")).await.ok()
    }

    pub async fn all(&self, path: &str, limit: usize) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let joint = if path.contains('?') { '&' } else { '?' };
            let page = self.get(&format!("{path}{joint}limit={limit}&cursor={after}")).await;
            cursor = page.json["next"].as_str().map(str::to_owned);
            items.extend(page.items());
        }
        items
    }

    pub async fn events(&self, id: &str, kind: &str) -> Vec<Value> {
        let events = self.all(&format!("/v1/teams/{id}/events"), 1000).await;
        events.into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// Of the team's changes, newest first.
    pub async fn outcomes(&self, id: &str) -> Vec<Value> {
        self.events(id, "change").await.into_iter().map(|mut change| change["outcome"].take()).collect()
    }

    pub async fn webhook(&self, path: &str, body: String) -> Answer {
        self.send(Request::post(format!("/webhooks/{path}")).body(body).unwrap()).await
    }

    pub async fn deliver(&self, endpoint: &str, items: impl IntoIterator<Item = Value>) {
        let body = json!({"value": Vec::from_iter(items)}).to_string();
        assert_eq!(self.webhook(endpoint, body).await.status, 202);
    }

    pub fn item(&self, id: &str, change_type: &str) -> Value {
        team_notification(id, change_type, &self.client_state)
    }

    pub async fn notify(&self, id: &str) {
        self.deliver("teams", [self.item(id, "updated")]).await;
    }

    pub async fn notify_of_app(&self, id: &str) {
        self.deliver("apps", [app_notification(id, FORBIDDEN, "created", &self.client_state)]).await;
    }

    pub fn keeps_policy(&self, id: &str) -> bool {
        keeps_policy(&self.graph.team(id).unwrap())
    }

    pub fn calls(&self, id: &str, operation: Operation) -> Vec<Call> {
        let mut calls = self.graph.calls();
        calls.retain(|call| call.team.as_deref() == Some(id) && call.operation == operation);
        calls
    }

    /// The messages queued after the first `earlier`, numbered from 0.
    pub fn batch_since(&self, earlier: usize) -> Batch {
        let records = self.queues.sent().into_iter().skip(earlier).enumerate().map(|(place, sent)| Record {
            id: place.to_string(),
            body: sent.message.body,
            group: sent.message.group,
            sent_at: sent.at,
            first_received_at: self.now(),
            receive_count: 1,
            receipt: String::new(),
        });
        Batch { records: records.collect(), deadline: self.now() + Duration::from_secs(60) }
    }

    /// Another running copy of a function, which shares only the table and the queues with the stack's.
    pub fn function(platform: Platform) -> Teams {
        let config = Config {
            graph_url: "https://graph.invalid".into(),
            login_url: "https://graph.invalid".into(),
            tenant_id: TENANT_ID.into(),
            client_id: "app".into(),
            public_url: Some(Options::default().public_url),
            ..Config::default()
        };
        Teams::new(platform, config)
    }

    /// Every such call for this team meets the fault, until the fake is healed.
    pub fn fail(&self, id: &str, operation: Operation, fault: Fault) {
        let id = Some(id.to_owned());
        self.graph.fail(move |call| (call.team == id && call.operation == operation).then_some(fault));
    }
}

impl Deref for Tenant {
    type Target = TestApp;

    fn deref(&self) -> &TestApp {
        &self.app
    }
}
