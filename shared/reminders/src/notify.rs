//! Single pushes: notifications, and notices from the Teams half.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Notice, Result, digest, format,
    http::Problem,
    table::{Contention, Expect, Item, Stored, Write},
};

use crate::{
    Reminders,
    domain::{Category, Content, Delivery, DeliveryId, Job, Lane, Name, Task, User, UserId},
    queue::Queued,
    store::{Change, Ledger, keys},
};

const KEY_REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) struct Notification {
    pub category: Category,
    pub content: Content,
    pub send_at: Option<Timestamp>,
    pub test: bool,
}

/// What an `Idempotency-Key` was used for.
#[derive(Serialize, Deserialize)]
struct UsedKey {
    #[serde(rename = "life")]
    incarnation: String,
    request: String,
    delivery: DeliveryId,
    until: Timestamp,
}

impl Item for UsedKey {
    fn expires(&self) -> Option<Timestamp> {
        Some(self.until)
    }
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
        let mut contention = Contention::default();
        loop {
            let now = self.now();
            let due = send_at.unwrap_or(now);
            let mut delivery = Delivery::new(user, DeliveryId::single(due), category.name.clone(), due);
            (delivery.content, delivery.test) = (Some(content.clone()), test);
            let mut writes = Vec::new();
            if let Some(key) = &key {
                let stored = self.table().get::<UsedKey>(key).await?;
                let used = stored.as_ref().map(|stored| &stored.value);
                if let Some(used) = used.filter(|used| used.incarnation == user.incarnation && used.until > now) {
                    return self.earlier_result(user, used, &request).await;
                }
                let until = due.max(now) + KEY_REMEMBERED_FOR;
                let used = UsedKey {
                    incarnation: user.incarnation.clone(),
                    request: request.clone(),
                    delivery: delivery.id.clone(),
                    until,
                };
                writes.push(Write::put(key.clone(), &used, Expect::of(stored.as_ref())));
            }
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

    async fn earlier_result(&self, user: &User, used: &UsedKey, request: &str) -> Result<Delivery, Problem> {
        if used.request != request {
            let status = axum::http::StatusCode::UNPROCESSABLE_ENTITY;
            return Err(Problem::new(status, "Idempotency-Key: already used for a different notification"));
        }
        let earlier = self.table().get(&keys::delivery(&user.key(), &used.delivery)).await?;
        earlier.map(|stored| stored.value).ok_or_else(crate::users::no_such_user)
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
