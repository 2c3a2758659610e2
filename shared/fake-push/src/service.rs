//! What the two providers do alike: faults, the quota, the phones and the record.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use axum::{
    body::Bytes,
    http::{StatusCode, header::RETRY_AFTER},
    response::{Html, IntoResponse, Response},
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;
use tasan_fake_expo::Script;

use crate::{Behaviour, FakePush, Fault, Push};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub requests: u64,
    pub delivered: u64,
    /// Requests that were refused, by the provider's reason, apart from those that met a fault.
    pub refusals: BTreeMap<&'static str, u64>,
    pub faults: u64,
    /// Provider tokens that APNs has seen, or access tokens that FCM has given out.
    pub logins: u64,
    /// Accepted by a [`crate::Server`].
    pub connections: u64,
}

type Subscriber = Arc<dyn Fn(&Push) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Service {
    /// Where it was last served.
    pub url: Option<String>,
    pub latency: Duration,
    pub quota: Option<usize>,
    counted_for_quota: VecDeque<Timestamp>,
    pub faults: Script<Fault>,
    pub login_status: Option<u16>,
    /// When each token that has been let in was issued.
    pub logins: BTreeMap<String, i64>,
    pub phones: BTreeMap<String, Script<Behaviour>>,
    pub subscribers: Vec<Subscriber>,
    pub delivered: VecDeque<(Push, Bytes)>,
    pub kept: Option<usize>,
    pub counts: Counts,
}

pub(crate) struct Refusal {
    pub status: u16,
    pub reason: &'static str,
    pub body: Value,
}

/// One provider's side of a request.
pub(crate) trait Dialect {
    /// The push that the request asks for. `None` is a dry run.
    fn read(&self, fake: &FakePush) -> Result<Option<Push>, Refusal>;
    fn accepted(&self, number: u64) -> Response;
    fn refusal(behaviour: Behaviour, now: Timestamp) -> Option<Refusal>;
    /// For the faults that the provider itself answers.
    fn failure(fault: Fault) -> Refusal;
}

impl FakePush {
    pub(crate) async fn answer<D: Dialect>(&self, request: D, body: &Bytes) -> Response {
        let (fault, latency, number) = {
            let mut service = self.service();
            let fault = service.faults.take();
            service.counts.requests += 1;
            service.counts.faults += u64::from(fault.is_some());
            (fault, service.latency, service.counts.requests)
        };
        let refusal = fault.is_none_or(Fault::delivers).then(|| self.deliver(&request, body).err()).flatten();
        if let Some(refusal) = &refusal {
            *self.service().counts.refusals.entry(refusal.reason).or_default() += 1;
        }
        if !latency.is_zero() {
            self.clock.sleep(latency).await;
        }
        match fault {
            None => refusal.map_or_else(|| request.accepted(number), Refusal::into_response),
            Some(Fault::Hang | Fault::DeliverThenHang) => std::future::pending().await,
            Some(Fault::BadGateway) => {
                (StatusCode::BAD_GATEWAY, Html("<h1>502. That's an error.</h1>")).into_response()
            }
            Some(fault @ (Fault::Unavailable(Some(wait)) | Fault::TooManyRequests(Some(wait)))) => {
                ([(RETRY_AFTER, wait.as_secs().to_string())], D::failure(fault)).into_response()
            }
            Some(fault) => D::failure(fault).into_response(),
        }
    }

    fn deliver<D: Dialect>(&self, request: &D, body: &[u8]) -> Result<(), Refusal> {
        let Some(push) = request.read(self)? else { return Ok(()) };
        let mut service = self.service();
        if !service.fits_quota(push.at) {
            return Err(D::failure(Fault::TooManyRequests(None)));
        }
        let behaviour = service.phones.get_mut(&push.token).and_then(Script::take).unwrap_or_default();
        D::refusal(behaviour, push.at).map_or(Ok(()), Err)?;
        service.record(&push, body);
        // Outside the lock, so that a subscriber may use the service.
        let subscribers = service.subscribers.clone();
        drop(service);
        subscribers.iter().for_each(|subscriber| subscriber(&push));
        Ok(())
    }
}

impl Service {
    fn fits_quota(&mut self, now: Timestamp) -> bool {
        let Some(quota) = self.quota else { return true };
        let counted = &mut self.counted_for_quota;
        counted.drain(..counted.partition_point(|at| now.duration_since(*at) >= SignedDuration::from_mins(1)));
        let fits = counted.len() < quota;
        counted.extend(fits.then_some(now));
        fits
    }

    fn record(&mut self, push: &Push, body: &[u8]) {
        self.counts.delivered += 1;
        if self.kept != Some(0) {
            self.delivered.push_back((push.clone(), Bytes::copy_from_slice(body)));
        }
        self.delivered.drain(..self.delivered.len().saturating_sub(self.kept.unwrap_or(usize::MAX)));
    }

    pub fn note_login(&mut self, token: &str, issued_at: i64) {
        self.logins.retain(|_, at| issued_at - *at < 2 * 3600);
        self.logins.insert(token.into(), issued_at);
        self.counts.logins += 1;
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.status).expect("a status"), axum::Json(self.body)).into_response()
    }
}
