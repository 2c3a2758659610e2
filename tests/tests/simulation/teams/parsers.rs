//! The two parsers of the Teams half, on seeded and mangled input.

use fastrand::Rng;
use serde_json::{Value, json};
use tasan_fake_graph::{installation_id, team_id};
use tasan_platform::http::parse_json;
use tasan_teams::{
    model::{Finding, Snapshot},
    planner::{self, Action},
    policy::Policy,
    resource::{Subject, subject},
};

use super::model;

const PIECES: [&str; 16] = [
    "teams",
    "Groups",
    "appCatalogs",
    "installations",
    "('",
    "')",
    "/",
    "..",
    "%2F",
    "?",
    "##",
    "=",
    "é",
    "\0",
    "'",
    "-",
];

fn mangle(rng: &mut Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..rng.u8(1..4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..3));
        text.replace_range(start..end, if rng.bool() { PIECES[rng.usize(..PIECES.len())] } else { "" });
    }
    text
}

#[test]
fn a_mangled_resource_gives_a_guid_that_it_holds_or_no_team() {
    let mut rng = Rng::with_seed(1);
    let (mut with_team, mut without) = (0, 0);
    for number in 0..20_000 {
        let id = team_id(number);
        let installation = format!("appCatalogs/teamsApps('a')/installations('{}')", installation_id(&id, "a.b"));
        let forms = [format!("teams('{id}')/members('m')"), format!("/Groups/{}", id.to_uppercase()), installation];
        let form = &forms[number % forms.len()];
        assert!(matches!(subject(form), Subject::Team(team) | Subject::PartOf(team) if team.as_str() == id), "{form}");

        let resource = mangle(&mut rng, form);
        let (Subject::Team(team) | Subject::PartOf(team)) = subject(&resource) else {
            without += 1;
            continue;
        };
        with_team += 1;
        let groups: Vec<_> =
            team.as_str().split('-').map(|group| u64::from_str_radix(group, 16).map(|_| group.len())).collect();
        assert_eq!(groups, [8, 4, 4, 4, 12].map(Ok), "{resource:?}");
        assert!(
            resource.starts_with("app")
                || resource.starts_with("/app")
                || resource.to_lowercase().contains(team.as_str()),
            "{resource:?}"
        );
    }
    assert!(with_team > 1000 && without > 1000);
}

/// Replaces, drops or renames one value somewhere inside.
fn mutate(rng: &mut Rng, value: &mut Value) {
    let deeper = rng.u8(..8) > 0;
    match value {
        Value::Object(fields) if deeper && !fields.is_empty() => {
            let name = fields.keys().nth(rng.usize(..fields.len())).unwrap().clone();
            let mut field = fields.remove(&name).unwrap();
            match rng.u8(..10) {
                0 => {}
                1 => drop(fields.insert(mangle(rng, &name), field)),
                _ => {
                    mutate(rng, &mut field);
                    fields.insert(name, field);
                }
            }
        }
        Value::Array(items) if deeper && !items.is_empty() => {
            let place = rng.usize(..items.len());
            mutate(rng, &mut items[place]);
        }
        Value::String(text) if deeper => *text = mangle(rng, text),
        _ => {
            let odd = [
                json!(null),
                json!(true),
                json!(-1),
                json!(1e300),
                json!(""),
                json!([]),
                json!({}),
                json!("*".repeat(300)),
            ];
            *value = odd[rng.usize(..odd.len())].clone();
        }
    }
}

#[test]
fn a_mangled_policy_is_refused_with_a_place_or_is_stored_faithfully_and_converges() {
    let mut rng = Rng::with_seed(2);
    let (id, mut accepted) = (team_id(0), 0);
    let settings = serde_json::from_value(tasan_fake_graph::FakeTeam::default().settings).unwrap();
    let team = Snapshot {
        name: "Project X".into(),
        settings,
        apps: [model::APPS[0].parse().unwrap()].into(),
        ..Snapshot::default()
    };
    for _ in 0..4000 {
        let mut document =
            model::Policy::random(&mut rng, std::slice::from_ref(&id), jiff::Timestamp::UNIX_EPOCH).document(200);
        mutate(&mut rng, &mut document);
        let policy = parse_json::<Policy>(document.to_string().as_bytes()).map_err(|problem| problem.detail);
        let policy = match policy
            .and_then(|policy| policy.check().map(|()| policy).map_err(|mistake| mistake.to_string()))
        {
            Ok(policy) => policy,
            Err(refusal) => {
                assert!(refusal.split_once(": ").is_some_and(|(_, cause)| !cause.is_empty()), "{document}: {refusal}");
                continue;
            }
        };
        accepted += 1;
        assert_eq!(parse_json::<Policy>(&serde_json::to_vec(&policy).unwrap()).unwrap(), policy, "{document}");
        let (id, mut team) = (id.parse().unwrap(), team.clone());
        let steps = |team: &Snapshot| {
            let mut findings = planner::plan(&policy, &id, team, jiff::Timestamp::UNIX_EPOCH).findings;
            findings.retain(Finding::is_written);
            planner::steps(&policy, &findings)
        };
        for step in steps(&team) {
            match step.action {
                Action::Patch(groups) => {
                    groups.into_iter().for_each(|(name, group)| team.settings.entry(name).or_default().extend(group));
                }
                Action::Remove(app) => team.apps.retain(|other| *other != app),
                Action::Install(app, _) => team.apps.extend([app]),
            }
        }
        assert_eq!(steps(&team), [], "{document}");
    }
    assert!((400..3600).contains(&accepted), "{accepted}");
}
