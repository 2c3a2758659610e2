//! Findings and names as text for a terminal.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use tasan_teams::{
    api::AppSeen,
    model::{Change, ChangeAction, Finding, Kind},
};

use crate::{
    client::Client,
    terminal::{counted, plain, time, word},
};

/// Display names by catalog id.
pub type AppNames = BTreeMap<String, Option<String>>;

pub async fn apps(client: &Client) -> Result<Vec<AppSeen>> {
    client.list(&["v1", "teams", "apps"], &[("limit", "1000")]).await
}

pub async fn app_names(client: &Client) -> Result<AppNames> {
    Ok(apps(client).await?.into_iter().map(|app| (app.id, app.name)).collect())
}

pub fn teams(count: usize) -> String {
    counted(count, "team")
}

pub fn app(id: &str, own_name: &Option<String>, names: &AppNames) -> String {
    let name = own_name.as_ref().or_else(|| names.get(id)?.as_ref());
    name.filter(|name| *name != id).map_or_else(|| id.to_owned(), |name| format!("{name} ({id})"))
}

/// One line of a diff.
pub fn describe(finding: &Finding, names: &AppNames) -> String {
    let Finding { subject, expected, actual, .. } = finding;
    let count = if actual.is_null() { "unknown".into() } else { actual.to_string() };
    let line = match finding.kind {
        Kind::MissingApp => format!("+ {}", app(subject, &finding.app_name, names)),
        Kind::ForbiddenApp => format!("- {}", app(subject, &finding.app_name, names)),
        Kind::Setting => format!("~ {subject}: {actual} -> {expected}"),
        Kind::TooFewOwners => format!("! owners: {count}, and the policy wants {expected}"),
        Kind::TooManyGuests => format!("! guests: {count}, and the policy allows {expected}"),
        Kind::Unreadable => "! cannot be read".into(),
    };
    plain(&match (&finding.excused, finding.blocked, &finding.detail) {
        (Some(excuse), ..) => format!("{line}  [excused until {}: {}]", time(excuse.until), excuse.reason),
        (_, Some(obstacle), Some(detail)) => format!("{line}  [{}: {detail}]", word(obstacle)),
        (_, Some(obstacle), None) => format!("{line}  [{}]", word(obstacle)),
        (_, None, Some(detail)) => format!("{line}  [{detail}]"),
        _ if finding.enforced => line,
        _ => format!("{line}  [report only]"),
    })
}

pub fn describe_change(change: &Change, names: &AppNames) -> String {
    plain(&match change.action {
        ChangeAction::ChangeSetting => format!("~ {}: {} -> {}", change.subject, change.before, change.after),
        ChangeAction::InstallApp => format!("+ {}", app(&change.subject, &change.app_name, names)),
        ChangeAction::RemoveApp => format!("- {}", app(&change.subject, &change.app_name, names)),
    })
}

pub fn csv_record<const N: usize>(fields: &impl Serialize, columns: [&str; N]) -> [String; N] {
    let fields: Value = serde_json::to_value(fields).unwrap_or_default();
    columns.map(|column| inert(word(&fields[column])))
}

/// A spreadsheet runs a cell that starts like a formula, and anyone can name a team. In many languages a spreadsheet
/// also starts a new cell at each semicolon.
fn inert(cell: String) -> String {
    let guarded = |part: &str| {
        let start = part.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    plain(&cell).split(';').map(guarded).collect::<Vec<_>>().join(";")
}

#[test]
fn a_teams_name_is_never_a_formula() {
    for name in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1"] {
        assert!(inert(name.into()).starts_with('\''), "{name:?}");
    }
    assert_eq!(inert("Sales, North".into()), "Sales, North");
    assert_eq!(inert("Sales;=1+1;North".into()), "Sales;'=1+1;North");
}
