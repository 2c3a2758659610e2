//! Asks the stack what the checks need, and prints their results.

use anyhow::{Result, ensure};
use itertools::Itertools;
use reqwest::StatusCode;
use tasan_platform::http::Listing;
use tasan_reminders::{api::DeliveryView, domain::Reason};

use super::{
    Half, check_some_half_is_reached,
    checks::{self, Check, State},
    status, status_of, teams_checks,
};
use crate::{
    client::Client,
    terminal::{self, counted, plain, word},
};

pub async fn run(client: &Client, json: bool) -> Result<()> {
    let checks = examine(client).await;
    terminal::print(json, &checks, || checks.iter().map(render).join("\n"))?;
    let failed = checks.iter().filter(|check| check.state == State::Fail).count();
    ensure!(failed == 0, "{} failed", counted(failed, "check"));
    Ok(())
}

async fn examine(client: &Client) -> Vec<Check> {
    let reminders = async {
        let (state, reasons) = futures::try_join!(status::of_reminders(client), recent_reasons(client))?;
        Ok(checks::of_reminders(&state, &reasons))
    };
    let teams = async { Ok(teams_checks::of_teams(&status::of_teams(client).await?)) };
    let (reminders, teams) = futures::join!(reminders, teams);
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

/// Why the newest of the last day's deliveries failed or still wait.
async fn recent_reasons(client: &Client) -> Result<Vec<Reason>> {
    let mut reasons = Vec::new();
    for status in ["pending", "failed", "is_missed"] {
        let page: Listing<DeliveryView> = client.get(&["v1", "deliveries"], &[("status", status)]).await?;
        reasons.extend(page.items.iter().filter_map(|delivery| delivery.reason));
    }
    Ok(reasons)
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

fn render(check: &Check) -> String {
    let state = if check.state == State::Fail { "FAIL".into() } else { word(check.state) };
    let mend = check.mend.as_ref().map(|mend| format!("\n{:28}-> {}", "", plain(mend)));
    format!("{state:<9}{:<19}{}{}", check.name, plain(&check.detail), mend.unwrap_or_default())
}
