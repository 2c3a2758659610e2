//! Tells from one request's outcomes whether the provider as a whole is failing, or only some pushes are.

use std::{collections::BTreeSet, time::Duration};

use tasan_push::{Code, Environment, Outcome};

use super::send::{Request, went_through};
use crate::domain::Reason;

pub(super) fn refusal(outcome: &Outcome) -> Option<Reason> {
    match outcome {
        Outcome::Retry(code, _) | Outcome::Rejected(code) => Some((*code).into()),
        _ => None,
    }
}

/// It shows that the provider works, although that one device may have to wait.
pub(super) fn is_an_answer(outcome: &Outcome) -> bool {
    went_through(outcome)
        || matches!(
            outcome,
            Outcome::Retry(Code::MismatchSenderId | Code::InvalidCredentials | Code::MessageRateExceeded, _)
        )
}

/// Retries do not count, since a few bad tokens that are retried together would look like everyone.
fn hits_many(request: &Request, is_hit: impl Fn(&Outcome) -> bool) -> bool {
    let first_tries = request.outcomes().filter(|(case, it, _)| is_hit(it) && case.delivery.attempts == 0);
    BTreeSet::from_iter(first_tries.map(|(case, ..)| &case.job.user)).len() >= Reason::HITS_IN_AN_OUTAGE
}

/// A refusal for good that lets nobody through is not believed. `outage` is the reason of one that is going on.
pub(super) fn retry_what_everyone_is_refused(request: &mut Request, outage: Option<Reason>) {
    let is_suspect = |outcome: &Outcome| matches!(outcome, Outcome::Rejected(code) if Reason::from(*code).is_final_unless_widespread());
    let goes_on = request.outcomes().any(|(_, outcome, _)| is_suspect(outcome) && refusal(outcome) == outage);
    let lets_some_through = request.outcomes().any(|(_, outcome, _)| matches!(outcome, Outcome::Accepted(_)));
    if lets_some_through || !(goes_on || hits_many(request, is_suspect)) {
        return;
    }
    for (outcome, _) in request.items.iter_mut().flat_map(|(_, parcels)| parcels).flat_map(|it| &mut it.outcome) {
        if let (true, Outcome::Rejected(code)) = (is_suspect(outcome), &outcome) {
            *outcome = Outcome::Retry(*code, Duration::ZERO);
        }
    }
}

/// Why the provider is failing, if it is, and how long it asks us to stay away.
pub(super) fn trouble(request: &Request) -> Option<(Reason, Duration)> {
    // Apple's sandbox is another service, and must not hold up real users.
    if request.addresses().all(|to| to.environment == Environment::Sandbox) {
        return None;
    }
    let outcomes = || request.outcomes().map(|(_, outcome, _)| outcome);
    let hits_everyone = |is_hit: &dyn Fn(&Outcome) -> bool| request.is_probe || hits_many(request, is_hit);
    let pause_asked_for = |outcome: &Outcome| match outcome {
        Outcome::Retry(Code::RateLimited, pause) => Some(*pause).filter(|pause| !pause.is_zero()),
        _ => None,
    };
    if let Some(pause) = outcomes().filter_map(pause_asked_for).max()
        && hits_everyone(&|outcome| pause_asked_for(outcome).is_some())
    {
        return Some((Reason::RateLimited, pause));
    }

    let unavailable = outcomes().filter_map(|outcome| match outcome {
        Outcome::InDoubt(pause) | Outcome::Retry(Code::Unavailable, pause) => Some(*pause),
        _ => None,
    });
    let pauses: Vec<_> = unavailable.collect();
    let is_a_large_share = pauses.len() >= Reason::HITS_IN_AN_OUTAGE.max(outcomes().count() / 4);
    if let Some(pause) = pauses.iter().max().filter(|_| is_a_large_share || !outcomes().any(went_through)) {
        return Some((Reason::ProviderUnavailable, *pause));
    }

    let is_ambiguous =
        |outcome: &Outcome| matches!(outcome, Outcome::Retry(code, _) if Reason::from(*code).can_be_one_pushs_fault());
    let lets_some_through = outcomes().any(|outcome| matches!(outcome, Outcome::Accepted(_)));
    let reason = outcomes().filter(|outcome| is_ambiguous(outcome)).find_map(refusal)?;
    (!lets_some_through && hits_everyone(&is_ambiguous)).then_some((reason, Duration::ZERO))
}
