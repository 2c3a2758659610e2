//! Telling caregivers of an unanswered dose, and the links by which erasing either side finds the other.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tasan_events::Kind;
use tasan_platform::{
    Error, Result,
    table::{Contention, Expect, Item, Key, Row, Write},
};

use crate::{
    Reminders,
    domain::{About, Delivery, DeliveryId, Job, Task, User, UserKey, escalation_due, same_dose},
    events,
    queue::Queued,
    store::{Change, Ledger, keys, queries},
};

const DELIVERIES_PER_READ: usize = 1000;

/// Its key names the two. It stays until one of them is erased, since deliveries outlast the reminder.
#[derive(Serialize, Deserialize)]
pub(crate) struct Link {
    /// Tells a link of an erased user from one of a new user with the same id.
    pub linked_at: Timestamp,
}

impl Item for Link {}

pub(crate) fn new_links(old: Option<&User>, new: &User, now: Timestamp) -> Vec<Write> {
    let added = &new.caregivers() - &old.map(User::caregivers).unwrap_or_default();
    let links = added.into_iter().flat_map(|caregiver| keys::care_links(&new.key(), &caregiver.key()));
    links.map(|key| Write::put(key, &Link { linked_at: now }, Expect::Anything)).collect()
}

impl Reminders {
    /// Returns when to come back, if it is too early.
    pub(crate) async fn escalate(&self, patient: &UserKey, id: &DeliveryId) -> Result<Option<Timestamp>> {
        let mut contention = Contention::default();
        loop {
            let Some(user) = self.table().get::<User>(&keys::user(patient)).await?.map(|it| it.value) else {
                return Ok(None);
            };
            let ids = same_dose(&user, id);
            let read = self.read_deliveries(patient, ids.clone()).await?;
            let of_dose: Vec<_> = read.values().map(|stored| &stored.value).filter(|it| it.belongs_to(&user)).collect();
            let stored = of_dose.iter().find(|delivery| delivery.id == *id).map(|delivery| (*delivery).clone());
            let Some(mut dose) = stored.or_else(|| user.new_delivery(id, user.instant_of(id)?)) else {
                return Ok(None);
            };
            let (settings, now) = (self.settings().await?, self.now());
            let due = escalation_due(&dose, &of_dose, &user, settings.mode(&dose.category));
            // Its answer, or the record that they were told, may have been lost with a restored table.
            let due = due.filter(|_| self.config.sent_until.is_none_or(|until| dose.start() > until));
            let Some(due) = due.filter(|due| *due <= now) else { return Ok(due) };

            dose.escalated_at = Some(now);
            let notices = self.notices_of(&user, id, About { user: patient.clone(), dose: ids }, due).await?;
            let jobs = notices.iter().map(|notice| {
                let job = Job::new(notice.due_at, &notice.user.key(), Task::Deliver(notice.id.clone()));
                Queued::new(job, settings.category(&notice.category).lane())
            });
            let mut changes = vec![Change::Put(read.get(id), &dose)];
            changes.extend(notices.iter().map(|notice| Change::Put(None, notice)));
            let ledger = Ledger::new(self);
            if self.write_and_enqueue(&ledger, &changes, Vec::new(), jobs.collect()).await? {
                ledger.close().await;
                return Ok(None);
            }
            contention.back_off().await?;
        }
    }

    /// A delivery for each caregiver who exists.
    async fn notices_of(
        &self,
        patient: &User,
        dose: &DeliveryId,
        about: About,
        due: Timestamp,
    ) -> Result<Vec<Delivery>> {
        let spec = patient.reminder_of(dose).map(|(_, reminder)| &reminder.spec);
        let Some((spec, escalate)) = spec.and_then(|spec| Some((spec, spec.escalate.as_ref()?))) else {
            return Ok(Vec::new());
        };
        let category = escalate.category.as_ref().unwrap_or(&spec.category);
        let notice = |caregiver: User| {
            let delivery = Delivery::new(&caregiver, DeliveryId::single(due), category.clone(), due);
            Some(Delivery { content: Some(escalate.content(&spec.vars)), about: Some(about.clone()), ..delivery })
        };
        self.map_users(&Vec::from_iter(escalate.to.iter().map(|user| user.key())), notice).await
    }

    /// If `item`, which is an erased user's, is a link: removes what the other side has about them.
    pub(crate) async fn unlink(&self, erased: &UserKey, item: &Key) -> Result<()> {
        let far_end = if let Some(patient) = keys::patient_in(item) {
            let forget = |stored: Option<&User>| {
                let mut user = stored.cloned();
                user.iter_mut().for_each(|user| user.forget_caregiver(erased));
                Ok::<_, Error>(user.filter(|user| Some(user) != stored))
            };
            self.table().update(&keys::user(&patient), forget).await?;
            let forget = |data: &mut _| events::forget_caregiver(data, erased);
            self.outbox.amend(keys::partition_of(&patient), Kind::DeliveryEscalated, forget).await?;
            let [far_end, _] = keys::care_links(&patient, erased);
            far_end
        } else if let Some(caregiver) = keys::caregiver_in(item) {
            self.delete_notices(&caregiver, erased).await?;
            let [_, far_end] = keys::care_links(erased, &caregiver);
            far_end
        } else {
            return Ok(());
        };
        self.table().write(Write::delete(far_end, Expect::Anything)).await.map(drop)
    }

    async fn delete_notices(&self, caregiver: &UserKey, patient: &UserKey) -> Result<()> {
        let is_notice =
            |row: &Row| row.open::<Delivery>().is_ok_and(|it| it.value.about.is_some_and(|it| it.user == *patient));
        let (query, mut after) = (queries::deliveries(caregiver, DELIVERIES_PER_READ), None);
        loop {
            let page = self.table().query(&query, after.as_deref()).await?;
            let notices: Vec<_> = page.rows.into_iter().filter(is_notice).collect();
            if notices.is_empty() && page.next.is_none() {
                return Ok(());
            } else if notices.is_empty() {
                after = page.next;
            }
            // The page is read again until it has none, since one that is being sent changes under us.
            self.delete_with_entries(caregiver, notices).await?;
        }
    }
}
