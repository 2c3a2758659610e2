//! When to look at whom: schedule entries, the active minutes, planning, fan-out and the sweep.

mod active_minutes;
mod entries;
mod fan_out;
mod planning;

pub(crate) use active_minutes::KnownMinutes;
pub(crate) use entries::{MarkedMinutes, needs_entry};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Recurring, Result, format,
    probe::{self, Probe},
};

use crate::{Reminders, domain::Lane, queue::queue_of};

/// Scheduler is precise to a minute, so a minute's schedule is set this much earlier.
pub(crate) const FIRES_AHEAD: SignedDuration = SignedDuration::from_secs(120);
/// A fan-out may have passed by what is due this soon, with room for clocks that differ.
pub(crate) const LEAD: SignedDuration = SignedDuration::from_secs(150);
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// Less than lies between two sweeps.
const TIME_FOR_INDEXING: SignedDuration = SignedDuration::from_mins(4);
/// How far back the sweep goes.
const SWEPT_PAST: SignedDuration = SignedDuration::from_hours(7 * 24);

pub const RECURRING: [Recurring; 2] = [
    Recurring { every_minutes: 24 * 60, input: r#"{"v":1,"message":"plan"}"# },
    Recurring { every_minutes: 5, input: r#"{"v":1,"message":"sweep"}"# },
];

/// The input of the `schedule` function.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tick {
    Plan,
    Sweep,
    FanOut { minute: Timestamp },
    Probe(Probe),
}

fn minute_of(instant: Timestamp) -> Timestamp {
    Timestamp::from_second(instant.as_second() - instant.as_second().rem_euclid(60)).unwrap_or(instant)
}

impl Reminders {
    pub async fn on_timer(&self, input: serde_json::Value) -> Result<()> {
        match format::open(&input.to_string())? {
            Tick::Plan => self.plan_ahead().await,
            Tick::Sweep => {
                self.sweep().await?;
                self.resume_broadcasts(self.now() - SWEPT_PAST).await?;
                self.complete_lists(TIME_FOR_INDEXING).await.map(drop)
            }
            Tick::FanOut { minute } => self.fan_out_once(minute).await,
            Tick::Probe(probe) => self.pass_probe_on(probe).await,
        }
    }

    async fn pass_probe_on(&self, probe: Probe) -> Result<()> {
        if !probe.is_wanted(&self.platform).await? {
            return Ok(());
        }
        probe.note(&self.platform, probe::SCHEDULE, None).await?;
        probe.send(&self.platform, &Lane::ALL.map(|lane| (lane.as_str(), queue_of(lane)))).await
    }

    /// For a stack that has lost its schedules, as the local one does when it stops.
    pub async fn catch_up(&self) -> Result<()> {
        self.forget_fan_outs_ahead().await?;
        self.plan_ahead().await?;
        self.sweep().await?;
        let now = self.now();
        for minute in self.due_minutes(now, now + LEAD).await? {
            self.fan_out_once(minute).await?;
        }
        Ok(())
    }
}
