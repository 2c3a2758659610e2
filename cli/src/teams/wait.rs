//! Follows work that goes on in the stack.

use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use reqwest::StatusCode;
use serde_json::json;
use tasan_teams::{
    TeamId,
    api::{Overview, SyncRequest, TeamView},
    model::{Kind, Status, UndoProgress},
};
use tokio::time::{Instant, sleep};

use super::{overview, shortfall::Unsettled};
use crate::{
    client::{Client, Problem},
    terminal::plain,
};

const POLL: Duration = Duration::from_millis(500);
/// Long enough for the first retry of a call that failed.
const ONE_RETRY: Duration = Duration::from_secs(6);
/// How long to wait for work to begin, or for an error to pass.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Wait {
    /// Return at once; the work goes on in the stack
    #[arg(long)]
    pub no_wait: bool,
}

/// It is drawn only on a terminal.
pub fn bar(label: &'static str, teams: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} teams, {eta} left").expect("a valid template");
    ProgressBar::new(teams).with_style(style).with_message(label)
}

pub fn team_count(overview: &Overview) -> u64 {
    Status::EXISTING.iter().filter_map(|status| overview.counts.get(status)).sum::<i64>().unsigned_abs()
}

/// Waits for the reads that confirm the writes, for as long as things get better.
async fn until_settled(client: &Client) -> Result<()> {
    let (mut fewest, mut better_at) = (i64::MAX, Instant::now());
    loop {
        let Unsettled { pending, failed } = Unsettled::of(&overview(client).await?);
        if pending + failed < fewest {
            (fewest, better_at) = (pending + failed, Instant::now());
        }
        if pending + failed == 0 || better_at.elapsed() > if pending > 0 { PATIENCE } else { ONE_RETRY } {
            return Ok(());
        }
        sleep(POLL).await;
    }
}

/// Follows the undo at `path` that was asked for at `requested_at`.
pub async fn for_undo(client: &Client, path: &[&str], requested_at: Timestamp) -> Result<()> {
    let (progress, began) = (bar("Reversing", 0), Instant::now());
    loop {
        sleep(POLL).await;
        let undo = match client.get::<UndoProgress>(path, &[]).await {
            Err(error) if error.downcast_ref::<Problem>().is_some_and(|it| it.status == StatusCode::NOT_FOUND) => None,
            answer => Some(answer?).filter(|undo| undo.started_at >= requested_at),
        };
        match undo {
            Some(undo) if undo.finished_at.is_some() => break,
            Some(undo) => {
                progress.set_length(undo.found as u64);
                progress.set_position(undo.done as u64);
            }
            None if began.elapsed() > PATIENCE => bail!("the undo is queued, but has not begun; see `tasan doctor`"),
            None => {}
        }
    }
    progress.finish_and_clear();
    until_settled(client).await
}

impl Wait {
    /// Awaits `start`, and then the end of the sync that it asked for.
    pub async fn for_sync(&self, client: &Client, start: impl Future<Output = Result<()>>) -> Result<()> {
        let earlier = overview(client).await?.sync.map(|sync| sync.started_at);
        start.await?;
        if self.no_wait {
            return Ok(());
        }
        let (progress, mut well_at) = (bar("Syncing", 0), Instant::now());
        loop {
            sleep(POLL).await;
            let overview = overview(client).await?;
            let known = team_count(&overview);
            let trouble = match overview.sync.filter(|sync| Some(sync.started_at) != earlier) {
                Some(sync) if sync.finished_at.is_some() => break,
                Some(sync) => {
                    progress.set_length(known.max(sync.found as u64));
                    progress.set_position((sync.checked + sync.unread) as u64);
                    sync.error
                }
                None => Some("it has not begun".into()),
            };
            match trouble {
                Some(cause) if well_at.elapsed() > PATIENCE => {
                    bail!("the sync is stuck, and will keep trying: {cause}")
                }
                Some(_) => {}
                None => well_at = Instant::now(),
            }
        }
        progress.finish_and_clear();
        until_settled(client).await
    }

    /// Asks for a sync of one team. True once the team has been read again.
    pub async fn for_team(&self, client: &Client, team: &TeamId) -> Result<bool> {
        let path = ["v1", "teams", team.as_str()];
        let request: SyncRequest = client.post(&[&path[..], &["sync"]].concat(), &json!({})).await?;
        let began = Instant::now();
        if self.no_wait {
            return Ok(false);
        }
        loop {
            sleep(POLL).await;
            let cause = match client.get::<TeamView>(&path, &[]).await {
                Ok(team) => {
                    let is_read = team.checked_at >= Some(request.requested_at);
                    if is_read && (team.status != Status::Unchecked || began.elapsed() > PATIENCE) {
                        return Ok(true);
                    }
                    let unreadable = team.findings.into_iter().find(|finding| finding.kind == Kind::Unreadable);
                    let error = team.retrying.map(|trouble| trouble.error).or(unreadable.and_then(|it| it.detail));
                    error.map_or("it is still waiting for its turn".into(), |error| plain(&error))
                }
                Err(error) => match error.downcast::<Problem>()? {
                    problem if problem.status == StatusCode::NOT_FOUND => problem.detail,
                    problem => return Err(problem.into()),
                },
            };
            if began.elapsed() > PATIENCE {
                bail!("the team has not been read yet, and will be tried again: {cause}");
            }
        }
    }
}
