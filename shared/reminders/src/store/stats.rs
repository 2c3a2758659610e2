//! Counts and lateness per hour and category, and the metrics that go with them.

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tasan_platform::Platform;

use super::{broadcast_expiry, keys};
use crate::domain::{Delivery, DeliveryId, Name, Reason, Status};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
/// Counter names with their upper bounds in milliseconds.
pub const LATENESS_BANDS: [(&str, i64); 5] =
    [("within_250ms", 250), ("within_1s", 1000), ("within_1m", 60_000), ("within_10m", 600_000), ("later", i64::MAX)];
pub const LATENESS_SUM: &str = "late_ms";

/// Changes that have been stored and not yet counted.
#[derive(Default)]
pub(super) struct Tally {
    /// By hour and category.
    counters: BTreeMap<(Timestamp, Name), BTreeMap<&'static str, i64>>,
    /// By broadcast and status.
    broadcasts: BTreeMap<DeliveryId, BTreeMap<&'static str, i64>>,
    metrics: BTreeMap<&'static str, usize>,
    lateness: Vec<i64>,
}

impl Tally {
    pub fn note(&mut self, before: Option<&Delivery>, after: Option<&Delivery>) {
        if before.or(after).is_some_and(|delivery| delivery.id.is_log()) {
            return;
        }
        before.into_iter().for_each(|before| self.add(before, -1));
        let Some(after) = after else { return };
        self.add(after, 1);
        if before.is_none_or(|before| before.status != after.status) {
            self.lateness.extend(lateness(after));
            metric_of(after).into_iter().for_each(|name| *self.metrics.entry(name).or_default() += 1);
        }
        if after.wording_error.is_some() && before.is_none_or(|before| before.wording_error.is_none()) {
            *self.metrics.entry("WordingFailed").or_default() += 1;
        }
    }

    fn add(&mut self, delivery: &Delivery, sign: i64) {
        if delivery.id.is_broadcast() {
            *self.broadcasts.entry(delivery.id.clone()).or_default().entry(delivery.status.as_str()).or_default() +=
                sign;
        }
        if delivery.status == Status::Pending {
            return;
        }
        let hour = Timestamp::from_second(delivery.due_at.as_second() / 3600 * 3600).unwrap_or(delivery.due_at);
        let counters = self.counters.entry((hour, delivery.category.clone())).or_default();
        let mut add = |name, amount| *counters.entry(name).or_default() += sign * amount;
        add(delivery.status.as_str(), 1);
        if let Some(late) = lateness(delivery) {
            add(LATENESS_BANDS.iter().find(|(_, bound)| late <= *bound).map_or("later", |band| band.0), 1);
            add(LATENESS_SUM, late);
        }
    }

    /// Counts are a summary and deliveries are the record, so a failure here fails nothing else.
    pub async fn publish(self, platform: &Platform) {
        self.metrics.into_iter().for_each(|(name, count)| platform.metrics.count(name, count));
        platform.metrics.milliseconds("Lateness", &self.lateness);
        let now = platform.clock.now();
        let hours = self
            .counters
            .into_iter()
            .map(|((hour, name), amounts)| (keys::stats(hour, &name), amounts, now + KEPT_FOR));
        let broadcasts = self
            .broadcasts
            .into_iter()
            .map(|(id, amounts)| (keys::broadcast_counts(&id), amounts, broadcast_expiry(now)));
        let adds = Vec::from_iter(hours.chain(broadcasts)).into_iter().map(async |(key, amounts, expires)| {
            let changed = amounts.into_iter().filter(|(_, amount)| *amount != 0);
            let amounts = changed.map(|(name, amount)| (name.to_owned(), amount)).collect();
            platform.table.add(key, &amounts, Some(expires)).await
        });
        for error in join_all(adds).await.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "some deliveries are not counted in the statistics");
        }
    }
}

fn lateness(delivery: &Delivery) -> Option<i64> {
    let sent_at = delivery.sent_at.filter(|_| delivery.status == Status::Success)?;
    Some(sent_at.as_millisecond() - delivery.start().as_millisecond())
}

fn metric_of(delivery: &Delivery) -> Option<&'static str> {
    Some(match (delivery.status, delivery.reason) {
        (Status::Pending, _) => return None,
        (Status::Success, _) => "Success",
        // Apart from `Missed` and `Failed`, which raise alarms: nobody on call can mend these.
        (Status::IsMissed | Status::Failed, Some(Reason::NoActiveDevice | Reason::DeviceNotRegistered)) => "NoDevice",
        (Status::Failed, _) => "Failed",
        (Status::IsMissed, _) => "Missed",
        (Status::Skipped, _) => "Skipped",
        (Status::Unknown, _) => "Unknown",
    })
}
