//! Turns at Graph: for the tenant, across all running functions, and for one team.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tasan_graph::{Credentials, Error as GraphError, Session};
use tasan_platform::{
    Platform, Secret,
    pacer::{Lane, Pacer, Rate},
};

use crate::{Teams, metric};

/// A little over Graph's second, since calls do not arrive exactly as they were spaced.
const WINDOW: Duration = Duration::from_secs(1).saturating_add(SLACK);
const SLACK: Duration = Duration::from_millis(100);
const LONGEST_LEAD: SignedDuration = SignedDuration::from_secs(1);
/// Graph allows four a second, and one a second on a team's apps. About five sixths of a limit can be sustained.
const CALLS_PER_TEAM: usize = 3;
const BETWEEN_CALLS_ON_APPS: SignedDuration = SignedDuration::from_millis(1220);
/// Just under the time-out of a hurried read.
const SLOW_CALL: SignedDuration = SignedDuration::from_millis(3500);
/// A run that would wait longer for its first call comes back later, so that its batch is not held.
const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(3);
const FIRST_WAIT_OF_A_RETRY: SignedDuration = SignedDuration::from_millis(250);
const NOTICES_PER_HOUR: u32 = 10;

pub(crate) struct Pacers {
    graph: Option<GraphPacers>,
    /// A missing permission blocks every team at once, and must not give a push for each.
    pub notices: Pacer,
}

struct GraphPacers {
    calls: Pacer,
    deletions: Pacer,
    sync: Pacer,
    retries: Pacer,
}

impl Pacers {
    pub fn new(platform: &Platform, rate: u32) -> Self {
        let pacer = |name, units, window| Pacer::new(platform, name, Rate { units, window, spare: 0, spread: window });
        let sustained = |share: u32| (rate.saturating_mul(5) / 6 / share).max(1);
        let graph = (rate > 0).then(|| GraphPacers {
            calls: pacer("graph", sustained(1), WINDOW),
            deletions: pacer("graph-deletions", sustained(2), WINDOW),
            sync: pacer("graph-sync", sustained(2), WINDOW),
            retries: pacer("graph-retries", sustained(4), WINDOW),
        });
        Self { graph, notices: pacer("teams-notices", NOTICES_PER_HOUR, Duration::from_secs(3600)) }
    }
}

/// Why work with Graph ended early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error(transparent)]
    Graph(#[from] GraphError),
    #[error("Graph's rate limit left no turn in time")]
    NoTurn,
    #[error("Graph is too slow for the team to be read and corrected within a function's time")]
    OutOfTime,
    #[error(transparent)]
    Ours(#[from] tasan_platform::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Live,
    /// Keeps to half of the rate.
    Sync,
    /// Keeps to a quarter.
    Retry,
}

/// Graph for one run. Every call takes a turn first.
pub(crate) struct Paced<'a> {
    teams: &'a Teams,
    session: Session<'a>,
    priority: Priority,
    /// No call begins after this.
    pub deadline: Timestamp,
    /// When each turn was asked for, which is after the call before it had ended.
    asked: Vec<Timestamp>,
    granted: Option<Timestamp>,
    granted_on_apps: Option<Timestamp>,
    was_slow: bool,
}

impl Teams {
    pub(crate) async fn graph(&self, priority: Priority, deadline: Timestamp) -> Result<Paced<'_>, Stop> {
        let (tenant_id, client_id) = (self.config.tenant_id.clone(), self.config.client_id.clone());
        let secret = self.platform.secrets.get(Secret::GraphClientSecret).await?;
        let client_secret = secret.filter(|_| !tenant_id.is_empty() && !client_id.is_empty());
        let credentials =
            Credentials { tenant_id, client_id, client_secret: client_secret.ok_or(GraphError::NoCredentials)? };
        let session = self.graph.sign_in(&credentials).await?;
        Ok(Paced {
            teams: self,
            session,
            priority,
            deadline,
            asked: Vec::new(),
            granted: None,
            granted_on_apps: None,
            was_slow: false,
        })
    }

    pub(crate) fn count_fault(&self, error: &GraphError) {
        self.platform.metrics.count(metric::CREDENTIALS_REFUSED, error.is_refused_credentials().into());
        self.platform.metrics.count(metric::THROTTLED, (error.status() == Some(429)).into());
    }
}

impl<'a> Paced<'a> {
    pub fn permissions(&self) -> Option<Vec<String>> {
        self.session.permissions()
    }

    pub fn hurry(&mut self) {
        self.session.hurry();
    }

    pub fn has_called(&self) -> bool {
        self.granted.is_some()
    }

    /// Whether any call so far was slow.
    pub fn is_slow(&self) -> bool {
        self.was_slow || self.granted.is_some_and(|at| at + SLOW_CALL <= self.teams.now())
    }

    pub async fn turn(&mut self) -> Result<&Session<'a>, Stop> {
        self.wait(|pacers| &pacers.calls, None).await
    }

    /// For a call on the team's apps.
    pub async fn apps_turn(&mut self, is_deletion: bool) -> Result<&Session<'a>, Stop> {
        let not_before = self.granted_on_apps.map(|last| last + BETWEEN_CALLS_ON_APPS);
        self.wait(if is_deletion { |pacers| &pacers.deletions } else { |pacers| &pacers.calls }, not_before).await?;
        self.granted_on_apps = self.granted;
        Ok(&self.session)
    }

    async fn wait(
        &mut self,
        limit: fn(&GraphPacers) -> &Pacer,
        not_before: Option<Timestamp>,
    ) -> Result<&Session<'a>, Stop> {
        let (now, pacers) = (self.teams.now(), self.teams.pacers.graph.as_ref());
        self.was_slow = self.is_slow();
        self.asked.push(now);
        let crowded =
            (self.asked.len() > CALLS_PER_TEAM).then(|| self.asked[self.asked.len() - CALLS_PER_TEAM] + WINDOW);
        let ready = pacers.and(crowded.max(not_before)).unwrap_or(now).max(now);
        if ready > self.deadline {
            return Err(Stop::OutOfTime);
        }
        if let Some(pacers) = pacers {
            self.teams.platform.clock.sleep_until(ready).await;
            match self.priority {
                Priority::Live => {}
                Priority::Sync => self.wait_for(&pacers.sync, FIRST_WAIT).await?,
                Priority::Retry => self.wait_for(&pacers.retries, FIRST_WAIT_OF_A_RETRY).await?,
            }
            self.wait_for(limit(pacers), FIRST_WAIT).await?;
        }
        self.granted = Some(self.teams.now());
        Ok(&self.session)
    }

    async fn wait_for(&self, pacer: &Pacer, first_wait: SignedDuration) -> Result<(), Stop> {
        let mut lead = SignedDuration::ZERO;
        loop {
            let now = self.teams.now();
            let latest = if self.asked.len() == 1 { self.deadline.min(now + lead + first_wait) } else { self.deadline };
            let slot = match pacer.reserve(Lane::Normal, 1, now + lead, latest).await {
                // Coming back in seconds beats returning the records for a whole visibility time-out.
                Ok(None) | Err(tasan_platform::Error::Contended) => return Err(Stop::NoTurn),
                Ok(Some(slot)) => slot,
                Err(error) => return Err(error.into()),
            };
            self.teams.platform.clock.sleep_until(slot).await;
            // A turn that a slow store granted too late would crowd those after it.
            if self.teams.now() <= slot + SLACK {
                return Ok(());
            }
            lead = now.duration_until(self.teams.now()).min(LONGEST_LEAD);
        }
    }
}
