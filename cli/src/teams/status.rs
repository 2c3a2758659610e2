use anyhow::Result;
use tasan_platform::http::Listing;
use tasan_teams::{
    TeamId,
    api::{Overview, TeamView},
    model::Approval,
    policy::Mode,
};

use super::{
    shortfall,
    show::{self, AppNames, describe},
};
use crate::{
    client::Client,
    terminal::{self, plain, row, time, word},
};

const TROUBLED_SHOWN: &str = "10";

pub async fn overview(client: &Client) -> Result<Overview> {
    client.get(&["v1", "teams", "status"], &[]).await
}

pub async fn print_overview(client: &Client, json: bool) -> Result<Overview> {
    let overview = overview(client).await?;
    let mut text = render_overview(&overview);
    if !json && overview.unreadable + overview.failing > 0 {
        let query = [("in_trouble", "true"), ("limit", TROUBLED_SHOWN)];
        let troubled: Listing<TeamView> = client.get(&["v1", "teams"], &query).await?;
        let names = show::app_names(client).await?;
        text += match troubled.next {
            Some(_) => "\n\nThe first teams in trouble (`tasan teams list --in-trouble` has all):",
            None => "\n\nIn trouble:",
        };
        text.extend(troubled.items.iter().map(|team| format!("\n{}", render_findings(team, &names))));
    }
    terminal::print(json, &overview, || text)?;
    Ok(overview)
}

pub async fn print_team(client: &Client, team: &TeamId, json: bool) -> Result<TeamView> {
    let team: TeamView = client.get(&["v1", "teams", team.as_str()], &[]).await?;
    let mut lines = vec![render_findings(&team, &show::app_names(client).await?), String::new()];
    lines.push(row("Status", word(team.status)));
    lines.push(row("Rules", if team.rules.is_empty() { "none".into() } else { team.rules.join(", ") }));
    lines.extend(team.owners.map(|owners| row("Owners", owners.to_string())));
    lines.extend(team.guests.map(|guests| row("Guests", guests.to_string())));
    lines.extend(team.policy_version.map(|version| row("Policy", format!("version {version}"))));
    lines.extend(team.checked_at.map(|at| row("Checked", time(at))));
    lines.extend(
        team.retrying
            .iter()
            .map(|trouble| row("Retrying", format!("since {}: {}", time(trouble.since), trouble.error))),
    );
    terminal::print(json, &team, || lines.join("\n"))?;
    Ok(team)
}

pub async fn print_apps(client: &Client, json: bool) -> Result<()> {
    let mut apps = show::apps(client).await?;
    apps.sort_by_key(|app| -app.teams);
    let rows = apps.iter().map(|app| [app.id.clone(), word(&app.name), app.teams.to_string()]);
    terminal::print(json, &apps, || terminal::table(["CATALOG ID", "NAME", "TEAMS"], rows))
}

fn render_findings(team: &TeamView, names: &AppNames) -> String {
    let findings = team.findings.iter().map(|finding| format!("\n  {}", describe(finding, names)));
    format!("{}  {}{}", plain(&team.name), team.id, findings.collect::<String>())
}

pub fn render_overview(overview: &Overview) -> String {
    let counts = overview.counts.iter().filter(|(_, count)| **count > 0);
    let counts: Vec<_> = counts.map(|(status, count)| format!("{count} {}", status.name())).collect();
    let policy = overview.policy_version.map(|version| format!("version {version}, {}", enforcement(overview)));
    let sync = overview.sync.as_ref().map(|sync| {
        let unread = if sync.unread > 0 { format!(", {} NOT read", sync.unread) } else { String::new() };
        let read = format!("{} read{unread}", show::teams(sync.checked));
        match (&sync.error, sync.finished_at) {
            (Some(error), None) => format!("stuck: {error}"),
            (Some(error), Some(at)) => format!("ended at {}: {read}; teams may be missing: {error}", time(at)),
            (None, Some(at)) => format!("ended at {}: {read}", time(at)),
            (None, None) => format!("running since {}: {read} so far", time(sync.started_at)),
        }
    });
    let graph = overview.graph.as_ref().map(|graph| match &graph.error {
        Some(error) => format!("FAILING: {error}"),
        None => format!("reached at {}", time(graph.checked_at)),
    });
    let brake = &overview.brake;
    let brake = match (brake.engaged_at, &brake.approval) {
        (Some(_), _) => format!("ENGAGED: {}", shortfall::of_brake(overview).unwrap_or_default()),
        (None, Some(Approval { by, policy_version, until })) => {
            format!("lifted for version {policy_version} by {by} until {}", time(*until))
        }
        (None, None) => format!("off; {} of {} teams counted this hour", brake.counted, brake.limit),
    };
    let live = overview.subscriptions.iter().filter(|watch| watch.is_live(overview.now)).count();
    let mut lines = vec![
        row("Teams", if counts.is_empty() { "none seen yet".into() } else { counts.join(", ") }),
        row("Policy", policy.unwrap_or("none; see `tasan teams plan`".into())),
        row("Sync", sync.unwrap_or("none yet".into())),
        row("Graph", graph.unwrap_or("not tried yet".into())),
        row("Brake", brake),
        row("Subscriptions", format!("{live} of {} live", overview.subscriptions.len())),
    ];
    let failing = overview.subscriptions.iter().filter_map(|watch| Some((&watch.resource, watch.error.as_ref()?)));
    lines.extend(failing.map(|(resource, error)| row("", format!("{resource}: {error}"))));
    lines.extend(overview.missing_permissions.iter().map(|permission| row("Not granted", permission.clone())));
    lines.extend(overview.notify_missing.then(|| row("Notify", "the policy's user no longer exists".into())));
    lines.join("\n")
}

/// What writes, which the policy's own mode does not tell.
fn enforcement(overview: &Overview) -> String {
    let rules = overview.enforced_rules.join(", ");
    match overview.mode {
        _ if overview.policy_too_new => "saved by a later release, so nothing is enforced".into(),
        _ if rules.is_empty() => "only reports".into(),
        Mode::Enforce => format!("enforces {rules}"),
        Mode::Report => format!("enforces {rules}, and otherwise only reports"),
    }
}
