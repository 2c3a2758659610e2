//! `tasan teams`: what it says, and its exit codes.

use std::fs;

use serde_json::Value;
use tasan_fake_graph::{FakeTeam, Fault, team_id};
use tasan_local::Halves;

use crate::served::{Ran, Served, assert_says};

const MEMES: &str = FakeTeam::MEME_MAKER;

/// Teams that have been read, each with Meme Maker and a guest.
async fn tenant(names: &[&str]) -> Served {
    let served = Served::with(|it| (it.halves, it.graph_rate) = (Halves::Teams, 0), |router| router).await;
    served.stack.graph.configure(|graph| graph.rate = 0);
    let team = |number| FakeTeam { guests: 1, ..FakeTeam::named(names[number]).with_apps(&[MEMES]) };
    served.stack.graph.populate(names.len(), team);
    teams(&served, "sync").await.ok();
    served
}

async fn teams(served: &Served, line: &str) -> Ran {
    served.tasan(&Vec::from_iter(["teams"].into_iter().chain(line.split(' ')))).await
}

/// Writes `policy.toml`, with one rule that bans Meme Maker.
fn write_ban(served: &Served, head: &str, tail: &str) {
    let policy = format!("{head}\n[[rules]]\nname = 'ban'\napps.forbidden = ['{MEMES}']\n{tail}");
    fs::write(served.folder.path().join("policy.toml"), policy).unwrap();
}

fn with_memes(served: &Served) -> usize {
    served.stack.graph.count_teams(|team| team.apps.contains(MEMES))
}

#[tokio::test]
async fn apply_plan_and_doctor_fail_when_no_team_could_be_read() {
    let served = tenant(&["Sales", "Finance"]).await;
    served.stack.graph.fail(|call| call.team.is_some().then_some(Fault::Status(503)));
    write_ban(&served, "mode = 'ENFORCE'", "");
    let said = teams(&served, "apply policy.toml").await.failure();
    assert_says(&said, &["2 unchecked", "0 teams read, 2 NOT read", "503", "error: 2 teams could not be read"]);
    assert!(!said.contains("compliant"), "{said}");
    assert_says(&teams(&served, "plan policy.toml").await.failure(), &["no team was compared"]);
    assert_says(&served.tasan(&["doctor"]).await.failure(), &["2 teams could not be read"]);
    assert_says(&teams(&served, "status --csv").await.err, &["2 teams unchecked"]);
}

#[tokio::test]
async fn apply_sync_and_doctor_fail_when_the_writes_are_refused() {
    let served = tenant(&["Sales", "Finance"]).await;
    served.stack.graph.fail(|call| call.operation.writes_team().then_some(Fault::Status(403)));
    write_ban(&served, "mode = 'enforce'", "");
    assert_says(&teams(&served, "apply policy.toml").await.failure(), &["403", "2 teams could not be corrected"]);
    assert_says(&served.tasan(&["doctor"]).await.failure(), &["2 teams could not be corrected"]);
    assert_says(&teams(&served, "sync sales").await.failure(), &["403", "could not be corrected"]);
    served.stack.graph.heal();
    assert_says(&teams(&served, "sync").await.ok(), &["2 compliant"]);
}

#[tokio::test]
async fn the_brake_fails_apply_and_is_released_only_for_the_version_named() {
    let served = tenant(&["Sales", "Finance"]).await;
    write_ban(&served, "mode = 'enforce'\nmax_removals_per_hour = 1", "");
    assert_says(&teams(&served, "apply policy.toml").await.failure(), &["brake", "resume --version 1"]);
    assert_says(&teams(&served, "resume --version 2").await.failure(), &["1 is in force, not 2"]);
    assert_eq!(with_memes(&served), 1);
    assert_says(&teams(&served, "resume --version 1").await.ok(), &["2 compliant", "lifted for version 1"]);
}

#[tokio::test]
async fn a_pilot_is_planned_first_gates_a_merge_and_is_named_in_the_status() {
    let names: Vec<_> = (0..21).map(|number| format!("Archive {number}")).chain(["Zebra".into()]).collect();
    let served = tenant(&Vec::from_iter(names.iter().map(String::as_str))).await;
    let pilot = format!("[[rules]]\nname = 'pilot'\nmode = 'enforce'\nmatch.name = 'Z*'\napps.forbidden = ['{MEMES}']");
    write_ban(&served, "", &pilot);
    assert!(teams(&served, "plan policy.toml").await.ok().starts_with("Zebra"));
    assert_says(&teams(&served, "plan policy.toml --check").await.failure(), &["1 team would change"]);
    assert_says(&teams(&served, "apply policy.toml").await.ok(), &["enforces pilot, and otherwise only reports"]);
    assert_says(&teams(&served, "plan policy.toml --check").await.ok(), &["21 off policy, 0 to change"]);
}

#[tokio::test]
async fn a_mistake_is_compared_rolled_back_and_undone_only_after_a_yes() {
    let served = tenant(&["Sales", "Finance"]).await;
    for mode in ["report", "enforce"] {
        write_ban(&served, &format!("mode = '{mode}'"), "");
        teams(&served, "apply policy.toml").await.ok();
    }
    assert_says(&teams(&served, "diff 1").await.ok(), &["- mode = report\n+ mode = enforce"]);
    assert_says(&teams(&served, "undo --version 2 --yes").await.failure(), &["tasan teams rollback"]);
    assert_says(&teams(&served, "changes").await.ok(), &["VERSION", ")  2 "]);
    assert_says(&teams(&served, "rollback 1 --dry-run").await.ok(), &["0 to change. Nothing was written"]);
    assert_says(&teams(&served, "rollback 1").await.err, &["version 3 is in force", "undo --version 2"]);
    assert_eq!(teams(&served, "versions --json").await.json()[0]["mode"], "report");

    let shown = teams(&served, "undo --version 2 --dry-run").await.ok();
    assert_says(&shown, &["Finance", "2  + Meme Maker", "[to reverse]", "tabs, data and settings do not come back"]);
    assert_says(&teams(&served, "undo --version 2").await.failure(), &["--yes"]);
    assert_eq!(with_memes(&served), 0);

    let second = Some(team_id(1));
    served
        .stack
        .graph
        .fail(move |call| (call.operation.writes_team() && call.team == second).then_some(Fault::Status(403)));
    assert_says(&teams(&served, "undo --version 2 --yes").await.failure(), &["403", "1 change not reversed"]);
    served.stack.graph.heal();
    assert_says(&teams(&served, "undo --version 2 --yes").await.ok(), &["2  + Meme Maker", "[reversed]"]);
    assert_eq!(with_memes(&served), 2);
}

#[tokio::test]
async fn teams_are_found_by_name_and_reported_as_csv() {
    let served = tenant(&["Sales", "Sales North", "=Sales, \"South\""]).await;
    let exception =
        format!("team = '{}'\nsubject = 'guests'\nuntil = 2030-01-01T00:00:00Z\nreason = 'audit'", team_id(0));
    write_ban(&served, "", &format!("max_guests = 0\n[[exceptions]]\n{exception}"));
    teams(&served, "apply policy.toml").await.ok();

    assert_says(&teams(&served, "status SALES").await.ok(), &[&team_id(0), "excused until 2030-01-01", "Guests"]);
    assert_eq!(teams(&served, "status north --json").await.json()["id"], team_id(1));
    assert_says(&teams(&served, "sync ales").await.failure(), &["fits 3 teams", &team_id(2)]);
    assert_says(&teams(&served, "status nobody").await.failure(), &["no team"]);
    let found = teams(&served, "list --name th --finding too-many-guests --json").await.json();
    assert_eq!(found.as_array().unwrap().len(), 2);

    let report = teams(&served, "status --csv").await.ok();
    let mut reader = csv::Reader::from_reader(report.as_bytes());
    let rows: Vec<std::collections::BTreeMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    let has = |cells: &[(&str, &str)]| rows.iter().any(|row| cells.iter().all(|(column, cell)| row[*column] == *cell));
    assert_eq!(rows.len(), 6);
    assert!(has(&[("team_name", "'=Sales, \"South\""), ("app_name", "Meme Maker"), ("enforced", "false")]), "{report}");
    assert!(has(&[("team_name", "Sales"), ("kind", "too_many_guests"), ("excuse_reason", "audit")]), "{report}");
}

#[tokio::test]
async fn a_file_is_checked_and_the_schema_printed_with_no_stack() {
    let mut served = tenant(&[]).await;
    served.url = "ftp://not-a-stack".into();
    write_ban(&served, "mode = 'Enforce'", "");
    assert_says(&teams(&served, "check policy.toml").await.ok(), &["valid", "enforces ban"]);
    write_ban(&served, "", "settings.funSettings.allowGify = false");
    assert_says(&teams(&served, "check policy.toml").await.failure(), &["did you mean allowGiphy?"]);

    let schema = teams(&served, "schema").await.json();
    let text = schema.to_string();
    let references: Vec<_> = text.split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(references.len() > 4 && references.iter().all(|to| schema.pointer(to).is_some()), "{references:?}");
    let giphy = "/$defs/PolicyRule/properties/settings/properties/funSettings/properties/allowGiphy/type";
    assert_eq!(schema.pointer(giphy), Some(&Value::from("boolean")));
}
