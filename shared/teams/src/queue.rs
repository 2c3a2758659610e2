//! Sends to the two Teams queues.

use jiff::Timestamp;
use tasan_platform::{Outgoing, Queue, Result};

use crate::{
    Teams,
    message::Message,
    model::{Reason, SyncOrder},
};

impl Teams {
    pub(crate) async fn enqueue(&self, messages: Vec<Message>) -> Result<()> {
        let outgoing = messages.iter().map(|message| Outgoing::new(message).in_group(message.group())).collect();
        self.platform.queues.send(Queue::Teams, outgoing).await
    }

    pub(crate) async fn enqueue_at(&self, messages: Vec<(Timestamp, Message)>) -> Result<()> {
        let delayed = |(due, message)| {
            Outgoing::new(&Message::Delayed { due, message: Box::new(message) }).delayed(self.platform.clock.until(due))
        };
        self.platform.queues.send(Queue::TeamsWake, messages.into_iter().map(delayed).collect()).await
    }

    pub(crate) fn start_sync(&self, reason: Reason, by: Option<&str>) -> Message {
        Message::Sync(SyncOrder::Start { reason, at: self.now(), by: by.map(str::to_owned) })
    }
}
