//! How an endpoint has been answering. It decides where the endpoint's events wait, so that others' need not.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Kind,
    request::{Failure, TIMEOUT},
};

/// An endpoint that takes longer is slow.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);
const SLOW_FOR: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_hours(1);
pub(crate) const CARDS_AN_HOUR: usize = 30;
/// The brake engages in the middle of a flood of other cards, and needs a person.
const CARDS_KEPT_FOR_THE_BRAKE: usize = 3;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Condition {
    pub failing: Option<Failing>,
    slow_until: Timestamp,
    /// Its last requests were waited for in vain, so one invocation at a time tries it.
    pub is_silent: bool,
    tried_until: Timestamp,
    /// When each event that was posted as a card in the last hour was last tried.
    cards: BTreeMap<String, Timestamp>,
}

/// An endpoint that has taken no event since it first failed.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = EndpointFailing)]
pub(crate) struct Failing {
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    pub error: String,
}

/// Whether an event may be sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Room {
    Plenty,
    /// It takes the last place of the hour.
    Last,
    None,
}

impl Condition {
    pub fn is_slow(&self, now: Timestamp) -> bool {
        self.is_silent || now < self.slow_until
    }

    /// True for the first to notice.
    pub fn mark_slow(&mut self, now: Timestamp) -> bool {
        let is_news = !self.is_slow(now);
        // Renewing it every time would make the item a hot one.
        if self.slow_until < now + SLOW_FOR / 2 {
            self.slow_until = now + SLOW_FOR;
        }
        is_news
    }

    /// False while another invocation is trying a silent endpoint.
    pub fn take_turn(&mut self, now: Timestamp) -> bool {
        let is_free = self.tried_until <= now;
        if self.is_silent && is_free {
            self.tried_until = now + TIMEOUT;
        }
        !self.is_silent || is_free
    }

    /// After requests that left together, and of which the last ended now.
    pub fn note(&mut self, results: &[&Result<(), Failure>], began: Timestamp, now: Timestamp) {
        let Some(first) = results.first() else { return };
        let was_slow = began + PATIENCE < now;
        if was_slow {
            self.mark_slow(now);
        }
        self.is_silent = was_slow && results.iter().all(|it| matches!(it, Err(Failure::NoAnswer(_))));
        self.failing = match first {
            Err(failure) if results.iter().all(|result| result.is_err()) => {
                let since = self.failing.as_ref().map_or(began, |failing| failing.since);
                Some(Failing { since, error: failure.to_string() })
            }
            _ => None,
        };
    }

    /// The operator says that it works again.
    pub fn forgive(&mut self) {
        self.is_silent = false;
    }

    /// An event that is tried again keeps its place.
    pub fn room_for_card(&mut self, id: &str, kind: &str, now: Timestamp) -> Room {
        let limit = CARDS_AN_HOUR - if kind == Kind::TeamsBrake.name() { 0 } else { CARDS_KEPT_FOR_THE_BRAKE };
        self.cards.retain(|_, tried_at| now < *tried_at + HOUR);
        if self.cards.len() >= limit && !self.cards.contains_key(id) {
            return Room::None;
        }
        let is_new = self.cards.insert(id.into(), now).is_none();
        if is_new && self.cards.len() == limit { Room::Last } else { Room::Plenty }
    }
}
