//! A tenant whose users, admin and Graph misbehave, and the ledger of what they did.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use fastrand::Rng;
use http::Request;
use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, Fault, Operation, team_id, team_notification};
use tasan_tests::TestApp;

use super::model::{APPS, Policy, subjects, switch};

/// A notification that was answered with 202.
pub struct Accepted {
    pub team: String,
    pub resource: String,
    pub sent: Timestamp,
    pub answered: Timestamp,
}

/// A policy, from when it was first sent and when it was confirmed.
pub struct Saved {
    pub policy: Policy,
    pub version: u64,
    pub sent: Timestamp,
    pub confirmed: Timestamp,
}

/// The API said that a team was compliant.
#[derive(Debug)]
pub struct Assurance {
    pub team: String,
    /// The place of the policy in force, in the ledger.
    pub policy: usize,
    pub asked: Timestamp,
    pub answered: Timestamp,
}

pub struct World {
    pub app: TestApp,
    pub rng: Rng,
    /// The first is spared by every fault of Graph's that names a team.
    pub teams: Vec<String>,
    pub removal_limit: usize,
    pub policies: Vec<Saved>,
    /// The versions whose undo was asked for, and when.
    pub undos: Vec<(u64, Timestamp)>,
    pub assurances: Vec<Assurance>,
    pub accepted: Vec<Accepted>,
    /// Each team just before and after each change by its users.
    pub history: BTreeMap<String, Vec<(Timestamp, FakeTeam)>>,
    /// Teams that only a sync can be expected to put right, since they were changed unannounced.
    pub unannounced: BTreeSet<String>,
}

fn random_team(rng: &mut Rng) -> FakeTeam {
    let mut team = FakeTeam::named(if rng.bool() { "Project X" } else { "Sales" });
    subjects().for_each(|subject| switch(&mut team, subject, rng.bool()));
    team
}

impl World {
    pub fn new(app: TestApp, mut rng: Rng, teams: usize) -> Self {
        let teams: Vec<_> = (0..teams).map(|_| random_team(&mut rng)).collect();
        let teams = app.graph.populate(teams.len(), |number| teams[number].clone());
        app.graph.configure(|graph| {
            graph.latency = Duration::from_millis(rng.u64(20..300));
            graph.page_size = rng.usize(2..8);
        });
        let removal_limit = if rng.u8(..4) == 0 { 2 } else { 200 };
        let policies = vec![Saved { policy: Policy::default(), version: 0, sent: app.now(), confirmed: app.now() }];
        Self {
            app,
            rng,
            teams,
            removal_limit,
            policies,
            undos: Vec::new(),
            assurances: Vec::new(),
            accepted: Vec::new(),
            history: BTreeMap::new(),
            unannounced: BTreeSet::new(),
        }
    }

    /// Graph fails this share of calls, in every way that it is known to. With `tenant_wide`, not only for teams.
    pub fn trouble_graph(&mut self, share: f64, tenant_wide: bool) {
        let (mut rng, spared) = (self.rng.fork(), self.teams[0].clone());
        let broken = self.teams[1].clone();
        let always = self.rng.choice([None, Some(Fault::Hang), Some(Fault::Status(500))]).flatten();
        self.app.graph.fail(move |call| {
            if call.team.as_ref().map_or(!tenant_wide, |team| *team == spared) {
                return None;
            }
            if always.is_some() && call.team.as_ref() == Some(&broken) {
                return always;
            }
            if rng.f64() >= share {
                return None;
            }
            let passing = [500, 502, 503, 504].map(Fault::Status).into_iter().chain([
                Fault::Throttle(2.128),
                Fault::Throttle(40.0),
                Fault::DoneBut(504),
                Fault::Hang,
                Fault::Slow(Duration::from_secs(3)),
            ]);
            let misleading =
                [400, 403, 404, 409, 412].map(Fault::Status).into_iter().chain([Fault::Ignore, Fault::Garbage]);
            if rng.u8(..5) > 0 || call.operation == Operation::Unsubscribe || call.operation == Operation::Renew {
                return rng.choice(passing.collect::<Vec<_>>());
            }
            rng.choice(misleading.collect::<Vec<_>>())
        });
    }

    /// One thing that a user, or with `disturbances` also the admin or Microsoft, might do.
    pub async fn act(&mut self, disturbances: bool) {
        let id = self.teams[self.rng.usize(..self.teams.len())].clone();
        let (subject, on) = (self.rng.choice(subjects().collect::<Vec<_>>()).unwrap(), self.rng.bool());
        let app = APPS[self.rng.usize(..APPS.len())];
        match self.rng.u8(..if disturbances { 32 } else { 24 }) {
            0..6 => self.change(&id, true, |team| switch(team, subject, on)),
            6..14 => {
                self.change(&id, false, |team| switch(team, subject, on));
                self.notify(&id).await;
            }
            14..17 => self.burst(&id).await,
            17 => self.change(&id, false, |team| switch(team, subject, on)),
            18 => self.change(&id, true, |team| team.name = if on { "Project Y" } else { "Support" }.into()),
            19 => self.change(&id, true, |team| team.archived = !team.archived),
            20 => self.change(&id, false, |team| team.pinned.extend([(app.into(), if on { 403 } else { 412 })])),
            21 => self.change(&id, false, |team| team.owners = u32::from(on)),
            22 if id != self.teams[0] => {
                self.change(&id, true, |_| {});
                self.app.graph.delete(&id);
            }
            22 | 23 => {
                let (id, team) = (team_id(self.teams.len()), random_team(&mut self.rng));
                self.app.graph.create(&id, team);
                self.teams.push(id);
            }
            24 | 25 => {
                self.save_any_policy().await;
            }
            26 => {
                self.insist(
                    "POST",
                    if on { "/v1/teams/sync".into() } else { format!("/v1/teams/{id}/sync") },
                    json!({}),
                )
                .await;
            }
            27 => self.app.graph.announce_lifecycle(if on { "reauthorizationRequired" } else { "missed" }),
            28 => self.app.graph.drop_subscriptions(),
            29 => self.app.graph.revoke_tokens(),
            _ => {
                self.save_any_policy().await;
                let version = self.rng.u64(1..=self.in_force().version);
                if version < self.in_force().version {
                    self.undo(version).await;
                }
            }
        }
    }

    pub fn change(&mut self, id: &str, announced: bool, change: impl FnOnce(&mut FakeTeam)) {
        let (graph, now) = (&self.app.graph, self.app.now());
        let history = self.history.entry(id.to_owned()).or_default();
        history.extend(graph.team(id).map(|team| (now, team)));
        if announced {
            graph.change(id, change);
        } else {
            graph.change_quietly(id, change);
            self.unannounced.insert(id.to_owned());
        }
        history.extend(graph.team(id).map(|team| (now, team)));
    }

    async fn burst(&mut self, id: &str) {
        for _ in 0..self.rng.u8(3..12) {
            let (subject, on) = (self.rng.choice(subjects().collect::<Vec<_>>()).unwrap(), self.rng.bool());
            self.change(id, false, |team| switch(team, subject, on));
            self.notify(id).await;
            self.app.advance(Duration::from_millis(self.rng.u64(..400))).await;
        }
    }

    /// Sends a notification that can be told from all others, again and again until it is accepted, as Graph does.
    pub async fn notify(&mut self, id: &str) {
        let resource = format!("teams('{id}')/members('{}')", self.accepted.len());
        let mut item = team_notification(id, "updated", &self.app.client_state);
        item["resource"] = json!(resource);
        let endpoint = if self.rng.bool() { "/webhooks/teams" } else { "/webhooks/apps" };
        // Two that arrive in the same microsecond have no order.
        self.app.advance(Duration::from_millis(1)).await;
        self.unannounced.remove(id);
        loop {
            let (request, sent) = (Request::post(endpoint).body(json!({"value": [item]}).to_string()), self.app.now());
            match self.app.send(request.unwrap()).await.status {
                202 => {
                    return self.accepted.push(Accepted { team: id.into(), resource, sent, answered: self.app.now() });
                }
                status => assert!(status >= 500, "Graph would not repeat a notification that got {status}"),
            }
            self.app.advance(Duration::from_secs(1)).await;
        }
    }

    pub async fn save(&mut self, policy: Policy) {
        let sent = self.app.now();
        let saved = self.insist("PUT", "/v1/teams/policy".into(), policy.document(self.removal_limit)).await;
        self.policies.push(Saved {
            policy,
            version: saved["version"].as_u64().unwrap(),
            sent,
            confirmed: self.app.now(),
        });
    }

    pub async fn save_any_policy(&mut self) {
        let policy = Policy::random(&mut self.rng, &self.teams, self.app.now());
        self.save(policy).await;
    }

    pub fn in_force(&self) -> &Saved {
        self.policies.last().unwrap()
    }

    pub async fn undo(&mut self, version: u64) {
        self.undos.push((version, self.app.now()));
        self.insist("POST", format!("/v1/teams/policy/versions/{version}/undo"), json!({})).await;
    }

    /// Asks about one team, and notes it if that is said to be compliant.
    pub async fn ask_about(&mut self, id: &str) {
        let asked = self.app.now();
        if self.app.get(&format!("/v1/teams/{id}")).await.json["status"] == "compliant" {
            let (team, policy) = (id.to_owned(), self.policies.len() - 1);
            self.assurances.push(Assurance { team, policy, asked, answered: self.app.now() });
        }
    }

    pub async fn insist(&self, method: &str, path: String, body: Value) -> Value {
        loop {
            let answer = self.app.request(method, &path, &[], Some(body.clone())).await;
            if answer.status < 500 {
                return answer.ok();
            }
            self.app.advance(Duration::from_secs(1)).await;
        }
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = self.app.get(&format!("{path}?limit=1000&cursor={after}")).await;
            cursor = page.json["next"].as_str().map(str::to_owned);
            items.extend(page.items());
        }
        items
    }
}
