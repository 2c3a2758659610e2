//! Turns one minute's hints into queued pages, a slice at a time: memory stays flat, and a fan-out that breaks off
//! goes on after its last full slice.

use std::collections::BTreeSet;

use futures::future::try_join;
use jiff::{Timestamp, civil::DateTime};
use serde::{Deserialize, Serialize};
use tasan_calendar::{LocalTime, Zone};
use tasan_platform::{
    Result,
    table::{Expect, Item, Outcome, Query, Row, Write},
};

use super::{
    MINUTE,
    hints::{ClockHint, InstantHint, MinuteMark},
};
use crate::{
    Reminders,
    domain::{Settings, is_default},
    store::keys,
    work::{Entry, Target, Wake},
};

const PAGES_PER_SLICE: usize = 40;

/// One of a minute's partitions of hints. They are read in this type's order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    Clock { zone: Zone, local: DateTime },
    Instants,
}

impl Source {
    fn partition(&self, minute: Timestamp) -> String {
        match self {
            Self::Clock { zone, local } => keys::clock_hints(zone, LocalTime::of(*local)),
            Self::Instants => keys::instant_hints(minute),
        }
    }

    /// The key alone is enough, so an unreadable hint still works.
    fn wake(&self, minute: Timestamp, hint: &Row, settings: &Settings) -> Option<Wake> {
        match self {
            Self::Clock { zone, local } => {
                let categories = hint.open_or_skip::<ClockHint>().map(|hint| hint.value.categories).unwrap_or_default();
                let target = Target::Clock { zone: zone.clone(), local: *local };
                let entry = Entry { fresh: true, ..Entry::new(minute, hint.key.sk.parse().ok()?, target) };
                Some(Wake::new(entry, categories.iter().any(|name| settings.category(name).urgent)))
            }
            Self::Instants => match hint.open_or_skip::<InstantHint>() {
                Some(hint) => Some(Wake::new(hint.value.entry, hint.value.urgent)),
                None => {
                    let (user, id) = hint.key.sk.split_once('#')?;
                    // Its second is lost, and the end of the minute cannot be early.
                    let entry = Entry::new(minute + MINUTE, user.parse().ok()?, Target::Delivery(id.parse().ok()?));
                    Some(Wake::new(entry, false))
                }
            },
        }
    }
}

/// Names a hint by its key, so it holds although zones and hints come and go between two attempts.
#[derive(PartialEq, Serialize, Deserialize)]
struct Place {
    source: Source,
    hint: String,
}

/// Says how far a minute has been fanned out.
#[derive(Serialize, Deserialize)]
struct FanOutMark {
    minute: Timestamp,
    /// The last hint that is queued, until all are.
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
        let (directory, settings) = try_join(self.directory(), self.settings()).await?;
        let clocks = directory.slots_at(minute).map(|(zone, local)| Source::Clock { zone: zone.clone(), local });
        let mut sources: BTreeSet<_> = clocks.chain([Source::Instants]).collect();
        let start = mark.and_then(|mark| mark.open::<FanOutMark>().ok()?.value.reached);
        sources.retain(|source| start.as_ref().is_none_or(|start| *source >= start.source));

        let write_mark = |reached, expect| {
            let key = MinuteMark::key(keys::FANNED_OUT, minute);
            self.table().write(Write::put(key, &FanOutMark { minute, reached }, expect))
        };
        let mut expect = mark.map_or(Expect::Absent, |mark| Expect::Rev(mark.rev.clone()));
        let slice = PAGES_PER_SLICE * self.config.request_size();
        // A slice runs on from one source into the next, so that small zones share pages.
        let mut waiting = Vec::new();
        for source in sources {
            let mut after = start.as_ref().filter(|start| start.source == source).map(|start| start.hint.clone());
            loop {
                let query = Query::partition(source.partition(minute), slice - waiting.len());
                let page = self.table().query(&query, after.as_deref()).await?;
                waiting.extend(page.rows.iter().filter_map(|hint| source.wake(minute, hint, &settings)));
                if let Some(last) = page.rows.last().filter(|_| waiting.len() == slice) {
                    self.wake(std::mem::take(&mut waiting)).await?;
                    let reached = Place { source: source.clone(), hint: last.key.sk.clone() };
                    let Outcome::Applied(rev) = write_mark(Some(reached), expect).await? else { return Ok(false) };
                    expect = Expect::Rev(rev);
                }
                after = page.next;
                if after.is_none() {
                    break;
                }
            }
        }
        self.wake(waiting).await?;
        write_mark(None, Expect::Anything).await?;
        Ok(true)
    }
}
