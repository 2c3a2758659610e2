//! A hook that makes AWS and the network misbehave in every way that they are documented to.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::body::Bytes;
use fastrand::Rng;
use jiff::Timestamp;
use tasan_local::{Call, Hook, Invocation, Mapping, Outside, Reply, Timer};
use tasan_platform::{Clock, Outgoing, TransportError};

use super::{
    hindrances::{self, LONGEST_MESSAGE_DELAY},
    is_tracing, table_faults,
};

/// A request that was given up on does not stay in the network for longer.
const LONGEST_IN_THE_NETWORK: Duration = Duration::from_secs(3);

thread_local! {
    pub(super) static INJECTED: RefCell<BTreeMap<Fault, u64>> = RefCell::default();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    CrashBefore,
    CrashAfter,
    NoConnection,
    ReplyLost,
    SlowRequest,
    SlowReply,
    /// The service refuses every call for up to a minute, which outlasts the SDK's own retries.
    Spell,
    Throttled,
    /// The caller gives up on a write, and it lands after some of the calls that follow.
    LateWrite,
    Unprocessed,
    Conflict,
    EmptyPage,
    ShortPage,
    StaleIndex,
    MessageRepeated,
    /// Off FIFO, which also reorders.
    MessageDelayed,
    PartlyQueued,
    ScheduleLate,
    ScheduleDoubled,
    ScheduleLost,
}

impl Fault {
    pub const ALL: [Self; 20] = {
        use Fault::*;
        [
            CrashBefore,
            CrashAfter,
            NoConnection,
            ReplyLost,
            SlowRequest,
            SlowReply,
            Spell,
            Throttled,
            LateWrite,
            Unprocessed,
            Conflict,
            EmptyPage,
            ShortPage,
            StaleIndex,
            MessageRepeated,
            MessageDelayed,
            PartlyQueued,
            ScheduleLate,
            ScheduleDoubled,
            ScheduleLost,
        ]
    };

    fn can_hit(self, call: &Call) -> bool {
        use Fault::*;
        match (self, call) {
            (CrashBefore | CrashAfter | NoConnection | ReplyLost, _) => true,
            // The fakes of Expo and Graph have their own ways to be slow.
            (SlowRequest | SlowReply | Spell, _) => !matches!(call, Call::Http { .. }),
            (_, Call::Table { operation, body }) => table_faults::can_hit(self, operation, body),
            (MessageDelayed, Call::Queue { queue, .. }) => !Mapping::of(*queue).is_fifo(),
            (MessageRepeated | PartlyQueued, Call::Queue { .. }) => true,
            (ScheduleLate | ScheduleDoubled | ScheduleLost, Call::Timer(_)) => true,
            _ => false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    Table,
    Queues,
    Scheduler,
    Provider,
}

impl Service {
    fn of(call: &Call) -> Self {
        match call {
            Call::Table { .. } => Self::Table,
            Call::Queue { .. } => Self::Queues,
            Call::Timer(_) => Self::Scheduler,
            Call::Http { .. } => Self::Provider,
        }
    }
}

struct State {
    rng: Rng,
    share: f64,
    kinds: Vec<Fault>,
    down_until: BTreeMap<Service, Timestamp>,
    late_write: Option<(Timestamp, Call)>,
    /// The last reply to each query of the index.
    index_replies: BTreeMap<Bytes, Bytes>,
}

pub struct Faults {
    clock: Clock,
    state: Mutex<State>,
    trace: bool,
}

impl Faults {
    /// Hits this share of calls, and three times that of queues and timers, each with one of `kinds` that fits it.
    pub fn new(clock: &Clock, rng: Rng, share: f64, kinds: impl IntoIterator<Item = Fault>) -> Arc<Self> {
        let (kinds, down_until, index_replies) = (kinds.into_iter().collect(), BTreeMap::new(), BTreeMap::new());
        let state = Mutex::new(State { rng, share, kinds, down_until, late_write: None, index_replies });
        Arc::new(Self { clock: clock.clone(), state, trace: is_tracing() })
    }

    /// Leaves out a random third of the kinds, since with all at once the frequent ones hide the rest.
    pub fn swarm(clock: &Clock, mut rng: Rng, share: f64) -> Arc<Self> {
        let kinds: Vec<_> = Fault::ALL.into_iter().filter(|_| rng.u8(..3) > 0).collect();
        Self::new(clock, rng, share, kinds)
    }

    /// Injects nothing until it is told to.
    pub fn none(clock: &Clock) -> Arc<Self> {
        Self::new(clock, Rng::with_seed(0), 0.0, [])
    }

    pub fn take_down(&self, service: Service, duration: Duration) {
        self.state().down_until.insert(service, self.clock.now() + duration);
    }

    pub fn stop(&self) {
        let mut state = self.state();
        state.share = 0.0;
        state.down_until.clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn choose(&self, call: &Call) -> (Option<Fault>, Rng) {
        let state = &mut *self.state();
        let is_down = state.down_until.get(&Service::of(call)).is_some_and(|until| self.clock.now() < *until);
        // These are few beside the calls to the table.
        let weight = if matches!(call, Call::Queue { .. } | Call::Timer(_)) { 3.0 } else { 1.0 };
        let fault = if is_down {
            Some(Fault::NoConnection)
        } else if state.rng.f64() < state.share * weight {
            state.rng.choice(state.kinds.iter().copied().filter(|fault| fault.can_hit(call)).collect::<Vec<_>>())
        } else {
            None
        };
        if let Some(fault) = fault.filter(|_| !is_down) {
            INJECTED.with_borrow_mut(|injected| *injected.entry(fault).or_default() += 1);
        }
        (fault, state.rng.fork())
    }

    async fn land_late_write(&self, rng: &mut Rng, outside: &Outside) {
        let late = self.state().late_write.take_if(|_| rng.u8(..3) == 0);
        if let Some((_, call)) = late.filter(|(sent, _)| self.clock.now() < *sent + LONGEST_IN_THE_NETWORK) {
            let _ = outside.perform(call).await;
        }
    }

    async fn inject(
        &self,
        fault: Fault,
        mut rng: Rng,
        invocation: &Invocation,
        call: Call,
        outside: &Outside,
    ) -> Reply {
        let pause = Duration::from_millis(rng.u64(..3000));
        match (fault, call) {
            (Fault::CrashBefore, _) => invocation.crash().await,
            (Fault::CrashAfter, call) => {
                let _ = outside.perform(call).await;
                invocation.crash().await
            }
            (Fault::NoConnection, _) => Err(TransportError::NotSent),
            (Fault::ReplyLost, call) => outside.perform(call).await.and(Err(TransportError::Cut)),
            (Fault::SlowRequest, call) => {
                tokio::time::sleep(pause).await;
                outside.perform(call).await
            }
            (Fault::SlowReply, call) => {
                let reply = outside.perform(call).await;
                tokio::time::sleep(pause).await;
                reply
            }
            (Fault::Spell, call) => {
                self.take_down(Service::of(&call), pause * if rng.bool() { 2 } else { 20 });
                Err(TransportError::NotSent)
            }
            (Fault::LateWrite, call) => {
                self.state().late_write = Some((self.clock.now(), call));
                Err(TransportError::TimedOut)
            }
            (Fault::StaleIndex, Call::Table { operation, body }) => {
                let earlier = self.state().index_replies.get(&body).cloned();
                let reply = outside.perform(Call::Table { operation, body }).await?;
                Ok(reply.map(|fresh| earlier.unwrap_or_else(|| table_faults::without_some_items(&fresh, &mut rng))))
            }
            (_, Call::Table { operation, body }) => table_faults::inject(fault, rng, operation, body, outside).await,
            (_, Call::Queue { queue, messages }) => {
                let messages = mistreat(fault, &mut rng, messages, Mapping::of(queue).is_fifo());
                let reply = outside.perform(Call::Queue { queue, messages }).await;
                if fault == Fault::PartlyQueued { Err(TransportError::Cut) } else { reply }
            }
            (_, Call::Timer(timer)) => {
                let late = Timer { at: timer.at + Duration::from_secs(rng.u64(..600)), ..timer.clone() };
                let timers = match fault {
                    Fault::ScheduleLate => vec![late],
                    Fault::ScheduleDoubled if rng.bool() => vec![timer, Timer { name: late.name + "-2", ..late }],
                    Fault::ScheduleDoubled => vec![timer.clone(), Timer { name: timer.name + "-2", ..timer }],
                    _ => Vec::new(),
                };
                for timer in timers {
                    outside.perform(Call::Timer(timer)).await?;
                }
                Ok(Default::default())
            }
            (_, Call::Http { .. }) => unreachable!("{fault:?} cannot hit a provider"),
        }
    }
}

fn mistreat(fault: Fault, rng: &mut Rng, mut messages: Vec<Outgoing>, is_fifo: bool) -> Vec<Outgoing> {
    let longest = if is_fifo { 0 } else { rng.choice([0, 2, LONGEST_MESSAGE_DELAY.as_secs()]).unwrap() };
    let mut delayed =
        |message: &Outgoing| message.clone().delayed(message.delay + Duration::from_secs(rng.u64(..=longest)));
    match fault {
        Fault::MessageRepeated => messages.extend(messages.iter().map(&mut delayed).collect::<Vec<_>>()),
        Fault::MessageDelayed => messages = messages.iter().map(delayed).collect(),
        _ if is_fifo => messages.truncate(rng.usize(..messages.len())),
        _ => messages.retain(|_| rng.bool()),
    }
    messages
}

fn describe(call: &Call) -> String {
    match call {
        Call::Table { operation, body } => format!("{operation} {}", String::from_utf8_lossy(body).replace('\\', "")),
        Call::Queue { queue, messages } => format!("{queue:?} {messages:?}").replace('\\', ""),
        Call::Timer(timer) => format!("schedule {}", timer.name),
        Call::Http { request, .. } => format!("{} {}", request.uri(), String::from_utf8_lossy(request.body())),
    }
}

#[async_trait::async_trait]
impl Hook for Faults {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        let call = table_faults::after_empty_page(call);
        let (fault, mut rng) = self.choose(&call);
        if self.trace {
            let (Invocation { function, id, .. }, now) = (invocation, self.clock.now());
            let fault = fault.map(|fault| format!("{fault:?}! ")).unwrap_or_default();
            println!("{now:.3} {function:?}#{id} {fault}{}", describe(&call));
        }
        self.land_late_write(&mut rng, outside).await;
        if let Some(fault) = fault {
            hindrances::note(fault, invocation.function, &call, self.clock.now());
            return self.inject(fault, rng, invocation, call, outside).await;
        }
        let index_query = match &call {
            Call::Table { body, .. } if Fault::StaleIndex.can_hit(&call) => Some(body.clone()),
            _ => None,
        };
        let reply = outside.perform(call).await?;
        self.state().index_replies.extend(index_query.map(|query| (query, reply.body().clone())));
        Ok(reply)
    }
}
