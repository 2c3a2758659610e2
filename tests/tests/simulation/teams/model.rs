//! What a policy means, written apart from the planner.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_fake_graph::FakeTeam;

pub const APPS: [&str; 3] = ["com.example.a", "com.example.b", FakeTeam::HELPDESK];
pub const SETTINGS: [&str; 2] = ["funSettings.allowGiphy", "memberSettings.allowDeleteChannels"];

/// Apps and settings alike are subjects that are on or off.
pub fn subjects() -> impl Iterator<Item = &'static str> {
    APPS.into_iter().chain(SETTINGS)
}

fn setting(subject: &str) -> Option<(&str, &str)> {
    subject.split_once('.').filter(|_| SETTINGS.contains(&subject))
}

pub fn is_on(team: &FakeTeam, subject: &str) -> bool {
    setting(subject).map_or(team.apps.contains(subject), |(group, name)| team.settings[group][name] == true)
}

pub fn switch(team: &mut FakeTeam, subject: &str, on: bool) {
    match setting(subject) {
        Some((group, name)) => team.settings[group][name] = json!(on),
        None if on => team.apps.extend([subject.to_owned()]),
        None => team.apps.retain(|app| app != subject),
    }
}

#[derive(Clone, Debug)]
pub enum Scope {
    Everyone,
    Projects,
    Only(String),
    Except(String),
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub enforced: bool,
    pub scope: Scope,
    pub wants: BTreeMap<&'static str, bool>,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub rules: Vec<Rule>,
    /// The end of each, by team and subject.
    pub exceptions: BTreeMap<(String, &'static str), Timestamp>,
}

impl Policy {
    /// Enforces these wishes in every team.
    pub fn wanting(wants: impl Into<BTreeMap<&'static str, bool>>) -> Self {
        Self { rules: vec![Rule { enforced: true, scope: Scope::Everyone, wants: wants.into() }], ..Self::default() }
    }

    pub fn random(rng: &mut Rng, teams: &[String], now: Timestamp) -> Self {
        let rule = |rng: &mut Rng| {
            let team = teams[rng.usize(..teams.len())].clone();
            let scopes =
                [Scope::Everyone, Scope::Everyone, Scope::Projects, Scope::Only(team.clone()), Scope::Except(team)];
            let wants = subjects().filter_map(|subject| rng.bool().then_some((subject, rng.bool()))).collect();
            Rule { enforced: rng.u8(..4) > 0, scope: scopes[rng.usize(..scopes.len())].clone(), wants }
        };
        let rules = (0..rng.usize(1..4)).map(|_| rule(rng)).collect();
        let exceptions = (0..rng.usize(..6)).map(|_| {
            let (team, subject) = (rng.choice(teams).unwrap(), rng.choice(Vec::from_iter(subjects())).unwrap());
            let lasts =
                if rng.u8(..4) == 0 { Duration::from_hours(1000) } else { Duration::from_secs(rng.u64(..1200)) };
            ((team.clone(), subject), now + lasts)
        });
        Self { rules, exceptions: exceptions.collect() }
    }

    pub fn document(&self, removal_limit: usize) -> Value {
        let rules = self.rules.iter().enumerate().map(|(place, rule)| {
            let apps = |on| APPS.into_iter().filter(|app| rule.wants.get(app) == Some(&on)).collect::<Vec<_>>();
            let mut document = json!({
                "name": format!("rule {place}"),
                "mode": if rule.enforced { "enforce" } else { "report" },
                "apps": {"required": apps(true), "forbidden": apps(false)},
                "match": match &rule.scope {
                    Scope::Everyone => json!({}),
                    Scope::Projects => json!({"name": "Project *"}),
                    Scope::Only(id) => json!({"ids": [id]}),
                    Scope::Except(id) => json!({"except": [id]}),
                },
            });
            for ((group, name), on) in rule.wants.iter().filter_map(|(subject, on)| Some((setting(subject)?, on))) {
                document["settings"][group][name] = json!(on);
            }
            document
        });
        let exceptions = self.exceptions.iter().map(
            |((team, subject), until)| json!({"team": team, "subject": subject, "until": until, "reason": "agreed"}),
        );
        let (rules, exceptions) = (Vec::from_iter(rules), Vec::from_iter(exceptions));
        json!({"rules": rules, "exceptions": exceptions, "max_removals_per_hour": removal_limit})
    }

    pub fn excuses(&self, id: &str, subject: &str, at: Timestamp) -> bool {
        self.exceptions.iter().any(|((team, excused), until)| team == id && *excused == subject && at < *until)
    }

    pub fn rules_for(&self, id: &str, team: &FakeTeam) -> Vec<&Rule> {
        let holds = |rule: &&Rule| match &rule.scope {
            Scope::Everyone => true,
            Scope::Projects => team.name.starts_with("Project "),
            Scope::Only(only) => only == id,
            Scope::Except(excepted) => excepted != id,
        };
        self.rules.iter().filter(|_| !team.archived).filter(holds).collect()
    }

    /// Whether the subject should be on, and whether that is enforced.
    pub fn wish(&self, id: &str, team: &FakeTeam, subject: &str) -> Option<(bool, bool)> {
        let wishes =
            self.rules_for(id, team).into_iter().filter_map(|rule| Some((*rule.wants.get(subject)?, rule.enforced)));
        // Of equals, the last is taken.
        wishes.max_by_key(|(_, enforced)| *enforced)
    }
}
