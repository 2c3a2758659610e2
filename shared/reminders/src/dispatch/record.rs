//! Step 5: stores what the provider said, and starts what follows from it: outages, receipts and retiring tokens.

use std::{collections::BTreeMap, time::Duration};

use futures::future::{join, join_all};
use jiff::Timestamp;
use tasan_platform::table::Contention;
use tasan_push::Outcome;

use super::{
    case::Case,
    invocation::{Commit, Invocation},
    send::Request,
    trouble::{is_an_answer, refusal, retry_what_everyone_is_refused, trouble},
};
use crate::{
    domain::{Answer, Device, DeviceId, Input, Provider, Reason, SendId, apply},
    queue::Queued,
    receipts::{Check, OpenTicket},
};

/// After our own store has kept a request from leaving.
const PAUSE_AFTER_A_FAULT: Duration = Duration::from_secs(3);

/// How many devices of the request each refusal hit.
type Hits = BTreeMap<Reason, usize>;

/// One delivery's share of a request.
struct Entry {
    case: Box<Case>,
    answers: Vec<(DeviceId, Answer)>,
    sent_at: Timestamp,
}

pub(super) async fn record(invocation: &Invocation<'_>, mut request: Request) {
    let (app, now) = (invocation.app, invocation.app.now());
    let outage = invocation.notes().outages.get(&request.provider).map(|stored| stored.value.clone());
    retry_what_everyone_is_refused(&mut request, outage.filter(|outage| outage.is_on(now)).map(|outage| outage.reason));
    let mut hits = Hits::new();
    request.outcomes().filter_map(|(_, it, _)| refusal(it)).for_each(|reason| *hits.entry(reason).or_default() += 1);
    let refused_credentials = hits.iter().filter(|(reason, _)| reason.is_about_credentials()).map(|(_, hit)| hit);
    app.platform.metrics.count("RefusedCredentials", refused_credentials.sum());
    if let Some(error) = &request.fault {
        tracing::warn!(%error, "a request could not leave");
        app.platform.metrics.count("DispatchFaults", 1);
    }
    if let Some((reason, pause)) = trouble(&request) {
        invocation.note_failure(request.provider, reason, pause).await;
    } else if let Some((.., sent_at)) = request.outcomes().find(|(_, outcome, _)| is_an_answer(outcome)) {
        invocation.note_success(request.provider, sent_at).await;
    }

    // Only Expo's codes are so vague that a run of them is taken as evidence, and none is during an outage.
    let may_strike = request.provider == Provider::Expo && !request.is_probe;
    let is_strike = |reason: Reason| may_strike && reason.blames_device(hits[&reason]);
    let not_sent_at = if request.fault.is_some() { now + PAUSE_AFTER_A_FAULT } else { now };
    let (mut entries, mut tickets, mut dead, mut alive) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (case, parcels) in request.items {
        let sent_at = parcels.iter().filter_map(|parcel| Some(parcel.outcome.as_ref()?.1)).max().unwrap_or(not_sent_at);
        let mut answers = Vec::new();
        for parcel in parcels {
            let outcome = parcel.outcome.map(|(outcome, _)| outcome);
            let sent = || case.sent_to(&parcel.device);
            let trial = case.user.devices.get(&parcel.device).is_some_and(Device::is_on_trial);
            match &outcome {
                Some(Outcome::Accepted(Some(id))) => {
                    tickets.extend(sent().map(|sent| OpenTicket { id: id.clone(), sent, trial }));
                }
                Some(Outcome::Accepted(None)) if trial => alive.extend(sent()),
                Some(Outcome::Gone(since)) => dead.extend(sent().map(|sent| (sent, *since))),
                _ => {}
            }
            answers.push((parcel.device, answer_of(outcome, is_strike)));
        }
        entries.push(Entry { case, answers, sent_at });
    }

    let check = Check { sent_at: now, asked: 0, hits: hits.clone(), tickets };
    let store = async {
        // In this order, so that a token that is stored as dead is never still in use.
        join_all(dead.iter().map(|(sent, since)| invocation.persist(|| app.retire_dead_token(sent, *since)))).await;
        join_all(alive.iter().map(|sent| invocation.persist(|| app.change_device(sent, Device::revive)))).await;
        end_claims(invocation, &request.id, entries).await;
    };
    join(invocation.persist(|| app.queue_check(&check)), store).await;
    invocation.flush().await;
}

/// Only ever updates our own claim, so an erased delivery stays erased. Nothing else knows the answers, so it insists.
async fn end_claims(invocation: &Invocation<'_>, send: &SendId, mut open: Vec<Entry>) {
    let mut contention = Contention::default();
    while !open.is_empty() {
        let steps = open.iter_mut().map(|Entry { case, answers, sent_at }| {
            let answered = Input::Answered { answers, sent_at: *sent_at };
            let transition = apply(case.delivery.clone(), answered, case.facts());
            (case.as_mut(), transition)
        });
        let commits = invocation.commit(steps.collect()).await;
        let (mut again, mut failure) = (Vec::new(), None);
        for (mut entry, commit) in open.into_iter().zip(commits) {
            match commit {
                Commit::Stored | Commit::Lost(None) => {}
                Commit::Lost(Some(row)) => match row.open::<crate::domain::Delivery>() {
                    Ok(current) if current.value.is_claimed_for(send) => {
                        (entry.case.delivery, entry.case.stored) = (current.value.clone(), Some(current));
                        again.push(entry);
                    }
                    // This may be our own earlier write, whose reply was lost and whose jobs were never queued.
                    Ok(_) => {
                        let resume = Queued::new(entry.case.resume(invocation.app.now()), invocation.lane);
                        invocation.queue(Queued { failures: 1, ..resume });
                    }
                    Err(error) => invocation.fault(entry.case.job, &error),
                },
                Commit::Failed(error) => {
                    failure = Some(error);
                    again.push(entry);
                }
            }
        }
        open = again;
        if let Some(error) = failure
            && !invocation.can_insist(&error, &mut contention).await
        {
            open.drain(..).for_each(|entry| invocation.fault(entry.case.job, &error));
        }
    }
}

fn answer_of(outcome: Option<Outcome>, is_strike: impl Fn(Reason) -> bool) -> Answer {
    match outcome {
        None | Some(Outcome::Apart(_)) => Answer::Withheld,
        Some(Outcome::Accepted(_)) => Answer::Accepted,
        Some(Outcome::Retry(code, wait)) => Answer::Retry { reason: code.into(), strike: is_strike(code.into()), wait },
        Some(Outcome::Rejected(code)) => Answer::Rejected { reason: code.into(), strike: is_strike(code.into()) },
        Some(Outcome::Gone(_)) => Answer::Rejected { reason: Reason::DeviceNotRegistered, strike: false },
        Some(Outcome::InDoubt(wait)) => Answer::InDoubt { reason: Reason::NoClearAnswer, wait },
    }
}
