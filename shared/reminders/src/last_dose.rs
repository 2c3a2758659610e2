//! Keeps the last dose of an `after_done_minutes` reminder in the user's document, in step with the answers.

use jiff::{SignedDuration, tz::Offset};
use tasan_platform::{
    Result,
    table::{Expect, Write},
};

use crate::{
    Reminders,
    domain::{Delivery, DeliveryId, Name, Taken, User},
    queue::Queued,
    store::{keys, queries},
};

const DELIVERIES_PER_READ: usize = 300;
/// Deliveries are stored by when they were due. This far before the best so far, none was taken later.
const TAKEN_LATE_BY: SignedDuration = SignedDuration::from_hours(72);

impl Reminders {
    /// The latest dose of that reminder in the user's history, other than those in `except`.
    pub(crate) async fn last_taken(
        &self,
        user: &User,
        reminder: &Name,
        except: &[DeliveryId],
    ) -> Result<Option<Taken>> {
        let query = queries::deliveries(&user.key(), DELIVERIES_PER_READ).descending();
        let (mut last, mut after) = (None, None);
        loop {
            let page = self.table().query(&query, after.as_deref()).await?;
            let deliveries = queries::deliveries_on(&page, user);
            let own =
                deliveries.iter().filter(|it| it.reminder.as_ref() == Some(reminder) && !except.contains(it.dose()));
            last = last.max(own.filter_map(Delivery::taken).max());
            let enough =
                last.as_ref().map(|last| keys::deliveries_at(Offset::UTC.to_datetime(last.at - TAKEN_LATE_BY)));
            after = page.next.filter(|next| Some(next) > enough.as_ref());
            if after.is_none() {
                return Ok(last);
            }
        }
    }

    /// The write and the jobs that must go with a change of one dose, which has these ids and is to be `taken` then.
    pub(crate) async fn follow_last_dose(
        &self,
        user: &User,
        reminder: &Name,
        ids: &[DeliveryId],
        taken: Option<Taken>,
    ) -> Result<(Vec<Write>, Vec<Queued>)> {
        let follows_doses = |user: &User| user.reminders.get(reminder)?.spec.schedule.gap_after_dose();
        let stored = match follows_doses(user) {
            Some(_) => self.table().get::<User>(&keys::user(&user.key())).await?,
            None => None,
        };
        let Some(stored) = stored.filter(|stored| follows_doses(&stored.value).is_some()) else {
            return Ok(Default::default());
        };
        let known = stored.value.reminders[reminder].last_taken.clone();
        let last = match &known {
            Some(known) if ids.contains(&known.dose) && taken.as_ref() < Some(known) => {
                self.last_taken(user, reminder, ids).await?.max(taken)
            }
            _ => known.clone().max(taken),
        };
        if last == known {
            return Ok(Default::default());
        }
        let (mut new, now) = (stored.value.clone(), self.now());
        new.reminders.entry(reminder.clone()).and_modify(|reminder| reminder.count_from(last));
        let settings = self.settings().await?;
        let chain = new.chain_after_edit(Some(&stored.value), &settings, now);
        let write = Write::put(stored.key.clone(), &new, Expect::of(Some(&stored)));
        Ok((vec![write], chain.into_iter().map(Queued::from).collect()))
    }
}
