//! Counts and lateness per hour and category.

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tasan_platform::table::Key;

use crate::{
    Reminders,
    domain::{Delivery, Name, Reason, Status},
    store::keys,
};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
/// Counter names with their upper bounds in milliseconds.
pub(crate) const LATENESS_BANDS: [(&str, i64); 5] =
    [("within_250ms", 250), ("within_1s", 1000), ("within_1m", 60_000), ("within_10m", 600_000), ("later", i64::MAX)];
pub(crate) const LATENESS_SUM: &str = "late_ms";

pub(crate) fn hour_label(instant: Timestamp) -> String {
    instant.strftime("%Y-%m-%dT%H:00Z").to_string()
}

/// Changes of status that have been stored and not yet counted.
#[derive(Default)]
pub(crate) struct Tally {
    /// By hour and category.
    counters: BTreeMap<(Timestamp, Name), BTreeMap<&'static str, i64>>,
    metrics: BTreeMap<&'static str, usize>,
    lateness: Vec<i64>,
}

impl Tally {
    /// A delivery that has moved in time is taken out of its old hour.
    pub fn note_write(&mut self, old: Option<&Delivery>, new: &Delivery) {
        match old {
            Some(old) if old.due_at != new.due_at => {
                self.note(old.status, &Delivery { status: Status::Pending, ..old.clone() });
                self.note(Status::Pending, new);
            }
            _ => self.note(old.map_or(Status::Pending, |old| old.status), new),
        }
    }

    pub fn note(&mut self, before: Status, delivery: &Delivery) {
        if before == delivery.status {
            return;
        }
        let hour = Timestamp::from_second(delivery.due_at.as_second() / 3600 * 3600).unwrap_or(delivery.due_at);
        let counters = self.counters.entry((hour, delivery.category.clone())).or_default();
        let mut add = |name, amount| *counters.entry(name).or_default() += amount;
        for (status, amount) in [(before, -1), (delivery.status, 1)] {
            if status != Status::Pending {
                add(status.as_str(), amount);
            }
        }
        if let Some(sent_at) = delivery.sent_at.filter(|_| delivery.status == Status::Success) {
            let late = sent_at.as_millisecond() - delivery.start().as_millisecond();
            add(LATENESS_BANDS.iter().find(|(_, bound)| late <= *bound).map_or("later", |band| band.0), 1);
            add(LATENESS_SUM, late);
            self.lateness.push(late);
        }
        let metric = match (delivery.status, delivery.reason) {
            (Status::Pending, _) => return,
            (Status::Success, _) => "Success",
            (Status::Failed, _) => "Failed",
            // Apart from `Missed`, which raises an alarm: nobody on call can mend this one.
            (Status::IsMissed, Some(Reason::NoActiveDevice)) => "NoDevice",
            (Status::IsMissed, _) => "Missed",
            (Status::Skipped, _) => "Skipped",
            (Status::Unknown, _) => "Unknown",
        };
        *self.metrics.entry(metric).or_default() += 1;
    }
}

impl Reminders {
    /// Counts are a summary and deliveries are the record, so a failure here fails nothing else.
    pub(crate) async fn count(&self, tally: Tally) {
        let metrics = &self.platform.metrics;
        tally.metrics.into_iter().for_each(|(name, count)| metrics.count(name, count));
        metrics.milliseconds("Lateness", &tally.lateness);
        let expires = Some(self.now() + KEPT_FOR);
        let adds = tally.counters.into_iter().map(async |((hour, category), amounts)| {
            let amounts = amounts.into_iter().map(|(name, amount)| (name.to_owned(), amount)).collect();
            self.table().add(Key::new(keys::STATS, format!("{}#{category}", hour_label(hour))), &amounts, expires).await
        });
        for error in join_all(adds).await.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "some deliveries are not counted in the statistics");
        }
    }
}
