use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use tasan_platform::backlog::Backlog;
use tasan_reminders::api::{Counts, Health, ProviderHealth, Stats};
use tasan_teams::api::Overview;

use super::{Half, capacity, check_some_half_is_reached, provider_checks, sending};
use crate::{
    client::Client,
    teams,
    terminal::{self, row, table},
};

#[derive(Serialize)]
pub struct RemindersState {
    pub health: Health,
    pub last_day: Stats,
    pub queues: Backlog,
}

#[derive(Serialize)]
pub struct TeamsState {
    pub overview: Overview,
    pub queues: Backlog,
}

pub async fn of_reminders(client: &Client) -> Result<RemindersState> {
    let (health, last_day, queues) = futures::try_join!(
        client.get(&["v1", "health"], &[]),
        client.get(&["v1", "stats"], &[]),
        client.get(&["v1", "queues"], &[])
    )?;
    Ok(RemindersState { health, last_day, queues })
}

pub async fn of_teams(client: &Client) -> Result<TeamsState> {
    let (overview, queues) = futures::try_join!(teams::overview(client), client.get(&["v1", "teams", "queues"], &[]))?;
    Ok(TeamsState { overview, queues })
}

pub async fn run(client: &Client, json: bool) -> Result<()> {
    let (reminders, teams) = futures::join!(of_reminders(client), of_teams(client));
    let (reminders, teams) = (Half::of(reminders)?, Half::of(teams)?);
    check_some_half_is_reached(&reminders, &teams)?;
    terminal::print(json, &json!({"reminders": reminders.reached(), "teams": teams.reached()}), || {
        let render_teams =
            |it: &TeamsState| format!("{}\n{}", teams::render_overview(&it.overview), queues(&it.queues));
        format!("REMINDERS\n{}\n\nTEAMS\n{}", reminders.describe(render_reminders), teams.describe(render_teams))
    })
}

fn queues(backlog: &Backlog) -> String {
    let depths = backlog.depths.iter().map(|(name, depth)| format!("{depth} {name}")).join(", ");
    let advice = if backlog.dead_letters > 0 { "; mend the cause, then run `tasan redrive`" } else { "" };
    [row("Queued", depths), row("Dead letters", format!("{}{advice}", backlog.dead_letters))].join("\n")
}

fn render_reminders(RemindersState { health, last_day, queues: backlog }: &RemindersState) -> String {
    let mut lines = vec![row("Sending", sending::describe(&health.sending)), queues(backlog)];
    let failing =
        |it: &ProviderHealth| Some(row(it.provider.title(), format!("FAILING: {}", provider_checks::outage(it)?)));
    lines.extend(health.providers.iter().filter_map(failing));
    lines.extend(capacity::wait_for_expo(health, last_day).map(|wait| row("Expo's cap", wait)));
    if last_day.categories.is_empty() {
        lines.push(row("Last day", "no deliveries".into()));
    } else {
        let categories = last_day.categories.iter().map(|(name, counts)| (name.as_str(), counts));
        let rows = categories.chain([("all", &last_day.total)]).map(|(name, counts)| cells(name, counts));
        let header = ["LAST DAY", "SENT", "SKIPPED", "MISSED", "FAILED", "UNKNOWN", "WITHIN 1 S"];
        lines.push(format!("\n{}", table(header, rows)));
    }
    lines.join("\n")
}

fn cells(name: &str, counts: &Counts) -> [String; 7] {
    let prompt: i64 = ["within_250ms", "within_1s"].iter().filter_map(|band| counts.lateness.get(*band)).sum();
    // Rounded down, so that 100% means all.
    let per_mille = (prompt * 1000).checked_div(counts.lateness.values().sum());
    let share = per_mille.map_or("-".into(), |it| format!("{}.{}%", it / 10, it % 10));
    let [sent, skipped, missed, failed, unknown] =
        [counts.success, counts.skipped, counts.is_missed, counts.failed, counts.unknown].map(|it| it.to_string());
    [name.into(), sent, skipped, missed, failed, unknown, share]
}
