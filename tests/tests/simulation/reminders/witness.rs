//! Stands between the functions and the faults, and notes what the providers were handed and what they answered.

use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use jiff::Timestamp;
use serde_json::Value;
use tasan_local::{Call, Function, Hook, Invocation, Outside, Reply};
use tasan_platform::Clock;
use tasan_tests::TestApp;

use super::{
    model::Life,
    providers::{self, Message, Outcome, Provider},
    trail::Trail,
    troubles::{Fakes, Weather},
};

const MOST_CALLS: usize = 40_000;

/// One message in one request.
#[derive(Debug, Clone, PartialEq)]
pub struct Handover {
    pub at: Timestamp,
    pub answered_at: Option<Timestamp>,
    /// The invocation.
    pub run: u64,
    /// It had the request to itself.
    pub is_alone: bool,
    pub life: Life,
    pub delivery: String,
    pub token: String,
    pub wording: u64,
    pub collapse_id: String,
    pub outcome: Outcome,
    pub ticket: Option<String>,
    /// When its receipt was first fetched, and the error in it.
    pub receipt: Option<(Timestamp, Option<String>)>,
}

impl Handover {
    /// The error of its own answer or receipt.
    pub fn error(&self) -> Option<&str> {
        match (&self.outcome, &self.receipt) {
            (Outcome::Refused(code), _) | (_, Some((_, Some(code)))) => Some(code),
            _ => None,
        }
    }

    pub fn may_have_arrived(&self) -> bool {
        matches!(self.outcome, Outcome::Accepted | Outcome::InDoubt)
    }

    pub fn provider(&self) -> Provider {
        Provider::of(&self.token)
    }
}

#[derive(Default)]
pub struct Watch {
    pub handovers: Vec<Handover>,
    pub trail: Trail,
    /// When Google gave no access token, and the reason that a delivery would give for that.
    pub failed_logins: Vec<(Timestamp, &'static str)>,
    calls: usize,
    pub inner: Option<Arc<dyn Hook>>,
    pub weather: Option<Weather>,
}

pub struct Witness {
    clock: Clock,
    pub fakes: Fakes,
    watch: Mutex<Watch>,
}

impl Witness {
    pub fn install(app: &TestApp) -> Arc<Self> {
        let (clock, fakes) = (app.platform.clock.clone(), Fakes::of(app));
        let witness = Arc::new(Self { clock, fakes, watch: Mutex::default() });
        app.set_hook(Some(witness.clone()));
        witness
    }

    pub fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap()
    }

    /// Virtual time stands still in a loop that never waits, so such a run would never end.
    async fn stall_if_in_circles(&self) {
        let calls = self.watch().calls + 1;
        self.watch().calls = calls;
        assert_ne!(calls, MOST_CALLS, "the stack runs in circles");
        if calls > MOST_CALLS {
            std::future::pending().await
        }
    }

    /// In doubt until an answer says otherwise, since the invocation may die first.
    fn note_messages(&self, run: u64, messages: Vec<Message>) -> Range<usize> {
        let handovers = &mut self.watch().handovers;
        let (first, is_alone) = (handovers.len(), messages.len() == 1);
        handovers.extend(messages.into_iter().map(|Message { life, delivery, token, wording, collapse_id }| {
            Handover {
                at: self.clock.now(),
                answered_at: None,
                run,
                is_alone,
                life,
                delivery,
                token,
                wording,
                collapse_id,
                outcome: Outcome::InDoubt,
                ticket: None,
                receipt: None,
            }
        }));
        first..handovers.len()
    }

    fn note_outcomes(&self, sent: Range<usize>, reply: &Reply) {
        let handovers = &mut self.watch().handovers[sent];
        let outcomes = providers::outcomes(handovers[0].provider(), handovers.len(), reply);
        for (handover, (outcome, ticket)) in handovers.iter_mut().zip(outcomes) {
            (handover.outcome, handover.ticket, handover.answered_at) = (outcome, ticket, Some(self.clock.now()));
        }
    }

    fn note_receipts(&self, receipts: &Value) {
        for handover in &mut self.watch().handovers {
            if let Some(receipt) = handover.ticket.as_ref().and_then(|ticket| receipts.get(ticket)) {
                handover.receipt.get_or_insert((self.clock.now(), providers::error_in(receipt)));
            }
        }
    }

    fn note_failed_login(&self, reason: &'static str) {
        self.watch().failed_logins.push((self.clock.now(), reason));
    }

    async fn pass_on(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        let inner = self.watch().inner.clone();
        match inner {
            Some(inner) => inner.around(invocation, call, outside).await,
            None => outside.perform(call).await,
        }
    }
}

/// A condition that does not hold is an answer, not a failure.
fn is_a_failure_of_the_store(reply: &Reply) -> bool {
    const FAILURES: [&str; 4] = ["Throughput", "Throttling", "TransactionConflict", "InternalServerError"];
    let Ok(reply) = reply else { return true };
    let text = String::from_utf8_lossy(reply.body());
    FAILURES.iter().any(|failure| text.contains(failure))
}

#[async_trait::async_trait]
impl Hook for Witness {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        self.stall_if_in_circles().await;
        self.watch().trail.note_call(invocation, self.clock.now());
        match &call {
            Call::Table { operation, body } => {
                self.watch().trail.note_request(invocation, operation, body, self.clock.now());
                let reply = self.pass_on(invocation, call, outside).await;
                if is_a_failure_of_the_store(&reply) {
                    self.watch().trail.note_call(invocation, self.clock.now()).lost_the_store = Some(self.clock.now());
                }
                reply
            }
            // The API only checks its access, which must excuse nothing.
            Call::Http { request, .. } if invocation.function != Function::Api => {
                let (messages, is_lookup) =
                    (providers::messages_in(request), request.uri().path().ends_with("Receipts"));
                if let Some(weather) = &mut self.watch().weather {
                    match messages.first() {
                        Some(message) => weather.before_send(&self.fakes, Provider::of(&message.token)),
                        None if is_lookup => weather.before_receipts(&self.fakes),
                        None => {}
                    }
                }
                let sent = self.note_messages(invocation.id, messages);
                let reply = self.pass_on(invocation, call, outside).await;
                match &reply {
                    _ if !sent.is_empty() => self.note_outcomes(sent, &reply),
                    Ok(reply) if is_lookup => self.note_receipts(&providers::json_of(reply)["data"]),
                    Ok(reply) if reply.status().is_success() => {}
                    Ok(reply) if reply.status().is_client_error() => self.note_failed_login("credentials_refused"),
                    _ if !is_lookup => self.note_failed_login("provider_unavailable"),
                    _ => {}
                }
                reply
            }
            _ => self.pass_on(invocation, call, outside).await,
        }
    }
}
