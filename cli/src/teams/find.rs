//! Finds teams by name, status or finding.

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use tasan_teams::{
    TeamId,
    api::TeamView,
    model::{Kind, Status, searchable},
};

use super::show;
use crate::{
    client::Client,
    terminal::{self, plain, word},
};

const CANDIDATES_SHOWN: usize = 10;

#[derive(Default, clap::Args)]
#[group(id = "filter")]
pub struct Filter {
    /// Part of the name, in any letter case
    #[arg(long)]
    name: Option<String>,
    /// compliant, drifted, blocked, unchecked, unmanaged, archived or deleted
    #[arg(long, value_parser = as_in_the_api::<Status>)]
    status: Option<Status>,
    /// setting, forbidden_app, missing_app, too_few_owners, too_many_guests or unreadable
    #[arg(long, value_name = "KIND", value_parser = as_in_the_api::<Kind>)]
    finding: Option<Kind>,
    /// Only teams whose last read or correction failed, or was held back
    #[arg(long)]
    in_trouble: bool,
}

fn as_in_the_api<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_value(text.to_lowercase().replace('-', "_").into())
}

pub async fn teams(client: &Client, filter: &Filter) -> Result<Vec<TeamView>> {
    let query = [
        ("name", word(&filter.name)),
        ("status", word(filter.status)),
        ("finding", word(filter.finding)),
        ("in_trouble", word(filter.in_trouble)),
        ("limit", "1000".into()),
    ];
    let given = query.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (*name, value.as_str()));
    let mut teams: Vec<TeamView> = client.list(&["v1", "teams"], &given.collect::<Vec<_>>()).await?;
    teams.sort_by_cached_key(|team| searchable(&team.name));
    Ok(teams)
}

/// An id, a whole name, or a part of a name that only one team has.
pub async fn team(client: &Client, given: &str) -> Result<TeamId> {
    if let Ok(id) = given.parse() {
        return Ok(id);
    }
    anyhow::ensure!(!given.trim().is_empty(), "give a team's name or id");
    let mut found = teams(client, &Filter { name: Some(given.into()), ..Filter::default() }).await?;
    let fit = |team: &TeamView| (searchable(&team.name) == searchable(given), team.status != Status::Deleted);
    let best = found.iter().map(fit).max();
    found.retain(|team| Some(fit(team)) == best);
    match &found[..] {
        [only] => Ok(only.id.clone()),
        [] => bail!("no team that has been read has \"{}\" in its name, and that is no team's id", plain(given)),
        several => {
            let lines = several.iter().take(CANDIDATES_SHOWN).map(|it| format!("\n  {}  {}", it.id, plain(&it.name)));
            let (count, lines) = (several.len(), lines.collect::<String>());
            bail!("\"{}\" fits {count} teams; give more of the name, or an id:{lines}", plain(given))
        }
    }
}

pub async fn print(client: &Client, filter: &Filter, json: bool) -> Result<()> {
    let teams = teams(client, filter).await?;
    let row = |team: &TeamView| {
        let kinds = team.findings.iter().map(|finding| finding.kind).sorted().dedup().map(word).join(", ");
        [team.name.clone(), team.id.to_string(), word(team.status), word(team.guests), kinds]
    };
    terminal::print(json, &teams, || match teams.len() {
        0 => "No team fits.".into(),
        count => {
            let table = terminal::table(["NAME", "ID", "STATUS", "GUESTS", "FINDINGS"], teams.iter().map(row));
            format!("{table}\n{}", show::teams(count))
        }
    })
}
