//! The sync of every team, as a chain of small steps on the FIFO queue.
//!
//! Each step queues a few teams and stores where it is, so a tenant of any size takes flat memory, survives a crash,
//! and never puts a backlog in front of live notifications.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tasan_graph::{Error as GraphError, Pages};
use tasan_platform::Result;

use crate::{
    Teams,
    message::Message,
    model::{Cause, Look, Source, Status, Sync, SyncOrder, backoff, retry_time},
    paced::{Priority, Stop},
};

const UNPACED_WINDOW: usize = 400;
const STORED_PAGE: usize = 200;
const PAGES_PER_STEP: usize = 4;
/// Teams that show no result for this long are no longer waited for.
pub(crate) const STALL: SignedDuration = SignedDuration::from_mins(5);

impl Teams {
    pub(crate) async fn advance_sync(&self, orders: &[SyncOrder], deadline: Timestamp) -> Result<()> {
        if orders.is_empty() {
            return Ok(());
        }
        let (current, policy_version) = futures::try_join!(self.store.get::<Sync>(), self.store.current_version())?;
        let before = current.as_ref().map(|stored| stored.value.clone());
        let Some(mut sync) = Sync::decide(before, orders, policy_version, self.now()) else { return Ok(()) };
        let mut due = None;
        if sync.progress.finished_at.is_none() {
            due = self.take_step(&mut sync, deadline).await?;
        }
        sync.step += 1;
        if let Some(due) = due.or(sync.progress.next.and(sync.next_may_begin())) {
            self.enqueue_at(vec![(due, Message::Sync(SyncOrder::Continue { step: sync.step }))]).await?;
        }
        self.store.replace(&sync, current.as_ref()).await
    }

    /// How many teams background work may have queued at once, and how often it looks for room.
    pub(crate) fn feeding_pace(&self) -> (usize, Duration) {
        // About two seconds of the sync's share, at two calls a team.
        match self.config.graph_rate as usize {
            0 => (UNPACED_WINDOW, Duration::from_millis(100)),
            rate => ((rate * 2 / 5).clamp(1, UNPACED_WINDOW), Duration::from_millis(1100)),
        }
    }

    /// Returns when the next step is due, unless this was the last.
    async fn take_step(&self, sync: &mut Sync, deadline: Timestamp) -> Result<Option<Timestamp>> {
        let (window, interval) = self.feeding_pace();
        self.collect_results(sync).await?;
        let mut due = None;
        match self.find_teams(sync, window, deadline).await {
            Ok(()) | Err(Stop::NoTurn | Stop::OutOfTime) => {}
            Err(Stop::Ours(error)) => return Err(error),
            Err(Stop::Graph(error @ GraphError::EndlessList)) => {
                tracing::error!(%error, "going on with the teams that are known");
                (sync.source, sync.progress.error) = (Source::Stored(None), Some(error.to_string()));
            }
            Err(Stop::Graph(error)) => {
                tracing::warn!(%error, "cannot list the teams");
                self.count_fault(&error);
                sync.failures = sync.failures.saturating_add(1);
                sync.progress.error = Some(error.to_string());
                // A paging link does not last for ever. Teams that were read already will not be read again.
                if matches!(error.status(), Some(400 | 404 | 410)) && sync.listed.is_empty() && sync.waiting.is_empty()
                {
                    (sync.source, sync.pages_seen) = (Source::Graph(None), Vec::new());
                    (sync.progress.found, sync.progress.checked, sync.progress.unread) = (0, 0, 0);
                }
                due = Some(retry_time(self.now(), error.retry_after()).max(self.now() + backoff(sync.failures)));
            }
        }
        let room = window.saturating_sub(sync.waiting.len()).min(sync.listed.len());
        let at = sync.progress.started_at;
        let looks =
            sync.listed[..room].iter().map(|team| Message::Team(Look { team: team.clone(), at, cause: Cause::Sync }));
        self.enqueue(looks.collect()).await?;
        sync.waiting.extend(sync.listed.drain(..room));

        if sync.source == Source::Exhausted && sync.waiting.is_empty() {
            sync.progress.finished_at = Some(self.now());
            return Ok(None);
        }
        Ok(due.or(Some(self.now() + interval)))
    }

    async fn collect_results(&self, sync: &mut Sync) -> Result<()> {
        let (now, before) = (self.now(), sync.waiting.len());
        let (started, mut read) = (sync.progress.started_at, 0);
        let mut timings = self.store.timings(&sync.waiting).await?.into_iter();
        sync.waiting.retain(|_| {
            let done = timings.next().filter(|timing| timing.is_done_with_sync(started));
            read += usize::from(done.as_ref().is_some_and(|timing| timing.was_read_since(started)));
            done.is_none()
        });
        if sync.waiting.len() == before && sync.moved_at + STALL <= now {
            sync.waiting.clear();
        }
        if sync.waiting.len() < before || before == 0 {
            sync.moved_at = now;
        }
        sync.progress.checked += read;
        sync.progress.unread += before - sync.waiting.len() - read;
        Ok(())
    }

    async fn find_teams(&self, sync: &mut Sync, window: usize, deadline: Timestamp) -> Result<(), Stop> {
        for _ in 0..PAGES_PER_STEP {
            if sync.listed.len() + sync.waiting.len() >= window {
                break;
            }
            let found = match &sync.source {
                Source::Graph(link) => {
                    let mut graph = self.graph(Priority::Sync, deadline).await?;
                    let mut pages = Pages { next: link.clone(), seen: sync.pages_seen.clone() };
                    let teams = graph.turn().await?.teams(&mut pages).await?;
                    sync.source = pages.next.map_or(Source::Stored(None), |link| Source::Graph(Some(link)));
                    (sync.pages_seen, sync.failures, sync.progress.error) = (pages.seen, 0, None);
                    teams
                }
                Source::Stored(after) => {
                    let (states, next) = self.store.list(Status::EXISTING, STORED_PAGE, after.as_deref()).await?;
                    let mut teams: Vec<_> = states.into_iter().map(|state| state.id).collect();
                    teams.retain(|team| !sync.listed.contains(team) && !sync.waiting.contains(team));
                    let mut timings = self.store.timings(&teams).await?.into_iter();
                    teams.retain(|_| {
                        timings.next().is_some_and(|timing| timing.synced < Some(sync.progress.started_at))
                    });
                    sync.source = next.map_or(Source::Exhausted, |next| Source::Stored(Some(next)));
                    teams
                }
                Source::Exhausted => break,
            };
            sync.progress.found += found.len();
            sync.listed.extend(found);
        }
        Ok(())
    }
}
