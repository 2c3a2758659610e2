//! Storing what became of events, and queueing what is to be tried again.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use tasan_platform::{
    Backoff, Result, random,
    table::{Expect, Put, Write},
};

use super::{Due, Fate};
use crate::{
    Events,
    condition::Condition,
    message::{self, Lane, Turn},
    request::Failure,
    store::{Setback, Unsent},
};

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(5), longest: Duration::from_hours(1) };
const RETRIED_FOR: Duration = Duration::from_hours(24);
/// These take two or three minutes, so that a restart of the endpoint wakes nobody.
const ATTEMPTS_BEFORE_THE_ALARM: u32 = 6;

impl Events {
    /// `endpoint` is its id, for the log.
    pub(super) async fn record(&self, endpoint: &str, due: &[Due], fates: &[Fate]) -> Result<()> {
        let now = self.now();
        let (mut finished, mut failed, mut again) = (Vec::new(), Vec::new(), Vec::new());
        let (mut waits, mut alarming, mut last_failure) = (BTreeMap::new(), 0, None);
        for (Due { stored, attempts_before }, fate) in due.iter().zip(fates) {
            let mut queue = |attempts, due| {
                again.push((stored.value.endpoint.as_str(), Turn { after_attempts: Some(attempts), due }, &stored.key));
            };
            match *fate {
                Fate::Tried(Ok(())) | Fate::LeftOut | Fate::Unwanted => {
                    finished.push(Write::delete(stored.key.clone(), Expect::Anything));
                }
                Fate::SetAside => queue(*attempts_before, now),
                Fate::Tried(Err(failure)) | Fate::HeldBack(failure) => {
                    let attempts = attempts_before + 1;
                    // Events that wait alike share a message.
                    let wait = *waits.entry(attempts).or_insert_with(|| random::jitter(BACKOFF.after(attempts - 1)));
                    let is_retried = now < stored.value.event.timestamp + RETRIED_FOR;
                    let next_attempt_at = is_retried.then(|| now + whole_seconds(wait.max(asked_wait(failure))));
                    next_attempt_at.into_iter().for_each(|due| queue(attempts, due));
                    let setback = Some(Setback { attempts, error: failure.to_string(), next_attempt_at });
                    let unsent = Unsent { setback, ..stored.value.clone() };
                    failed.push(Put::new(stored.key.clone(), &unsent, Some(&stored.rev)));
                    alarming += usize::from(attempts >= ATTEMPTS_BEFORE_THE_ALARM || !is_retried);
                    last_failure = Some(failure);
                }
            }
        }
        if let Some(failure) = last_failure {
            tracing::warn!(endpoint, %failure, events = failed.len(), "an endpoint did not take its events");
        }
        let metrics = &self.platform.metrics;
        metrics.count("EventsFailing", alarming);
        metrics.count("EventsSent", fates.iter().filter(|fate| matches!(fate, Fate::Tried(Ok(())))).count());
        metrics.count("CardsLeftOut", fates.iter().filter(|fate| matches!(fate, Fate::LeftOut)).count());

        self.platform.table.write_all(finished).await?;
        // The message goes first, because the write makes all earlier messages stale.
        let again = message::attempts(Lane::Slow, again, &self.platform.clock);
        self.platform.queues.send(Lane::Slow.queue(), again).await?;
        // A put that loses has met an erasure or another attempt, which has its own message.
        let outcomes = self.platform.table.put_each(failed).await;
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    /// The condition only steers, so a failure here fails nothing else.
    pub(super) async fn note_condition(
        &self,
        handle: &str,
        read: &Condition,
        fates: &[Fate],
        began: Timestamp,
        ended: Timestamp,
    ) {
        let mut results = Vec::new();
        for fate in fates {
            if let Fate::Tried(result) = fate {
                results.push(result);
            }
        }
        let note = |condition: &mut Condition| condition.note(&results, began, ended);
        let mut noted = read.clone();
        note(&mut noted);
        if noted != *read
            && let Err(error) = self.update_condition(handle, note).await
        {
            tracing::warn!(%error, "cannot note how an endpoint answers");
        }
    }
}

fn asked_wait(failure: Failure) -> Duration {
    match failure {
        Failure::Refused { retry_after, .. } => retry_after.min(BACKOFF.longest),
        Failure::NoAnswer(_) | Failure::TooManyCards => Duration::ZERO,
    }
}

/// One more than it has, since SQS rounds a delay down.
fn whole_seconds(wait: Duration) -> Duration {
    Duration::from_secs(wait.as_secs() + 1)
}
