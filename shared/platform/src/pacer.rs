//! Keeps all running functions together under a provider's rate, through a log of reservations on one item.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{
    Platform, Result,
    table::{Contention, Expect, Item, Key, Outcome, Stored, Write},
};

/// Two functions' clocks differ by less than this.
const MAX_SKEW_MILLISECONDS: i64 = 2000;

/// At most `units` in any `window`.
#[derive(Debug, Clone, Copy)]
pub struct Rate {
    pub units: u32,
    pub window: Duration,
    /// The part of `units` that the normal lane leaves free.
    pub spare: u32,
    /// A backlog's share of each window leaves evenly over this long. What is left of the window makes up for hitches.
    pub spread: Duration,
}

/// All but the urgent lane share one log, and differ only in [`Pacer::take_turn`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// Waits only for other urgent reservations.
    Urgent,
    High,
    Normal,
    Low,
}

/// Unix milliseconds and units.
type Reservation = (i64, u32);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Log {
    normal: Vec<Reservation>,
    urgent: Vec<Reservation>,
    /// The last normal reservation had to wait.
    backlog: bool,
    #[serde(default)]
    written_at: i64,
    /// Until when the high and the normal lane are known to have more to send than there is room for.
    #[serde(default)]
    waiting: [i64; 2],
}

impl Item for Log {}

impl Log {
    fn reserve(&mut self, rate: Rate, lane: Lane, units: u32, now: i64, earliest: i64) -> i64 {
        // After the clock is set back, nothing would go out until it had caught up with the old reservations.
        if self.written_at > now + MAX_SKEW_MILLISECONDS {
            *self = Self::default();
        }
        self.written_at = now;
        let window = rate.window.as_millis() as i64;
        self.normal.retain(|(at, _)| at + window > now);
        self.urgent.retain(|(at, _)| at + window > now);
        if lane == Lane::Urgent {
            let after_others = self.urgent.last().map_or(earliest, |last| last.0.max(earliest));
            let slot = after_others.max(room_from(&self.urgent, units, rate.units, window));
            self.urgent.push((slot, units));
            return slot;
        }
        let share = rate.units - rate.spare;
        let mut all = [self.normal.as_slice(), &self.urgent].concat();
        all.sort_unstable();
        let in_turn = self.normal.last().map_or(earliest, |last| last.0.max(earliest));
        // A backlog goes out evenly, so that few requests are in flight when something breaks.
        let spaced = match self.normal.last() {
            Some(&(at, taken)) if self.backlog => {
                at + rate.spread.as_millis() as i64 * i64::from(taken) / i64::from(share)
            }
            _ => in_turn,
        };
        let room = room_from(&self.normal, units, share, window).max(room_from(&all, units, rate.units, window));
        let slot = in_turn.max(spaced).max(room);
        self.backlog = slot > in_turn;
        self.normal.push((slot, units));
        let used_up = slot + window * i64::from(units) / i64::from(share);
        match lane {
            Lane::High if slot > earliest => self.waiting[0] = used_up,
            Lane::Normal if slot > earliest => self.waiting[1] = used_up,
            _ => {}
        }
        slot
    }

    /// When a lane may book `slot`. A booking cannot be taken back, so what a lower lane books ahead is what a higher
    /// one may have to wait for.
    fn opens_at(&self, lane: Lane, slot: i64) -> i64 {
        let [high, normal] = self.waiting;
        match lane {
            Lane::Urgent | Lane::High => i64::MIN,
            Lane::Normal => high.max(slot - 550),
            Lane::Low => high.max(normal).max(slot - 350),
        }
    }
}

/// The first moment at which enough of `log` has left the window for `units` more.
fn room_from(log: &[Reservation], units: u32, limit: u32, window: i64) -> i64 {
    let mut total = units;
    let first_too_many = log.iter().rev().find(|(_, taken)| {
        total += taken;
        total > limit
    });
    first_too_many.map_or(i64::MIN, |(at, _)| at + window)
}

enum Booking {
    Made(Timestamp),
    NotBefore(Timestamp),
    TooLate,
}

#[derive(Clone)]
pub struct Pacer {
    platform: Platform,
    key: Key,
    rate: Rate,
    /// What the item held when last seen, so that a reservation is one write and no read.
    last_seen: Arc<Mutex<Option<Stored<Log>>>>,
}

impl Pacer {
    pub fn new(platform: &Platform, name: &str, rate: Rate) -> Self {
        Self {
            platform: platform.clone(),
            key: Key::new(format!("pace#{name}"), "log"),
            rate,
            last_seen: Arc::default(),
        }
    }

    /// The instant at which `units` may go out. Reserves nothing if that would be after `latest`.
    pub async fn reserve(
        &self,
        lane: Lane,
        units: u32,
        earliest: Timestamp,
        latest: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let booking = self.book(lane, units, earliest, latest, |_, _| i64::MIN).await?;
        Ok(if let Booking::Made(slot) = booking { Some(slot) } else { None })
    }

    /// Like [`Self::reserve`], but the normal and the low lane first wait until they keep no higher lane waiting long.
    pub async fn take_turn(
        &self,
        lane: Lane,
        units: u32,
        earliest: Timestamp,
        latest: Timestamp,
    ) -> Result<Option<Timestamp>> {
        loop {
            match self.book(lane, units, earliest, latest, |log, slot| log.opens_at(lane, slot)).await? {
                Booking::Made(slot) => return Ok(Some(slot)),
                Booking::NotBefore(then) if then <= latest => self.platform.clock.sleep_until(then).await,
                Booking::NotBefore(_) | Booking::TooLate => return Ok(None),
            }
        }
    }

    async fn book(
        &self,
        lane: Lane,
        units: u32,
        earliest: Timestamp,
        latest: Timestamp,
        opens_at: impl Fn(&Log, i64) -> i64,
    ) -> Result<Booking> {
        let mut last_seen = self.last_seen.lock().await;
        let (mut contention, mut was_fresh) = (Contention::default(), false);
        loop {
            let now = self.platform.clock.now();
            let earliest = earliest.max(now);
            let mut log = last_seen.as_ref().map(|stored| stored.value.clone()).unwrap_or_default();
            let slot = log.reserve(self.rate, lane, units, now.as_millisecond(), earliest.as_millisecond());
            let slot = Timestamp::from_millisecond(slot).map_or(earliest, |slot| slot.max(earliest));
            if slot > latest {
                return Ok(Booking::TooLate);
            }
            let opening = Timestamp::from_millisecond(opens_at(&log, slot.as_millisecond())).ok();
            if let Some(then) = opening.filter(|then| *then > now) {
                return Ok(Booking::NotBefore(then));
            }
            let write = Write::put(self.key.clone(), &log, Expect::of(last_seen.as_ref()));
            match self.platform.table.write(write).await? {
                Outcome::Applied(rev) => {
                    *last_seen = Some(Stored { key: self.key.clone(), rev, value: log });
                    return Ok(Booking::Made(slot));
                }
                // The log matters for a second only, so an unreadable one is started afresh.
                Outcome::Lost(row) => {
                    *last_seen = row.map(|row| {
                        row.open().unwrap_or_else(|_| Stored { key: row.key, rev: row.rev, value: Log::default() })
                    });
                }
            }
            // A loss on what we remembered only tells the news. A loss on the news is a real race.
            if was_fresh {
                contention.back_off().await?;
            }
            was_fresh = !was_fresh;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random;

    const SECOND: Duration = Duration::from_secs(1);
    const RATE: Rate = Rate { units: 600, window: SECOND, spare: 12, spread: SECOND };

    #[test]
    fn no_window_holds_more_than_the_normal_share() {
        random::seed_this_thread(1);
        let (mut log, mut now, mut granted) = (Log::default(), 0, Vec::new());
        for _ in 0..500 {
            now += random::below(160) as i64;
            let units = 1 + random::below(98) as u32;
            granted.push((log.reserve(RATE, Lane::Normal, units, now, now), units));
        }
        for (start, _) in &granted {
            let inside = granted.iter().filter(|(at, _)| (*start..start + 1000).contains(at));
            assert!(inside.map(|(_, units)| units).sum::<u32>() <= 588);
        }
    }

    #[test]
    fn a_backlog_uses_the_whole_share_and_an_urgent_push_passes_it() {
        let mut log = Log::default();
        let slots: Vec<_> = (0..61).map(|_| log.reserve(RATE, Lane::Normal, 98, 0, 0)).collect();
        assert_eq!((slots[5], slots[6], slots[60]), (0, 1000, 10_000));
        assert_eq!(log.reserve(RATE, Lane::Urgent, 1, 5, 5), 5);
    }

    #[test]
    fn a_lower_lane_books_only_a_little_ahead_and_not_while_a_higher_one_waits() {
        let mut log = Log::default();
        log.reserve(RATE, Lane::Normal, 588, 0, 0);
        assert_eq!([Lane::Normal, Lane::Low].map(|lane| log.opens_at(lane, 1000)), [450, 650]);
        assert_eq!(log.reserve(RATE, Lane::High, 294, 0, 0), 1000);
        assert_eq!([Lane::Normal, Lane::Low].map(|lane| log.opens_at(lane, 1500)), [1500, 1500]);
        assert!(log.opens_at(Lane::High, 1500) < 0);
    }
}
