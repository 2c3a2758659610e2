//! What a policy would change, like a diff.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use reqwest::Method;
use serde::Serialize;
use tasan_platform::http::Listing;
use tasan_teams::{
    api::PlannedTeam,
    missing_permissions,
    model::{Finding, Kind},
    policy::{Exception, Policy},
};

use super::{
    overview, shortfall,
    show::{self, AppNames, describe, teams},
    wait,
};
use crate::{
    client::Client,
    terminal::{plain, time},
};

const TEAMS_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct Plan {
    pub examined: usize,
    /// Teams that could not be compared, since their last read failed.
    pub unread: usize,
    /// Some of the tenant's teams may not be known yet.
    pub incomplete: bool,
    /// Teams in which something would be written.
    pub to_change: usize,
    /// The teams that differ, first those to change.
    pub teams: Vec<PlannedTeam>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    app_names: AppNames,
}

fn is_unread(team: &PlannedTeam) -> bool {
    team.findings.iter().any(|finding| finding.kind == Kind::Unreadable)
}

impl Plan {
    pub async fn fetch(client: &Client, policy: &Policy) -> Result<Self> {
        let overview = overview(client).await?;
        let mut plan = Self { app_names: show::app_names(client).await?, ..Self::default() };
        let mut unused: Vec<_> = policy.rules.iter().map(|rule| &rule.name).collect();
        let progress = wait::bar("Comparing", wait::team_count(&overview));
        let mut cursor = Some(String::new());
        while let Some(after) = cursor {
            let request = client.request(Method::POST, &["v1", "teams", "policy", "plan"]).json(policy);
            let page: Listing<PlannedTeam> =
                client.send(request.query(&[("limit", "250"), ("cursor", &after)])).await?;
            progress.inc(page.items.len() as u64);
            let (unread, read): (Vec<_>, Vec<_>) = page.items.into_iter().partition(is_unread);
            plan.unread += unread.len();
            plan.examined += read.len();
            unused.retain(|rule| !read.iter().any(|team| team.rules.contains(rule)));
            plan.teams.extend(read.into_iter().filter(|team| !team.findings.is_empty()));
            cursor = page.next;
        }
        progress.finish_and_clear();
        plan.teams.iter_mut().for_each(|team| team.findings.sort_by_key(|finding| !finding.is_written()));
        plan.teams.sort_by_cached_key(|team| (!team.findings[0].is_written(), team.name.clone()));
        plan.to_change = plan.count(Finding::is_written);

        let known = plan.examined + plan.unread;
        plan.incomplete = overview
            .sync
            .as_ref()
            .is_none_or(|sync| sync.error.is_some() || (sync.finished_at.is_none() && known < sync.found));
        if plan.incomplete {
            plan.warnings.push("not every team has been listed and read yet; see `tasan teams status`".into());
        } else if overview.sync.is_none_or(|sync| sync.finished_at.is_none()) {
            plan.warnings.push("a sync has not finished, so some teams may be missing or out of date".into());
        }
        if plan.unread > 0 {
            let unread = teams(plan.unread);
            plan.warnings.push(format!("{unread} could not be read, and may change too; see `tasan teams status`"));
        }
        let unseen = policy.apps().into_iter().filter(|app| !plan.app_names.contains_key(app.as_str()));
        let unseen =
            unseen.map(|app| format!("no team has the app {app}; is that its catalog id? See `tasan teams apps`"));
        plan.warnings.extend(unseen.collect::<Vec<_>>());
        plan.warnings.extend(unused.iter().map(|rule| format!("the rule \"{rule}\" matches no team")));
        plan.warnings.extend(plan.idle_exceptions(policy, overview.now));
        let losing = plan.count(|finding| finding.kind == Kind::ForbiddenApp && finding.is_written());
        plan.warnings.extend(shortfall::of_removals(losing, policy.removal_limit(), &overview.brake));
        let granted = overview.graph.and_then(|graph| graph.permissions);
        let missing = granted.into_iter().flat_map(|granted| missing_permissions(policy, &granted));
        plan.warnings.extend(missing.map(|name| format!("this policy needs {name}, which the Entra app lacks")));
        Ok(plan)
    }

    fn idle_exceptions(&self, policy: &Policy, now: Timestamp) -> Vec<String> {
        let warning = |Exception { team, subject, until, .. }: &Exception| {
            let mut findings = self.teams.iter().filter(|it| it.id == *team).flat_map(|team| &team.findings);
            if *until <= now {
                Some(format!("the exception for {subject} in {team} ended at {}", time(*until)))
            } else if findings.any(|finding| finding.subject.eq_ignore_ascii_case(subject)) {
                None
            } else {
                Some(format!("the exception for {subject} in {team} excuses nothing at present"))
            }
        };
        policy.exceptions.iter().filter_map(warning).collect()
    }

    /// Fails if the plan says nothing, and as a `gate` unless it shows that nothing would change.
    pub fn judge(&self, gate: bool) -> Result<()> {
        ensure!(self.examined > 0, "no team was compared, so this plan says nothing; see `tasan teams status`");
        ensure!(!gate || self.to_change == 0, "{} would change", teams(self.to_change));
        ensure!(!gate || self.unread == 0, "{} could not be read, and may change", teams(self.unread));
        ensure!(!gate || !self.incomplete, "not every team has been listed and read yet, and those may change");
        Ok(())
    }

    fn count(&self, test: impl Fn(&Finding) -> bool) -> usize {
        self.teams.iter().filter(|team| team.findings.iter().any(&test)).count()
    }

    pub fn render(&self, all: bool) -> String {
        let (mut lines, mut totals) = (Vec::new(), BTreeMap::<_, usize>::new());
        let shown = if all { self.teams.len() } else { TEAMS_SHOWN };
        for (place, team) in self.teams.iter().enumerate() {
            let differences: Vec<_> = team.findings.iter().map(|finding| describe(finding, &self.app_names)).collect();
            if place < shown {
                lines.push(format!("{}  {}", plain(&team.name), team.id));
                lines.extend(differences.iter().map(|line| format!("  {line}")));
            }
            differences.into_iter().for_each(|line| *totals.entry(line).or_default() += 1);
        }
        if self.teams.len() > shown {
            lines.push(format!("... and {} more, which --all lists.\n\nIn all:", self.teams.len() - shown));
            lines.extend(totals.iter().map(|(line, count)| format!("  {count:>6}  {line}")));
        }
        let (examined, differing, changing) = (teams(self.examined), self.teams.len(), self.to_change);
        lines
            .push(format!("\n{examined} compared: {differing} off policy, {changing} to change. Nothing was written."));
        lines.extend(self.warnings.iter().map(|warning| format!("warning: {}", plain(warning))));
        lines.join("\n").trim_start().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use tasan_fake_graph::FakeTeam;
    use tasan_local::{Function, Halves, Options, Stack};

    use super::*;

    #[tokio::test]
    async fn a_plan_covers_every_page_warns_of_likely_mistakes_and_writes_nothing() {
        let stack = Stack::open(Options { halves: Halves::Teams, graph_rate: 0, ..Options::default() }).await.unwrap();
        stack.graph.populate(260, |number| FakeTeam::named(format!("\x1b[2J{number}")).with_apps(&[FakeTeam::PLANNER]));
        stack.graph.configure(|graph| graph.permissions.retain(|name| !name.contains("ReadWrite")));
        stack.graph.configure(|graph| graph.permissions.push("TeamsAppInstallation.ReadForTeam.All".into()));
        stack.resume(&Function::ALL);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, stack.router.clone()).into_future());
        let client = Client::new(url, stack.api_key.as_str().into()).unwrap();
        while overview(&client).await.unwrap().sync.is_none_or(|sync| sync.finished_at.is_none()) {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }

        let policy = r#"
            mode = "enforce"
            rules = [
                { name = "all", apps.forbidden = ["com.microsoft.teamspace.tab.planner", "com.example.typo"] },
                { name = "none", match.name = "Projekt *" },
            ]"#;
        let text = Plan::fetch(&client, &crate::teams::parse_toml(policy).unwrap()).await.unwrap().render(false);
        for line in [
            "... and 240 more",
            "260  - Planner (com.microsoft.teamspace.tab.planner)",
            "260 teams compared: 260 off policy, 260 to change.",
            "warning: no team has the app com.example.typo",
            "warning: the rule \"none\" matches no team",
            "warning: 260 teams would lose an app, so the brake will stop after 200",
            "warning: this policy needs TeamsAppInstallation.ReadWriteForTeam.All",
        ] {
            assert!(text.contains(line), "{line} is not in {text}");
        }
        assert!(!text.contains('\x1b'));
        assert_eq!(stack.graph.counters().team_writes, 0);
    }
}
