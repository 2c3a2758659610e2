//! Asks the stack what the checks need, and prints their results.

use anyhow::Result;
use reqwest::StatusCode;
use tasan_platform::http::Listing;
use tasan_reminders::api::DeliveryView;

use super::{
    Half, capacity, check_some_half_is_reached,
    checks::{self, Check, State},
    status, status_of, teams_checks,
};
use crate::client::Client;

pub async fn run(client: &Client, json: bool) -> Result<()> {
    let reminders = async {
        let (state, recent) = futures::try_join!(status::of_reminders(client), recent_troubles(client))?;
        Ok(checks::of_reminders(&state, &recent, &capacity::fetch(client).await))
    };
    let teams = async { Ok(teams_checks::of_teams(&status::of_teams(client).await?)) };
    let (reminders, teams) = futures::join!(reminders, teams);
    checks::report(&of_both(reminders, teams), json)
}

/// Each half's checks, or why it has none.
pub fn of_both(reminders: Result<Vec<Check>>, teams: Result<Vec<Check>>) -> Vec<Check> {
    let (reminders, teams) = (Half::of(reminders), Half::of(teams));
    let access = match (&reminders, &teams) {
        (Ok(reminders), Ok(teams)) => check_some_half_is_reached(reminders, teams).err().map(|error| {
            Check::new("API key", State::Fail, error.to_string()).mend("Correct TASAN_URL or TASAN_API_KEY.")
        }),
        (Err(error), Err(_)) => Some(unanswered("API", error)),
        _ => None,
    };
    if let Some(failure) = access {
        return vec![failure];
    }
    let halves = [("Reminders", reminders), ("Teams", teams)].into_iter().flat_map(|(name, half)| match half {
        Ok(Half::Reached(checks)) => checks,
        Ok(absent) => vec![Check::new(name, State::Skipped, absent.describe(|_| String::new()))],
        Err(error) => vec![unanswered(name, &error)],
    });
    [Check::new("API key", State::Ok, "accepted")].into_iter().chain(halves).collect()
}

/// The newest of the last day's deliveries that still wait, or were not delivered.
async fn recent_troubles(client: &Client) -> Result<Vec<DeliveryView>> {
    let mut recent = Vec::new();
    for status in ["pending", "failed", "is_missed", "unknown"] {
        let page: Listing<DeliveryView> = client.get(&["v1", "deliveries"], &[("status", status)]).await?;
        recent.extend(page.items);
    }
    Ok(recent)
}

fn unanswered(name: &'static str, error: &anyhow::Error) -> Check {
    let (name, mend) = match status_of(error) {
        Some(StatusCode::UNAUTHORIZED) => {
            ("API key", "Set TASAN_API_KEY to a key in the stack's ApiKeysSecret, or to the one `tasan dev` printed.")
        }
        Some(_) => (name, "The stack's LogGroup has the cause. Look for DynamoDB errors and Lambda throttling."),
        None => (name, "Set TASAN_URL to the stack's Url output, or start `tasan dev`."),
    };
    Check::new(name, State::Fail, format!("{error:#}")).mend(mend)
}
