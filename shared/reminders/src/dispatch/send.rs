//! Hands claimed pushes to Expo, splitting a refused request until the rest go through.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tasan_expo::{Code, SEND_TIMEOUT, SendError, Ticket};
use tasan_platform::Secret;

use super::{prepare::Push, run::Run};
use crate::domain::{Answer, Reason};

/// A decision older than this at the moment of sending is checked against the store again.
const FRESH_FOR: SignedDuration = SignedDuration::from_millis(900);
/// A store that is always slower than that must not stop every push.
const MOST_CHECKS: usize = 3;
const TIME_TO_RECORD: Duration = Duration::from_secs(5);

/// A recipient, by the index of its push and its index there.
type Place = (usize, usize);

/// What came of a request. A recipient without an answer was not sent.
#[derive(Default)]
pub(super) struct Exchange {
    pub answers: BTreeMap<Place, (Answer, Timestamp)>,
    pub retry_after: Duration,
    /// False if any part met an outage, and `None` if nothing was sent.
    pub provider_answered: Option<bool>,
}

impl Run<'_> {
    pub async fn send(&self, pushes: &mut [Push], slot: Timestamp) -> Exchange {
        let mut exchange = Exchange::default();
        let Some(mut read_at) = pushes.iter().map(|push| push.read_at).min() else { return exchange };
        let Ok(token) = self.app.platform.secrets.get(Secret::ExpoAccessToken).await else { return exchange };
        let places = pushes.iter().enumerate().flat_map(|(at, push)| (0..push.recipients.len()).map(move |i| (at, i)));
        let mut parts = vec![Vec::from_iter(places)];
        while !parts.is_empty() {
            for _ in 0..MOST_CHECKS {
                if slot.max(self.app.now()) <= read_at + FRESH_FOR {
                    break;
                }
                read_at = self.app.now();
                let still_wanted = self.unchanged(pushes).await;
                parts.iter_mut().for_each(|part| part.retain(|(push, _)| still_wanted[*push]));
            }
            self.app.platform.clock.sleep_until(slot).await;
            let now = self.app.now();
            if now + SEND_TIMEOUT + TIME_TO_RECORD > self.deadline {
                break;
            }
            parts.iter_mut().for_each(|part| part.retain(|(push, _)| is_still_its_time(&pushes[*push], now)));
            parts.retain(|part| !part.is_empty());
            pushes.iter_mut().for_each(|push| set_time_to_live(push, now));
            let message = |&(push, recipient): &Place| &pushes[push].recipients[recipient].message;
            let requests: Vec<Vec<_>> = parts.iter().map(|part| part.iter().map(message).collect()).collect();
            let replies = join_all(requests.iter().map(|request| self.app.expo.send(request, token.as_ref()))).await;
            let sent = std::mem::take(&mut parts);
            for (part, reply) in sent.into_iter().zip(replies) {
                parts.extend(exchange.take_in(part, reply, now));
            }
        }
        exchange.clear_devices_of_an_outage();
        exchange
    }

    /// For each push, whether all that it was decided on still stands. If that cannot be read, none does.
    pub async fn unchanged(&self, pushes: &[Push]) -> Vec<bool> {
        let keys: Vec<_> = pushes.iter().flat_map(|push| &push.grounds).map(|(key, _)| key.clone()).collect();
        let Ok(rows) = self.app.table().rows(keys).await else { return vec![false; pushes.len()] };
        let stands =
            |push: &Push| push.grounds.iter().all(|(key, rev)| rows.get(key).map(|row| &row.rev) == rev.as_ref());
        pushes.iter().map(stands).collect()
    }
}

/// A wait can run into quiet hours, or past the lateness limit.
fn is_still_its_time(push: &Push, now: Timestamp) -> bool {
    let (wishes, category) = (&push.case.user.preferences, &push.case.category);
    lateness_left(push, now).is_some()
        && wishes.objection(category, now).is_none()
        && wishes.deferral(category, now).is_none()
}

fn lateness_left(push: &Push, now: Timestamp) -> Option<u32> {
    let left = (push.at + push.case.category.max_late()).duration_since(now);
    (!left.is_negative()).then(|| (left.as_secs() as u32).max(1))
}

fn set_time_to_live(push: &mut Push, now: Timestamp) {
    let seconds = lateness_left(push, now).unwrap_or(1);
    push.recipients.iter_mut().for_each(|recipient| recipient.message.ttl = seconds);
}

impl Exchange {
    /// Returns the smaller parts that must be sent in place of this one.
    fn take_in(&mut self, part: Vec<Place>, reply: Result<Vec<Ticket>, SendError>, at: Timestamp) -> Vec<Vec<Place>> {
        use SendError::*;
        let is_outage = matches!(reply, Err(Unreachable | Unavailable | Unauthorized | InDoubt(_)));
        self.provider_answered = Some(self.provider_answered.unwrap_or(true) && !is_outage);
        let answer = match reply {
            Ok(tickets) => {
                self.answers.extend(part.into_iter().zip(tickets.into_iter().map(|ticket| (answer_of(ticket), at))));
                return Vec::new();
            }
            Err(MixedProjects(groups)) if groups.len() > 1 => {
                return groups.into_iter().map(|group| group.into_iter().map(|index| part[index]).collect()).collect();
            }
            Err(MixedProjects(_) | Invalid) if part.len() > 1 => {
                return part.chunks(part.len().div_ceil(2)).map(<[_]>::to_vec).collect();
            }
            Err(MixedProjects(_) | Invalid) => Answer::Refused { reason: Reason::InvalidMessage, strike: false },
            Err(RateLimited { retry_after }) => {
                self.retry_after = self.retry_after.max(retry_after.unwrap_or_default());
                Answer::NotTaken(Some(Reason::RateLimited))
            }
            Err(Unreachable | Unavailable) => Answer::NotTaken(Some(Reason::ProviderUnavailable)),
            Err(Unauthorized) => Answer::NotTaken(Some(Reason::CredentialsRefused)),
            Err(InDoubt(cause)) => {
                tracing::warn!(cause, recipients = part.len(), "no clear answer from Expo");
                Answer::InDoubt(Reason::NoClearAnswer)
            }
        };
        self.answers.extend(part.into_iter().map(|place| (place, (answer.clone(), at))));
        Vec::new()
    }

    /// How many devices each refusal hit.
    pub fn hits(&self) -> BTreeMap<Reason, usize> {
        let mut hits = BTreeMap::new();
        for (answer, _) in self.answers.values() {
            if let Answer::Refused { reason, .. } | Answer::NotTaken(Some(reason)) = answer {
                *hits.entry(*reason).or_default() += 1;
            }
        }
        hits
    }

    fn clear_devices_of_an_outage(&mut self) {
        let hits = self.hits();
        for (answer, _) in self.answers.values_mut() {
            if let Answer::Refused { reason, strike } = answer {
                *strike &= reason.blames_device(hits[reason]);
            }
        }
    }
}

fn answer_of(ticket: Ticket) -> Answer {
    match ticket {
        Ticket::Accepted { id } => Answer::Accepted { ticket: id },
        Ticket::Refused(code @ (Code::MessageRateExceeded | Code::InvalidCredentials | Code::MismatchSenderId)) => {
            Answer::NotTaken(Some(code.into()))
        }
        Ticket::Refused(code) => Answer::Refused { reason: code.into(), strike: true },
    }
}
