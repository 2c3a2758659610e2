//! The policy's versions: the list, the difference between two, and going back to one.

use anyhow::Result;
use reqwest::{Method, header::IF_MATCH};
use serde::Serialize;
use serde_json::{Value, json};
use tasan_teams::policy::Policy;

use super::show::{self, AppNames};
use crate::{
    client::Client,
    terminal::{self, plain, time, word},
};

const POLICY: [&str; 3] = ["v1", "teams", "policy"];

/// Without a number, the one in force.
pub async fn fetch(client: &Client, version: Option<u64>) -> Result<Policy> {
    match version {
        Some(version) => client.get(&[&POLICY[..], &["versions", &version.to_string()]].concat(), &[]).await,
        None => client.get(&POLICY, &[]).await,
    }
}

/// With `replacing`, only if that version is still in force.
pub async fn save(client: &Client, policy: &Policy, replacing: Option<u64>) -> Result<u64> {
    let mut request = client.request(Method::PUT, &POLICY).json(policy);
    if let Some(version) = replacing {
        request = request.header(IF_MATCH, format!("\"{version}\""));
    }
    let saved: Policy = client.send(request).await?;
    eprintln!("Policy version {} is in force.", saved.version);
    Ok(saved.version)
}

pub async fn roll_back(client: &Client, version: u64) -> Result<()> {
    let (current, old) = futures::try_join!(fetch(client, None), fetch(client, Some(version)))?;
    eprintln!("{}\n", Difference::between(&current, &old, &show::app_names(client).await?).render());
    if save(client, &old, Some(current.version)).await? != current.version {
        let replaced = current.version;
        eprintln!(
            "What version {replaced} changed in teams stays; `tasan teams undo --version {replaced}` reverses it."
        );
    }
    Ok(())
}

pub async fn print_all(client: &Client, json: bool) -> Result<()> {
    let versions: Vec<Policy> = client.list(&[&POLICY[..], &["versions"]].concat(), &[]).await?;
    let row = |policy: &Policy| {
        let rules = format!("{} of {}", policy.enforced_rules().count(), policy.rules.len());
        let saved_at = policy.saved_at.map(time).unwrap_or_default();
        [policy.version.to_string(), saved_at, word(&policy.saved_by), rules, policy.exceptions.len().to_string()]
    };
    terminal::print(json, &versions, || match versions.len() {
        0 => "No policy has been saved.".into(),
        _ => terminal::table(["VERSION", "SAVED", "BY", "RULES ENFORCED", "EXCEPTIONS"], versions.iter().map(row)),
    })
}

pub async fn print_difference(client: &Client, from: u64, to: Option<u64>, json: bool) -> Result<()> {
    let (from, to) = futures::try_join!(fetch(client, Some(from)), fetch(client, to))?;
    let difference = Difference::between(&from, &to, &show::app_names(client).await?);
    terminal::print(json, &difference, || difference.render())
}

#[derive(Serialize)]
struct Difference {
    from: u64,
    to: u64,
    removed: Vec<String>,
    added: Vec<String>,
}

impl Difference {
    fn between(from: &Policy, to: &Policy, names: &AppNames) -> Self {
        let (before, after) = (statements(from, to, names), statements(to, from, names));
        let only_in = |one: &[String], other: &[String]| {
            let other: std::collections::BTreeSet<_> = other.iter().collect();
            one.iter().filter(|line| !other.contains(line)).cloned().collect()
        };
        Self { from: from.version, to: to.version, removed: only_in(&before, &after), added: only_in(&after, &before) }
    }

    fn render(&self) -> String {
        let Self { from, to, removed, added } = self;
        if removed.is_empty() && added.is_empty() {
            return format!("Versions {from} and {to} say the same.");
        }
        let lines = removed.iter().map(|line| ('-', line)).chain(added.iter().map(|line| ('+', line)));
        let lines: String = lines.map(|(sign, line)| format!("\n{sign} {}", plain(line))).collect();
        format!("From version {from} to version {to}:{lines}")
    }
}

/// All that a policy says, one fact to a line. A later rule overrides an earlier one, so the order of the rules that
/// it shares with `other` is a fact too.
fn statements(policy: &Policy, other: &Policy, names: &AppNames) -> Vec<String> {
    let mut lines = vec![format!("mode = {}", word(policy.mode))];
    lines.extend(policy.notify.as_ref().map(|user| format!("notify = {user}")));
    lines.push(format!("max_removals_per_hour = {}", policy.removal_limit()));
    for rule in &policy.rules {
        let mut fields = json!(rule);
        fields["name"].take();
        // An empty list of ids matches no team, and so says something.
        if fields["match"]["ids"] == json!([]) {
            fields["match"]["ids"] = "none".into();
        }
        lines.push(format!("rule \"{}\"", rule.name));
        for (name, value) in fields.as_object().into_iter().flatten() {
            flatten(format!("rule \"{}\": {name}", rule.name), value, names, &mut lines);
        }
    }
    let shared = policy.rules.iter().filter(|rule| other.rules.iter().any(|it| it.name == rule.name));
    lines.push(format!("order of rules: {}", shared.map(|rule| &*rule.name).collect::<Vec<_>>().join(", ")));
    lines.extend(policy.exceptions.iter().map(|it| {
        let subject = show::app(&it.subject, &None, names);
        format!("exception: {subject} in {} until {}: {}", it.team, it.until, it.reason)
    }));
    lines
}

fn flatten(path: String, value: &Value, names: &AppNames, lines: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| flatten(format!("{path}.{name}"), field, names, lines));
        }
        Value::Array(items) => {
            lines.extend(items.iter().map(|item| format!("{path} has {}", show::app(&word(item), &None, names))));
        }
        _ => lines.push(format!("{path} = {}", word(value))),
    }
}

#[test]
fn a_difference_has_each_fact_that_changed_and_no_other() {
    let (one, two) = ("{ name = 'one', apps.forbidden = ['a.a', 'a.b'] }", "{ name = 'two', min_owners = 2 }");
    let policy = |rules: &str| super::parse_toml(&format!("rules = [{rules}]")).unwrap();
    let cases = [
        (format!("{}, {two}", one.replace("'a.a', 'a.b'", "'a.b', 'a.a'")), "Versions 0 and 0 say the same."),
        (format!("{}, {two}", one.replace(", 'a.b'", "")), "- rule \"one\": apps.forbidden has a.b"),
        (format!("{one}, {}", two.replace('2', "2, match.ids = []")), "+ rule \"two\": match.ids = none"),
        (format!("{two}, {one}"), "- order of rules: one, two\n+ order of rules: two, one"),
        (one.into(), "- rule \"two\"\n- rule \"two\": min_owners = 2"),
    ];
    for (rules, expected) in cases {
        let text = Difference::between(&policy(&format!("{one}, {two}")), &policy(&rules), &AppNames::new()).render();
        assert_eq!(text.trim_start_matches("From version 0 to version 0:\n"), expected);
    }
}
