//! Whether a template or a category is still needed.

use jiff::{SignedDuration, Timestamp};
use tasan_platform::{Error, Result};

use crate::{
    Reminders,
    domain::{Content, Name, Use, UserId},
    store::{
        Progress,
        keys::{self, List},
    },
};

const USERS_PER_READ: usize = 100;

impl Reminders {
    /// Notes that a push that is scheduled for `send_at` will need its category and template.
    pub(crate) async fn reserve_wording(&self, category: &Name, content: &Content, send_at: Timestamp) -> Result<()> {
        // In whole hours, so that a campaign does not write the item for each notification.
        let at = Timestamp::from_second(send_at.as_second() / 3600 * 3600).unwrap_or(send_at)
            + SignedDuration::from_hours(2);
        for used in Vec::from_iter(Use::of(category, content.template.clone())) {
            let extend =
                |known: Option<&Progress>| Ok::<_, Error>(known.is_none_or(|it| it.at < at).then_some(Progress { at }));
            self.table().update(&keys::needed_until(&used), extend).await?;
        }
        Ok(())
    }

    pub(crate) async fn reserved_until(&self, used: &Use) -> Result<Option<Timestamp>> {
        let reservation = self.table().get::<Progress>(&keys::needed_until(used)).await?;
        Ok(reservation.map(|stored| stored.value.at).filter(|until| *until > self.now()))
    }

    /// Some user who needs it.
    pub(crate) async fn user_of(&self, used: &Use) -> Result<Option<UserId>> {
        let mut after = None;
        loop {
            let (users, next) =
                self.members(List::Using(used), Timestamp::MAX, USERS_PER_READ, after.as_deref()).await?;
            let found = self.map_users(&users, |user| user.uses().contains(used).then_some(user.id)).await?.pop();
            if found.is_some() || next.is_none() {
                return Ok(found);
            }
            after = next;
        }
    }
}
