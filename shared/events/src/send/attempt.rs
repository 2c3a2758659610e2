//! Making one endpoint's requests, without letting it hold the invocations that other endpoints need.

use futures::{StreamExt, stream::FuturesUnordered};
use tasan_platform::{Result, TransportError};

use super::{Due, Fate};
use crate::{
    Events,
    condition::{Condition, PATIENCE, Room},
    endpoint::{Endpoint, Format},
    message::Lane,
    request::Failure,
};

impl Events {
    /// A fate for each of `due`, in order.
    pub(super) async fn attempt(
        &self,
        endpoint: &Endpoint,
        condition: &Condition,
        lane: Lane,
        due: &[Due],
    ) -> Result<Vec<Fate>> {
        let now = self.now();
        if lane == Lane::Prompt && condition.is_slow(now) {
            return Ok(vec![Fate::SetAside; due.len()]);
        }
        if condition.is_silent && !self.update_condition(&endpoint.handle, |it| it.take_turn(now)).await? {
            return Ok(vec![Fate::HeldBack(Failure::NoAnswer(TransportError::TimedOut)); due.len()]);
        }

        // What has no answer when this invocation steps aside is set aside.
        let mut fates = vec![Fate::SetAside; due.len()];
        let mut requests = FuturesUnordered::new();
        for (at, room) in self.room_for(endpoint, due).await?.into_iter().enumerate() {
            let unsent = &due[at].stored.value;
            match room {
                Room::None if unsent.setback.is_none() => fates[at] = Fate::LeftOut,
                Room::None => fates[at] = Fate::HeldBack(Failure::TooManyCards),
                _ => requests.push(async move { (at, self.post(endpoint, &unsent.id, &unsent.event, room).await) }),
            }
        }
        let answers = async {
            while let Some((at, result)) = requests.next().await {
                fates[at] = Fate::Tried(result);
            }
        };
        tokio::select! {
            biased;
            () = answers => {}
            () = self.time_to_step_aside(endpoint), if lane == Lane::Prompt => {}
        }
        Ok(fates)
    }

    /// Never comes for the first invocation to find the endpoint slow: in light traffic that is the only one, and
    /// giving up would send its events twice.
    async fn time_to_step_aside(&self, endpoint: &Endpoint) {
        self.platform.clock.sleep(PATIENCE).await;
        let now = self.now();
        if self.update_condition(&endpoint.handle, |condition| condition.mark_slow(now)).await.unwrap_or(false) {
            std::future::pending::<()>().await;
        }
    }

    async fn room_for(&self, endpoint: &Endpoint, due: &[Due]) -> Result<Vec<Room>> {
        let now = self.now();
        let take_places = |condition: &mut Condition| -> Vec<Room> {
            let events = due.iter().map(|due| &due.stored.value);
            events.map(|unsent| condition.room_for_card(&unsent.id, &unsent.event.kind, now)).collect()
        };
        match endpoint.format {
            Format::Json => Ok(vec![Room::Plenty; due.len()]),
            Format::Teams => self.update_condition(&endpoint.handle, take_places).await,
        }
    }
}
