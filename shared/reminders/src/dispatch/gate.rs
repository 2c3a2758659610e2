//! Whether a provider takes pushes now, by its outage item, and keeping that item true.

use std::time::Duration;

use jiff::Timestamp;
use tasan_platform::{
    Error, Result,
    table::{Expect, Outcome, Stored, Write},
};
use tasan_push::{Address, Environment};

use super::invocation::Invocation;
use crate::{
    domain::{Lane, Outage, Provider, Reason},
    store::keys,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    Open,
    /// It is failing, and one delivery may try it.
    Probe(Wait),
    Closed(Wait),
    /// Its backlog or its connecting would hold up other providers' pushes, so its own go to the back of the queue.
    Busy,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Wait {
    pub reason: Reason,
    pub until: Timestamp,
}

fn wait_for(outage: &Outage, now: Timestamp) -> Wait {
    Wait { reason: outage.reason, until: outage.next_probe.max(now + Duration::from_secs(1)) }
}

impl Invocation<'_> {
    /// Connects too, unless the gate is shut. Urgent pushes pass an outage. `has_untried` says whether any of the
    /// deliveries has yet to be handed to a provider.
    pub(super) async fn gate(&self, provider: Provider, to: &[&Address], has_untried: bool) -> Result<Gate> {
        let now = self.app.now();
        let outage = self.notes().outages.get(&provider).cloned();
        let gate = match outage.filter(|outage| self.lane != Lane::Urgent && outage.value.is_on(now)) {
            None => Gate::Open,
            Some(outage) => match outage.value.probed(has_untried, now) {
                None => return Ok(Gate::Closed(wait_for(&outage.value, now))),
                Some(probed) => {
                    let wait = wait_for(&probed, now);
                    let write = Write::put(outage.key.clone(), &probed, Expect::Rev(outage.rev));
                    let Outcome::Applied(rev) = self.app.table().write(write).await? else {
                        return Ok(Gate::Closed(wait_for(&outage.value, now)));
                    };
                    self.notes().outages.insert(provider, Stored { key: outage.key, rev, value: probed });
                    Gate::Probe(wait)
                }
            },
        };
        let Err(code) = self.app.providers[provider].connect(to).await? else { return Ok(gate) };
        let reason = Reason::from(code);
        self.app.platform.metrics.count("RefusedCredentials", reason.is_about_credentials().into());
        if to.iter().all(|to| to.environment == Environment::Sandbox) {
            return Ok(Gate::Closed(Wait { reason, until: self.app.now() + Duration::from_secs(15) }));
        }
        self.note_failure(provider, reason, Duration::ZERO).await;
        let soon = Wait { reason, until: self.app.now() + Duration::from_secs(1) };
        Ok(Gate::Closed(if let Gate::Probe(wait) = gate { Wait { reason, ..wait } } else { soon }))
    }

    /// Reads the item anew, for a request that has waited long for its turn.
    pub(super) async fn outage_began(&self, provider: Provider) -> bool {
        self.lane != Lane::Urgent
            && matches!(self.app.table().get::<Outage>(&keys::outage(provider)).await,
                Ok(Some(outage)) if outage.value.is_on(self.app.now()))
    }

    /// `pause` is how long the provider has asked us to stay away.
    pub(super) async fn note_failure(&self, provider: Provider, reason: Reason, pause: Duration) {
        let metric = match provider {
            Provider::Expo => "ExpoOutage",
            Provider::Apns => "ApnsOutage",
            Provider::Fcm => "FcmOutage",
        };
        self.app.platform.metrics.count(metric, 1);
        let now = self.app.now();
        let begin_or_renew = |known: Option<&Outage>| {
            let going_on = known.filter(|known| known.is_on(now)).cloned();
            let outage = going_on.unwrap_or_else(|| Outage::beginning(reason, now)).renewed(reason, pause, now);
            Ok::<_, Error>(Some(outage).filter(|outage| Some(outage) != known))
        };
        match self.app.table().update(&keys::outage(provider), begin_or_renew).await {
            Ok(outage) => self.notes().outages.extend(outage.map(|outage| (provider, outage))),
            Err(error) => tracing::warn!(%error, ?provider, "cannot note an outage"),
        }
    }

    /// The provider has answered a request that left at `sent_at`, which ends an outage that began before that.
    pub(super) async fn note_success(&self, provider: Provider, sent_at: Timestamp) {
        let outage = self.notes().outages.get(&provider).filter(|outage| outage.value.since < sent_at).cloned();
        let Some(outage) = outage else { return };
        self.notes().outages.remove(&provider);
        if let Err(error) = self.app.table().write(Write::delete(outage.key, Expect::Rev(outage.rev))).await {
            tracing::warn!(%error, ?provider, "cannot note the end of an outage");
        }
    }
}
