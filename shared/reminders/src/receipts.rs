//! Asks Expo what became of accepted pushes, until it tells or forgets.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{Batch, Outgoing, Queue, Record, Result, queues::MAX_DELAY, table::Contention};
use tasan_push::{Code, Receipt};

use crate::{
    Reminders,
    domain::{Delivery, Device, Provider, Reason, is_default},
    store::{Change, Ledger, keys},
    tokens::Sent,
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
    pub async fn check_receipts(&self, mut batch: Batch) -> Vec<String> {
        tasan_platform::probe::take_from(&mut batch, &self.platform).await;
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
            Receipt::Gone => Some(Reason::DeviceNotRegistered),
            Receipt::Failed(code) => Some(Reason::from(code)),
        };
        answered.iter().filter_map(failure).for_each(|reason| *check.hits.entry(reason).or_default() += 1);
        let refused_credentials = answered.iter().filter_map(failure).filter(|reason| reason.is_about_credentials());
        self.platform.metrics.count("RefusedCredentials", refused_credentials.count());

        let ledger = Ledger::new(self);
        let applied = answered.iter().map(|ticket| {
            let failure = failure(ticket).map(|reason| (reason, reason.blames_device(check.hits[&reason])));
            self.apply_receipt(&ledger, ticket, failure)
        });
        let results = join_all(applied).await;
        ledger.close().await;
        results.into_iter().collect::<Result<()>>()?;
        if self.now() > check.sent_at + KEPT_BY_EXPO {
            return Ok(());
        }
        self.queue_check(&Check { asked: check.asked + 1, tickets: open, ..check }).await
    }

    /// A failure of Expo's reads as no receipts yet, so that its outage fills no dead-letter queue.
    async fn fetch_receipts(&self, check: &Check) -> Result<BTreeMap<String, Receipt>> {
        let ids: Vec<_> = check.tickets.iter().map(|ticket| ticket.id.clone()).collect();
        let expo = &self.providers[Provider::Expo];
        let receipts = match expo.connect(&[]).await? {
            Ok(()) => expo.channel.receipts(&ids).await,
            Err(code) => Err(code),
        };
        Ok(receipts.unwrap_or_else(|code| {
            tracing::warn!(?code, "Expo gave no receipts");
            self.platform.metrics.count("RefusedCredentials", (code == Code::CredentialsRefused).into());
            BTreeMap::new()
        }))
    }

    /// `failure` has the reason, and whether it counts against the device. A good receipt costs no read and no write.
    async fn apply_receipt(
        &self,
        ledger: &Ledger<'_>,
        ticket: &OpenTicket,
        failure: Option<(Reason, bool)>,
    ) -> Result<()> {
        let sent = &ticket.sent;
        match failure {
            None if ticket.trial => self.change_device(sent, Device::revive).await.map(drop),
            None => Ok(()),
            Some((reason, strike)) => {
                if reason == Reason::DeviceNotRegistered {
                    self.retire_dead_token(sent, None).await?;
                }
                self.fail_by_receipt(ledger, sent, reason, strike).await?;
                if strike { self.count_strikes(sent).await } else { Ok(()) }
            }
        }
    }

    async fn fail_by_receipt(&self, ledger: &Ledger<'_>, sent: &Sent, reason: Reason, strike: bool) -> Result<()> {
        // With a short receipt delay, a receipt can come before dispatch has stored that the push was accepted.
        let is_unrecorded = |delivery: &Delivery| {
            delivery.claim.as_ref().is_some_and(|claim| claim.until > self.now()) && delivery.awaits(&sent.device)
        };
        let (key, mut contention) = (keys::delivery(&sent.user, &sent.delivery), Contention::default());
        while let Some(stored) = self.table().get::<Delivery>(&key).await? {
            let mut failed = stored.value.clone();
            failed.fail_by_receipt(&sent.device, reason, strike);
            if !is_unrecorded(&stored.value)
                && ledger.transact(&[Change::Put(Some(&stored), &failed)], Vec::new()).await?
            {
                break;
            }
            contention.back_off().await?;
        }
        Ok(())
    }
}
