//! A stand-in for Microsoft Graph that keeps its limits.
//!
//! It serves the token endpoint and the routes that tasan uses, checks the handshake of a new subscription, and
//! notifies subscribers when a team changes. It shares no code with the client, so that it can catch its mistakes.

mod calls;
mod control;
mod encryption;
mod limits;
mod permissions;
mod routes;
mod subscriptions;
mod team;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::Router;
use jiff::Timestamp;
use tasan_base::{Clock, Transport, lock};

pub use calls::{Call, Counters, Fault, Operation};
pub use encryption::{encrypted_app_notification, validation_claims, validation_token};
pub use subscriptions::Subscription;
pub use team::{FakeTeam, app_notification, installation_id, team_id, team_notification};

pub const TENANT_ID: &str = "7e4a4700-0000-4000-8000-000000000001";

#[derive(Clone, Debug)]
pub struct Options {
    /// How long each call takes.
    pub latency: Duration,
    /// Requests a second for the tenant, of which 83% can be sustained. Deletions get half as many, one team four, and
    /// one team's apps one. 0 lifts every limit.
    pub rate: u32,
    /// The most items on one page of any list.
    pub page_size: usize,
    /// Whether to keep every call for [`FakeGraph::calls`]. The counters are kept either way.
    pub keep_calls: bool,
    /// Whether changes are announced to subscribers.
    pub notify: bool,
    /// For how long reads show a team as it was before a write.
    pub lag: Duration,
    /// Whether an installation's id hides its team. Graph does not promise that it can be decoded.
    pub opaque_ids: bool,
    /// The resource-specific permissions that apps ask for, by catalog id.
    pub consent: BTreeMap<String, Vec<String>>,
    /// The application permissions that new tokens get. Every call checks its token's.
    pub permissions: Vec<String>,
    /// Where paging links point, in place of the host that was asked.
    pub link_base: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        let permissions = [
            "TeamSettings.Read.All",
            "TeamSettings.ReadWrite.All",
            "TeamsAppInstallation.ReadWriteForTeam.All",
            "TeamsAppInstallation.ReadWriteAndConsentForTeam.All",
            "TeamMember.Read.All",
            "AppCatalog.Read.All",
        ];
        Self {
            latency: Duration::ZERO,
            rate: 30,
            page_size: 100,
            keep_calls: false,
            notify: true,
            lag: Duration::ZERO,
            opaque_ids: false,
            consent: [(FakeTeam::STANDUP.into(), vec!["ChannelMessage.Read.Group".into()])].into(),
            permissions: permissions.map(str::to_owned).into(),
            link_base: None,
        }
    }
}

type FaultRule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

#[derive(Default)]
struct Tenant {
    options: Options,
    teams: BTreeMap<String, FakeTeam>,
    subscriptions: Vec<Subscription>,
    /// What reads show of a team that was just written to, each until its instant.
    lagging: BTreeMap<String, Vec<(Timestamp, FakeTeam)>>,
    tokens: BTreeMap<String, permissions::Token>,
    outbox: VecDeque<subscriptions::Notification>,
    transport: Option<Arc<dyn Transport>>,
    faults: Option<FaultRule>,
    traffic: calls::Traffic,
    serial: u64,
}

impl Tenant {
    fn shown(&self, id: &str, now: Timestamp) -> Option<&FakeTeam> {
        let earlier = self.lagging.get(id).into_iter().flatten().find(|(until, _)| now < *until);
        earlier.map(|(_, team)| team).or(self.teams.get(id))
    }

    fn new_id(&mut self) -> String {
        self.serial += 1;
        format!("f4ce0000-0000-4000-8000-{:012x}", self.serial)
    }
}

#[derive(Clone)]
pub struct FakeGraph {
    clock: Clock,
    tenant: Arc<Mutex<Tenant>>,
    outbox_filled: Arc<tokio::sync::Notify>,
}

impl FakeGraph {
    pub fn new(clock: Clock, options: Options) -> Self {
        Self {
            clock,
            tenant: Arc::new(Mutex::new(Tenant { options, ..Tenant::default() })),
            outbox_filled: Arc::default(),
        }
    }

    /// Graph under `/v1.0` and its token service at `/{tenant}/oauth2/v2.0/token`.
    pub fn router(&self) -> Router {
        routes::router(self.clone())
    }

    /// Routes that play the tenant's users: list, create, change and delete teams, and add and remove their apps.
    pub fn control_router(&self) -> Router {
        control::router(self.clone())
    }

    /// How handshakes and notifications reach subscribers. Notifications flow while [`Self::deliver`] runs.
    pub fn connect(&self, transport: Arc<dyn Transport>) {
        self.tenant().transport = Some(transport);
    }

    pub fn configure(&self, change: impl FnOnce(&mut Options)) {
        change(&mut self.tenant().options);
    }

    /// Asks `rule` about every later call. It must not call back into the fake.
    pub fn fail(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        self.tenant().faults = Some(Box::new(rule));
    }

    pub fn heal(&self) {
        self.tenant().faults = None;
    }

    pub fn revoke_tokens(&self) {
        self.tenant().tokens.clear();
    }

    /// Adds teams that were there before anyone subscribed, numbered as by [`team_id`].
    pub fn populate(&self, count: usize, team: impl Fn(usize) -> FakeTeam) -> Vec<String> {
        let mut tenant = self.tenant();
        let ids: Vec<_> = (0..count).map(team_id).collect();
        tenant.teams.extend(ids.iter().enumerate().map(|(number, id)| (id.clone(), team(number))));
        ids
    }

    /// Adds a handful of teams to try things on.
    pub fn populate_examples(&self) -> Vec<String> {
        let examples = team::examples();
        self.populate(examples.len(), |number| examples[number].clone())
    }

    pub fn create(&self, id: &str, team: FakeTeam) {
        self.tenant().lagging.remove(id);
        self.replace(&mut self.tenant(), id, Some(team), true);
    }

    pub fn delete(&self, id: &str) {
        self.tenant().lagging.remove(id);
        self.replace(&mut self.tenant(), id, None, true);
    }

    /// Changes a team as one of its users would, and tells the subscribers. False if there is no such team.
    pub fn change(&self, id: &str, change: impl FnOnce(&mut FakeTeam)) -> bool {
        self.edit(&mut self.tenant(), id, true, change)
    }

    /// Changes a team and tells no one, as when a notification is lost.
    pub fn change_quietly(&self, id: &str, change: impl FnOnce(&mut FakeTeam)) -> bool {
        self.edit(&mut self.tenant(), id, false, change)
    }

    pub fn team(&self, id: &str) -> Option<FakeTeam> {
        self.tenant().teams.get(id).cloned()
    }

    /// The team as a read would show it now.
    pub fn shown(&self, id: &str) -> Option<FakeTeam> {
        self.tenant().shown(id, self.clock.now()).cloned()
    }

    pub fn count_teams(&self, test: impl Fn(&FakeTeam) -> bool) -> usize {
        self.tenant().teams.values().filter(|team| test(team)).count()
    }

    pub fn counters(&self) -> Counters {
        self.tenant().traffic.counters
    }

    /// Every call so far, oldest first, if [`Options::keep_calls`] is set.
    pub fn calls(&self) -> Vec<Call> {
        self.tenant().traffic.log.clone()
    }

    fn edit(&self, tenant: &mut Tenant, id: &str, announce: bool, change: impl FnOnce(&mut FakeTeam)) -> bool {
        let Some(mut team) = tenant.teams.get(id).cloned() else { return false };
        change(&mut team);
        // A user's change is announced only once reads show it.
        tenant.lagging.remove(id);
        self.replace(tenant, id, Some(team), announce);
        true
    }

    fn replace(&self, tenant: &mut Tenant, id: &str, team: Option<FakeTeam>, announce: bool) {
        let before = tenant.teams.remove(id);
        if announce && tenant.options.notify {
            tenant.announce(id, before.as_ref(), team.as_ref(), self.clock.now());
            self.outbox_filled.notify_one();
        }
        tenant.teams.extend(team.map(|team| (id.to_owned(), team)));
    }

    fn tenant(&self) -> MutexGuard<'_, Tenant> {
        lock(&self.tenant)
    }
}
