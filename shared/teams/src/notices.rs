//! Pushes to the policy's `notify` user, through the reminders half.

use std::time::Duration;

use jiff::Timestamp;
use tasan_platform::{Notice, Outgoing, Queue, Result, digest, pacer::Lane};

use crate::{
    Teams, events,
    message::Message,
    metric,
    model::{Brake, Obstacle},
    policy::Policy,
    store::Transition,
};

const RETRY_AFTER: Duration = Duration::from_secs(60);

impl Teams {
    /// Whether a push could reach this user.
    pub(crate) async fn can_notify(&self, user: &str) -> Result<bool> {
        Ok(self.platform.queues.has(Queue::Normal) && Notice::can_reach(&self.platform.table, user).await?)
    }

    fn recipient(&self, policy: &Policy) -> Option<String> {
        policy.notify.clone().filter(|_| self.platform.queues.has(Queue::Normal))
    }

    pub(crate) async fn send_notices(&self, notices: &[Notice]) -> Result<()> {
        if notices.is_empty() {
            return Ok(());
        }
        self.platform.queues.send(Queue::Normal, notices.iter().map(Outgoing::new).collect()).await
    }

    /// Returns the notice as a delayed message if it could not be sent, so that no team's result waits for it.
    pub(crate) async fn announce_if_blocked(
        &self,
        Transition { before, after, .. }: &Transition,
        policy: &Policy,
    ) -> Result<Option<(Timestamp, Message)>> {
        let new = events::newly_blocked(before.as_ref().map(|stored| &stored.value), after);
        let Some(first) = new.first() else { return Ok(None) };
        self.platform.metrics.count(metric::BLOCKED, 1);
        tracing::warn!(team = %after.id, subject = first.subject, obstacle = ?first.blocked, "a team is blocked");

        // The brake has one push for all the teams that it holds.
        let is_own = new.iter().any(|finding| finding.blocked != Some(Obstacle::Brake));
        let Some(user) = self.recipient(policy).filter(|_| is_own) else { return Ok(None) };
        let now = self.now();
        if self.pacers.notices.reserve(Lane::Normal, 1, now, now + Duration::from_secs(60)).await?.is_none() {
            return Ok(None);
        }
        let key = digest::of(&[after.id.as_str(), before.as_ref().map_or("", |stored| stored.rev.as_str())]);
        let team = if after.snapshot.name.is_empty() { after.id.to_string() } else { after.snapshot.name.clone() };
        let notice = Notice::TeamBlocked { user, team, key };
        let sent = self.send_notices(std::slice::from_ref(&notice)).await;
        Ok(sent.is_err().then(|| (now + RETRY_AFTER, Message::Notice(notice))))
    }

    /// After a failure, the next round of upkeep tries again.
    pub(crate) async fn announce_brake(&self, policy: &Policy) {
        let Some(user) = self.recipient(policy) else { return };
        let announce = async {
            let brake = self.store.get::<Brake>().await?.map(|stored| stored.value).unwrap_or_default();
            let Some(engaged_at) = brake.engaged_at.filter(|_| !brake.announced) else { return Ok(()) };
            let policy_version = brake.cause.map_or(policy.version, |cause| cause.policy_version);
            self.send_notices(&[Notice::TeamsBrake { user, policy_version, key: format!("brake {engaged_at}") }])
                .await?;
            self.store.update(|brake: &mut Brake| brake.announced |= brake.engaged_at == Some(engaged_at)).await
        };
        if let Err(error) = announce.await {
            tracing::warn!(%error, "cannot announce the brake");
        }
    }
}
