//! Where the sync of every team stands, and what its orders make of that.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_graph::{Link, TeamId};
use utoipa::ToSchema;

use super::CLOCK_SKEW;

const JUST_BEGUN: SignedDuration = SignedDuration::from_mins(1);
const PAUSE: (SignedDuration, SignedDuration) = (SignedDuration::from_secs(5), SignedDuration::from_hours(1));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SyncOrder {
    Start {
        reason: Reason,
        at: Timestamp,
        by: Option<String>,
    },
    /// Goes on from this step. A repeat finds the sync further along and is dropped.
    Continue {
        step: u64,
    },
    /// Goes on from wherever it is, in case a message was lost.
    Nudge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SyncReason)]
pub enum Reason {
    Daily,
    Manual,
    Policy,
    /// The brake was released.
    Resume,
    /// A subscription had to be made, so changes before it went unannounced.
    Gap,
    /// Graph announced a change without its team, or said that some were lost.
    Notification,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = SyncProgress)]
pub struct Progress {
    pub reason: Reason,
    pub requested_by: Option<String>,
    pub policy_version: u64,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// Teams found so far.
    pub found: usize,
    /// Teams that were read.
    pub checked: usize,
    /// Teams that could not be read, or were passed over because they are waiting to be tried again.
    #[serde(default)]
    pub unread: usize,
    /// Why the list of teams cannot be read. On a finished sync, only the teams known before are sure to be counted.
    pub error: Option<String>,
    /// Why another sync will follow.
    pub next: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sync {
    pub progress: Progress,
    pub(crate) step: u64,
    pub(crate) source: Source,
    /// The pages of Graph's list so far.
    #[serde(default)]
    pub(crate) pages_seen: Vec<u64>,
    /// Found, and not yet queued.
    pub(crate) listed: Vec<TeamId>,
    /// Queued, and not yet done.
    pub(crate) waiting: Vec<TeamId>,
    pub(crate) moved_at: Timestamp,
    pub(crate) failures: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Graph(Option<Link>),
    /// Our own list, for teams that Graph's no longer has.
    Stored(Option<String>),
    Exhausted,
}

impl Sync {
    fn begin(reason: Reason, by: Option<String>, policy_version: u64, step: u64, now: Timestamp) -> Self {
        let progress = Progress {
            reason,
            requested_by: by,
            policy_version,
            started_at: now,
            finished_at: None,
            found: 0,
            checked: 0,
            unread: 0,
            error: None,
            next: None,
        };
        Self {
            progress,
            step,
            source: Source::Graph(None),
            pages_seen: vec![],
            listed: vec![],
            waiting: vec![],
            moved_at: now,
            failures: 0,
        }
    }

    /// A sync that no person asked for leaves Graph alone for three times as long as the last one took.
    pub(crate) fn next_may_begin(&self) -> Option<Timestamp> {
        let finished = self.progress.finished_at?;
        Some(finished + (self.progress.started_at.duration_until(finished) * 3).clamp(PAUSE.0, PAUSE.1))
    }

    /// The sync to take a step in, or `None` if the orders change nothing.
    pub(crate) fn decide(
        current: Option<Sync>,
        orders: &[SyncOrder],
        policy_version: u64,
        now: Timestamp,
    ) -> Option<Sync> {
        let step = current.as_ref().map_or(0, |sync| sync.step);
        let begin = |reason, by: Option<&String>| Some(Sync::begin(reason, by.cloned(), policy_version, step, now));
        let requests = orders.iter().filter_map(|order| match order {
            SyncOrder::Start { reason, at, by } => Some((*reason, *at, by.as_ref())),
            SyncOrder::Continue { .. } | SyncOrder::Nudge => None,
        });
        // One that is dated in the future, since the clock was set back, would seem to cover every request.
        let is_past = |sync: &Sync| sync.progress.finished_at.unwrap_or(sync.progress.started_at) <= now + CLOCK_SKEW;
        let Some(mut sync) = current.filter(is_past) else {
            let (reason, _, by) = requests.clone().next().unwrap_or((Reason::Daily, now, None));
            return begin(reason, by);
        };
        let Progress { started_at, finished_at, next: promised, .. } = sync.progress;
        for (reason, at, by) in requests {
            let covered = at + CLOCK_SKEW < started_at;
            match reason {
                Reason::Manual | Reason::Policy | Reason::Resume if !covered => return begin(reason, by),
                _ if covered => {}
                Reason::Daily | Reason::Gap if finished_at.is_some() || now < started_at + JUST_BEGUN => {
                    return begin(reason, by);
                }
                _ => sync.progress.next = sync.progress.next.or(Some(reason)),
            }
        }
        // The order that a new policy sends can be lost with the function that saved it.
        if sync.progress.policy_version != policy_version {
            return begin(Reason::Policy, None);
        }
        if let Some(reason) = sync.progress.next.filter(|_| sync.next_may_begin().is_some_and(|from| from <= now)) {
            return begin(reason, None);
        }
        let due = orders.iter().any(|order| match order {
            // Further along than the item, if a write that was given up on has landed late.
            SyncOrder::Continue { step: ordered } => *ordered >= step,
            SyncOrder::Nudge => true,
            SyncOrder::Start { .. } => false,
        });
        let idle = finished_at.is_some() && sync.progress.next.is_none();
        ((due && !idle) || sync.progress.next != promised).then_some(sync)
    }
}
