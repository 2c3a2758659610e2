//! The service's rules, as synchronous functions of the time.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::{
    Behaviour, Fault, Push,
    behaviour::{Phone, Script},
    record::Record,
    request::Refusal,
};

const RATE_LIMIT: usize = 600;
const MAX_RECIPIENTS: usize = 100;
const MAX_RECEIPT_IDS: usize = 1000;
const MAX_PAYLOAD_BYTES: usize = 4096;
const RECEIPT_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const DEFAULT_PROJECT: &str = "@example/app";

pub(crate) type Subscriber = Arc<dyn Fn(&Push) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Service {
    pub rate_limit: Option<usize>,
    pub latency: Duration,
    pub access_token: Option<String>,
    pub send_faults: Script<Fault>,
    pub receipt_faults: Script<Fault>,
    /// The code that every ticket carries, whatever its token.
    pub ticket_error: Option<&'static str>,
    pub phones: BTreeMap<String, Phone>,
    pub subscribers: Vec<Subscriber>,
    pub record: Record,
    /// Per project, the requests of the last second and their sizes.
    recent: BTreeMap<String, VecDeque<(Timestamp, usize)>>,
    /// Only receipts that are late or bad. A ticket id holds its own time, so the rest need no memory.
    unusual_receipts: BTreeMap<String, (Duration, Value)>,
}

impl Service {
    pub fn new() -> Self {
        Self { rate_limit: Some(RATE_LIMIT), ..Self::default() }
    }

    pub fn phone(&mut self, token: &str) -> &mut Phone {
        self.phones.entry(token.to_owned()).or_default()
    }

    /// The tickets, and the pushes that reached a phone.
    pub fn send(&mut self, pushes: Vec<Push>, now: Timestamp) -> Result<(Vec<Value>, Vec<Push>), Refusal> {
        if pushes.len() > MAX_RECIPIENTS {
            let message = format!("A request takes at most {MAX_RECIPIENTS} recipients.");
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "PUSH_TOO_MANY_NOTIFICATIONS", message));
        }
        self.check_validity(&pushes)?;
        let project = self.sole_project(&pushes)?;
        self.admit(project, pushes.len(), now)?;
        let (mut tickets, mut delivered) = (Vec::new(), Vec::new());
        for push in pushes {
            let (ticket, behaviour) = self.issue_ticket(&push);
            tickets.push(ticket);
            if matches!(behaviour, Behaviour::Deliver | Behaviour::OkWithoutId) {
                self.record.add(&push);
                delivered.push(push);
            }
        }
        Ok((tickets, delivered))
    }

    pub fn receipts(&self, ids: Vec<String>, now: Timestamp) -> Result<Map<String, Value>, Refusal> {
        if ids.len() > MAX_RECEIPT_IDS {
            let message = format!("A request takes at most {MAX_RECEIPT_IDS} ids.");
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "PUSH_TOO_MANY_RECEIPTS", message));
        }
        let ready = |id: String| {
            let age = Duration::try_from(now.duration_since(issued_at(&id)?)).ok()?;
            let usual = || (Duration::ZERO, json!({"status": "ok"}));
            let (delay, receipt) = self.unusual_receipts.get(&id).cloned().unwrap_or_else(usual);
            (delay..RECEIPT_LIFE).contains(&age).then_some((id, receipt))
        };
        Ok(ids.into_iter().filter_map(ready).collect())
    }

    fn check_validity(&mut self, pushes: &[Push]) -> Result<(), Refusal> {
        for (index, push) in pushes.iter().enumerate() {
            if let Some(phone) = self.phones.get_mut(&push.token)
                && phone.behaviour.peek() == Some(Behaviour::Invalid)
            {
                phone.behaviour.take();
                return Err(Refusal::invalid(format!("Message {index} is not valid.")));
            }
        }
        Ok(())
    }

    fn sole_project(&self, pushes: &[Push]) -> Result<String, Refusal> {
        let mut projects = BTreeMap::<_, Vec<_>>::new();
        for Push { token, .. } in pushes {
            let project = self.phones.get(token).and_then(|phone| phone.project.as_deref());
            projects.entry(project.unwrap_or(DEFAULT_PROJECT)).or_default().push(token);
        }
        if projects.len() > 1 {
            let message = "A request takes the tokens of one project.";
            let refusal = Refusal::new(StatusCode::BAD_REQUEST, "PUSH_TOO_MANY_EXPERIENCE_IDS", message);
            return Err(Refusal { details: Some(json!(projects)), ..refusal });
        }
        projects.into_keys().next().map(str::to_owned).ok_or_else(|| Refusal::invalid("There are no recipients."))
    }

    /// A sliding window, the strictest reading of the documented rate.
    fn admit(&mut self, project: String, recipients: usize, now: Timestamp) -> Result<(), Refusal> {
        let recent = self.recent.entry(project).or_default();
        while recent.pop_front_if(|(at, _)| now.duration_since(*at) >= SignedDuration::from_secs(1)).is_some() {}
        let total = recipients + recent.iter().map(|(_, size)| size).sum::<usize>();
        if self.rate_limit.is_some_and(|limit| total > limit) {
            return Err(Refusal::too_fast());
        }
        recent.push_back((now, recipients));
        let counts = &mut self.record.counts;
        counts.busiest_second = counts.busiest_second.max(total);
        counts.largest_request = counts.largest_request.max(recipients);
        Ok(())
    }

    fn issue_ticket(&mut self, push: &Push) -> (Value, Behaviour) {
        self.record.counts.tickets += 1;
        let id = ticket_id(push.at, self.record.counts.tickets);
        let (behaviour, delay) = self.phones.get_mut(&push.token).map_or_else(Default::default, |phone| {
            phone.attempts += 1;
            let own = if self.ticket_error.is_none() { phone.behaviour.take() } else { None };
            (own.unwrap_or_default(), phone.receipt_delay)
        });
        let behaviour = match self.ticket_error.map_or(behaviour, Behaviour::TicketError) {
            Behaviour::Deliver if is_too_big(push) => Behaviour::ReceiptError("MessageTooBig"),
            other => other,
        };
        // As in the real service, the text quotes the token.
        let error = |code: &str| {
            let message = format!("Could not push to {}.", push.token);
            json!({"status": "error", "message": message, "details": {"error": code, "expoPushToken": push.token}})
        };
        let accepted = json!({"status": "ok", "id": id});
        let (ticket, receipt) = match behaviour {
            Behaviour::Deliver => (accepted, (!delay.is_zero()).then(|| json!({"status": "ok"}))),
            Behaviour::OkWithoutId => (json!({"status": "ok"}), None),
            Behaviour::ReceiptError(code) => (accepted, Some(error(code))),
            Behaviour::TicketError(code) => (error(code), None),
            Behaviour::TicketErrorWithId(code) => {
                let mut ticket = error(code);
                ticket["id"] = json!(id);
                (ticket, Some(error(code)))
            }
            // Scripted for the second of two messages to one token, so the request was already let in.
            Behaviour::Invalid => (error("DeveloperError"), None),
        };
        self.unusual_receipts.extend(receipt.map(|receipt| (id, (delay, receipt))));
        (ticket, behaviour)
    }
}

fn is_too_big(push: &Push) -> bool {
    let payload = json!({
        "title": push.title, "body": push.body, "data": push.data,
        "sound": push.sound, "channelId": push.channel_id, "categoryId": push.category_id, "tag": push.tag,
    });
    payload.to_string().len() > MAX_PAYLOAD_BYTES
}

/// A version 7 UUID, whose first 48 bits are the time in milliseconds.
fn ticket_id(at: Timestamp, serial: u64) -> String {
    let millis = at.as_millisecond();
    format!("{:08x}-{:04x}-7000-8000-{serial:012x}", millis >> 16, millis & 0xffff)
}

fn issued_at(id: &str) -> Option<Timestamp> {
    let (time, _) = id.split_once("-7000-8000-")?;
    Timestamp::from_millisecond(i64::from_str_radix(&time.replace('-', ""), 16).ok()?).ok()
}
