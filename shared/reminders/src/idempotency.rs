//! A request that is repeated with the same `Idempotency-Key` creates nothing more.

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    http::Problem,
    table::{Expect, Item, Key, Write},
};

use crate::{Reminders, domain::DeliveryId};

const KEY_REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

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

pub(crate) enum KeyUse {
    /// Make these writes together with what the request creates.
    First(Vec<Write>),
    Repeat(DeliveryId),
}

impl Reminders {
    /// `request` is a digest of the request, which would create `id`, due at `due`.
    pub(crate) async fn use_key(
        &self,
        key: Option<&Key>,
        incarnation: &str,
        request: &str,
        id: &DeliveryId,
        due: Timestamp,
    ) -> Result<KeyUse, Problem> {
        let Some(key) = key else { return Ok(KeyUse::First(Vec::new())) };
        let (stored, now) = (self.table().get::<UsedKey>(key).await?, self.now());
        match stored.as_ref().map(|it| &it.value).filter(|used| used.incarnation == incarnation && used.until > now) {
            Some(used) if used.request == request => Ok(KeyUse::Repeat(used.delivery.clone())),
            Some(_) => Err(Problem::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "Idempotency-Key: already used for a different request",
            )),
            None => {
                let until = due.max(now) + KEY_REMEMBERED_FOR;
                let used =
                    UsedKey { incarnation: incarnation.into(), request: request.into(), delivery: id.clone(), until };
                Ok(KeyUse::First(vec![Write::put(key.clone(), &used, Expect::of(stored.as_ref()))]))
            }
        }
    }
}
