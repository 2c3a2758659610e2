//! Turns one minute's schedule entries into queued pages, a slice at a time: memory stays flat, and a fan-out that breaks off
//! goes on after its last full slice.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join;
use jiff::{Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{
    Error, Result,
    table::{Expect, Item, Outcome, Row, Write},
};

use super::{
    MINUTE,
    entries::{ClockEntry, InstantEntry, MinuteMark},
};
use crate::{
    Reminders,
    domain::{Job, Lane, Name, Task, is_default},
    queue::{JOBS_PER_PAGE, Queued},
    store::{LargestMinute, keys, queries},
};

/// One of a minute's partitions of entries. They are read in this type's order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Clock { zone: Zone, local: DateTime },
    Instants,
}

impl Source {
    fn partition(&self, minute: Timestamp) -> String {
        match self {
            Self::Clock { zone, local } => keys::clock_entries(zone, LocalTime::of(*local)),
            Self::Instants => keys::instant_entries(minute),
        }
    }

    /// The key alone is enough, so an unreadable entry still works.
    fn job(&self, minute: Timestamp, entry: &Row, lane_of: &mut impl FnMut(Name) -> Lane) -> Option<Queued> {
        match self {
            Self::Clock { zone, local } => {
                let categories = entry.open_or_skip::<ClockEntry>().map(|entry| entry.value.categories);
                let lane = categories.into_iter().flatten().map(lane_of).min().unwrap_or(Lane::High);
                let task = Task::Minute { zone: zone.clone(), local: *local };
                Some(Queued::new(Job { due: minute, user: entry.key.sk.parse().ok()?, task }, lane))
            }
            Self::Instants => match entry.open_or_skip::<InstantEntry>() {
                Some(entry) => Some(Queued::new(entry.value.job, entry.value.lane)),
                None => {
                    let (user, id) = entry.key.sk.split_once('#')?;
                    // Its second is lost, and the end of the minute cannot be early.
                    let job = Job::new(minute + MINUTE, &user.parse().ok()?, Task::Deliver(id.parse().ok()?));
                    Some(Queued::new(job, Lane::High))
                }
            },
        }
    }
}

/// Names an entry by its key, so it holds although zones and entries come and go between two attempts.
#[derive(PartialEq, Serialize, Deserialize)]
struct Place {
    source: Source,
    #[serde(rename = "hint")]
    entry: String,
}

/// Says how far a minute has been fanned out.
#[derive(Serialize, Deserialize)]
struct FanOutMark {
    minute: Timestamp,
    /// The last entry that is queued, until all are.
    #[serde(default, skip_serializing_if = "is_default")]
    reached: Option<Place>,
}

impl Item for FanOutMark {
    fn expires(&self) -> Option<Timestamp> {
        MinuteMark { minute: self.minute }.expires()
    }
}

/// An unreadable mark proves nothing, so its minute is done again.
pub(super) fn is_finished(mark: &Row) -> bool {
    mark.open_or_skip::<FanOutMark>().is_some_and(|mark| mark.value.reached.is_none())
}

impl Reminders {
    pub(super) async fn fan_out_once(&self, minute: Timestamp) -> Result<()> {
        match self.table().row(&MinuteMark::key(keys::FANNED_OUT, minute)).await? {
            Some(mark) if is_finished(&mark) => Ok(()),
            mark => self.fan_out(minute, mark.as_ref()).await.map(drop),
        }
    }

    /// Goes on from the minute's `mark`. False if another fan-out moved the mark first, and was left to finish.
    pub(super) async fn fan_out(&self, minute: Timestamp, mark: Option<&Row>) -> Result<bool> {
        let (active, settings) = try_join(self.active_minutes(), self.settings()).await?;
        let clocks = active.slots_at(minute).map(|(zone, local)| Source::Clock { zone: zone.clone(), local });
        let mut sources: BTreeSet<_> = clocks.chain([Source::Instants]).collect();
        let start = mark.and_then(|mark| mark.open::<FanOutMark>().ok()?.value.reached);
        sources.retain(|source| start.as_ref().is_none_or(|start| *source >= start.source));

        let write_mark = |reached, expect| {
            let key = MinuteMark::key(keys::FANNED_OUT, minute);
            self.table().write(Write::put(key, &FanOutMark { minute, reached }, expect))
        };
        let mut expect = mark.map_or(Expect::Absent, |mark| Expect::Rev(mark.rev.clone()));
        let mut lanes = BTreeMap::new();
        let mut lane_of = |name| *lanes.entry(name).or_insert_with_key(|name| settings.category(name).lane());
        // A slice runs on from one source into the next, so that small zones share pages.
        let (mut waiting, mut users) = (Vec::new(), 0);
        for source in sources {
            let mut after = start.as_ref().filter(|start| start.source == source).map(|start| start.entry.clone());
            loop {
                let query = queries::entries(source.partition(minute), self.config.jobs_per_slice - waiting.len());
                let page = self.table().query(&query, after.as_deref()).await?;
                users += page.rows.len();
                waiting.extend(page.rows.iter().filter_map(|entry| source.job(minute, entry, &mut lane_of)));
                if let Some(last) = page.rows.last().filter(|_| waiting.len() == self.config.jobs_per_slice) {
                    self.enqueue(std::mem::take(&mut waiting)).await?;
                    let reached = Place { source: source.clone(), entry: last.key.sk.clone() };
                    let Outcome::Applied(rev) = write_mark(Some(reached), expect).await? else { return Ok(false) };
                    expect = Expect::Rev(rev);
                }
                after = page.next;
                if after.is_none() {
                    break;
                }
            }
        }
        self.enqueue(waiting).await?;
        write_mark(None, Expect::Anything).await?;
        self.note_size(LargestMinute { minute, users }).await;
        Ok(true)
    }

    /// For `tasan doctor`, which compares it with what the table and the providers can take.
    async fn note_size(&self, this: LargestMinute) {
        if this.users < JOBS_PER_PAGE {
            return;
        }
        let stands = |known: &LargestMinute| known.users > this.users && known.is_recent(this.minute);
        let keep_larger = |known: Option<&LargestMinute>| Ok::<_, Error>((!known.is_some_and(stands)).then_some(this));
        if let Err(error) = self.table().update(&keys::largest_minute(), keep_larger).await {
            tracing::warn!(%error, "cannot note the size of a minute");
        }
    }
}
