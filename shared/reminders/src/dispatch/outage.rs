//! When Expo fails, a burst waits unclaimed while single pushes probe, so that it ends late and not `unknown`.

use std::time::Duration;

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Error,
    table::{Expect, Item, Outcome, Stored, Write},
};

use super::{prepare::Push, run::Run, send::Exchange};
use crate::{domain::Reason, keys};

const LONGEST_PAUSE_SECONDS: u64 = 30;
/// With nothing left to probe with, an outage is forgotten, so that it cannot delay the next burst.
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_secs(120);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub since: Timestamp,
    /// What the waiting deliveries say.
    reason: Reason,
    next_probe: Timestamp,
    probes: u32,
}

impl Item for Outage {}

impl Outage {
    pub fn is_on(&self, now: Timestamp) -> bool {
        now < self.next_probe + FORGOTTEN_AFTER
    }

    fn beginning(reason: Reason, now: Timestamp) -> Self {
        Self { since: now, reason, next_probe: now + Duration::from_secs(1), probes: 0 }
    }

    fn probed(&self, now: Timestamp) -> Self {
        let probes = self.probes + 1;
        let pause = Duration::from_secs((1 << probes.min(5)).min(LONGEST_PAUSE_SECONDS));
        Self { next_probe: now + pause, probes, ..*self }
    }
}

impl Run<'_> {
    pub(super) async fn report_outage(&self, exchange: &Exchange) {
        let refused = exchange.hits().contains_key(&Reason::CredentialsRefused);
        let reason = if refused { Reason::CredentialsRefused } else { Reason::ProviderUnavailable };
        let now = self.app.now();
        let begin = |known: Option<&Outage>| {
            Ok::<_, Error>((!known.is_some_and(|known| known.is_on(now))).then(|| Outage::beginning(reason, now)))
        };
        if let Err(error) = self.app.table().update(&keys::outage(), begin).await {
            tracing::warn!(%error, "cannot note an outage of Expo");
        }
    }

    pub(super) async fn outage_began(&self) -> bool {
        !self.urgent
            && matches!(self.app.table().get::<Outage>(&keys::outage()).await,
                Ok(Some(outage)) if outage.value.is_on(self.app.now()))
    }

    /// Returns the pushes that may go on.
    pub(super) async fn ride_out(&self, outage: Stored<Outage>, mut pushes: Vec<Push>) -> Vec<Push> {
        let now = self.app.now();
        if self.urgent || pushes.is_empty() || !outage.value.is_on(now) {
            return pushes;
        }
        let mut next_probe = outage.value.next_probe;
        if now >= next_probe {
            let probed = outage.value.probed(now);
            let turn = self.app.table().write(Write::put(outage.key, &probed, Expect::Rev(outage.rev))).await;
            if let Ok(Outcome::Applied(rev)) = turn {
                next_probe = probed.next_probe;
                if let Some(probe) = self.book(vec![pushes.remove(0)]).await
                    && self.carry_out(probe).await == Some(true)
                {
                    if let Err(error) = self.app.table().write(Write::delete(keys::outage(), Expect::Rev(rev))).await {
                        tracing::warn!(%error, "cannot note the end of an outage of Expo");
                    }
                    return pushes;
                }
            }
        }
        let wait = self.app.platform.clock.until(next_probe).max(Duration::from_secs(1));
        join_all(pushes.into_iter().map(|push| {
            let mut case = push.case;
            case.delivery.wait_for(outage.value.reason);
            self.settle(case, wait)
        }))
        .await;
        Vec::new()
    }
}
