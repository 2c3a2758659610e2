//! Stops removals when they reach more teams in an hour than a sound policy would.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_graph::TeamId;
use utoipa::ToSchema;

use crate::policy::Policy;

const APPROVAL_LASTS: SignedDuration = SignedDuration::from_hours(24);
/// A removal of which nothing more is heard for this long is taken to have happened.
const PLACE_KEPT: SignedDuration = SignedDuration::from_mins(15);
/// Keeps the item small.
const MAX_PLACES: usize = 1000;

/// Teams by Unix minute.
type Minutes = BTreeMap<i64, u32>;

/// A removal takes a place before it is made, and is counted once a read has shown it. So the limit is never passed,
/// and a removal that Graph did not make engages nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brake {
    /// Teams that count towards the limit: since the last release, and without an approval.
    minutes: Minutes,
    /// All teams that lost an app.
    losses: Minutes,
    places: BTreeMap<TeamId, Timestamp>,
    released_at: Option<Timestamp>,
    pub engaged_at: Option<Timestamp>,
    pub cause: Option<BrakeCause>,
    /// The push about it has been queued.
    pub announced: bool,
    pub approval: Option<Approval>,
}

/// How things stood when the brake engaged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BrakeCause {
    pub policy_version: u64,
    pub limit: u32,
    pub teams: u32,
}

/// What a team remembers of the last hour.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub has_lost_an_app: bool,
    pub counted_at: Option<Timestamp>,
    pub has_place: bool,
}

/// Someone looked at a wave of removals and let it go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = BrakeApproval)]
pub struct Approval {
    pub policy_version: u64,
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub by: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    Free,
    Placed,
    /// The removals under way could reach the limit.
    Wait,
    Held,
}

fn minute(instant: Timestamp) -> i64 {
    instant.as_second().div_euclid(60)
}

fn last_hour(minutes: &Minutes, now: Timestamp) -> u32 {
    minutes.range(minute(now) - 60..).map(|(_, teams)| teams).sum()
}

fn add_team(minutes: &mut Minutes, at: Timestamp) {
    minutes.retain(|counted, _| *counted >= minute(at) - 60);
    *minutes.entry(minute(at)).or_default() += 1;
}

impl Brake {
    pub fn teams_this_hour(&self, now: Timestamp) -> u32 {
        last_hour(&self.losses, now).max(self.counted(now))
    }

    pub fn counted(&self, now: Timestamp) -> u32 {
        last_hour(&self.minutes, now)
    }

    pub fn approval_for(&self, policy: &Policy, now: Timestamp) -> Option<&Approval> {
        self.approval.as_ref().filter(|approval| approval.policy_version == policy.version && now < approval.until)
    }

    /// A team counts once an hour.
    fn is_exempt(&self, policy: &Policy, standing: Standing, now: Timestamp) -> bool {
        standing.counted_at > self.released_at || self.approval_for(policy, now).is_some()
    }

    /// Decides on a removal from one team.
    pub(crate) fn admit(&mut self, policy: &Policy, team: &TeamId, standing: Standing, now: Timestamp) -> Passage {
        if self.engaged_at.is_some() {
            return Passage::Held;
        }
        // A place that its team does not know of was left by a run that died, perhaps after its removal.
        let is_orphan =
            |of: &TeamId, at: &mut Timestamp| *at + PLACE_KEPT <= now || (of == team && !standing.has_place);
        for (_, at) in self.places.extract_if(.., is_orphan) {
            add_team(&mut self.minutes, at);
        }
        if self.is_exempt(policy, standing, now) {
            return Passage::Free;
        }
        let (teams, limit) = (self.counted(now), policy.removal_limit());
        let others = self.places.len() - usize::from(self.places.contains_key(team));
        if teams >= limit {
            self.engaged_at = Some(now);
            self.cause = Some(BrakeCause { policy_version: policy.version, limit, teams });
            Passage::Held
        } else if others >= MAX_PLACES.min((limit - teams) as usize) {
            Passage::Wait
        } else {
            self.places.insert(team.clone(), now);
            Passage::Placed
        }
    }

    /// Notes that the team has lost an app, and says whether that counted towards the limit.
    pub(crate) fn count(&mut self, policy: &Policy, team: &TeamId, standing: Standing, now: Timestamp) -> bool {
        let was_counted_unheard = self.places.remove(team).is_none() && standing.has_place;
        if !standing.has_lost_an_app {
            add_team(&mut self.losses, now);
        }
        let counts = !self.is_exempt(policy, standing, now);
        if counts && !was_counted_unheard {
            add_team(&mut self.minutes, now);
        }
        counts
    }

    /// Graph removed nothing.
    pub(crate) fn give_back(&mut self, team: &TeamId) {
        self.places.remove(team);
    }

    pub(crate) fn resume(&mut self, policy: &Policy, by: &str, now: Timestamp) {
        if self.engaged_at.is_some() {
            let approval = Approval { policy_version: policy.version, until: now + APPROVAL_LASTS, by: by.into() };
            let losses = std::mem::take(&mut self.losses);
            *self = Self { approval: Some(approval), released_at: Some(now), losses, ..Self::default() };
        }
    }
}
