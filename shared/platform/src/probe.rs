//! The probe of `tasan verify`: a message that travels as real work does, names no user, and notes where it has been.

use std::time::Duration;

use axum::{Json, http::StatusCode};
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Batch, Outgoing, Platform, Queue, Result, digest,
    http::Problem,
    random,
    table::{Expect, Item, Key, Outcome, Put, Query, Rev, Write},
};

/// The steps that are no queue.
pub const SCHEDULE: &str = "schedule";
pub const CLAIM: &str = "claim";
pub const EXPIRED_RECEIPT: &str = "expired_receipt";
/// The item that says that the probe is still wanted.
const START: &str = "start";
/// For a probe that nobody removes.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);
/// As a reminder's message does.
const ARRIVE_EARLY: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probe {
    pub id: String,
    pub due: Timestamp,
}

/// A probe on its way through one queue.
#[derive(Debug, Serialize, Deserialize)]
pub struct Passage {
    probe: Probe,
    pub queue: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Probe(Passage),
}

#[derive(Serialize, Deserialize)]
struct Start {
    due: Timestamp,
    steps: Vec<String>,
}

impl Item for Start {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.due + KEPT_FOR)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = ProbeVisit)]
pub struct Visit {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// What went wrong there.
    pub fault: Option<String>,
}

impl Item for Visit {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.at + KEPT_FOR)
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ProbeStep)]
pub struct Step {
    /// A queue, or `schedule`, `claim` or `expired_receipt`.
    pub name: String,
    /// Null until the probe has been there.
    pub visit: Option<Visit>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Probe)]
pub struct Progress {
    pub id: String,
    #[schema(value_type = String, format = DateTime)]
    pub due: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub now: Timestamp,
    pub steps: Vec<Step>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ProbePath {
    pub probe: String,
}

fn partition(id: &str) -> String {
    format!("probe#{}", digest::of(&[id]))
}

impl Probe {
    pub async fn start(platform: &Platform, due: Timestamp, steps: &[&str]) -> Result<Self> {
        let probe = Self { id: random::token(12), due };
        let start = Start { due, steps: steps.iter().map(|step| (*step).to_owned()).collect() };
        platform.table.write(Write::put(probe.key(START), &start, Expect::Anything)).await?;
        Ok(probe)
    }

    fn key(&self, step: &str) -> Key {
        Key::new(partition(&self.id), step)
    }

    /// False once it has been removed, so that a late message leaves nothing behind.
    pub async fn is_wanted(&self, platform: &Platform) -> Result<bool> {
        Ok(platform.table.row(&self.key(START)).await?.is_some())
    }

    /// The first visit counts.
    pub async fn note(&self, platform: &Platform, step: &str, fault: Option<String>) -> Result<()> {
        let visit = Visit { at: platform.clock.now(), fault };
        platform.table.write(Write::put(self.key(step), &visit, Expect::Absent)).await.map(drop)
    }

    /// A queue that refuses the probe is noted as a fault of that step.
    pub async fn send(&self, platform: &Platform, queues: &[(&str, Queue)]) -> Result<()> {
        let sends = queues.iter().map(async |&(name, queue)| {
            let message = Outgoing::new(&Message::Probe(Passage { probe: self.clone(), queue: name.into() }));
            let message = match queue {
                Queue::Teams => message.in_group(partition(&self.id)),
                _ => message.delayed(platform.clock.until(self.due).saturating_sub(ARRIVE_EARLY)),
            };
            match platform.queues.send(queue, vec![message]).await {
                Ok(()) => Ok(()),
                Err(error) => self.note(platform, name, Some(error.to_string())).await,
            }
        });
        try_join_all(sends).await.map(drop)
    }

    /// Makes the conditional writes that keep a push from being sent twice, in the way that `dispatch` makes them.
    async fn claim_twice(&self, platform: &Platform) -> Result<Option<String>> {
        let (key, value) = (self.key(&random::token(6)), Visit { at: platform.clock.now(), fault: None });
        let claim = async |read: Option<Rev>| {
            platform.table.put_each(vec![Put::new(key.clone(), &value, read.as_ref())]).await.remove(0)
        };
        let mut read = None;
        for what in ["a new item", "an item that was read"] {
            let Outcome::Applied(rev) = claim(read.clone()).await? else {
                return Ok(Some(format!("the first claim of {what} was refused")));
            };
            if claim(read).await?.applied() {
                return Ok(Some(format!("a second claim of {what} was accepted")));
            }
            read = Some(rev);
        }
        Ok(None)
    }
}

impl Passage {
    /// Waits until the probe is due, and notes when that was.
    pub async fn arrive(&self, platform: &Platform) -> Result<()> {
        platform.clock.sleep_until(self.probe.due).await;
        match self.probe.is_wanted(platform).await? {
            true => self.probe.note(platform, &self.queue, None).await,
            false => Ok(()),
        }
    }

    pub async fn try_claims(&self, platform: &Platform) -> Result<()> {
        if !self.probe.is_wanted(platform).await? {
            return Ok(());
        }
        let fault = self.probe.claim_twice(platform).await.unwrap_or_else(|error| Some(error.to_string()));
        self.probe.note(platform, CLAIM, fault).await
    }
}

/// Handles a batch's probes and takes them out of it. One that fails is dropped, and so shows as never having come.
pub async fn take_from(batch: &mut Batch, platform: &Platform) {
    let mut passages = Vec::new();
    batch.records.retain(|record| record.open().map(|Message::Probe(passage)| passages.push(passage)).is_err());
    for passage in passages {
        if let Err(error) = passage.arrive(platform).await {
            tracing::error!(%error, queue = passage.queue, "cannot note a probe's arrival");
        }
    }
}

pub async fn progress(platform: &Platform, id: &str) -> Result<Json<Progress>, Problem> {
    let rows = platform.table.query(&Query::partition(partition(id), usize::MAX), None).await?.rows;
    let row = |step: &str| rows.iter().find(|row| row.key.sk == step);
    let start = row(START).ok_or_else(|| Problem::not_found("probe: there is no such probe"))?;
    let Start { due, steps } = start.open()?.value;
    let visit = |name: &str| Some(row(name)?.open_or_skip()?.value);
    let steps = steps.into_iter().map(|name| Step { visit: visit(&name), name }).collect();
    Ok(Json(Progress { id: id.into(), due, now: platform.clock.now(), steps }))
}

pub async fn remove(platform: &Platform, id: &str) -> Result<StatusCode, Problem> {
    let rows = platform.table.query(&Query::partition(partition(id), usize::MAX), None).await?.rows;
    platform.table.write_all(rows.into_iter().map(|row| Write::delete(row.key, Expect::Anything))).await?;
    Ok(StatusCode::NO_CONTENT)
}
