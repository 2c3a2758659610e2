//! Step 4: waits for the request's turn, checks that it is still wanted, stores its manifest, and hands it over.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tasan_platform::{
    Error, Result, random,
    table::{Expect, Row, Write},
};
use tasan_push::{Address, Code, Outcome, Push};

use super::{case::Case, invocation::Invocation};
use crate::{
    domain::{Decision, Delivery, DeviceId, Manifest, Outbound, Provider, SendId, decide},
    providers::Turn,
    store::keys,
};

/// A decision older than this at the moment of sending is checked against the store again.
const FRESH_FOR: SignedDuration = SignedDuration::from_millis(900);
/// A store that is always slower than that must not stop every push.
const MOST_CHECKS: usize = 3;
const TIME_FOR_THE_MANIFEST: Duration = Duration::from_millis(40);
const TIME_TO_RECORD: Duration = Duration::from_secs(5);
/// Finding the bad pushes in a refused request takes no more requests than this.
const MOST_PARTS: usize = 64;
/// If a request and both its halves are refused, this many single pushes tell whether everything is.
const SAMPLES: usize = 3;

/// One send: the claimed deliveries, each with its pushes to this provider.
pub(super) struct Request {
    pub provider: Provider,
    pub id: SendId,
    pub is_probe: bool,
    /// How many were given out, also to deliveries whose claim then failed.
    pub slots: usize,
    /// Some claim may name this send, although none is known to.
    pub has_claims: bool,
    pub items: Vec<(Box<Case>, Vec<Parcel>)>,
    /// Why our own store kept it from leaving.
    pub fault: Option<Error>,
}

pub(super) struct Parcel {
    slot: usize,
    pub device: DeviceId,
    push: Push,
    /// What the provider said, and when the push left. `None` while it has not.
    pub outcome: Option<(Outcome, Timestamp)>,
}

/// A parcel, by the index of its item and its index there.
type Place = (usize, usize);

impl Parcel {
    pub fn new(slot: usize, Outbound { device, push }: Outbound) -> Self {
        Self { slot, device, push, outcome: None }
    }
}

impl Request {
    pub fn new(provider: Provider, is_probe: bool) -> Self {
        Self { provider, id: SendId::random(), is_probe, slots: 0, has_claims: false, items: Vec::new(), fault: None }
    }

    /// Of the pushes that left, each with its delivery and when it left.
    pub fn outcomes(&self) -> impl Iterator<Item = (&Case, &Outcome, Timestamp)> {
        let parcels = self.items.iter().flat_map(|(case, parcels)| parcels.iter().map(move |parcel| (case, parcel)));
        parcels.filter_map(|(case, parcel)| parcel.outcome.as_ref().map(|(outcome, at)| (case.as_ref(), outcome, *at)))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.items.iter().flat_map(|(_, parcels)| parcels).map(|parcel| &parcel.push.to)
    }

    fn places(&self) -> Vec<Place> {
        self.items.iter().enumerate().flat_map(|(item, (_, own))| (0..own.len()).map(move |at| (item, at))).collect()
    }

    fn parcel(&mut self, (item, at): Place) -> &mut Parcel {
        &mut self.items[item].1[at]
    }
}

/// Only what has been claimed takes a turn, so a repeated job takes none.
pub(super) async fn book(invocation: &Invocation<'_>, request: &mut Request) -> Option<Turn> {
    let due = request.items.iter().map(|(case, _)| case.job.due.max(case.delivery.start())).max()?;
    let earliest = due.max(invocation.app.now());
    let booked = invocation.app.providers[request.provider].book(invocation.lane, request.places().len(), earliest);
    booked.await.unwrap_or_else(|error| request.fault.replace(error).and(None))
}

/// Gives each push that leaves its outcome. With no turn, none does.
pub(super) async fn send(invocation: &Invocation<'_>, request: &mut Request, turn: Option<Turn>) {
    let mut sending = Sending { invocation, checked_at: None, request };
    if let Err(error) = sending.send(turn).await {
        request.fault = Some(error);
    }
}

struct Sending<'a> {
    invocation: &'a Invocation<'a>,
    request: &'a mut Request,
    checked_at: Option<Timestamp>,
}

impl Sending<'_> {
    async fn send(&mut self, turn: Option<Turn>) -> Result<()> {
        let (app, provider) = (self.invocation.app, self.request.provider);
        let mut parts = Vec::new();
        if let Some(turn) = turn {
            app.platform.clock.sleep_until(turn.at - TIME_FOR_THE_MANIFEST).await;
            if !(turn.had_to_wait && !self.request.is_probe && self.invocation.outage_began(provider).await) {
                parts.push(self.request.places());
                self.keep_wanted(&mut parts, turn.at).await?;
            }
        }
        if !self.store_manifest(&parts.concat()).await? {
            return Ok(());
        }

        let mut splitting = Splitting::default();
        let mut turn = turn;
        while let Some(Turn { at, .. }) = turn {
            self.keep_wanted(&mut parts, at).await?;
            app.platform.clock.sleep_until(at).await;
            let refused = self.hand_over(parts).await;
            parts = splitting.next_parts(refused, self.request);
            let pushes = parts.iter().map(Vec::len).sum();
            turn = match pushes {
                0 => None,
                _ => app.providers[provider].book(self.invocation.lane, pushes, app.now()).await?,
            };
        }
        Ok(())
    }

    /// False if someone has fenced the send, and so has taken over its claims.
    async fn store_manifest(&mut self, leaving: &[Place]) -> Result<bool> {
        let leaving: BTreeSet<_> = leaving.iter().map(|place| self.request.parcel(*place).slot).collect();
        let withheld = (0..self.request.slots).filter(|slot| !leaving.contains(slot)).collect();
        let manifest = Manifest { at: self.invocation.app.now(), fenced: false, withheld };
        let write = Write::put(keys::manifest(&self.request.id), &manifest, Expect::Absent);
        Ok(self.invocation.app.table().write(write).await?.applied())
    }

    /// Drops the pushes whose decision may no longer stand at `at`.
    async fn keep_wanted(&mut self, parts: &mut [Vec<Place>], at: Timestamp) -> Result<()> {
        let (app, items) = (self.invocation.app, &self.request.items);
        for _ in 0..MOST_CHECKS {
            let cases = || parts.iter().flatten().map(|(item, _)| &items[*item].0);
            let read_at = self.checked_at.or_else(|| cases().map(|case| case.read_at).min());
            if read_at.is_none_or(|read_at| at.max(app.now()) <= read_at + FRESH_FOR) {
                break;
            }
            self.checked_at = Some(app.now());
            let own_key = |case: &Case| case.stored.as_ref().map(|stored| stored.key.clone());
            let keys = cases().flat_map(|case| case.read_set.iter().map(|(key, _)| key.clone()).chain(own_key(case)));
            let rows = app.table().rows(Vec::from_iter(keys)).await?;
            let stands = |case: &Case| {
                case.read_set.iter().all(|(key, rev)| rows.get(key).map(|row| &row.rev) == rev.as_ref())
                    && own_key(case).and_then(|key| rows.get(&key)).is_some_and(|row| self.is_unanswered(case, row))
            };
            parts.iter_mut().for_each(|part| part.retain(|(item, _)| stands(&items[*item].0)));
        }
        Ok(())
    }

    /// "Done" on a claimed delivery changes only the delivery, which its other sends may change too.
    fn is_unanswered(&self, case: &Case, row: &Row) -> bool {
        case.stored.as_ref().is_some_and(|stored| stored.rev == row.rev)
            || row.open::<Delivery>().is_ok_and(|now| {
                now.value.is_claimed_for(&self.request.id) && now.value.response == case.delivery.response
            })
    }

    /// Sends each part as a request. Returns the smaller parts that refused ones must be sent in.
    async fn hand_over(&mut self, mut parts: Vec<Vec<Place>>) -> Vec<Vec<Place>> {
        let channel = &self.invocation.app.providers[self.request.provider].channel;
        let now = self.invocation.app.now();
        if now + channel.limits().timeout + TIME_TO_RECORD > self.invocation.deadline {
            return Vec::new();
        }
        // A wait can run into quiet hours, or past the lateness limit.
        let items = &mut self.request.items;
        let is_its_time = |case: &Case| decide(&case.delivery, case.facts(), now) == Decision::Send;
        parts.iter_mut().for_each(|part| part.retain(|(item, _)| is_its_time(&items[*item].0)));
        parts.retain(|part| !part.is_empty());
        for (case, parcels) in items.iter_mut() {
            let left = (case.delivery.start() + case.category.max_late()).duration_since(now);
            parcels.iter_mut().for_each(|parcel| parcel.push.ttl = left.as_secs().max(1) as u32);
        }

        let pushes = |part: &Vec<Place>| Vec::from_iter(part.iter().map(|(item, at)| &items[*item].1[*at].push));
        let requests: Vec<_> = parts.iter().map(pushes).collect();
        let replies = join_all(requests.iter().map(|pushes| channel.send(pushes))).await;
        // A push that is refused alone is at fault itself only if the provider takes others at the same moment.
        let others_went_through = replies.iter().flatten().any(went_through);
        let mut smaller = BTreeMap::<_, Vec<_>>::new();
        for (number, (part, outcomes)) in parts.into_iter().zip(replies).enumerate() {
            for (place, outcome) in part.into_iter().zip(outcomes) {
                let outcome = match outcome {
                    Outcome::Apart(group) => {
                        smaller.entry((number, group)).or_default().push(place);
                        Outcome::Retry(Code::InvalidMessage, Duration::ZERO)
                    }
                    Outcome::Retry(Code::InvalidMessage, _) if others_went_through => {
                        Outcome::Rejected(Code::InvalidMessage)
                    }
                    outcome => outcome,
                };
                self.request.parcel(place).outcome = Some((outcome, now));
            }
        }
        smaller.into_values().collect()
    }
}

/// The provider has looked at the push itself.
pub(super) fn went_through(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Accepted(_) | Outcome::Gone(_) | Outcome::Rejected(_))
}

/// Splits a refused request until the rest go through, and stops early if the provider refuses everything.
#[derive(Default)]
struct Splitting {
    rounds: usize,
    parts: usize,
    /// These wait for the samples.
    set_aside: Vec<Vec<Place>>,
}

impl Splitting {
    fn next_parts(&mut self, mut parts: Vec<Vec<Place>>, request: &Request) -> Vec<Vec<Place>> {
        self.rounds += 1;
        parts.append(&mut self.set_aside);
        if self.rounds >= 2 && !request.outcomes().any(|(_, outcome, _)| went_through(outcome)) {
            if self.rounds > 2 {
                return Vec::new();
            }
            let sample = |part: &mut Vec<Place>| vec![part.swap_remove(random::below(part.len() as u64) as usize)];
            let samples = parts.iter_mut().take(SAMPLES).map(sample).collect();
            self.set_aside = std::mem::replace(&mut parts, samples);
        }
        parts.retain(|part| !part.is_empty());
        parts.truncate(MOST_PARTS - self.parts);
        self.parts += parts.len();
        parts
    }
}
