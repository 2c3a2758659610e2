//! `tasan teams`: the policy, and what it does to the teams.

mod changes;
mod find;
mod plan;
mod policy_file;
mod report;
pub mod shortfall;
mod show;
mod status;
mod undo;
mod versions;
mod wait;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tasan_teams::policy::Policy;

pub use self::{
    plan::Plan,
    policy_file::parse_toml,
    status::{overview, render_overview},
};
use crate::{
    client::{Client, Connection},
    terminal::{self, agrees, counted, plain},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check a policy file for mistakes; needs no stack
    Check {
        /// A TOML file, or JSON if its name ends in .json
        policy: PathBuf,
    },
    /// Print the JSON Schema of a policy file, for editors; needs no stack
    Schema,
    /// Show what a policy would change, without writing anything
    Plan {
        /// A TOML file, or JSON if its name ends in .json
        policy: PathBuf,
        /// List every team that differs, not only the first 20
        #[arg(long)]
        all: bool,
        /// Exit 1 if anything would change
        #[arg(long)]
        check: bool,
    },
    /// Save a policy and follow the sync that it starts
    Apply {
        /// A TOML file, or JSON if its name ends in .json
        policy: PathBuf,
        #[command(flatten)]
        wait: wait::Wait,
    },
    /// Show the tenant's state, or one team's
    Status {
        /// Its name or id
        team: Option<String>,
        /// Print CSV, with one row for each finding
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// List teams, by name, status or finding
    List(find::Filter),
    /// List the apps that teams have, with the catalog ids that a policy needs
    Apps,
    /// Read every team, or one, and correct it
    Sync {
        /// Its name or id
        team: Option<String>,
        #[command(flatten)]
        wait: wait::Wait,
    },
    /// List the changes made, newest first
    Changes(changes::Options),
    /// List the policy's versions, newest first
    Versions,
    /// Show how two versions of the policy differ
    Diff {
        from: u64,
        /// [default: the version in force]
        to: Option<u64>,
    },
    /// Save an earlier version again; what later ones changed in teams stays until `undo`
    Rollback {
        version: u64,
        /// Only show what that version would change in teams today
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        wait: wait::Wait,
    },
    /// Reverse what a version changed in teams, after showing it and asking
    Undo(undo::Options),
    /// Release the brake, so that removals go on
    Resume {
        /// The version of the policy that you approve; refused if another is in force
        #[arg(long, value_name = "N")]
        version: Option<u64>,
        #[command(flatten)]
        wait: wait::Wait,
    },
}

pub async fn run(Options { command, json, connection }: Options) -> Result<()> {
    // A mistake in a file is reported also where there is no stack to talk to, so files are read first.
    let client = || connection.client();
    match command {
        Command::Check { policy } => check(&policy, json),
        Command::Schema => terminal::print(true, &tasan_teams::validate::schema(), String::new),
        Command::Plan { policy, all, check } => {
            let policy = policy_file::read(&policy)?;
            print_plan(&client()?, &policy, all, json).await?.judge(check)
        }
        Command::Apply { policy, wait } => {
            let (policy, client) = (policy_file::read(&policy)?, client()?);
            follow(&client, wait, json, async { versions::save(&client, &policy, None).await.map(drop) }).await
        }
        Command::Status { team, csv } => print_status(&client()?, team, csv, json).await,
        Command::List(filter) => find::print(&client()?, &filter, json).await,
        Command::Apps => status::print_apps(&client()?, json).await,
        Command::Sync { team: Some(team), wait } => sync_team(&client()?, &team, wait, json).await,
        Command::Sync { team: None, wait } => {
            let client = client()?;
            follow(&client, wait, json, ask(&client, "sync", json!({}))).await
        }
        Command::Changes(options) => changes::print(&client()?, options, json).await,
        Command::Versions => versions::print_all(&client()?, json).await,
        Command::Diff { from, to } => versions::print_difference(&client()?, from, to, json).await,
        Command::Rollback { version, dry_run: true, .. } => {
            let client = client()?;
            print_plan(&client, &versions::fetch(&client, Some(version)).await?, false, json).await?.judge(false)
        }
        Command::Rollback { version, wait, .. } => {
            let client = client()?;
            follow(&client, wait, json, versions::roll_back(&client, version)).await
        }
        Command::Undo(options) => undo::run(&client()?, options, json).await,
        Command::Resume { version, wait } => {
            let client = client()?;
            follow(&client, wait, json, resume(&client, version)).await
        }
    }
}

fn check(path: &Path, json: bool) -> Result<()> {
    let policy = policy_file::read(path)?;
    let enforced: Vec<_> = policy.enforced_rules().map(|rule| rule.name.as_str()).collect();
    let (rules, exceptions) = (policy.rules.len(), policy.exceptions.len());
    terminal::print(json, &json!({"rules": rules, "enforced_rules": enforced, "exceptions": exceptions}), || {
        let effect =
            if enforced.is_empty() { "only reports".into() } else { format!("enforces {}", enforced.join(", ")) };
        let (rules, exceptions) = (counted(rules, "rule"), counted(exceptions, "exception"));
        plain(&format!("{} is valid, with {rules} and {exceptions}. It {effect}.", path.display()))
    })
}

async fn print_plan(client: &Client, policy: &Policy, all: bool, json: bool) -> Result<Plan> {
    let plan = Plan::fetch(client, policy).await?;
    terminal::print(json, &plan, || plan.render(all))?;
    Ok(plan)
}

async fn print_status(client: &Client, team: Option<String>, csv: bool, json: bool) -> Result<()> {
    let team = match team {
        Some(team) => Some(find::team(client, &team).await?),
        None => None,
    };
    match team {
        _ if csv => report::print(client, team).await,
        Some(team) => status::print_team(client, &team, json).await.map(drop),
        None => status::print_overview(client, json).await.map(drop),
    }
}

async fn sync_team(client: &Client, team: &str, wait: wait::Wait, json: bool) -> Result<()> {
    let team = find::team(client, team).await?;
    if wait.for_team(client, &team).await? {
        shortfall::require_none_in(&status::print_team(client, &team, json).await?)?;
    }
    Ok(())
}

/// Awaits `start` and the sync that it asks for, and fails if the tenant then falls short of the policy.
async fn follow(client: &Client, wait: wait::Wait, json: bool, start: impl Future<Output = Result<()>>) -> Result<()> {
    wait.for_sync(client, start).await?;
    let overview = status::print_overview(client, json).await?;
    if wait.no_wait { Ok(()) } else { shortfall::require_none(&overview) }
}

async fn resume(client: &Client, named: Option<u64>) -> Result<()> {
    let overview = overview(client).await?;
    ensure!(overview.brake.engaged, "the brake is not engaged");
    let version = named.or(overview.policy_version).unwrap_or_default();
    if named.is_none() {
        let answer = agrees(&format!("Let policy version {version} remove apps with no limit for 24 hours?"))?;
        ensure!(answer != Some(false), "the brake stays engaged");
    }
    ask(client, "resume", json!({"policy_version": version})).await?;
    eprintln!("The brake is released for policy version {version}.");
    Ok(())
}

async fn ask(client: &Client, action: &str, body: Value) -> Result<()> {
    client.post::<Value>(&["v1", "teams", action], &body).await.map(drop)
}
