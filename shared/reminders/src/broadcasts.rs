//! Takes a broadcast through its audience, a page per message: first to queue a job for each user, and then to see
//! that each has ended. Its progress is stored after every step, so it resumes after a crash.

use std::{collections::BTreeMap, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_events::Kind;
use tasan_platform::{
    Error, Result,
    table::{Expect, Item, Write},
};

use crate::{
    Reminders,
    domain::{Broadcast, BroadcastState, Category, Delivery, DeliveryId, Job, Lane, Status, Task, UserKey},
    events,
    queue::{JOBS_PER_PAGE, Message, Queued, WRITE_AHEAD},
    store::{
        broadcast_expiry,
        keys::{self, List},
        queries,
    },
};

const QUEUED_PER_STEP: usize = 20 * JOBS_PER_PAGE;
const CHECKED_PER_STEP: usize = 1000;
/// A step may come this early, since SQS delays by whole seconds.
const EARLY: SignedDuration = SignedDuration::from_secs(2);
const QUEUED_AHEAD: SignedDuration = SignedDuration::from_secs(10);
/// Under the 90 s after which a step that crashed comes again, so that it is then not taken for a copy.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    /// Those who joined the audience later get nothing.
    began: Timestamp,
    /// When the first user is due.
    start: Timestamp,
    queued: usize,
    is_checking: bool,
    /// The last user that the present pass is done with.
    after: Option<String>,
    /// How many deliveries had ended when that count last changed, and when it did.
    ended: (i64, Timestamp),
    /// A message that comes before this is a copy.
    next_step: Timestamp,
}

impl Item for Progress {
    fn expires(&self) -> Option<Timestamp> {
        Some(broadcast_expiry(self.began))
    }
}

/// A count for every status.
pub(crate) fn by_status(counters: Option<&BTreeMap<String, i64>>) -> BTreeMap<String, i64> {
    let count = |status: Status| counters.and_then(|it| it.get(status.as_str())).map_or(0, |count| *count.max(&0));
    let statuses = Status::UNSUCCESSFUL.into_iter().chain([Status::Success]);
    statuses.map(|status| (status.as_str().to_owned(), count(status))).collect()
}

impl Reminders {
    /// Stores the broadcast with the `others`, and sees that it is sent. False if a condition failed.
    pub(crate) async fn create_broadcast(&self, broadcast: &Broadcast, mut others: Vec<Write>) -> Result<bool> {
        let step = Message::Broadcast(broadcast.id.clone());
        if broadcast.is_open() {
            self.reserve_wording(&broadcast.category, &broadcast.content, broadcast.send_at).await?;
            self.send_message(Lane::Normal, &step, &[WRITE_AHEAD]).await?;
        }
        others.push(Write::put(keys::broadcast(&broadcast.id), broadcast, Expect::Absent));
        let created = self.table().transact(others).await?;
        let is_soon = broadcast.send_at < self.now() + WRITE_AHEAD + EARLY;
        if created
            && is_soon
            && broadcast.is_open()
            && let Err(error) = self.send_message(Lane::Normal, &step, &[Duration::ZERO]).await
        {
            tracing::warn!(%error, "a broadcast will wait for its delayed message");
        }
        Ok(created)
    }

    /// Changes the state of one that has not ended, and returns it as it then is.
    pub(crate) async fn set_broadcast_state(
        &self,
        id: &DeliveryId,
        state: BroadcastState,
    ) -> Result<Option<Broadcast>> {
        let change = |stored: Option<&Broadcast>| {
            let open = stored.filter(|stored| stored.is_open() && stored.state != state);
            Ok::<_, Error>(open.map(|open| Broadcast { state, ..open.clone() }))
        };
        Ok(self.table().update(&keys::broadcast(id), change).await?.map(|stored| stored.value))
    }

    pub(crate) async fn broadcast_counts(&self, id: &DeliveryId) -> Result<BTreeMap<String, i64>> {
        Ok(self.table().row(&keys::broadcast_counts(id)).await?.map(|row| row.counters).unwrap_or_default())
    }

    /// Those that have not ended, of the ones to be sent between these instants.
    pub(crate) async fn open_broadcasts(&self, from: Timestamp, to: Timestamp) -> Result<Vec<Broadcast>> {
        let (query, mut open, mut after) = (queries::broadcasts_between(from, to, CHECKED_PER_STEP), Vec::new(), None);
        loop {
            let page = self.table().query(&query, after.as_deref()).await?;
            open.extend(page.rows.iter().filter_map(|row| Some(row.open_or_skip()?.value)).filter(Broadcast::is_open));
            after = page.next;
            if after.is_none() {
                return Ok(open);
            }
        }
    }

    /// For the sweep, in case a broadcast's message was lost, as in a restore. A copy ends by itself.
    pub(crate) async fn resume_broadcasts(&self, from: Timestamp) -> Result<()> {
        for broadcast in self.open_broadcasts(from, self.now()).await? {
            self.next_step(broadcast.id, self.now()).await?;
        }
        Ok(())
    }

    pub(crate) async fn step_broadcast(&self, id: DeliveryId) -> Result<()> {
        let stored = self.table().get::<Broadcast>(&keys::broadcast(&id)).await?;
        let Some(broadcast) = stored.map(|stored| stored.value).filter(Broadcast::is_open) else { return Ok(()) };
        let now = self.now();
        if now + EARLY < broadcast.send_at {
            return self.next_step(id, broadcast.send_at - EARLY / 2).await;
        }
        if broadcast.state == BroadcastState::Scheduled {
            self.set_broadcast_state(&id, BroadcastState::Sending).await?;
        }
        let category = self.settings().await?.category(&broadcast.category);
        let stored = self.table().get::<Progress>(&keys::broadcast_progress(&id)).await?;
        let mut progress = stored.as_ref().map(|stored| stored.value.clone()).unwrap_or_else(|| {
            // One that is too late already is recorded as missed.
            let is_too_late = now > broadcast.send_at + category.max_late();
            let may_have_been_sent = self.config.sent_until.is_some_and(|until| broadcast.send_at <= until);
            let start = if is_too_late || may_have_been_sent { broadcast.send_at } else { broadcast.send_at.max(now) };
            Progress { began: now, start, queued: 0, is_checking: false, after: None, ended: (0, now), next_step: now }
        });
        if now + EARLY < progress.next_step {
            return Ok(());
        }
        if !progress.is_checking {
            self.queue_page(&broadcast, &category, &mut progress).await?;
        } else if self.check_page(&broadcast, &category, &mut progress).await? && !self.awaits_counts(&progress).await?
        {
            return self.finish_broadcast(&id).await;
        }
        let write = Write::put(keys::broadcast_progress(&id), &progress, Expect::of(stored.as_ref()));
        if self.table().write(write).await?.applied() { self.next_step(id, progress.next_step).await } else { Ok(()) }
    }

    async fn finish_broadcast(&self, id: &DeliveryId) -> Result<()> {
        let event = events::of_finished_broadcast(id, &by_status(Some(&self.broadcast_counts(id).await?)));
        let finish = |stored: Option<&Broadcast>| {
            let open = stored.filter(|stored| stored.is_open())?;
            Some((Broadcast { state: BroadcastState::Finished, ..open.clone() }, vec![event.clone()]))
        };
        self.outbox.update(&keys::broadcast(id), finish).await.map(drop)
    }

    /// An invocation adds its deliveries to the counts only as it ends, and an event cannot be corrected later.
    async fn awaits_counts(&self, progress: &Progress) -> Result<bool> {
        let (ended, since) = progress.ended;
        let may_grow = ended < progress.queued as i64 && self.now() < since + LONGEST_PAUSE;
        Ok(may_grow && self.outbox.subscribers(&[Kind::BroadcastFinished]).await? > 0)
    }

    async fn next_step(&self, id: DeliveryId, at: Timestamp) -> Result<()> {
        self.send_message(Lane::Normal, &Message::Broadcast(id), &[self.platform.clock.until(at)]).await
    }

    async fn audience(
        &self,
        broadcast: &Broadcast,
        progress: &Progress,
        limit: usize,
    ) -> Result<(Vec<UserKey>, Option<String>)> {
        let list = List::with_tag(broadcast.audience.tag.as_ref());
        self.members(list, progress.began, limit, progress.after.as_deref()).await
    }

    async fn queue_page(&self, broadcast: &Broadcast, category: &Category, progress: &mut Progress) -> Result<()> {
        let (users, next) = self.audience(broadcast, progress, QUEUED_PER_STEP).await?;
        let jobs = users.iter().zip(progress.queued..).map(|(user, number)| {
            let job = Job::new(progress.start + Broadcast::ramp(number), user, Task::Broadcast(broadcast.id.clone()));
            Queued::new(job, category.lane_for(&broadcast.id))
        });
        self.enqueue(jobs.collect()).await?;
        progress.queued += users.len();
        progress.next_step = (progress.start + Broadcast::ramp(progress.queued) - QUEUED_AHEAD).max(self.now());
        (progress.is_checking, progress.after) = (next.is_none(), next);
        Ok(())
    }

    /// True once nothing more can be sent. The counts only say when to look: a crash can leave them short.
    async fn check_page(&self, broadcast: &Broadcast, category: &Category, progress: &mut Progress) -> Result<bool> {
        let now = self.now();
        let counts = self.broadcast_counts(&broadcast.id).await?;
        let ended =
            counts.iter().filter(|(status, _)| *status != Status::Pending.as_str()).map(|(_, count)| count).sum();
        let is_moving = ended != progress.ended.0;
        if is_moving {
            progress.ended = (ended, now);
        }
        progress.next_step = now + (now.duration_since(progress.ended.1) / 2).clamp(EARLY, LONGEST_PAUSE);
        if is_moving && ended < progress.queued as i64 {
            return Ok(false);
        }

        let (users, next) = self.audience(broadcast, progress, CHECKED_PER_STEP).await?;
        let rows = self.table().rows(Vec::from_iter(users.iter().map(|it| keys::delivery(it, &broadcast.id)))).await?;
        let last_chance = progress.start + Broadcast::ramp(progress.queued) + category.max_late() + LONGEST_PAUSE;
        let may_be_sent = |user: &UserKey| match rows.get(&keys::delivery(user, &broadcast.id)) {
            Some(row) => row.open::<Delivery>().is_ok_and(|it| {
                it.value.is_open() && now < last_chance.max(it.value.start() + category.max_late() + LONGEST_PAUSE)
            }),
            None => now < last_chance,
        };
        match users.iter().position(may_be_sent) {
            Some(0) => {}
            Some(first_open) => progress.after = Some(users[first_open - 1].to_string()),
            None if next.is_none() => return Ok(true),
            None => (progress.after, progress.next_step) = (next, now),
        }
        Ok(false)
    }
}
