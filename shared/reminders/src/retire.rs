//! What the provider's word about a push means for its device.

use jiff::{SignedDuration, Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};
use tasan_platform::{
    Error, Result,
    table::{Query, Stored},
};

use crate::{
    Reminders,
    domain::{Delivery, DeliveryId, Device, DeviceId, Inactive, Status, User, UserKey},
    store::keys,
};

const STRIKES_TO_RETIRE: usize = 3;
const HISTORY_READ: usize = 300;

/// One push to one registration of a device.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sent {
    pub user: UserKey,
    pub delivery: DeliveryId,
    pub device: DeviceId,
    pub registration: String,
}

impl Reminders {
    pub(crate) async fn retire_dead_token(&self, sent: &Sent) -> Result<()> {
        self.retire(sent, Inactive::DeviceNotRegistered, |_| true).await
    }

    /// Strikes are counted from the deliveries, so a strike must be stored in its own first.
    pub(crate) async fn count_strikes(&self, sent: &Sent) -> Result<()> {
        let Some(since) = self.start_of_three_strikes(sent).await? else { return Ok(()) };
        let is_struck_out = |device: &Device| device.is_active() && since >= device.registered_at;
        self.retire(sent, Inactive::RepeatedFailures, is_struck_out).await
    }

    async fn retire(&self, sent: &Sent, why: Inactive, applies: impl Fn(&Device) -> bool) -> Result<()> {
        let now = self.now();
        let retired = self.change_device(sent, |device| {
            if applies(device) {
                device.deactivate(why, now);
            }
        });
        self.platform.metrics.count("RetiredTokens", retired.await?.is_some().into());
        Ok(())
    }

    /// The count is read from the deliveries, so a good receipt resets it without a write.
    async fn start_of_three_strikes(&self, sent: &Sent) -> Result<Option<Timestamp>> {
        let newest = DeliveryId::stamp_text(Offset::UTC.to_datetime(self.now() + SignedDuration::from_hours(15)));
        let query = Query::partition(keys::partition_of(&sent.user), HISTORY_READ)
            .between(keys::DELIVERY_PREFIX, format!("{}{newest}", keys::DELIVERY_PREFIX))
            .descending();
        let rows = self.table().query(&query, None).await?.rows;
        let history: Vec<_> = rows.iter().filter_map(|row| Some(row.open_or_skip::<Delivery>()?.value)).collect();
        let mut tries: Vec<_> = history
            .iter()
            .filter_map(|delivery| {
                let result = delivery.devices.iter().find(|result| result.id == sent.device)?;
                let tells_something = result.strike || result.status == Status::Success;
                tells_something.then_some((delivery.sent_at?, &delivery.id, result.strike))
            })
            .collect();
        tries.sort_unstable();
        let in_a_row = tries.windows(STRIKES_TO_RETIRE).filter(|run| run.iter().all(|(.., strike)| *strike));
        Ok(in_a_row.filter(|run| run.iter().any(|(_, id, _)| **id == sent.delivery)).map(|run| run[0].0).max())
    }

    /// Changes nothing if the device has registered, moved or logged out since. Returns the document if it changed.
    pub(crate) async fn change_device(
        &self,
        sent: &Sent,
        change: impl Fn(&mut Device),
    ) -> Result<Option<Stored<User>>> {
        let mut changed = false;
        let edit = |stored: Option<&User>| {
            let mut user = stored.cloned();
            let device = user.as_mut().and_then(|user| user.devices.get_mut(&sent.device));
            if let Some(device) =
                device.filter(|device| device.registration == sent.registration && device.token.is_some())
            {
                change(device);
            }
            changed = user.as_ref() != stored;
            Ok::<_, Error>(user.filter(|_| changed))
        };
        let stored = self.table().update(&keys::user(&sent.user), edit).await?;
        Ok(stored.filter(|_| changed))
    }
}
