//! The fake Graph on a socket, with teams that keep the policy.

use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tasan_fake_graph::{FakeGraph, FakeTeam, team_id, team_notification};
use tasan_local::Options;
use tasan_platform::{
    Clock, InProcess, Queue,
    table::{Expect, Key, Write},
};
use tasan_teams::{model::Brake, store::Entry};

use super::{Server, population::DAY, site::Site, wait_until};

pub const QUEUES: [Queue; 2] = [Queue::Teams, Queue::TeamsWake];
pub const GRAPH_RATE: u32 = 30;

pub fn policy() -> Value {
    let apps = json!({"required": [FakeTeam::HELPDESK], "forbidden": [FakeTeam::MEME_MAKER]});
    json!({"mode": "enforce", "rules": [{"name": "baseline", "apps": apps}]})
}

pub fn compliant(number: usize) -> FakeTeam {
    FakeTeam::named(format!("Project {number}")).with_apps(&[FakeTeam::HELPDESK, FakeTeam::PLANNER])
}

/// About 470 bytes.
pub fn webhook(team: usize, client_state: &str) -> Value {
    json!({"value": [team_notification(&team_id(team), "updated", client_state)]})
}

pub struct Tenant {
    pub graph: FakeGraph,
    pub server: Server,
    rate: u32,
}

impl Tenant {
    /// A `rate` of 0 is no limit.
    pub fn start(clock: &Clock, teams: usize, rate: u32) -> Result<Self> {
        let graph =
            FakeGraph::new(clock.clone(), tasan_fake_graph::Options { rate, notify: false, ..Default::default() });
        graph.populate(teams, compliant);
        Ok(Self { server: Server::apart(graph.router())?, graph, rate })
    }

    pub fn options(&self) -> Options {
        let url = Some(self.server.url.clone());
        Options { graph_url: url.clone(), login_url: url, graph_rate: self.rate, ..Options::default() }
    }
}

pub async fn is_synced(site: &Site) -> Result<bool> {
    Ok(site.is_empty(&QUEUES).await? && !site.get("/v1/teams/status").await?["sync"]["finished_at"].is_null())
}

/// Saves the policy, and waits for the subscriptions and the sync that follow from it.
pub async fn apply_policy(site: &Site, tenant: &Tenant) -> Result<()> {
    tenant.graph.connect(Arc::new(InProcess(site.stack.router.clone())));
    site.call(Method::PUT, "/v1/teams/policy", policy()).await?;
    wait_until("the sync ends", async || is_synced(site).await).await
}

/// A notification and the change that it led to, `a_day` times a day. The journal has no way in but the table.
pub async fn add_history(site: &Site, team: &str, a_day: usize, days: i32) -> Result<()> {
    const DAYS_OF_NOTIFICATIONS: i32 = 30;
    let (now, a_day) = (site.stack.platform.clock.now(), i32::try_from(a_day)?);
    let mut writes = Vec::new();
    let mut add = |at: Timestamp, id: &str, entry: Value| {
        let key = Key::new(format!("team#{team}"), format!("log#{:016}#{id}", at.as_microsecond()));
        serde_json::from_value::<Entry>(entry).map(|entry| writes.push(Write::put(key, &entry, Expect::Anything)))
    };
    for place in 0..a_day * days {
        let at = now - DAY / a_day * place;
        let [notification, change] = ["n", "c"].map(|kind| format!("{kind}{place:031}"));
        let removal = json!({
            "id": change, "at": at, "team": team, "team_name": "Project", "action": "remove_app",
            "subject": FakeTeam::MEME_MAKER, "before": true, "after": false, "rule": "baseline", "policy_version": 1,
            "policy_saved_by": "admin", "trigger": "notification", "outcome": "applied", "request_id": team,
        });
        add(at, &change, json!({ "change": removal }))?;
        if place < a_day * DAYS_OF_NOTIFICATIONS {
            let resource = format!("teams('{team}')");
            let received = json!({"id": notification, "at": at, "change_type": "updated", "resource": resource});
            add(at, &notification, json!({"notifications": [received]}))?;
        }
    }
    site.stack.platform.table.write_all(writes).await?;
    for list in ["changes".into(), format!("{team}/events")] {
        let newest = site.get(&format!("/v1/teams/{list}?limit=2")).await?;
        ensure!(newest.to_string().contains(team), "the journal is not read in {list}");
    }
    Ok(())
}

pub async fn engage_brake(site: &Site) -> Result<()> {
    let mut brake = Brake::default();
    brake.engaged_at = Some(site.stack.platform.clock.now());
    let write = Write::put(Key::new("teams-control", "brake"), &brake, Expect::Anything);
    Ok(site.stack.platform.table.write(write).await.map(drop)?)
}
