//! Single pushes: notifications, and notices from the Teams half.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Notice, Result, digest, format,
    http::Problem,
    table::{Contention, Expect, Item, Write},
};

use crate::{
    Reminders,
    domain::{Category, Content, Delivery, DeliveryId, Name, User, UserId},
    store::keys,
    work::{Entry, Target, Wake},
};

const KEY_REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// What an `Idempotency-Key` was used for.
#[derive(Serialize, Deserialize)]
struct UsedKey {
    life: String,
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
    /// Stores a delivery, with `others` in the same transaction, and sees that it is sent. False if a condition failed.
    pub(crate) async fn create_delivery(
        &self,
        delivery: &Delivery,
        urgent: bool,
        mut others: Vec<Write>,
    ) -> Result<bool> {
        let user = delivery.user.key();
        others.push(Write::put(keys::delivery(&user, &delivery.id), delivery, Expect::Absent));
        let wakes = vec![Wake::new(Entry::new(delivery.start(), user, Target::Delivery(delivery.id.clone())), urgent)];
        let ahead_at = self.now();
        self.wake_ahead(&wakes).await?;
        let created = self.table().transact(others).await?;
        if created {
            self.wake_promptly(wakes, ahead_at).await;
        }
        Ok(created)
    }

    pub(crate) async fn notify(
        &self,
        user: &User,
        category: &Category,
        content: Content,
        send_at: Option<Timestamp>,
        idempotency_key: Option<&str>,
    ) -> Result<Delivery, Problem> {
        let request = digest::of(&[&format::seal(&(&category.name, &content, send_at))]);
        let key = idempotency_key.map(|key| keys::idempotency(&user.key(), key));
        let mut contention = Contention::default();
        loop {
            let now = self.now();
            let due = send_at.unwrap_or(now);
            let mut delivery = Delivery::new(user, DeliveryId::single(due), category.name.clone(), due);
            delivery.content = Some(content.clone());
            let mut writes = Vec::new();
            if let Some(key) = &key {
                let stored = self.table().get::<UsedKey>(key).await?;
                let used = stored.as_ref().map(|stored| &stored.value);
                if let Some(used) = used.filter(|used| used.life == user.life && used.until > now) {
                    return self.earlier_result(user, used, &request).await;
                }
                let until = due.max(now) + KEY_REMEMBERED_FOR;
                let used =
                    UsedKey { life: user.life.clone(), request: request.clone(), delivery: delivery.id.clone(), until };
                writes.push(Write::put(key.clone(), &used, Expect::of(stored.as_ref())));
            }
            if self.create_delivery(&delivery, category.urgent, writes).await? {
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
        self.notify(&user, &category, content, None, Some(&format!("notice {key}"))).await.map(drop)
    }
}
