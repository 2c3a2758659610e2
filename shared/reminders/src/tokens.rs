//! What a provider's word about a push means for its device.

use jiff::{SignedDuration, Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};
use tasan_platform::{Result, table::Stored};

use crate::{
    Reminders,
    domain::{DeliveryId, Device, DeviceId, Inactive, User, UserKey, start_of_strikes},
    events,
    store::{keys, queries},
};

/// Apple knows of a new registration by then. One that an import made is no sign of life, so it cannot count for ever.
const NEWS_TAKES: SignedDuration = SignedDuration::from_hours(12);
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
    /// A registration that is newer than the provider's news stays for a while.
    pub(crate) async fn retire_dead_token(&self, sent: &Sent, dead_since: Option<Timestamp>) -> Result<()> {
        let is_new = |device: &Device| self.now() < device.registered_at + NEWS_TAKES;
        let is_dead = |device: &Device| dead_since.is_none_or(|since| device.registered_at <= since || !is_new(device));
        self.retire(sent, Inactive::DeviceNotRegistered, is_dead).await
    }

    /// Strikes are counted from the deliveries, so a strike must be stored in its own first.
    pub(crate) async fn count_strikes(&self, sent: &Sent) -> Result<()> {
        let Some(user) = self.table().get::<User>(&keys::user(&sent.user)).await?.map(|it| it.value) else {
            return Ok(());
        };
        let Some(device) = user.devices.get(&sent.device).filter(|device| device.is_active()) else { return Ok(()) };
        // Ids hold local times, which are this far from UTC at most.
        let stamp = |at: Timestamp, hours| Offset::UTC.to_datetime(at + SignedDuration::from_hours(hours));
        let (first, last) = (stamp(device.registered_at, -48), stamp(self.now(), 15));
        let query = queries::deliveries_between(&sent.user, first, last, HISTORY_READ).descending();
        let history = queries::deliveries_on(&self.table().query(&query, None).await?, &user);
        if start_of_strikes(&history, &sent.device, user.zone(), device.registered_at).is_none() {
            return Ok(());
        }
        self.retire(sent, Inactive::RepeatedFailures, Device::is_active).await
    }

    async fn retire(&self, sent: &Sent, why: Inactive, applies: impl Fn(&Device) -> bool) -> Result<()> {
        let (now, mut is_retired) = (self.now(), false);
        let retire = |device: &mut Device| {
            is_retired = device.inactive != Some(why) && applies(device);
            if is_retired {
                device.deactivate(why, now);
            }
        };
        self.change_device(sent, retire).await?;
        self.platform.metrics.count("RetiredTokens", is_retired.into());
        Ok(())
    }

    /// Changes nothing if the device has registered, moved or logged out since. Returns the document as it then is.
    pub(crate) async fn change_device(
        &self,
        sent: &Sent,
        mut change: impl FnMut(&mut Device),
    ) -> Result<Option<Stored<User>>> {
        let edit = |stored: Option<&User>| {
            let mut user = stored.cloned();
            let device = user.as_mut().and_then(|user| user.devices.get_mut(&sent.device));
            let device = device.filter(|device| device.registration == sent.registration && device.token.is_some());
            device.into_iter().for_each(&mut change);
            let user = user.filter(|user| Some(user) != stored)?;
            let events = Vec::from_iter(events::of_user(stored?, &user));
            Some((user, events))
        };
        self.outbox.update(&keys::user(&sent.user), edit).await
    }
}
