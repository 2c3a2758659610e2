//! Stand-ins for APNs and FCM that refuse what the real ones refuse, and can misbehave as they do.
//!
//! They share no types with the clients, so that a mistake in one shows up against the other.

mod apns;
mod behaviour;
mod fcm;
mod keys;
mod oauth;
mod server;
mod service;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::Router;
pub use behaviour::{Behaviour, Fault};
use serde_json::Value;
pub use server::{Certificate, Server};
pub use service::Counts;
use service::Service;
use tasan_base::{Clock, lock};
/// What a phone shows is the same whichever way it came.
pub use tasan_fake_expo::Push;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Apns,
    Fcm,
}

/// One provider. It starts healthy, with no latency and no rate limit, and every token alive. Clones share it.
#[derive(Clone)]
pub struct FakePush {
    kind: Kind,
    clock: Clock,
    service: Arc<Mutex<Service>>,
}

impl FakePush {
    pub fn apns(clock: Clock) -> Self {
        Self { kind: Kind::Apns, clock, service: Arc::default() }
    }

    pub fn fcm(clock: Clock) -> Self {
        Self { kind: Kind::Fcm, clock, service: Arc::default() }
    }

    /// The provider's routes. FCM's include Google's token service, at `/token`.
    pub fn router(&self) -> Router {
        match self.kind {
            Kind::Apns => apns::router(),
            Kind::Fcm => fcm::router().merge(oauth::router()),
        }
        .with_state(self.clone())
    }

    /// The one secret that it accepts, when it is reached at `url`. The key is made anew in each process.
    pub fn secret(&self, url: &str) -> String {
        match self.kind {
            Kind::Apns => keys::apns_secret(),
            Kind::Fcm => keys::fcm_secret(url),
        }
    }

    /// Set by [`FakePush::serve`].
    pub fn url(&self) -> Option<String> {
        self.service().url.clone()
    }

    /// Pushes in any one minute, as Google counts its quota.
    pub fn set_quota(&self, pushes_a_minute: Option<usize>) {
        self.service().quota = pushes_a_minute;
    }

    /// The wait between taking a request and answering it.
    pub fn set_latency(&self, latency: Duration) {
        self.service().latency = latency;
    }

    /// Forgets all but this many pushes, from now on.
    pub fn keep_newest(&self, pushes: usize) {
        self.service().kept = Some(pushes);
    }

    /// Calls `subscriber` with each push as it reaches a phone.
    pub fn subscribe(&self, subscriber: impl Fn(&Push) + Send + Sync + 'static) {
        self.service().subscribers.push(Arc::new(subscriber));
    }

    /// What becomes of every push to this token.
    pub fn set_behaviour(&self, token: &str, behaviour: Behaviour) {
        self.service().phones.entry(token.into()).or_default().standing = Some(behaviour);
    }

    /// What becomes of the next `count` pushes to this token, after those already scripted.
    pub fn behave_next(&self, token: &str, count: usize, behaviour: Behaviour) {
        self.service().phones.entry(token.into()).or_default().add(count, behaviour);
    }

    /// Fails the next `count` requests, after those already scripted. Each push is a request.
    pub fn fail_next(&self, count: usize, fault: Fault) {
        self.service().faults.add(count, fault);
    }

    /// Fails every request, until called with `None`.
    pub fn fail_always(&self, fault: Option<Fault>) {
        self.service().faults.standing = fault;
    }

    /// Makes FCM's token service answer with this status, until called with `None`.
    pub fn fail_logins(&self, status: Option<u16>) {
        self.service().login_status = status;
    }

    /// Ends all faults of the service. Tokens stay as they are.
    pub fn heal(&self) {
        let mut service = self.service();
        (service.faults, service.login_status) = Default::default();
    }

    /// What phones got, oldest first.
    pub fn pushes(&self) -> Vec<Push> {
        self.service().delivered.iter().map(|(push, _)| push.clone()).collect()
    }

    pub fn pushes_to(&self, token: &str) -> Vec<Push> {
        self.pushes().into_iter().filter(|push| push.token == token).collect()
    }

    /// The request bodies behind [`FakePush::pushes_to`].
    pub fn payloads_to(&self, token: &str) -> Vec<Value> {
        let service = self.service();
        let bodies = service.delivered.iter().filter(|(push, _)| push.token == token).map(|(_, body)| body);
        bodies.filter_map(|body| serde_json::from_slice(body).ok()).collect()
    }

    pub fn counts(&self) -> Counts {
        self.service().counts.clone()
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        lock(&self.service)
    }
}
