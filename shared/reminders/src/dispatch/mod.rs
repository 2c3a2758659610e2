//! The `dispatch` function. Its pages of jobs go through [`pipeline`], and its other messages are chores.

mod backlog;
mod case;
mod claim;
mod follow_up;
mod gate;
mod invocation;
mod load;
mod pipeline;
mod plan;
mod record;
mod release;
mod send;
mod trouble;

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join;
use invocation::Invocation;
use jiff::Timestamp;
use tasan_platform::{
    Batch, Record, Result,
    http::Problem,
    table::{Expect, Write},
};

use crate::{
    Reminders,
    domain::{Job, Lane, UserKey},
    queue::Message,
    store::{Progress, keys},
};

/// The messages of one invocation, opened.
#[derive(Default)]
struct Inbox {
    lane: Option<Lane>,
    jobs: Vec<Job>,
    /// How often each user's jobs have broken off before.
    failures: BTreeMap<UserKey, u32>,
    /// By record id. A record must come again if any of its users is left unfinished.
    users: Vec<(String, BTreeSet<UserKey>)>,
    chores: Vec<(String, Result<Message>)>,
}

impl Inbox {
    fn add(&mut self, record: &Record) {
        let page = match Message::of(record) {
            Ok(Message::Page(page)) => page,
            other => return self.chores.push((record.id.clone(), other)),
        };
        let broken_off = record.receive_count.saturating_sub(1);
        let users: BTreeSet<_> = page.jobs.iter().map(|job| job.user.clone()).collect();
        let failures = page.failures.saturating_add(broken_off);
        self.failures.extend(users.iter().filter(|_| failures > 0).map(|user| (user.clone(), failures)));
        self.users.push((record.id.clone(), users));
        self.jobs.extend(page.jobs.into_iter().map(|job| if broken_off > 0 { job.again() } else { job }));
        self.lane = Some(self.lane.map_or(page.lane, |lane| lane.min(page.lane)));
    }
}

impl Reminders {
    /// Returns the ids of the records that must come again. Every other job is finished or queued anew.
    pub async fn dispatch(&self, batch: Batch) -> Vec<String> {
        let mut inbox = Inbox::default();
        batch.records.iter().for_each(|record| inbox.add(record));
        let taken = backlog::take_more(self, &batch, &mut inbox).await;
        let Inbox { lane, jobs, failures, users, chores } = inbox;

        let mut failed = Vec::new();
        if let Some(lane) = lane {
            let invocation = Invocation::new(self, lane, batch.deadline, failures);
            let (sends, others) = jobs.into_iter().partition(Job::sends);
            join(pipeline::run(&invocation, sends), follow_up::run(&invocation, others)).await;
            let unfinished = invocation.finish().await;
            failed.extend(users.into_iter().filter(|(_, users)| !users.is_disjoint(&unfinished)).map(|(id, _)| id));
        }
        for (id, message) in chores {
            match self.do_chore(message, batch.deadline).await {
                Err(problem) if problem.status >= 500 => failed.push(id),
                Err(problem) => tracing::warn!(%problem, "a notice cannot be passed on"),
                Ok(()) => {}
            }
        }
        self.platform.metrics.count("DispatchFaults", failed.len());
        taken.finish(self, &mut failed).await;
        failed
    }

    async fn do_chore(&self, message: Result<Message>, deadline: Timestamp) -> Result<(), Problem> {
        match message? {
            Message::Purge { user, incarnation, erased_at, after } => {
                self.purge(user, incarnation, erased_at, after).await?
            }
            Message::Release { shard, after } => release::release(self, shard, after, deadline).await?,
            Message::Broadcast(id) => self.step_broadcast(id).await?,
            Message::Heartbeat(lane) => self.note_heartbeat(lane).await?,
            Message::Probe(passage) => {
                passage.arrive(&self.platform).await?;
                if passage.queue == Lane::Urgent.as_str() {
                    passage.try_claims(&self.platform).await?;
                }
            }
            Message::Notice(notice) => self.pass_on(notice).await?,
            Message::Page(_) => {}
        }
        Ok(())
    }

    /// The metric comes after the write, so that it also stops when the table does.
    async fn note_heartbeat(&self, lane: Lane) -> Result<()> {
        self.table().write(Write::put(keys::heartbeat(lane), &Progress { at: self.now() }, Expect::Anything)).await?;
        let metric = match lane {
            Lane::Urgent => "HeartbeatUrgent",
            Lane::High => "HeartbeatHigh",
            Lane::Normal => "HeartbeatNormal",
            Lane::Low => "HeartbeatLow",
        };
        self.platform.metrics.count(metric, 1);
        Ok(())
    }
}
