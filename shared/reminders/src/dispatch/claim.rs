//! The conditional writes that decide who sends an occurrence, or how it ends unsent.

use std::{collections::BTreeSet, slice, time::Duration};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Error, Result, random,
    table::{Item, Outcome, Put, Row, Stored},
};

use super::{
    prepare::{Case, Push},
    run::Run,
};
use crate::{
    domain::{Claim, Delivery, DeliveryId, Device, Reason, Status, User},
    store::keys,
    work::{Entry, Target, Wake},
};

/// A lease outlasts its invocation by this much, for clocks that differ.
const LEASE_MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// The occurrences that have used one user's cap for one category and local day. A set, so that a retry counts once.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DailyCount {
    pub life: String,
    pub deliveries: BTreeSet<DeliveryId>,
    until: Timestamp,
}

impl Item for DailyCount {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.until)
    }
}

impl Push {
    fn is_a_trial(&self) -> bool {
        self.recipients.iter().any(|recipient| recipient.trial)
    }

    /// Taking a try has changed the user's document, which a re-read must not take for an opt-out.
    fn overlook_tries(&mut self, Stored { key, rev, value }: Stored<User>) {
        let without_tries = |mut user: User| {
            user.devices.values_mut().for_each(|device| device.last_trial = None);
            // The case's copy holds only the reminders that it needs.
            user.reminders.retain(|name, _| self.case.user.reminders.contains_key(name));
            user
        };
        if without_tries(value) == without_tries(User::clone(&self.case.user))
            && let Some((_, known)) = self.grounds.iter_mut().find(|(ground, _)| *ground == key)
        {
            *known = Some(rev);
        }
    }
}

impl Run<'_> {
    /// Returns the pushes that are now ours to send.
    pub async fn claim(&self, pushes: Vec<Push>) -> Vec<Push> {
        join_all(pushes.into_iter().map(|push| self.claim_one(push))).await.into_iter().flatten().collect()
    }

    async fn claim_one(&self, mut push: Push) -> Option<Push> {
        // An owner of its own: one request can hold an occurrence twice, and the loser calls its claim unused.
        let claim = Claim { owner: random::token(6), until: self.deadline + LEASE_MARGIN };
        // A push that is no longer wanted must not use up the day's try.
        if push.is_a_trial() && !self.unchanged(slice::from_ref(&push)).await[0] {
            self.look_again(push.entry(), Duration::ZERO);
            return None;
        }
        match self.obstacle(&mut push).await {
            Ok(None) => {}
            Ok(Some((status, reason))) => {
                push.case.delivery.close(status, reason);
                self.settle(push.case, Duration::ZERO).await;
                return None;
            }
            Err(error) => {
                self.fault(push.entry(), &error);
                return None;
            }
        }
        let targets: Vec<_> = push.recipients.iter().map(|recipient| &recipient.sent.device).collect();
        push.case.delivery.claim(claim.clone(), &targets);
        match self.store(&mut push.case).await {
            Ok(Ok(())) => {
                // "Done" on a claimed delivery changes only the delivery.
                push.grounds
                    .extend(push.case.stored.iter().map(|stored| (stored.key.clone(), Some(stored.rev.clone()))));
                return Some(push);
            }
            Ok(Err(current)) => {
                // If the SDK repeated the write and the user answered in between, the claim is ours all the same.
                let entry = Entry { unused_claim: Some(claim.owner.clone()), ..push.entry() };
                self.after_lost_race(entry, &push.case.user, current);
            }
            // The write may have landed. Saying that it was not used keeps the push from ending as `unknown`.
            Err(error) => self.fault(Entry { unused_claim: Some(claim.owner.clone()), ..push.entry() }, &error),
        }
        None
    }

    /// Takes the push's place under the daily cap, and the day's try of each device on trial.
    async fn obstacle(&self, push: &mut Push) -> Result<Option<(Status, Reason)>> {
        if push.is_a_trial() {
            Box::pin(self.take_tries(push)).await?;
        }
        if push.recipients.is_empty() {
            return Ok(Some((Status::IsMissed, Reason::NoActiveDevice)));
        }
        Ok((!self.fits_daily_cap(&push.case).await?).then_some((Status::Skipped, Reason::DailyCap)))
    }

    /// Leaves out the devices on trial that have had their try today.
    async fn take_tries(&self, push: &mut Push) -> Result<()> {
        let now = self.app.now().max(push.at);
        let take_try = |device: &mut Device| {
            if device.is_due_a_trial(now) {
                device.last_trial = Some(now);
            }
        };
        for recipient in std::mem::take(&mut push.recipients) {
            if recipient.trial {
                let Some(document) = self.app.change_device(&recipient.sent, take_try).await? else { continue };
                push.overlook_tries(document);
            }
            push.recipients.push(recipient);
        }
        Ok(())
    }

    /// Snoozes and repeats are the same occurrence to the user, and do not count.
    async fn fits_daily_cap(&self, case: &Case) -> Result<bool> {
        let Case { user, delivery, category, .. } = case;
        let Some(cap) = category.daily_cap.filter(|_| delivery.origin.is_none()) else { return Ok(true) };
        let key = keys::daily_count(&case.entry.user, user.zone().local(delivery.start()).date(), &category.name);
        let take = |count: Option<&DailyCount>| {
            let count = count.filter(|count| count.life == user.life);
            let mut deliveries = count.map(|count| count.deliveries.clone()).unwrap_or_default();
            let is_new = deliveries.len() < cap as usize && deliveries.insert(delivery.id.clone());
            let until = delivery.start() + SignedDuration::from_hours(72);
            Ok::<_, Error>(is_new.then(|| DailyCount { life: user.life.clone(), deliveries, until }))
        };
        let count = Box::pin(self.app.table().update(&key, take)).await?;
        Ok(count.is_some_and(|count| count.value.deliveries.contains(&delivery.id)))
    }

    /// Writes the case's delivery if nobody else has. The inner error is what the item holds instead.
    pub async fn store(&self, case: &mut Case) -> Result<Result<(), Option<Row>>> {
        let key = keys::delivery(&case.entry.user, &case.delivery.id);
        Ok(match self.writes.put(Put::new(key.clone(), &case.delivery, case.stored.as_ref())).await? {
            Outcome::Applied(rev) => {
                self.ledger().tally.note_write(case.stored.as_ref().map(|stored| &stored.value), &case.delivery);
                case.stored = Some(Stored { key, rev, value: case.delivery.clone() });
                Ok(())
            }
            Outcome::Lost(current) => Err(current),
        })
    }

    /// Stores a delivery that is not sent now, and queues whatever comes next for it.
    pub async fn settle(&self, mut case: Box<Case>, wait: Duration) {
        let is_unchanged = case.stored.as_ref().is_some_and(|stored| stored.value == case.delivery);
        match if is_unchanged { Ok(Ok(())) } else { self.store(&mut case).await } {
            Ok(Ok(())) => self.follow_up(&case, wait),
            Ok(Err(current)) => self.after_lost_race(case.entry, &case.user, current),
            Err(error) => self.fault(case.entry, &error),
        }
    }

    /// Safe to repeat: a repeat's id and time follow from the stored delivery alone.
    pub fn follow_up(&self, case: &Case, wait: Duration) {
        let Case { entry, user, delivery, category, .. } = case;
        let wake = |due, id| Wake::new(Entry::new(due, entry.user.clone(), Target::Delivery(id)), category.urgent);
        if delivery.is_open() {
            self.keep_watch(wake(delivery.start(), delivery.id.clone()).after(wait), entry.relay);
        }
        let repeat = delivery.id.reminder().and_then(|id| user.reminders.get(&id)?.spec.repeat);
        if let Some(repeat) = repeat.filter(|repeat| delivery.id.repeat_number() < repeat.times)
            && delivery.status.may_have_arrived()
        {
            let late = delivery.sent_at.map_or(0, |sent_at| sent_at.duration_since(delivery.start()).as_secs());
            let due = delivery.start() + SignedDuration::from_secs(late + 60 * i64::from(repeat.every_minutes));
            self.requeue(wake(due, delivery.id.next_repeat()));
        }
    }

    fn after_lost_race(&self, entry: Entry, user: &User, current: Option<Row>) {
        match current.map(|row| row.open::<Delivery>()) {
            Some(Ok(current)) if current.value.is_open() => self.look_again(entry, Duration::from_secs(1)),
            Some(Ok(current)) if current.value.life != user.life || current.value.is_due_again(entry.due) => {
                self.look_again(entry, Duration::ZERO);
            }
            Some(Err(error)) => self.fault(entry, &error),
            // A purge has taken it.
            None => self.look_again(entry, Duration::from_secs(1)),
            Some(Ok(_)) => {}
        }
    }
}
