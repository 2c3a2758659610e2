//! The compliance report: one row of CSV for each finding.

use anyhow::Result;
use serde_json::json;
use tasan_teams::{TeamId, api::TeamView, model::Status};

use super::{find, show};
use crate::client::Client;

const COLUMNS: [&str; 16] = [
    "team",
    "team_name",
    "status",
    "kind",
    "subject",
    "app_name",
    "rule",
    "expected",
    "actual",
    "enforced",
    "blocked",
    "detail",
    "excused_until",
    "excuse_reason",
    "policy_version",
    "checked_at",
];

pub async fn print(client: &Client, only: Option<TeamId>) -> Result<()> {
    let teams: Vec<TeamView> = match only {
        Some(team) => vec![client.get(&["v1", "teams", team.as_str()], &[]).await?],
        None => find::teams(client, &find::Filter::default()).await?,
    };
    let names = show::app_names(client).await?;
    let mut csv = csv::Writer::from_writer(std::io::stdout());
    csv.write_record(COLUMNS)?;
    for team in &teams {
        for finding in &team.findings {
            let mut row = json!(finding);
            row["team"] = json!(team.id);
            row["team_name"] = json!(team.name);
            row["status"] = json!(team.status);
            row["app_name"] = json!(finding.app_name.as_ref().or_else(|| names.get(&finding.subject)?.as_ref()));
            row["excused_until"] = json!(finding.excused.as_ref().map(|excuse| excuse.until));
            row["excuse_reason"] = json!(finding.excused.as_ref().map(|excuse| &excuse.reason));
            row["policy_version"] = json!(team.policy_version);
            row["checked_at"] = json!(team.checked_at);
            csv.write_record(show::csv_record(&row, COLUMNS))?;
        }
    }
    csv.flush()?;
    let unchecked = teams.iter().filter(|team| team.status == Status::Unchecked).count();
    if unchecked > 0 {
        eprintln!("warning: {} unchecked, so findings may be missing or out of date", show::teams(unchecked));
    }
    Ok(())
}
