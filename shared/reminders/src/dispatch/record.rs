//! Stores what the provider said, and starts what follows from it: receipts, retries and retiring tokens.

use std::time::Duration;

use futures::future::{join, join_all};
use jiff::{SignedDuration, Timestamp};
use tasan_platform::{Result, random, table::Contention};

use super::{
    prepare::{Case, Push, Recipient},
    run::Run,
    send::Exchange,
};
use crate::{
    domain::{Answer, Delivery, DeviceId, Reason},
    receipts::{Check, OpenTicket},
    work::Entry,
};

const LONGEST_BACKOFF_SECONDS: u64 = 120;

impl Run<'_> {
    pub async fn record(&self, pushes: Vec<Push>, exchange: Exchange) {
        let now = self.app.now();
        let hits = exchange.hits();
        let refused_credentials = hits.iter().filter(|(reason, _)| reason.is_about_credentials()).map(|(_, hit)| hit);
        self.app.platform.metrics.count("RefusedCredentials", refused_credentials.sum());

        let mut check = Check { sent_at: now, asked: 0, hits, tickets: Vec::new() };
        let mut answers = exchange.answers;
        let mut recordings = Vec::new();
        for (index, push) in pushes.into_iter().enumerate() {
            let (mut own, mut sent_at) = (Vec::new(), None);
            for (place, recipient) in push.recipients.iter().enumerate() {
                let (answer, at) = answers.remove(&(index, place)).unwrap_or((Answer::NotTaken(None), now));
                if let Answer::Accepted { ticket: Some(id) } = &answer {
                    let (sent, trial) = (recipient.sent.clone(), recipient.trial);
                    check.tickets.push(OpenTicket { id: id.clone(), sent, trial });
                }
                sent_at = Some(at.min(sent_at.unwrap_or(at)));
                own.push((recipient.sent.device.clone(), answer));
            }
            recordings.push(self.record_one(push, own, sent_at.unwrap_or(now), exchange.retry_after));
        }
        join(self.persist(|| self.app.queue_check(&check)), join_all(recordings)).await;
    }

    async fn record_one(&self, push: Push, answers: Vec<(DeviceId, Answer)>, sent_at: Timestamp, at_least: Duration) {
        let Push { mut case, recipients, .. } = push;
        let claim = case.delivery.claim.as_ref().map(|claim| claim.owner.clone());
        let mut contention = Contention::default();
        let stored = loop {
            // In this order, so that a token that is stored as dead is never still in use.
            let stored = match self.retire_dead(&recipients, &answers).await {
                Ok(()) => self.end_claim(&mut case, claim.as_deref(), &answers, sent_at).await,
                Err(error) => Err(error),
            };
            // Nothing else knows the answer, so it is worth insisting.
            if stored.is_ok() || !self.can_insist(&mut contention).await {
                break stored;
            }
        };
        match stored {
            Ok(true) => self.follow_up(&case, backoff(&case.delivery, &answers).max(at_least)),
            Ok(false) => {}
            Err(error) => {
                let none_taken = answers.iter().all(|(_, answer)| matches!(answer, Answer::NotTaken(_)));
                self.fault(Entry { unused_claim: claim.filter(|_| none_taken), ..case.entry }, &error);
            }
        }
        for (recipient, (_, answer)) in recipients.iter().zip(answers) {
            if let Answer::Refused { strike: true, .. } = answer {
                Box::pin(self.persist(|| self.app.count_strikes(&recipient.sent))).await;
            }
        }
    }

    async fn retire_dead(&self, recipients: &[Recipient], answers: &[(DeviceId, Answer)]) -> Result<()> {
        for (recipient, (_, answer)) in recipients.iter().zip(answers) {
            if let Answer::Refused { reason: Reason::DeviceNotRegistered, .. } = answer {
                Box::pin(self.app.retire_dead_token(&recipient.sent)).await?;
            }
        }
        Ok(())
    }

    /// Only ever updates our own claim, so an erased delivery stays erased. False if it is gone.
    async fn end_claim(
        &self,
        case: &mut Case,
        owner: Option<&str>,
        answers: &[(DeviceId, Answer)],
        sent_at: Timestamp,
    ) -> Result<bool> {
        while let Some(stored) = &case.stored {
            if case.delivery != stored.value {
                case.delivery = stored.value.clone();
            }
            if case.delivery.claim.as_ref().map(|claim| claim.owner.as_str()) != owner {
                return Ok(true);
            }
            case.delivery.record(answers, case.category.on_doubt, sent_at);
            match self.store(case).await? {
                Ok(()) => return Ok(true),
                Err(current) => case.stored = current.map(|row| row.open()).transpose()?,
            }
        }
        Ok(false)
    }

    /// Waits before another try, for as long as the invocation has time for one.
    async fn can_insist(&self, contention: &mut Contention) -> bool {
        let has_time = self.time_left() > SignedDuration::from_secs(8);
        if has_time && contention.back_off().await.is_err() {
            self.app.platform.clock.sleep(Duration::from_secs(1)).await;
        }
        has_time
    }

    /// For steps that no redelivery would repeat.
    async fn persist<F: Future<Output = Result<()>>>(&self, step: impl Fn() -> F) {
        let mut contention = Contention::default();
        while let Err(error) = step().await {
            if !self.can_insist(&mut contention).await {
                tracing::error!(%error, "gave up on a step that follows a push");
                return;
            }
        }
    }
}

fn backoff(delivery: &Delivery, answers: &[(DeviceId, Answer)]) -> Duration {
    let held_back_by_us = answers.iter().all(|(_, answer)| *answer == Answer::NotTaken(None));
    if held_back_by_us && delivery.attempts == 1 {
        return Duration::ZERO;
    }
    let seconds = (1_u64 << delivery.attempts.saturating_sub(1).min(7)).min(LONGEST_BACKOFF_SECONDS);
    // Coarse jitter: entries with one delay share a message.
    Duration::from_secs(if seconds > 2 { seconds - seconds / 4 * random::below(2) } else { seconds })
}
