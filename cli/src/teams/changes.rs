//! The audit list, as a table, JSON or CSV.

use anyhow::Result;
use indicatif::ProgressBar;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use tasan_platform::http::Listing;
use tasan_teams::model::Change;

use super::show::{self, AppNames};
use crate::{
    client::Client,
    terminal::{self, time, word},
};

const TABLE_ROWS: usize = 50;
const PAGE: usize = 1000;
const COLUMNS: [&str; 17] = [
    "at",
    "team",
    "team_name",
    "action",
    "subject",
    "before",
    "after",
    "rule",
    "policy_version",
    "policy_saved_by",
    "trigger",
    "requested_by",
    "outcome",
    "error",
    "request_id",
    "app_name",
    "undoes",
];

#[derive(clap::Args)]
#[group(id = "changes")]
pub struct Options {
    /// An RFC 3339 instant, or a date in UTC
    #[arg(long, value_parser = instant)]
    from: Option<Timestamp>,
    /// The same, and not included
    #[arg(long, value_parser = instant)]
    to: Option<Timestamp>,
    /// At most this many [default: 50 in a table, otherwise all]
    #[arg(long)]
    limit: Option<std::num::NonZeroUsize>,
    /// Print CSV with every field
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn instant(text: &str) -> Result<Timestamp, jiff::Error> {
    match Date::strptime("%F", text) {
        Ok(date) => TimeZone::UTC.to_timestamp(date.into()),
        Err(_) => text.parse(),
    }
}

pub async fn print(client: &Client, options: Options, json: bool) -> Result<()> {
    let mut wanted = options.limit.map_or(if options.csv || json { usize::MAX } else { TABLE_ROWS }, usize::from);
    let range = [("from", options.from), ("to", options.to)];
    let range: Vec<_> = range.into_iter().filter_map(|(name, at)| Some((name, at?.to_string()))).collect();
    let mut csv = options.csv.then(|| csv::Writer::from_writer(std::io::stdout()));
    csv.iter_mut().try_for_each(|csv| csv.write_record(COLUMNS))?;

    let progress = ProgressBar::new_spinner();
    let (mut kept, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor.as_deref().filter(|_| wanted > 0) {
        let limit = wanted.min(PAGE).to_string();
        let query = range.iter().map(|(name, at)| (*name, at.as_str())).chain([("limit", &*limit), ("cursor", after)]);
        let page: Listing<Change> = client.get(&["v1", "teams", "changes"], &query.collect::<Vec<_>>()).await?;
        wanted -= page.items.len();
        progress.set_message(page.items.last().map(|last| format!("back to {}", time(last.at))).unwrap_or_default());
        match &mut csv {
            Some(csv) => progress.suspend(|| {
                page.items.iter().try_for_each(|change| csv.write_record(show::csv_record(change, COLUMNS)))
            })?,
            None => kept.extend(page.items),
        }
        cursor = page.next;
    }
    progress.finish_and_clear();
    match csv {
        Some(mut csv) => Ok(csv.flush()?),
        None => terminal::print(json, &kept, || table(&kept, cursor.is_some())),
    }
}

fn table(changes: &[Change], more: bool) -> String {
    if changes.is_empty() {
        return "No changes.".into();
    }
    let rows = changes.iter().map(|change| {
        let (what, why) = (show::describe_change(change, &AppNames::new()), word(&change.rule));
        let why = change.undoes.map_or(why, |version| format!("undo of version {version}"));
        [time(change.at), change.team_name.clone(), what, change.policy_version.to_string(), why, word(change.outcome)]
    });
    let table = terminal::table(["TIME", "TEAM", "CHANGE", "VERSION", "RULE", "OUTCOME"], rows);
    if more { table + "\nThere are older ones: use --limit, --to or --csv." } else { table }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_an_offset_is_refused() {
        assert_eq!(instant("2027-03-01").unwrap().to_string(), "2027-03-01T00:00:00Z");
        assert_eq!(instant("2027-03-01T02:00+02:00").unwrap().to_string(), "2027-03-01T00:00:00Z");
        assert!(instant("2027-03-01T09:00").is_err());
    }
}
