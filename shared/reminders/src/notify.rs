//! Single pushes: notifications, and notices from the Teams half.

use jiff::Timestamp;
use tasan_platform::{
    Notice, Result, digest, format,
    http::Problem,
    table::{Contention, Stored, Write},
};

use crate::{
    Reminders,
    domain::{Category, Content, Delivery, DeliveryId, Job, Lane, Name, Task, User, UserId},
    idempotency::KeyUse,
    queue::Queued,
    store::{Change, Ledger, keys},
};

pub(crate) struct Notification {
    pub category: Category,
    pub content: Content,
    pub send_at: Option<Timestamp>,
    pub test: bool,
}

impl Reminders {
    /// Makes the changes and the `others` in one transaction, and sees that the jobs run if it applies, even if this
    /// process dies. False if a condition failed.
    pub(crate) async fn write_and_enqueue(
        &self,
        ledger: &Ledger<'_>,
        changes: &[Change<'_>],
        others: Vec<Write>,
        jobs: Vec<Queued>,
    ) -> Result<bool> {
        let ahead_at = self.now();
        self.enqueue_ahead(&jobs).await?;
        let applied = ledger.transact(changes, others).await?;
        if applied {
            self.enqueue_promptly(jobs, ahead_at).await;
        }
        Ok(applied)
    }

    /// Stores a delivery in place of `read`, and sees that it is sent if it is open. It is not counted and raises no
    /// event: nothing has happened to a new one yet, and an imported one is not this stack's work.
    pub(crate) async fn create_delivery(
        &self,
        read: Option<&Stored<Delivery>>,
        delivery: &Delivery,
        lane: Lane,
        others: Vec<Write>,
    ) -> Result<bool> {
        let job = Job::new(delivery.start(), &delivery.user.key(), Task::Deliver(delivery.id.clone()));
        let jobs = Vec::from_iter(delivery.is_open().then(|| Queued::new(job, lane)));
        let ledger = Ledger::new(self).without_events();
        self.write_and_enqueue(&ledger, &[Change::Put(read, delivery)], others, jobs).await
    }

    pub(crate) async fn notify(
        &self,
        user: &User,
        Notification { category, content, send_at, test }: Notification,
        idempotency_key: Option<&str>,
    ) -> Result<Delivery, Problem> {
        let request = digest::of(&[&format::seal(&(&category.name, &content, send_at))]);
        let key = idempotency_key.map(|key| keys::idempotency(&user.key(), key));
        if let Some(send_at) = send_at {
            self.reserve_wording(&category.name, &content, send_at).await?;
        }
        let mut contention = Contention::default();
        loop {
            let now = self.now();
            let due = send_at.unwrap_or(now);
            let mut delivery = Delivery::new(user, DeliveryId::single(due), category.name.clone(), due);
            (delivery.content, delivery.test) = (Some(content.clone()), test);
            let writes = match self.use_key(key.as_ref(), &user.incarnation, &request, &delivery.id, due).await? {
                KeyUse::First(writes) => writes,
                KeyUse::Repeat(earlier) => {
                    let earlier = self.table().get(&keys::delivery(&user.key(), &earlier)).await?;
                    return earlier.map(|stored| stored.value).ok_or_else(crate::users::no_such_user);
                }
            };
            if self.create_delivery(None, &delivery, category.lane(), writes).await? {
                return Ok(delivery);
            }
            if key.is_none() {
                // The id is random, so the item can only be ours: the SDK repeated a write that had landed.
                return Ok(delivery);
            }
            contention.back_off().await?;
        }
    }

    pub(crate) async fn pass_on(&self, notice: Notice) -> Result<(), Problem> {
        let tasan_platform::NoticePush { user, key, title, body, data } = notice.into_push();
        let user = self.user(&user.parse::<UserId>().map_err(|cause| Problem::invalid("notify", cause))?.key()).await?;
        let content =
            Content { title: Some(title), body: Some(body), data: data.into_iter().collect(), ..Content::default() };
        let category = self.settings().await?.category(&Name::built_in("custom"));
        let notification = Notification { category, content, send_at: None, test: false };
        self.notify(&user, notification, Some(&format!("notice {key}"))).await.map(drop)
    }
}
