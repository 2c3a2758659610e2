//! One schedule per minute in which anything is due, and the sweep that makes up for lost ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use jiff::{SignedDuration, Timestamp};
use tasan_platform::{
    Result, format,
    table::{Expect, Key, Row, Write},
};

use super::{FIRES_AHEAD, MINUTE, SWEPT_PAST, Tick, fan_out::is_finished};
use crate::{
    Reminders,
    domain::Lane,
    queue::Message,
    store::{Progress, keys, queries},
};

const PLANNED_DAILY: SignedDuration = SignedDuration::from_hours(48);
const PLANNED_BY_THE_SWEEP: SignedDuration = SignedDuration::from_mins(15);
/// A schedule that works has fired a minute before its minute.
const OVERDUE_AT: SignedDuration = SignedDuration::from_secs(30);
const CREATES_AT_ONCE: usize = 8;

impl Reminders {
    pub(super) async fn plan_ahead(&self) -> Result<()> {
        let now = self.now();
        self.plan(self.due_minutes(now, now + PLANNED_DAILY).await?).await?;
        self.note_progress(keys::last_planning(), now).await
    }

    /// Leaves out minutes whose schedule would lie in the past or beyond the daily planning.
    pub(super) async fn plan(&self, minutes: BTreeSet<Timestamp>) -> Result<()> {
        let now = self.now();
        let plannable: Vec<_> = minutes.range(now + FIRES_AHEAD..=now + PLANNED_DAILY).copied().collect();
        let create = |minute: Timestamp| async move {
            let name = minute.strftime("minute-%Y%m%dT%H%MZ").to_string();
            self.platform.timers.create(&name, minute - FIRES_AHEAD, format::seal(&Tick::FanOut { minute })).await
        };
        stream::iter(plannable).map(Ok).try_for_each_concurrent(CREATES_AT_ONCE, create).await
    }

    pub(super) async fn sweep(&self) -> Result<()> {
        let now = self.now();
        // No part may keep another from running: Scheduler can be down while the queues work.
        let planned = async { self.plan(self.due_minutes(now, now + PLANNED_BY_THE_SWEEP).await?).await }.await;
        let heartbeats = self.send_heartbeats().await;
        self.fan_out_overdue(now).await?;
        planned.and(heartbeats)
    }

    async fn send_heartbeats(&self) -> Result<()> {
        let send = async |lane| self.send_message(lane, &Message::Heartbeat(lane), &[Duration::ZERO]).await;
        try_join_all(Lane::ALL.map(send)).await.map(drop)
    }

    async fn fan_out_overdue(&self, now: Timestamp) -> Result<()> {
        let last = self.table().row(&keys::last_sweep()).await?.and_then(|row| row.open_or_skip::<Progress>());
        let from = last.map_or(Timestamp::MIN, |last| last.value.at.min(now) - MINUTE).max(now - SWEPT_PAST);
        let to = now + OVERDUE_AT;
        let marks = self.marks(keys::FANNED_OUT, from, to).await?;
        let mut overdue = self.due_minutes(from, to).await?;
        overdue.retain(|minute| !marks.get(minute).is_some_and(is_finished));
        self.platform.metrics.count("SweptMinutes", overdue.len());
        let mut all_finished = true;
        // Newest first: after a long outage, those can still be sent.
        for minute in overdue.into_iter().rev() {
            all_finished &= self.fan_out(minute, marks.get(&minute)).await?;
        }
        // A fan-out that was left to finish may yet die, so the next sweep must look at its minute again.
        if all_finished { self.note_progress(keys::last_sweep(), now).await } else { Ok(()) }
    }

    /// A stack whose clock was set back has marked minutes that are yet to come.
    pub(super) async fn forget_fan_outs_ahead(&self) -> Result<()> {
        let ahead = self.marks(keys::FANNED_OUT, self.now(), Timestamp::MAX).await?;
        self.table().write_all(ahead.into_values().map(|mark| Write::delete(mark.key, Expect::Anything))).await
    }

    /// After `from`, up to and including `to`.
    pub(super) async fn due_minutes(&self, from: Timestamp, to: Timestamp) -> Result<BTreeSet<Timestamp>> {
        let mut minutes = self.active_minutes().await?.minutes(from, to);
        minutes.extend(self.marks(keys::INSTANT_MINUTES, from, to).await?.into_keys());
        Ok(minutes)
    }

    async fn marks(&self, partition: &str, from: Timestamp, to: Timestamp) -> Result<BTreeMap<Timestamp, Row>> {
        let rows = self.table().query(&queries::minute_marks(partition, from, to), None).await?.rows;
        Ok(rows.into_iter().filter_map(|row| Some((row.key.sk.parse().ok()?, row))).collect())
    }

    async fn note_progress(&self, key: Key, at: Timestamp) -> Result<()> {
        self.table().write(Write::put(key, &Progress { at }, Expect::Anything)).await.map(drop)
    }
}
