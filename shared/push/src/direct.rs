//! What APNs and FCM share: a request for each push, and a second try for those that met stale access.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream::FuturesUnordered};
use http::{Request, Response};
use tasan_base::{Transport, TransportError};
use tokio::time::{Instant, timeout_at};

use crate::{Code, Limits, Outcome, Provider, Push};

pub(crate) const LIMITS: Limits = Limits { pushes_per_send: 500, timeout: Duration::from_secs(10) };
/// With less time left, a second try would risk ending in doubt.
const TIME_FOR_A_TRY: Duration = Duration::from_secs(5);
/// Later than this, the caller must decide anew whether the push is still wanted.
const SECOND_TRY_WITHIN: Duration = Duration::from_millis(500);

pub(crate) struct Answer {
    pub outcome: Outcome,
    /// Set if the push was not taken, and might be once this is renewed.
    pub stale: Option<Stale>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stale {
    Connections,
    Token,
}

impl From<Outcome> for Answer {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, stale: None }
    }
}

impl Stale {
    pub fn or(self, code: Code) -> Answer {
        Answer { outcome: Outcome::retry(code), stale: Some(self) }
    }
}

pub(crate) trait Direct: Sync {
    const PROVIDER: Provider;
    /// What a request needs to be let in.
    type Access: Send + Sync;

    fn transport(&self) -> &dyn Transport;
    fn access(&self) -> impl Future<Output = Result<Self::Access, Code>> + Send;
    /// Makes the next [`Direct::access`] a new one, unless another call has done so since this one was given out.
    fn discard(&self, access: &Self::Access, stale: Stale) -> impl Future<Output = ()> + Send;
    /// The error is the outcome of a push that is not to be sent.
    fn request(&self, access: &Self::Access, push: &Push) -> Result<Request<Bytes>, Outcome>;
    fn read(&self, response: &Response<Bytes>) -> Answer;
}

pub(crate) async fn send<D: Direct>(provider: &D, pushes: &[&Push]) -> Vec<Outcome> {
    let deadline = Instant::now() + LIMITS.timeout;
    let mut outcomes = vec![Outcome::retry(Code::Unavailable); pushes.len()];
    let mut open: Vec<_> = (0..pushes.len()).collect();
    for leave_by in [deadline - TIME_FOR_A_TRY, Instant::now() + SECOND_TRY_WITHIN] {
        if open.is_empty() || Instant::now() > leave_by {
            break;
        }
        let access = timeout_at(leave_by, provider.access()).await;
        let access = match access.unwrap_or(Err(Code::Unavailable)) {
            Ok(access) => access,
            Err(code) => {
                open.iter().for_each(|&index| outcomes[index] = Outcome::retry(code));
                break;
            }
        };
        let mut stale = None;
        let mut answers: FuturesUnordered<_> =
            open.drain(..).map(|index| exchange(provider, &access, index, pushes[index], deadline)).collect();
        while let Some((index, answer)) = answers.next().await {
            outcomes[index] = answer.outcome;
            open.extend(answer.stale.map(|_| index));
            stale = stale.max(answer.stale);
        }
        if let Some(stale) = stale {
            let _ = timeout_at(deadline, provider.discard(&access, stale)).await;
        }
    }
    let in_doubt = outcomes.iter().filter(|outcome| matches!(outcome, Outcome::InDoubt(_))).count();
    if in_doubt > 0 {
        tracing::warn!(provider = D::PROVIDER.as_str(), pushes = in_doubt, "no clear answer");
    }
    outcomes
}

async fn exchange<D: Direct>(
    provider: &D,
    access: &D::Access,
    index: usize,
    push: &Push,
    deadline: Instant,
) -> (usize, Answer) {
    let request = match provider.request(access, push) {
        Ok(request) => request,
        Err(outcome) => return (index, outcome.into()),
    };
    let answer = match provider.transport().send(request, deadline - Instant::now()).await {
        Ok(response) => provider.read(&response),
        Err(TransportError::NotSent) => Outcome::retry(Code::Unavailable).into(),
        Err(TransportError::TimedOut | TransportError::Cut) => Outcome::IN_DOUBT.into(),
    };
    (index, answer)
}
