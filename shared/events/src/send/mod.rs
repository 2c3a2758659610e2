//! The `events` function. For each endpoint in a batch, side by side: load its events, try them, and record that.

mod attempt;
mod record;
mod replay;

use std::{collections::BTreeMap, time::Duration};

use futures::future::{BoxFuture, join_all};
use tasan_platform::{
    Batch, Result, probe,
    table::{Key, Stored},
};

use crate::{
    Events,
    condition::Condition,
    endpoint::Endpoints,
    message::{Attempt, Lane, Message},
    request::Failure,
    store::{Unsent, condition_key, endpoints_key},
};

/// SQS delays by whole seconds, and the clocks of two functions differ a little.
const MAY_COME_EARLY: Duration = Duration::from_secs(2);

/// A stored event whose turn has come.
struct Due {
    stored: Stored<Unsent>,
    attempts_before: u32,
}

/// What became of it.
#[derive(Clone, Copy)]
enum Fate {
    Tried(Result<(), Failure>),
    /// It counts as failed without a request.
    HeldBack(Failure),
    /// It goes to the slow lane as it is.
    SetAside,
    /// There is no room for its card.
    LeftOut,
    /// Its endpoint is gone, or takes its type no more.
    Unwanted,
}

impl Events {
    /// Returns the ids of the records that must come again.
    pub async fn send(&self, mut batch: Batch) -> Vec<String> {
        probe::take_from(&mut batch, &self.platform).await;
        let mut work: Vec<(Vec<String>, BoxFuture<'_, Result<()>>)> = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for record in batch.records {
            match record.open() {
                // A wait can be longer than the longest delay of SQS.
                Ok(Message::Attempt(early)) if early.turn.due > self.now() + MAY_COME_EARLY => {
                    let (queue, again) = (early.lane.queue(), early.outgoing(&self.platform.clock));
                    work.push((vec![record.id], self.platform.queues.send(queue, vec![again])));
                }
                Ok(Message::Attempt(attempt)) => {
                    groups.entry((attempt.endpoint.clone(), attempt.lane)).or_default().push((record.id, attempt));
                }
                Ok(Message::Replay(replay)) => work.push((vec![record.id], Box::pin(self.replay_page(replay)))),
                Err(error) => work.push((vec![record.id], Box::pin(async { Err(error) }))),
            }
        }
        for ((handle, lane), group) in groups {
            let (ids, attempts) = group.into_iter().unzip();
            work.push((ids, Box::pin(self.send_to(handle, lane, attempts))));
        }

        let (ids, work): (Vec<_>, Vec<_>) = work.into_iter().unzip();
        let results = join_all(work).await;
        let mut again = Vec::new();
        for (ids, result) in ids.into_iter().zip(results) {
            if let Err(error) = result {
                tracing::error!(%error, "some events will be tried again");
                again.extend(ids);
            }
        }
        again
    }

    async fn send_to(&self, handle: String, lane: Lane, attempts: Vec<Attempt>) -> Result<()> {
        let (endpoints, condition, due) = self.load(&handle, attempts).await?;
        let Some((id, endpoint)) = endpoints.with_handle(&handle) else {
            return self.record("", &due, &vec![Fate::Unwanted; due.len()]).await;
        };
        let (due, unwanted): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|due| endpoint.wants(&due.stored.value.event.kind));
        self.record(id, &unwanted, &vec![Fate::Unwanted; unwanted.len()]).await?;
        if due.is_empty() {
            return Ok(());
        }
        let began = self.now();
        let fates = self.attempt(endpoint, &condition, lane, &due).await?;
        let ended = self.now();
        self.record(id, &due, &fates).await?;
        self.note_condition(&handle, &condition, &fates, began, ended).await;
        Ok(())
    }

    /// In one request, so that an endpoint that was deleted or changed a moment ago counts as that.
    async fn load(&self, handle: &str, attempts: Vec<Attempt>) -> Result<(Endpoints, Condition, Vec<Due>)> {
        let mut turns = BTreeMap::<_, Vec<_>>::new();
        for attempt in attempts {
            for (pk, sk) in attempt.events {
                turns.entry(Key::new(pk, sk)).or_default().push(attempt.turn.after_attempts);
            }
        }
        let keys: Vec<_> = turns.keys().cloned().chain([endpoints_key(), condition_key(handle)]).collect();
        let rows = self.platform.table.rows(keys).await?;
        let endpoints = rows.get(&endpoints_key()).map(|row| row.open::<Endpoints>()).transpose()?;
        let condition = rows.get(&condition_key(handle)).and_then(|row| row.open_or_skip::<Condition>());

        let mut due = Vec::new();
        for (key, turns) in turns {
            let row = rows.get(&key).filter(|row| !row.has_expired(self.now()));
            let Some(stored) = row.and_then(|row| row.open_or_skip::<Unsent>()) else { continue };
            let made = stored.value.attempts();
            let newest = turns.into_iter().map(|turn| turn.unwrap_or(made)).max().filter(|turn| *turn >= made);
            due.extend(newest.map(|attempts_before| Due { stored, attempts_before }));
        }
        Ok((endpoints.map(|it| it.value).unwrap_or_default(), condition.map(|it| it.value).unwrap_or_default(), due))
    }
}
