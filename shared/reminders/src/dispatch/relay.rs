//! Keeps a long wait, such as a hold, from breeding messages.
//!
//! A waiting delivery is looked at by a message that queues itself again. Each copy that SQS makes would do the same,
//! and be copied in turn. So every five minutes each such chain writes a hint, and ends at the hint's minute.
//! All the copies write the same hint, which starts a single new chain.

use std::{collections::BTreeSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tasan_platform::{
    Result,
    table::{Expect, Key, Write},
};

use super::run::Run;
use crate::{
    domain::UserKey,
    store::keys,
    work::{Entry, Relay, Target, Wake},
};

const EVERY: SignedDuration = SignedDuration::from_mins(5);
/// The hint must be written before its minute is fanned out, also by a slow invocation.
const LEAST_NOTICE: SignedDuration = SignedDuration::from_mins(4);

impl Run<'_> {
    /// Queues `again`, the next look at an open delivery. `relay` is that of the present look.
    pub(super) fn keep_watch(&self, mut again: Wake, relay: Option<Relay>) {
        let now = self.app.now();
        if !again.wait.is_zero() && now >= again.entry.due + EVERY {
            again.entry.relay = relay.filter(|relay| *relay != Relay::FromHint).or_else(|| {
                let due = minute_for_relay(&again.entry.user, now + LEAST_NOTICE);
                self.requeue(Wake::new(from_hint(&again.entry, due), again.urgent).by_hint());
                Some(Relay::Until(due))
            });
        }
        self.requeue(again);
    }

    /// Ends the chains whose minute has come, and deletes the hints that have arrived.
    pub(super) async fn hand_over(&self, entries: &mut Vec<Entry>) -> Result<()> {
        let now = self.app.now();
        let successor = |entry: &Entry| match entry.relay {
            // Only this entry knows that the claim was not used.
            Some(Relay::Until(due)) if due <= now && entry.unused_claim.is_none() => Some(from_hint(entry, due)),
            _ => None,
        };
        let successors = BTreeSet::from_iter(entries.iter().filter_map(successor));
        let waiting = self.app.table().rows(successors.iter().filter_map(hint_of)).await?;
        entries.retain(|entry| successor(entry).is_none());
        // A hint that is still there has lost its schedule, or is behind, and the wait must not depend on that.
        let is_waiting = |entry: &Entry| hint_of(entry).is_some_and(|hint| waiting.contains_key(&hint));
        successors.into_iter().filter(is_waiting).for_each(|entry| self.look_again(entry, Duration::ZERO));

        let arrived = entries.iter().filter_map(hint_of).map(|hint| Write::delete(hint, Expect::Anything));
        self.app.table().write_all(Vec::from_iter(arrived)).await
    }
}

fn from_hint(entry: &Entry, due: Timestamp) -> Entry {
    Entry { relay: Some(Relay::FromHint), ..Entry::new(due, entry.user.clone(), entry.target.clone()) }
}

fn hint_of(entry: &Entry) -> Option<Key> {
    match (entry.relay, &entry.target) {
        (Some(Relay::FromHint), Target::Delivery(id)) => Some(keys::instant_hint(entry.due, &entry.user, id)),
        _ => None,
    }
}

/// Each user has their own minute of the five, which spreads a large hold's hints over time and partitions.
fn minute_for_relay(user: &UserKey, after: Timestamp) -> Timestamp {
    let phase = 60 * keys::shard_of(user, EVERY.as_mins() as usize) as i64;
    let last = after.as_second() - (after.as_second() - phase).rem_euclid(EVERY.as_secs());
    Timestamp::from_second(last).unwrap_or(after) + EVERY
}
