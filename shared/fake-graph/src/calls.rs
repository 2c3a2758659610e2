//! What happens around every call: the token check, the limits, injected faults and the bookkeeping.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde_json::json;

use crate::{FakeGraph, Tenant, limits::Limits, permissions::Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Token,
    SigningKeys,
    ReadCatalog,
    ListTeams,
    ReadTeam,
    ListApps,
    ListMembers,
    PatchTeam,
    Install,
    Uninstall,
    ListSubscriptions,
    Subscribe,
    Renew,
    Unsubscribe,
}

impl Operation {
    fn is_of_the_token_service(self) -> bool {
        matches!(self, Self::Token | Self::SigningKeys)
    }

    pub fn writes_team(self) -> bool {
        matches!(self, Self::PatchTeam | Self::Install | Self::Uninstall)
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub operation: Operation,
    pub team: Option<String>,
    /// The app of an install or a removal, or the body of a patch.
    pub subject: Option<String>,
    pub began: Timestamp,
    /// When the answer was given or the caller hung up.
    pub ended: Option<Timestamp>,
    pub status: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this status and does nothing.
    Status(u16),
    /// Answers 429 with this `Retry-After`, in seconds.
    Throttle(f64),
    /// Does the work, then answers with this status.
    DoneBut(u16),
    /// Answers 204 and does nothing.
    Ignore,
    /// Answers 200 with a body that is not JSON.
    Garbage,
    /// Gives the last page of a list a link to its first.
    Circle,
    Hang,
    Slow(Duration),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    /// Calls to Graph, without those to the token service.
    pub calls: u64,
    pub tokens: u64,
    pub team_reads: u64,
    pub team_writes: u64,
    /// Calls refused for breaking a rate limit.
    pub throttled: u64,
    /// Calls for a team that began while another for the same team was running.
    pub overlaps: u64,
    pub most_teams_at_once: usize,
    pub notifications: u64,
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub counters: Counters,
    pub log: Vec<Call>,
    running: BTreeMap<String, u32>,
    limits: Limits,
}

impl Traffic {
    fn begin(&mut self, call: &Call) {
        let counters = &mut self.counters;
        counters.tokens += u64::from(call.operation == Operation::Token);
        counters.calls += u64::from(!call.operation.is_of_the_token_service());
        counters.team_reads += u64::from(call.operation == Operation::ReadTeam);
        counters.team_writes += u64::from(call.operation.writes_team());
        if let Some(team) = &call.team {
            let running = self.running.entry(team.clone()).or_default();
            counters.overlaps += u64::from(*running > 0);
            *running += 1;
            counters.most_teams_at_once = counters.most_teams_at_once.max(self.running.len());
        }
    }
}

/// The last page of a list as [`Fault::Circle`] gives it.
#[derive(Clone)]
pub(crate) struct Circular(pub serde_json::Value);

/// Ends a call in the books, also when its caller hangs up.
struct Running<'a> {
    fake: &'a FakeGraph,
    team: Option<String>,
    log_place: Option<usize>,
    status: Option<u16>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let traffic = &mut self.fake.tenant().traffic;
        if let Some((team, count)) = self.team.as_ref().and_then(|team| traffic.running.remove_entry(team)) {
            traffic.running.extend((count > 1).then_some((team, count - 1)));
        }
        if let Some(call) = self.log_place.and_then(|place| traffic.log.get_mut(place)) {
            (call.ended, call.status) = (Some(self.fake.clock.now()), self.status);
        }
    }
}

impl Tenant {
    pub(crate) fn token(&self, headers: &HeaderMap) -> Option<&Token> {
        self.tokens.get(headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")?)
    }

    fn fault_for(&mut self, call: &Call, headers: &HeaderMap) -> Option<Fault> {
        if !call.operation.is_of_the_token_service() {
            match self.token(headers).filter(|token| call.began < token.ends) {
                None => return Some(Fault::Status(401)),
                Some(token) if !token.allows(call) => return Some(Fault::Status(403)),
                Some(_) => {}
            }
        }
        // Subscriptions and tokens have limits of their own, far above what tasan asks.
        let limited = call.team.is_some() || matches!(call.operation, Operation::ListTeams | Operation::ReadCatalog);
        if limited && self.options.rate > 0 && !self.traffic.limits.admit(call, self.options.rate as usize) {
            self.traffic.counters.throttled += 1;
            return Some(Fault::Throttle(1.0));
        }
        self.faults.as_mut().and_then(|rule| rule(call))
    }
}

impl FakeGraph {
    pub(crate) fn call(&self, operation: Operation, team: Option<&str>, subject: Option<String>) -> Call {
        let team = team.map(str::to_lowercase);
        Call { operation, team, subject, began: self.clock.now(), ended: None, status: None }
    }

    pub(crate) async fn serve(
        &self,
        call: Call,
        headers: &HeaderMap,
        work: impl Future<Output = Response>,
    ) -> Response {
        let (fault, latency, request_id, log_place) = {
            let mut tenant = self.tenant();
            tenant.traffic.begin(&call);
            let log_place = tenant.options.keep_calls.then_some(tenant.traffic.log.len());
            tenant.traffic.log.extend(log_place.map(|_| call.clone()));
            (tenant.fault_for(&call, headers), tenant.options.latency, tenant.new_id(), log_place)
        };
        let mut running = Running { fake: self, team: call.team, log_place, status: None };
        let mut response = match fault {
            None | Some(Fault::Slow(_)) => work.await,
            Some(Fault::Status(status)) => refusal(status, "The call failed."),
            Some(Fault::Throttle(seconds)) => {
                ([("retry-after", seconds.to_string())], refusal(429, "Please retry later.")).into_response()
            }
            Some(Fault::DoneBut(status)) => {
                work.await;
                refusal(status, "The call failed.")
            }
            Some(Fault::Ignore) => StatusCode::NO_CONTENT.into_response(),
            Some(Fault::Circle) => {
                let mut response = work.await;
                response.extensions_mut().remove::<Circular>().map_or(response, |page| Json(page.0).into_response())
            }
            Some(Fault::Garbage) => "<html>Service unavailable</html>".into_response(),
            Some(Fault::Hang) => std::future::pending().await,
        };
        let delay = if let Some(Fault::Slow(extra)) = fault { latency + extra } else { latency };
        if !delay.is_zero() {
            self.clock.sleep(delay).await;
        }
        running.status = Some(response.status().as_u16());
        response.headers_mut().extend(request_id.parse().map(|id| (http::HeaderName::from_static("request-id"), id)));
        response
    }
}

pub(crate) fn refusal(status: u16, message: &str) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let code = status.canonical_reason().unwrap_or("UnknownError").replace(' ', "");
    (status, Json(json!({"error": {"code": code, "message": message, "innerError": {}}}))).into_response()
}
