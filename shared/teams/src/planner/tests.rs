use serde_json::{Value, json};

use super::*;
use crate::model::Change;

const TEAM: &str = "9e3779b1-7ea3-4000-8000-000000000000";
const NOW: &str = "2027-03-01T09:00:00Z";

fn team() -> Snapshot {
    let team = json!({
        "name": "Project X", "visibility": "Private", "archived": false, "owners": 1, "guests": 2, "apps": ["app.a"],
        "settings": {
            "funSettings": {"allowGiphy": true, "giphyContentRating": "Moderate"},
            "discoverySettings": {"showInTeamsSearchAndSuggestions": true},
        },
    });
    serde_json::from_value(team).unwrap()
}

/// Enforced unless a rule says otherwise.
fn policy(mut rules: Value, exceptions: Value) -> Policy {
    for (place, rule) in rules.as_array_mut().unwrap().iter_mut().enumerate() {
        rule["name"] = json!(place.to_string());
    }
    let policy: Policy =
        serde_json::from_value(json!({"mode": "enforce", "rules": rules, "exceptions": exceptions})).unwrap();
    policy.check().map(|()| policy).unwrap()
}

/// Each finding as its subject and what is done about it.
fn outcome(policy: &Policy, team: &Snapshot) -> String {
    let findings = plan(policy, &TEAM.parse().unwrap(), team, NOW.parse().unwrap()).findings;
    let describe = |finding: &Finding| match finding {
        _ if finding.is_written() => format!("write {}", finding.subject),
        Finding { excused: Some(_), .. } => format!("excuse {}", finding.subject),
        Finding { blocked: Some(_), .. } => format!("block {}", finding.subject),
        _ => format!("report {}", finding.subject),
    };
    findings.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_kind_of_rule_finds_its_differences() {
    let fun = |name: &str, value: Value| json!([{"settings": {"funSettings": {name: value}}}]);
    let forbid = |selector: Value| json!([{"match": selector, "apps": {"forbidden": ["app.a"]}}]);
    let (ban, need) = (json!({"forbidden": ["app.a"]}), json!({"required": ["app.a"]}));
    let cases = [
        (fun("allowGiphy", json!(true)), ""),
        (fun("allowGiphy", json!(false)), "write funSettings.allowGiphy"),
        (fun("giphyContentRating", json!("MODERATE")), ""),
        (fun("allowCustomMemes", json!(false)), "block funSettings.allowCustomMemes"),
        (
            json!([{"settings": {"discoverySettings": {"showInTeamsSearchAndSuggestions": false}}}]),
            "report discoverySettings.showInTeamsSearchAndSuggestions",
        ),
        (json!([{"apps": {"required": ["APP.A", "app.b"], "forbidden": ["app.c"]}}]), "write app.b"),
        (json!([{"min_owners": 1, "max_guests": 2}]), ""),
        (json!([{"min_owners": 2, "max_guests": 1}]), "report owners, report guests"),
        (json!([{"max_guests": 0}, {"max_guests": 5}]), ""),
        (forbid(json!({"name": "project\u{a0} *", "visibility": "PRIVATE"})), "write app.a"),
        (forbid(json!({"name": "Project"})), ""),
        (forbid(json!({"visibility": "public"})), ""),
        (forbid(json!({"ids": []})), ""),
        (forbid(json!({"ids": [TEAM], "except": [TEAM]})), ""),
        (json!([{"apps": ban}, {"apps": need}]), ""),
        (json!([{"apps": ban}, {"apps": need, "mode": "report"}]), "write app.a"),
        (json!([{"apps": need, "mode": "Report"}, {"apps": ban, "mode": "REPORT"}]), "report app.a"),
    ];
    for (rules, expected) in cases {
        assert_eq!(outcome(&policy(rules.clone(), json!([])), &team()), expected, "{rules}");
    }
}

#[test]
fn what_was_not_seen_is_never_taken_to_be_in_order() {
    let policy = policy(json!([{"min_owners": 1, "max_guests": 9, "apps": {"forbidden": ["app.a"]}}]), json!([]));
    let uncounted = Snapshot { owners: None, guests: None, apps: [].into(), ..team() };
    assert_eq!(outcome(&policy, &uncounted), "report owners, report guests");
    assert_eq!(outcome(&Policy { is_partly_unknown: true, ..policy }, &team()), "report app.a");
}

#[test]
fn an_exception_covers_one_subject_of_one_team_until_its_end() {
    let rules = json!([{"apps": {"forbidden": ["app.a"], "required": ["app.b"]}}]);
    let cases = [
        (TEAM, "APP.A", "2027-03-01T09:00:01Z", "excuse app.a, write app.b"),
        (TEAM, "app.a", NOW, "write app.a, write app.b"),
        ("00000000-7ea3-4000-8000-000000000000", "app.a", "2030-01-01T00:00:00Z", "write app.a, write app.b"),
    ];
    for (team_id, subject, until, expected) in cases {
        let exceptions = json!([{"team": team_id, "subject": subject, "until": until, "reason": "audit"}]);
        assert_eq!(outcome(&policy(rules.clone(), exceptions), &team()), expected);
    }
}

#[test]
fn settings_are_one_call_and_come_before_removals_and_installs() {
    let apps = json!({"required": ["app.0"], "forbidden": ["app.a"], "consent": {"app.0": ["Tab.Read.Group"]}});
    let settings = json!({"funSettings": {"allowGiphy": false, "giphyContentRating": "strict"}});
    let policy = policy(json!([{"apps": apps, "settings": settings}]), json!([]));
    let findings = plan(&policy, &TEAM.parse().unwrap(), &team(), NOW.parse().unwrap()).findings;
    let expected = [
        Action::Patch(serde_json::from_value(settings).unwrap()),
        Action::Remove("app.a".parse().unwrap()),
        Action::Install("app.0".parse().unwrap(), Some(["Tab.Read.Group".into()].into())),
    ];
    assert_eq!(Vec::from_iter(steps(&policy, &findings).into_iter().map(|step| step.action)), expected);
}

#[test]
fn an_undo_reverses_only_what_its_version_surely_did_and_no_one_has_touched() {
    let removal = |app: &str, version: u64, outcome: &str, undoes: Option<u64>| -> Change {
        let change = json!({
            "id": "", "at": NOW, "team": TEAM, "team_name": "", "action": "remove_app", "subject": app, "before": true,
            "after": false, "policy_version": version, "trigger": "sync", "outcome": outcome, "undoes": undoes,
        });
        serde_json::from_value(change).unwrap()
    };
    let by = |version, outcome| removal("app.b", version, outcome, None);
    let undo = |outcome| removal("app.b", 3, outcome, Some(1));
    let rating = Change {
        action: crate::model::ChangeAction::ChangeSetting,
        before: json!("unknownFutureValue"),
        after: json!("moderate"),
        ..removal("funSettings.giphyContentRating", 1, "applied", None)
    };
    let cases = [
        (vec![by(1, "applied")], Some(Verdict::Reverse)),
        (vec![by(1, "applied"), by(1, "unknown"), by(2, "refused")], Some(Verdict::Reverse)),
        (vec![by(1, "applied"), undo("failed"), undo("not_held")], Some(Verdict::Reverse)),
        (vec![by(1, "refused"), by(1, "already_done"), by(1, "not_held"), by(2, "applied")], None),
        (vec![by(1, "unknown")], Some(Verdict::Uncertain)),
        (vec![by(1, "applied"), by(2, "applied")], Some(Verdict::ChangedSince)),
        (vec![by(1, "applied"), by(2, "unknown")], Some(Verdict::ChangedSince)),
        (vec![removal("app.a", 1, "applied", None)], Some(Verdict::ChangedSince)),
        (vec![by(1, "applied"), undo("applied")], Some(Verdict::Undone)),
        (vec![removal("app.banned", 1, "applied", None)], Some(Verdict::PolicyWouldRedo)),
        (vec![rating], Some(Verdict::CannotRestore)),
    ];
    let in_force = policy(json!([{"apps": {"forbidden": ["app.banned"]}}]), json!([]));
    for (place, (changes, expected)) in cases.into_iter().enumerate() {
        let verdict = |team| {
            reversals(1, &changes, team, &Default::default(), &in_force, NOW.parse().unwrap())
                .pop()
                .map(|it| it.verdict)
        };
        let team = team();
        assert_eq!(
            (verdict(Some(&team)), verdict(None)),
            (expected, expected.and(Some(Verdict::TeamClosed))),
            "{place}"
        );
    }
}
