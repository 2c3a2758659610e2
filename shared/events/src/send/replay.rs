//! Trying all of an endpoint's failed events again.

use std::time::Duration;

use tasan_platform::{Outgoing, Result};

use crate::{
    Events,
    message::{self, Lane, Message, Replay, Turn},
    store::{FAILED_SHARDS, failed_events},
};

const EVENTS_PER_PAGE: usize = 100;
/// An endpoint that has just recovered is not given everything at once.
const BETWEEN_PAGES: Duration = Duration::from_secs(1);

impl Events {
    pub(crate) async fn start_replay(&self, handle: &str) -> Result<()> {
        let first = |shard| Outgoing::new(&Message::Replay(Replay { endpoint: handle.into(), shard, after: None }));
        let messages = (0..FAILED_SHARDS).map(first).collect();
        self.platform.queues.send(Lane::Slow.queue(), messages).await
    }

    pub(super) async fn replay_page(&self, Replay { endpoint, shard, after }: Replay) -> Result<()> {
        let query = failed_events(&endpoint, shard, EVENTS_PER_PAGE);
        let page = self.platform.table.query(&query, after.as_deref()).await?;
        let turn = Turn { after_attempts: None, due: self.now() };
        let events = page.rows.iter().map(|row| (endpoint.as_str(), turn, &row.key)).collect();
        let mut messages = message::attempts(Lane::Slow, events, &self.platform.clock);
        if page.next.is_some() {
            let next = Message::Replay(Replay { endpoint, shard, after: page.next });
            messages.push(Outgoing::new(&next).delayed(BETWEEN_PAGES));
        }
        self.platform.queues.send(Lane::Slow.queue(), messages).await
    }
}
