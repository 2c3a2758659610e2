//! When failures that do not say "dead" are enough to retire a token.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tasan_calendar::Zone;

use super::{Delivery, DeviceId, Status};

const DAYS_TO_RETIRE: usize = 3;

/// When the device's present run of failures began, if it covers three days. Only what was sent after `since` counts,
/// and any success ends a run, so nothing has to be reset.
pub(crate) fn start_of_strikes(
    history: &[Delivery],
    device: &DeviceId,
    zone: &Zone,
    since: Timestamp,
) -> Option<Timestamp> {
    let tries = history.iter().filter_map(|delivery| {
        let result = delivery.devices.iter().find(|result| result.id == *device)?;
        let is_strike = result.strike && result.status == Status::Failed;
        (is_strike || result.status == Status::Success)
            .then(|| (delivery.sent_at.unwrap_or(delivery.start()), is_strike))
    });
    let mut tries: Vec<_> = tries.filter(|(at, _)| *at >= since).collect();
    tries.sort_unstable();
    let covers_enough = |run: &&[(Timestamp, bool)]| {
        BTreeSet::from_iter(run.iter().map(|(at, _)| zone.local(*at).date())).len() >= DAYS_TO_RETIRE
    };
    // Later successes may still await their receipts, so they prove nothing yet.
    let last_strike = tries.iter().rposition(|(_, is_strike)| *is_strike)?;
    let run = tries[..=last_strike].rsplit(|(_, is_strike)| !is_strike).next();
    run.filter(covers_enough).map(|run| run[0].0)
}
