//! Keeps the subscriptions alive, and notes whether Graph can be reached and with which permissions.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use tasan_graph::{Certificate, Error as GraphError, NewSubscription, Pages, Subscription};
use tasan_platform::{Error, Result, Secret, digest};

use crate::{
    Teams,
    checks::{self, Resource},
    message::Message,
    metric,
    model::{Brake, Reason, Upkeep, UpkeepOrder, Watch, backoff, retry_time},
    paced::{Paced, Priority, Stop},
    policy::Policy,
};

/// Under Graph's limit of three days.
const LIFE: SignedDuration = SignedDuration::from_hours(70);
/// Graph can be down for two days before a subscription lapses.
const RENEW_WITHIN: SignedDuration = SignedDuration::from_hours(48);
/// After these the next timer takes over.
const MAX_RETRIES: u32 = 6;
const CHANGE_TYPES: &str = "created,updated,deleted";
/// Changing this replaces the subscriptions that an earlier release made, and so starts a sync.
const DESIGN: &str = "encrypted installations";

/// One pass over the subscriptions.
struct Round<'a> {
    teams: &'a Teams,
    graph: Paced<'a>,
    /// The webhook routes' common start.
    webhooks: String,
    client_state: SecretString,
    certificate: Option<Certificate>,
    /// Changes may have gone unannounced.
    gap: bool,
}

impl Round<'_> {
    async fn list(&mut self) -> Result<Vec<Subscription>, Stop> {
        let (mut all, mut pages) = (Vec::new(), Pages::default());
        while pages.has_more() {
            all.extend(self.graph.turn().await?.subscriptions(&mut pages).await?);
        }
        all.retain(|listed| listed.expiration_date_time > self.teams.now());
        Ok(all)
    }

    /// Removes our subscriptions that are not in `kept`. Those of another stack on the same Entra app stay.
    async fn prune(&mut self, listed: &[Subscription], known: &[Watch], kept: &[Watch]) -> Result<(), Stop> {
        for subscription in listed {
            let among = |watches: &[Watch]| watches.iter().any(|watch| watch.id.as_ref() == Some(&subscription.id));
            let calls_us = subscription.notification_url.as_ref().is_some_and(|url| url.starts_with(&self.webhooks));
            if (calls_us || among(known)) && !among(kept) {
                match self.graph.turn().await?.unsubscribe(&subscription.id).await {
                    Err(error) if error.status() != Some(404) => return Err(error.into()),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    async fn keep(&mut self, watch: &mut Watch, resource: &Resource, order: &mut UpkeepOrder) -> Result<(), Stop> {
        let until = self.teams.now() + LIFE;
        let certificate = self.certificate.as_ref().filter(|_| resource.is_encrypted);
        let certificate_id = certificate.map(|certificate| certificate.id.clone());
        if let Some(id) = &watch.id {
            if !order.renew.contains(id)
                && watch.certificate == certificate_id
                && watch.is_live(self.teams.now() + RENEW_WITHIN)
            {
                return Ok(());
            }
            match self.graph.turn().await?.renew(id, until, certificate).await {
                Err(error) if error.status() == Some(404) => (watch.id, watch.expires_at) = (None, None),
                renewed => {
                    watch.expires_at = Some(renewed?.expiration_date_time);
                    watch.certificate = certificate_id;
                    // Graph pauses a subscription that is not reauthorized in time, and drops what it would have sent.
                    self.gap |= order.renew.remove(id) && order.attempt > 0;
                    return Ok(());
                }
            }
        }
        let new = NewSubscription {
            resource: &watch.resource,
            change_type: CHANGE_TYPES,
            notification_url: &format!("{}{}", self.webhooks, resource.endpoint),
            lifecycle_notification_url: &format!("{}lifecycle", self.webhooks),
            expiration_date_time: until,
            client_state: self.client_state.expose_secret(),
            certificate,
        };
        let made = self.graph.turn().await?.subscribe(&new).await?;
        (watch.id, watch.expires_at, self.gap) = (Some(made.id), Some(made.expiration_date_time), true);
        watch.certificate = certificate_id;
        Ok(())
    }
}

impl Teams {
    pub(crate) async fn keep_up(&self, orders: &[UpkeepOrder], deadline: Timestamp) -> Result<()> {
        let Some(attempt) = orders.iter().map(|order| order.attempt).min() else { return Ok(()) };
        let mut order = UpkeepOrder { renew: orders.iter().flat_map(|order| order.renew.clone()).collect(), attempt };
        let (stored, policy, brake) =
            futures::try_join!(self.store.get::<Upkeep>(), self.store.current_policy(), self.store.get::<Brake>())?;
        let mut upkeep = stored.as_ref().map(|stored| stored.value.clone()).unwrap_or_default();
        let outcome = self.tend(&mut upkeep, &policy, &mut order, deadline).await;
        upkeep.checked_at = self.now();
        upkeep.error =
            outcome.as_ref().err().filter(|stop| !matches!(stop, Stop::NoTurn | Stop::OutOfTime)).map(Stop::to_string);

        let lapsed = upkeep.subscriptions.iter().filter(|watch| !watch.is_live(self.now())).count();
        self.platform.metrics.gauge(metric::SUBSCRIPTIONS_LAPSED, lapsed as i64);
        self.platform.metrics.gauge(metric::BRAKE, brake.is_some_and(|brake| brake.value.engaged_at.is_some()).into());
        let mut not_before = self.now() + backoff(attempt + 1);
        if let Err(Stop::Graph(error)) = &outcome {
            tracing::warn!(%error, "cannot keep the subscriptions");
            self.count_fault(error);
            not_before = not_before.max(retry_time(self.now(), error.retry_after()));
        }
        let failed = outcome.is_err() || upkeep.subscriptions.iter().any(|watch| watch.error.is_some());
        if failed && attempt < MAX_RETRIES {
            self.enqueue_at(vec![(not_before, Message::Upkeep(UpkeepOrder { attempt: attempt + 1, ..order }))]).await?;
        }
        self.store.replace(&upkeep, stored.as_ref()).await?;
        if attempt == 0 {
            self.announce_brake(&policy).await;
            self.watch_exceptions(&policy).await?;
        }
        Ok(())
    }

    async fn tend(
        &self,
        upkeep: &mut Upkeep,
        policy: &Policy,
        order: &mut UpkeepOrder,
        deadline: Timestamp,
    ) -> Result<(), Stop> {
        let known = upkeep.subscriptions.clone();
        let wanted = checks::ALL.iter().flat_map(|check| check.subscriptions(policy));
        let wanted: Vec<_> = wanted.filter(|_| self.config.public_url.is_some()).collect();
        let watch = |Resource { path, .. }: &Resource| {
            let unmade =
                || Watch { resource: path.clone(), id: None, expires_at: None, certificate: None, error: None };
            known.iter().find(|watch| watch.resource == *path).cloned().unwrap_or_else(unmade)
        };
        upkeep.subscriptions = wanted.iter().map(watch).collect();

        // A fresh token, so that the permissions shown are today's.
        self.graph.shorten_token(SignedDuration::ZERO);
        let graph = self.graph(Priority::Live, deadline).await?;
        upkeep.permissions = graph.permissions();
        let Some(public_url) = &self.config.public_url else { return Ok(()) };
        let client_state = self.platform.secrets.get(Secret::ClientState).await?;
        let client_state = client_state.ok_or_else(|| Error::Configuration("no clientState is configured".into()))?;
        let webhooks = format!("{}/webhooks/", public_url.trim_end_matches('/'));
        let settings = digest::of(&[&webhooks, client_state.expose_secret(), DESIGN]);
        let certificate = match wanted.iter().any(|resource| resource.is_encrypted) {
            true => Some(self.certificate(&client_state).await?),
            false => None,
        };
        let mut round = Round { teams: self, graph, webhooks, client_state, certificate, gap: false };

        let listed = round.list().await?;
        for watch in &mut upkeep.subscriptions {
            let live =
                listed.iter().find(|listed| watch.id.as_ref() == Some(&listed.id) && upkeep.settings == settings);
            (watch.id, watch.expires_at) = live.map(|live| (live.id.clone(), live.expiration_date_time)).unzip();
        }
        upkeep.settings = settings;
        let ours: BTreeSet<_> = upkeep.subscriptions.iter().filter_map(|watch| watch.id.clone()).collect();
        if !order.renew.is_subset(&ours) {
            // A notice that names no subscription we know could be about any of them.
            order.renew = ours;
        }
        round.prune(&listed, &known, &upkeep.subscriptions).await?;

        let mut outcome = Ok(());
        for (watch, resource) in upkeep.subscriptions.iter_mut().zip(&wanted) {
            match round.keep(watch, resource, order).await {
                Ok(()) => watch.error = None,
                Err(Stop::Graph(error)) if error.retry_after().is_none() => watch.error = Some(explain(&error)),
                Err(stop) => {
                    outcome = Err(stop);
                    break;
                }
            }
        }
        if round.gap
            && let Err(error) = self.enqueue(vec![self.start_sync(Reason::Gap, None)]).await
        {
            // Forgetting the new subscriptions makes the next round replace them, and ask for the sync again.
            upkeep.settings.clear();
            return Err(error.into());
        }
        outcome
    }
}

fn explain(error: &GraphError) -> String {
    match error.status() {
        Some(409) => format!("{error} (another stack may be using the same Entra app)"),
        _ => error.to_string(),
    }
}
