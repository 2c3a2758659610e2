//! Step 3: fills one request per provider, and claims its deliveries with a conditional write each.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::{SignedDuration, Timestamp};
use tasan_platform::{Error, Result, random};

use super::{
    gate::Gate,
    invocation::Invocation,
    plan::Planned,
    send::{Parcel, Request},
};
use crate::domain::{Input, Job, Lane, Outbound, Provider, Slot, Transition, apply};

/// A claim outlasts its invocation by this much, for clocks that differ.
const LEASE_MARGIN: SignedDuration = SignedDuration::from_secs(10);
const LONGEST_WAIT_FOR_ANOTHER_PROVIDER: SignedDuration = SignedDuration::from_millis(500);
/// Bounds the memory of a round, whatever the providers take.
const MOST_PUSHES: usize = 500;
/// Reading for fewer would take more reads than the requests that it fills are worth.
const LEAST_ROOM: usize = 24;

/// The deliveries that are planned and wait for a request.
#[derive(Default)]
pub(super) struct Round(VecDeque<Planned>);

#[derive(Default)]
struct Load(BTreeMap<Provider, usize>);

impl Load {
    fn add(&mut self, planned: &Planned) {
        planned.transition.send.iter().for_each(|it| *self.0.entry(it.push.to.provider).or_default() += 1);
    }

    /// How many more pushes surely fit. Negative if there are too many.
    fn room(&self, invocation: &Invocation) -> isize {
        let rooms = self.0.iter().map(|(provider, used)| (invocation.app.providers[*provider].request_size, *used));
        let rooms = rooms.chain([(MOST_PUSHES, self.0.values().sum())]);
        rooms.map(|(size, used)| size as isize - used as isize).min().unwrap_or(0)
    }
}

impl Round {
    pub fn extend(&mut self, planned: Vec<Planned>) {
        for planned in planned {
            // Two jobs for one delivery can come in different loads.
            let is_same = |other: &Planned| {
                other.case.job.user == planned.case.job.user && other.case.delivery.id == planned.case.delivery.id
            };
            match self.0.iter_mut().find(|other| is_same(other)) {
                Some(earlier) => *earlier = planned,
                None => self.0.push_back(planned),
            }
        }
    }

    pub fn due(&self) -> Option<Timestamp> {
        self.0.front().map(|planned| planned.case.job.due)
    }

    /// How many more jobs are worth loading. Zero once a request is full.
    pub fn room(&self, invocation: &Invocation) -> usize {
        let mut load = Load::default();
        self.0.iter().for_each(|planned| load.add(planned));
        usize::try_from(load.room(invocation)).ok().filter(|room| *room > 0).map_or(0, |room| room.max(LEAST_ROOM))
    }

    pub fn into_jobs(self) -> impl Iterator<Item = Job> {
        self.0.into_iter().map(|planned| planned.case.job)
    }

    /// As many as fit. One user's devices stay together, also under a rate that is lower than their number.
    fn take_full_requests(&mut self, invocation: &Invocation) -> Vec<Planned> {
        let mut load = Load::default();
        let fitting = self.0.iter().take_while(|planned| {
            load.add(planned);
            load.room(invocation) >= 0
        });
        let count = fitting.count().max(1).min(self.0.len());
        self.0.drain(..count).collect()
    }
}

/// Returns the requests that are now ours to send, those of providers without a slow pace first.
pub(super) async fn claim(invocation: &Invocation<'_>, round: &mut Round) -> Vec<Request> {
    let mut taken = round.take_full_requests(invocation);
    let gates = gates(invocation, &taken).await;
    if gates.values().any(|gate| matches!(gate, Ok(Gate::Probe(_)))) {
        // The first delivery for that provider is its probe: an untried one if there is any, and not always the same.
        let start = random::below(taken.len() as u64) as usize;
        taken.rotate_left(start);
        taken.sort_by_key(|planned| planned.case.delivery.attempts > 0);
        if gates.len() == 1 {
            // These learn the probe's result before they go on.
            taken.drain(1..).rev().for_each(|planned| round.0.push_front(planned));
        }
    }

    let mut requests = BTreeMap::<Provider, Request>::new();
    let (mut cases, mut transitions, mut placed) = (Vec::new(), Vec::new(), Vec::new());
    for Planned { case, transition } in taken {
        let Transition { delivery, send, .. } = *transition;
        let has_probed = |provider| requests.contains_key(&provider);
        let (going, staying): (Vec<_>, Vec<_>) = send.into_iter().partition(|it| match gates[&it.push.to.provider] {
            Ok(Gate::Open) => true,
            Ok(Gate::Probe(_)) => !has_probed(it.push.to.provider),
            _ => false,
        });
        let going: Vec<_> = going.into_iter().map(|outbound| place(&mut requests, &gates, outbound)).collect();
        let input = match staying.first().filter(|_| going.is_empty()).map(|it| &gates[&it.push.to.provider]) {
            None => {
                let slots = going.iter().map(|(slot, outbound)| (outbound.device.clone(), slot.clone())).collect();
                Input::Claimed { until: invocation.deadline + LEASE_MARGIN, slots }
            }
            Some(Ok(Gate::Probe(wait) | Gate::Closed(wait))) => {
                Input::Blocked { reason: wait.reason, until: wait.until }
            }
            Some(Ok(Gate::Busy | Gate::Open)) => {
                invocation.again(case.job, Duration::ZERO);
                continue;
            }
            Some(Err(error)) => {
                invocation.fault(case.job, error);
                continue;
            }
        };
        transitions.push(apply(delivery, input, case.facts()));
        cases.push(case);
        placed.push(going);
    }

    let commits = invocation.commit(cases.iter_mut().map(Box::as_mut).zip(transitions).collect()).await;
    for ((case, commit), going) in cases.into_iter().zip(commits).zip(placed) {
        let mut by_provider = BTreeMap::<_, Vec<_>>::new();
        for (Slot(_, slot), outbound) in going {
            by_provider.entry(outbound.push.to.provider).or_default().push(Parcel::new(slot, outbound));
        }
        let may_be_ours = commit.may_hold_a_claim();
        let is_ours = invocation.is_stored(&case, commit);
        let copies = std::iter::repeat_n(case, by_provider.len());
        for ((provider, parcels), case) in by_provider.into_iter().zip(copies) {
            let Some(request) = requests.get_mut(&provider) else { continue };
            request.has_claims |= may_be_ours;
            request.items.extend(is_ours.then_some((case, parcels)));
        }
    }
    requests.into_values().rev().filter(|request| request.has_claims).collect()
}

type Gates = BTreeMap<Provider, Result<Gate, Error>>;

async fn gates(invocation: &Invocation<'_>, taken: &[Planned]) -> Gates {
    let mut wanted = BTreeMap::<_, (Vec<_>, bool)>::new();
    for planned in taken {
        for outbound in &planned.transition.send {
            let (to, has_untried) = wanted.entry(outbound.push.to.provider).or_default();
            to.push(&outbound.push.to);
            *has_untried |= planned.case.delivery.attempts == 0;
        }
    }
    let is_busy = |provider: &Provider| {
        invocation.notes().slow_to_connect.contains(provider)
            || (invocation.lane != Lane::Urgent && invocation.app.providers[*provider].has_backlog(invocation.lane))
    };
    let others_would_wait = !wanted.keys().all(is_busy);
    let mut opening: FuturesUnordered<_> = wanted
        .iter()
        .filter(|(provider, _)| !(others_would_wait && is_busy(provider)))
        .map(async |(provider, (to, has_untried))| (*provider, invocation.gate(*provider, to, *has_untried).await))
        .collect();

    // Once one provider is ready, the others have only a moment more.
    let mut gates = Gates::new();
    while !gates.values().any(|gate| matches!(gate, Ok(Gate::Open)))
        && let Some((provider, gate)) = opening.next().await
    {
        gates.insert(provider, gate);
    }
    let due = taken.iter().map(|planned| planned.case.job.due).fold(invocation.app.now(), Timestamp::max);
    let patience = invocation.app.platform.clock.sleep_until(due + LONGEST_WAIT_FOR_ANOTHER_PROVIDER);
    gates.extend(opening.take_until(patience).collect::<Vec<_>>().await);
    for provider in wanted.keys() {
        gates.entry(*provider).or_insert_with(|| {
            let is_slow = !is_busy(provider);
            invocation.notes().slow_to_connect.extend(is_slow.then_some(*provider));
            Ok(Gate::Busy)
        });
    }
    gates
}

/// Gives the push the next slot in its provider's request.
fn place(requests: &mut BTreeMap<Provider, Request>, gates: &Gates, outbound: Outbound) -> (Slot, Outbound) {
    let provider = outbound.push.to.provider;
    let is_probe = matches!(gates[&provider], Ok(Gate::Probe(_)));
    let request = requests.entry(provider).or_insert_with(|| Request::new(provider, is_probe));
    request.slots += 1;
    (Slot(request.id.clone(), request.slots - 1), outbound)
}
