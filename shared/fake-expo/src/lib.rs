//! A stand-in for the Expo push service that keeps its limits and can misbehave as it does.
//!
//! It shares no types with the client, so that a mistake in one shows up against the other.

mod behaviour;
mod record;
mod request;
mod routes;
mod service;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

pub use behaviour::{Behaviour, Fault, Script};
pub use record::{Counts, Push};
use service::Service;
use tasan_platform::{Clock, lock};

/// Clones share one service.
#[derive(Clone)]
pub struct FakeExpo {
    clock: Clock,
    service: Arc<Mutex<Service>>,
}

impl FakeExpo {
    /// Healthy, with no latency, and limited to 600 notifications a second. Every token starts out alive.
    pub fn new(clock: Clock) -> Self {
        Self { clock, service: Arc::new(Mutex::new(Service::new())) }
    }

    /// Expo's two routes, and `GET /inbox` with the newest 200 pushes.
    pub fn router(&self) -> axum::Router {
        routes::router(self.clone())
    }

    /// Notifications per project in any one second.
    pub fn set_rate_limit(&self, limit: Option<usize>) {
        self.service().rate_limit = limit;
    }

    /// The wait between taking a request and answering it.
    pub fn set_latency(&self, latency: Duration) {
        self.service().latency = latency;
    }

    /// Turns enhanced push security on or off.
    pub fn require_access_token(&self, token: Option<&str>) {
        self.service().access_token = token.map(str::to_owned);
    }

    /// Forgets all but this many pushes, from now on.
    pub fn keep_newest(&self, pushes: usize) {
        self.service().record.kept = Some(pushes);
    }

    /// Keeps only the counts, so that memory stays flat.
    pub fn count_only(&self) {
        self.keep_newest(0);
    }

    /// Calls `subscriber` with each push as it reaches a phone.
    pub fn subscribe(&self, subscriber: impl Fn(&Push) + Send + Sync + 'static) {
        self.service().subscribers.push(Arc::new(subscriber));
    }

    pub fn set_project(&self, token: &str, project: &str) {
        self.service().phone(token).project = Some(project.to_owned());
    }

    /// What becomes of every message to this token.
    pub fn set_behaviour(&self, token: &str, behaviour: Behaviour) {
        self.service().phone(token).behaviour.standing = Some(behaviour);
    }

    /// What becomes of the next `count` messages to this token, after those already scripted.
    pub fn behave_next(&self, token: &str, count: usize, behaviour: Behaviour) {
        self.service().phone(token).behaviour.add(count, behaviour);
    }

    /// Receipts for later messages to this token come this long after the send. Receipts are cleared after a day,
    /// so with `Duration::MAX` they never come.
    pub fn delay_receipts(&self, token: &str, delay: Duration) {
        self.service().phone(token).receipt_delay = delay;
    }

    /// Fails the next `count` send requests, after those already scripted.
    pub fn fail_next(&self, count: usize, fault: Fault) {
        self.service().send_faults.add(count, fault);
    }

    /// Fails every send request, until called with `None`.
    pub fn fail_always(&self, fault: Option<Fault>) {
        self.service().send_faults.standing = fault;
    }

    /// Answers every message with this error in its ticket, until called with `None`.
    pub fn fail_every_ticket(&self, code: Option<&'static str>) {
        self.service().ticket_error = code;
    }

    pub fn fail_next_receipts(&self, count: usize, fault: Fault) {
        self.service().receipt_faults.add(count, fault);
    }

    /// Ends all faults of the service, scripted and standing. Tokens stay as they are.
    pub fn heal(&self) {
        let mut service = self.service();
        (service.send_faults, service.receipt_faults, service.ticket_error) = Default::default();
    }

    /// What phones got, oldest first.
    pub fn pushes(&self) -> Vec<Push> {
        self.service().record.pushes.iter().cloned().collect()
    }

    pub fn pushes_to(&self, token: &str) -> Vec<Push> {
        self.service().record.pushes.iter().filter(|push| push.token == token).cloned().collect()
    }

    /// How many messages to this token got a ticket, whether or not they reached the phone. Only tokens that were
    /// given a project, behaviour or delay are counted.
    pub fn attempts(&self, token: &str) -> Option<u64> {
        self.service().phones.get(token).map(|phone| phone.attempts)
    }

    pub fn counts(&self) -> Counts {
        self.service().record.counts.clone()
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        lock(&self.service)
    }
}
