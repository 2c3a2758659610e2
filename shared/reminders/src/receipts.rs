//! Asks Expo what became of accepted pushes, until it tells or forgets.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_expo::{Receipt, SendError};
use tasan_platform::{Batch, Error, Outgoing, Queue, Record, Result, Secret, queues::MAX_DELAY, table::Contention};

use crate::{
    Reminders,
    domain::{Delivery, Inactive, Reason, Status, is_default},
    retire::Sent,
    stats::Tally,
    store::keys,
};

const KEPT_BY_EXPO: SignedDuration = SignedDuration::from_hours(24);

/// The message on the receipts queue: the open tickets of one request.
#[derive(Serialize, Deserialize)]
pub struct Check {
    pub(crate) sent_at: Timestamp,
    pub(crate) asked: u32,
    /// How many devices of the request each error has hit so far.
    pub(crate) hits: BTreeMap<Reason, usize>,
    pub(crate) tickets: Vec<OpenTicket>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OpenTicket {
    pub id: String,
    pub sent: Sent,
    /// A good receipt brings the device back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trial: bool,
}

impl Reminders {
    pub(crate) async fn queue_check(&self, check: &Check) -> Result<()> {
        if check.tickets.is_empty() {
            return Ok(());
        }
        let first = self.config.receipt_delay;
        let delay =
            if check.asked == 0 { first } else { first.max(Duration::from_secs(1)) * (1 << check.asked.min(10)) };
        self.platform.queues.send(Queue::Receipts, vec![Outgoing::new(check).delayed(delay)]).await
    }

    /// Returns the ids of the records that must come again.
    pub async fn check_receipts(&self, batch: Batch) -> Vec<String> {
        let results = join_all(batch.records.iter().map(|record| self.check(record))).await;
        let failures =
            batch.records.into_iter().zip(results).filter_map(|(record, result)| Some((record, result.err()?)));
        failures
            .map(|(record, error)| {
                tracing::error!(%error, "a receipt check failed");
                record.id
            })
            .collect()
    }

    async fn check(&self, record: &Record) -> Result<()> {
        let mut check: Check = record.open()?;
        let too_early_by = self.platform.clock.until(check.sent_at + self.config.receipt_delay);
        if self.config.receipt_delay > MAX_DELAY && too_early_by >= Duration::from_secs(1) {
            return self.platform.queues.send(Queue::Receipts, vec![Outgoing::new(&check).delayed(too_early_by)]).await;
        }
        let receipts = self.fetch_receipts(&check).await?;
        let (answered, open) =
            check.tickets.into_iter().partition::<Vec<_>, _>(|ticket| receipts.contains_key(&ticket.id));
        let failure = |ticket: &OpenTicket| match receipts[&ticket.id] {
            Receipt::Delivered => None,
            Receipt::Failed(code) => Some(Reason::from(code)),
        };
        answered.iter().filter_map(failure).for_each(|reason| *check.hits.entry(reason).or_default() += 1);
        let refused_credentials = answered.iter().filter_map(failure).filter(|reason| reason.is_about_credentials());
        self.platform.metrics.count("RefusedCredentials", refused_credentials.count());

        let applied = answered.iter().map(|ticket| {
            let failure = failure(ticket).map(|reason| (reason, reason.blames_device(check.hits[&reason])));
            self.apply_receipt(ticket, failure)
        });
        let (mut tally, mut outcome) = (Tally::default(), Ok(()));
        for result in join_all(applied).await {
            match result {
                Ok(Some((before, delivery))) => tally.note(before, &delivery),
                Ok(None) => {}
                Err(error) => outcome = Err(error),
            }
        }
        self.count(tally).await;
        outcome?;
        if self.now() > check.sent_at + KEPT_BY_EXPO {
            return Ok(());
        }
        self.queue_check(&Check { asked: check.asked + 1, tickets: open, ..check }).await
    }

    /// A failure of Expo's reads as no receipts yet, so that its outage fills no dead-letter queue.
    async fn fetch_receipts(&self, check: &Check) -> Result<BTreeMap<String, Receipt>> {
        let ids: Vec<_> = check.tickets.iter().map(|ticket| ticket.id.clone()).collect();
        let token = self.platform.secrets.get(Secret::ExpoAccessToken).await?;
        Ok(self.expo.receipts(&ids, token.as_ref()).await.unwrap_or_else(|error| {
            tracing::warn!(?error, "Expo gave no receipts");
            self.platform.metrics.count("RefusedCredentials", matches!(error, SendError::Unauthorized).into());
            BTreeMap::new()
        }))
    }

    /// With a short receipt delay, a receipt can come before dispatch has stored that the push was accepted.
    async fn wait_for_record(&self, sent: &Sent) -> Result<()> {
        let is_unrecorded = |delivery: &Delivery| {
            delivery.claim.as_ref().is_some_and(|claim| claim.until > self.now()) && delivery.awaits(&sent.device)
        };
        let (key, mut contention) = (keys::delivery(&sent.user, &sent.delivery), Contention::default());
        while self.table().get(&key).await?.is_some_and(|stored| is_unrecorded(&stored.value)) {
            contention.back_off().await?;
        }
        Ok(())
    }

    /// Returns the delivery with its earlier status, if it changed. A good receipt costs no read and no write.
    async fn apply_receipt(
        &self,
        ticket: &OpenTicket,
        failure: Option<(Reason, bool)>,
    ) -> Result<Option<(Status, Delivery)>> {
        let sent = &ticket.sent;
        let Some((reason, strike)) = failure else {
            if ticket.trial {
                let on_trial = Some(Inactive::RepeatedFailures);
                self.change_device(sent, |device| {
                    if device.inactive == on_trial {
                        device.revive()
                    }
                })
                .await?;
            }
            return Ok(None);
        };
        self.wait_for_record(sent).await?;
        let mut before = None;
        let fail = |stored: Option<&Delivery>| {
            let failed = stored.cloned().map(|mut delivery| {
                delivery.fail_by_receipt(&sent.device, reason, strike);
                delivery
            });
            let changed = failed.filter(|failed| Some(failed) != stored);
            before = changed.as_ref().and(stored).map(|stored| stored.status);
            Ok::<_, Error>(changed)
        };
        let stored = self.table().update(&keys::delivery(&sent.user, &sent.delivery), fail).await?;
        if reason == Reason::DeviceNotRegistered {
            self.retire_dead_token(sent).await?;
        } else if strike {
            self.count_strikes(sent).await?;
        }
        Ok(before.zip(stored.map(|stored| stored.value)))
    }
}
