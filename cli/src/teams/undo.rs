//! Shows what a version of the policy changed, asks, and has it reversed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::json;
use tasan_teams::{
    api::{Overview, SyncRequest},
    model::{Change, ChangeAction, ChangeOutcome},
    planner::{Reversal, Verdict},
};

use super::{
    agrees, overview, shortfall,
    show::{self, AppNames},
    wait::{self, Wait},
};
use crate::{
    client::Client,
    terminal::{self, counted, plain},
};

const SHOWN: usize = 20;

#[derive(clap::Args)]
#[group(id = "undo")]
pub struct Options {
    /// The version whose changes to reverse; see `tasan teams versions`
    #[arg(long, value_name = "N")]
    version: u64,
    /// Only show what would be done
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// List every change, not only the first 20
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    wait: Wait,
}

#[derive(Serialize)]
struct UndoPlan {
    version: u64,
    /// First those to reverse.
    items: Vec<Reversal>,
    warnings: Vec<String>,
}

fn explain(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Reverse => "to reverse",
        Verdict::Undone => "reversed",
        Verdict::ChangedSince => "left alone: changed since",
        Verdict::PolicyWouldRedo => "refused: the policy in force would make the change again",
        Verdict::Excused => "left alone: an exception in force covers it",
        Verdict::Uncertain => "left alone: Graph never confirmed that tasan made the change",
        Verdict::TeamClosed => "left alone: the team is archived or deleted",
        Verdict::CannotRestore => "left alone: Graph does not take the earlier value",
    }
}

impl UndoPlan {
    async fn fetch(client: &Client, version: u64) -> Result<Self> {
        let path = ["v1", "teams", "policy", "versions", &version.to_string(), "undo", "plan"];
        let mut items: Vec<Reversal> = client.list(&path, &[("limit", "250")]).await?;
        items.sort_by_cached_key(|item| (item.verdict, item.error.is_none(), item.change.team_name.clone()));
        Ok(Self { version, items, warnings: Vec::new() })
    }

    fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Change> {
        self.items.iter().filter(move |item| item.verdict == verdict).map(|item| &item.change)
    }

    fn teams_to_reverse(&self, action: ChangeAction) -> usize {
        let changes = self.with(Verdict::Reverse).filter(|change| change.action == action);
        changes.map(|change| &change.team).collect::<BTreeSet<_>>().len()
    }

    fn warn(&mut self, overview: &Overview) {
        if self.teams_to_reverse(ChangeAction::RemoveApp) > 0 {
            let warning = "an app is installed anew: its tabs, data and settings do not come back, and one that asks \
                for resource-specific consent must be added by an owner";
            self.warnings.push(warning.into());
        }
        let (losing, brake) = (self.teams_to_reverse(ChangeAction::InstallApp), &overview.brake);
        if losing > 0 {
            self.warnings.push("removing an app also removes the tabs and data that it has gained since".into());
            self.warnings
                .extend(shortfall::of_removals(losing, brake.limit, brake).filter(|_| brake.approval.is_none()));
        }
    }

    fn render(&self, all: bool, names: &AppNames) -> String {
        if self.items.is_empty() {
            return format!("Version {} has no change on the audit list.", self.version);
        }
        let describe = |item: &Reversal| show::describe(&item.finding(), names);
        let shown = if all { self.items.len() } else { SHOWN };
        let rows = self.items.iter().take(shown).map(|item| {
            let state = item.error.as_ref().map_or(explain(item.verdict).into(), |error| format!("failed: {error}"));
            [item.change.team_name.clone(), describe(item), state]
        });
        let mut lines = vec![terminal::table(["TEAM", "REVERSAL", "STATE"], rows)];
        if self.items.len() > shown {
            lines.push(format!("... and {} more, which --all lists.", self.items.len() - shown));
        }
        let mut totals = BTreeMap::<_, usize>::new();
        self.items.iter().for_each(|item| *totals.entry((item.verdict, describe(item))).or_default() += 1);
        lines.push(format!(
            "\nReversals of the {} that version {} made:",
            counted(self.items.len(), "change"),
            self.version
        ));
        lines.extend(
            totals.iter().map(|((verdict, line), count)| format!("{count:>7}  {line}  [{}]", explain(*verdict))),
        );
        lines.extend(self.warnings.iter().map(|warning| format!("warning: {}", plain(warning))));
        lines.join("\n")
    }
}

pub async fn run(client: &Client, Options { version, dry_run, yes, all, wait }: Options, json: bool) -> Result<()> {
    // Before the plan, so that the stack refuses an undo whose plan a newer policy has overtaken.
    let before = overview(client).await?;
    let (mut plan, names) = (UndoPlan::fetch(client, version).await?, show::app_names(client).await?);
    plan.warn(&before);
    let (to_reverse, refused) = (plan.with(Verdict::Reverse).count(), plan.with(Verdict::PolicyWouldRedo).count());
    let is_in_force = before.policy_version == Some(version);
    let stops_here = dry_run || to_reverse == 0 || is_in_force;
    if stops_here || wait.no_wait {
        terminal::print(json, &plan, || plan.render(all, &names))?;
    } else {
        eprintln!("{}\n", plan.render(all, &names));
    }
    if !dry_run && (is_in_force || (to_reverse == 0 && refused > 0)) {
        bail!(
            "the policy in force would make these changes again; first apply a corrected one, or run `tasan teams rollback`"
        );
    }
    if stops_here {
        eprintln!("Nothing was written.");
        return Ok(());
    }
    if !yes {
        let answer = agrees(&format!("Reverse {}?", counted(to_reverse, "change")))?;
        ensure!(answer == Some(true), "nothing was written; answer yes on a terminal, or give --yes");
    }

    let path = ["v1", "teams", "policy", "versions", &version.to_string(), "undo"];
    let request: SyncRequest = client.post(&path, &json!({"policy_version": before.policy_version})).await?;
    if wait.no_wait {
        return Ok(());
    }
    wait::for_undo(client, &path, request.requested_at).await?;
    let result = UndoPlan::fetch(client, version).await?;
    terminal::print(json, &result, || result.render(all, &names))?;
    require_done(client, &result, &request).await
}

async fn require_done(client: &Client, result: &UndoPlan, request: &SyncRequest) -> Result<()> {
    let query = [("from", &*request.requested_at.to_string()), ("limit", "1000")];
    let changes: Vec<Change> = client.list(&["v1", "teams", "changes"], &query).await?;
    let is_unconfirmed = |it: &&Change| it.undoes == Some(result.version) && it.outcome == ChangeOutcome::Accepted;
    let unconfirmed = changes.iter().filter(is_unconfirmed).count();
    let left = result.with(Verdict::Reverse).count();
    if left > 0 {
        let brake = shortfall::of_brake(&overview(client).await?);
        let advice = brake.unwrap_or("mend the cause, and run the undo again".into());
        bail!("{} not reversed: {advice}", counted(left, "change"));
    }
    ensure!(unconfirmed == 0, "Graph took {}, but no read has shown that yet", counted(unconfirmed, "reversal"));
    Ok(())
}
