//! The one door through which a function reaches anything outside itself, and the hook that can stand in it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response, Uri};
use jiff::Timestamp;
use tasan_platform::{Error, Outgoing, Queue, Queues, Record, Timers, Transport, TransportError};
use tokio::task::yield_now;

use crate::{
    Broker, Function, Halves, Invocation, Mapping, Resource, Timer, Timetable, access::AccessLog, dynamo::Dynamo, lock,
};

#[derive(Debug, Clone)]
pub enum Call {
    /// One attempt by the SDK, which repeats it after a fault. `body` is DynamoDB's JSON.
    Table {
        operation: String,
        body: Bytes,
    },
    Queue {
        queue: Queue,
        messages: Vec<Outgoing>,
    },
    Timer(Timer),
    /// To a push provider, Graph or an identity provider.
    Http {
        request: Box<Request<Bytes>>,
        timeout: Duration,
    },
}

/// A queue or a timer that succeeds answers `Ok(Response::default())`.
pub type Reply = Result<Response<Bytes>, TransportError>;

/// Wraps every call that an invocation makes. Calls made outside one, such as a test's own reads, go around it.
///
/// | To | Do |
/// |---|---|
/// | let a call through | `outside.perform(call).await` |
/// | delay, edit or repeat it | sleep first, change `call` or the reply, or perform it twice |
/// | refuse it | return `Err(TransportError::NotSent)`, or an answer of your own |
/// | lose its reply | perform it, then return `Err(TransportError::Cut)` |
/// | kill the invocation | `invocation.crash().await`, before or after performing it |
#[async_trait]
pub trait Hook: Send + Sync {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply;
}

pub struct Outside {
    pub(crate) dynamo: Dynamo,
    pub(crate) queues: Arc<Broker>,
    pub(crate) timers: Arc<Timetable>,
    /// The built-in fakes, by host.
    pub(crate) fakes: BTreeMap<&'static str, Arc<dyn Transport>>,
    pub(crate) network: Arc<dyn Transport>,
    pub(crate) access: Arc<AccessLog>,
    pub(crate) halves: Halves,
    pub(crate) has_events: bool,
    pub(crate) hook: Mutex<Option<Arc<dyn Hook>>>,
}

impl Outside {
    pub async fn perform(&self, call: Call) -> Reply {
        // On AWS others act while a call is under way. Without these yields, no test would meet a race.
        yield_now().await;
        let reply = match call {
            Call::Table { operation, body } => Ok(self.dynamo.answer(&operation, &body)),
            Call::Queue { queue, messages } => match self.queues.send(queue, messages).await {
                Ok(()) => Ok(Response::default()),
                Err(error) => {
                    tracing::error!(%error, ?queue, "the local queue refused a message");
                    Err(TransportError::Cut)
                }
            },
            Call::Timer(timer) => self.timers.add(timer).map(|()| Response::default()).map_err(|error| {
                tracing::error!(%error, "the local scheduler refused a timer");
                TransportError::NotSent
            }),
            Call::Http { request, timeout } => self.transport_to(request.uri()).send(*request, timeout).await,
        };
        yield_now().await;
        reply
    }

    pub(crate) async fn call(&self, call: Call) -> Reply {
        self.access.note_call(&call);
        let hook = lock(&self.hook).clone();
        match hook.zip(Invocation::current()) {
            Some((hook, invocation)) => hook.around(&invocation, call, self).await,
            None => self.perform(call).await,
        }
    }

    fn transport_to(&self, url: &Uri) -> &Arc<dyn Transport> {
        url.host().and_then(|host| self.fakes.get(host)).unwrap_or(&self.network)
    }

    async fn acknowledged(&self, operation: &'static str, call: Call) -> tasan_platform::Result<()> {
        match self.call(call).await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(Error::service(operation, response.status().as_str())),
            Err(error) => Err(Error::service(operation, error.to_string())),
        }
    }
}

#[async_trait]
impl Queues for Outside {
    async fn send(&self, queue: Queue, messages: Vec<Outgoing>) -> tasan_platform::Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        if !self.has(queue) {
            return Err(Error::Configuration(format!("{} is not set", queue.variable())));
        }
        self.acknowledged("SendMessageBatch", Call::Queue { queue, messages }).await
    }

    async fn receive(&self, queue: Queue) -> tasan_platform::Result<Vec<Record>> {
        self.access.note_sqs(&["ReceiveMessage"], Resource::Queue(queue));
        let records = self.queues.receive_for_function(queue).await;
        records.map_err(|error| Error::service("ReceiveMessage", error.to_string()))
    }

    async fn delete(&self, queue: Queue, records: &[Record]) -> tasan_platform::Result<()> {
        self.access.note_sqs(&["DeleteMessage"], Resource::Queue(queue));
        let deleted = self.queues.delete(queue, records).await;
        deleted.map_err(|error| Error::service("DeleteMessageBatch", error.to_string()))
    }

    async fn keep_hidden(&self, queue: Queue, records: &[Record]) -> tasan_platform::Result<()> {
        self.access.note_sqs(&["ChangeMessageVisibility"], Resource::Queue(queue));
        let kept = self.queues.keep_hidden(queue, records).await;
        kept.map_err(|error| Error::service("ChangeMessageVisibilityBatch", error.to_string()))
    }

    fn has(&self, queue: Queue) -> bool {
        let function = Mapping::of(queue).function;
        self.halves.has(function) && (self.has_events || function != Function::Events)
    }

    async fn depth(&self, queue: Queue) -> tasan_platform::Result<usize> {
        self.access.note_sqs(&["GetQueueAttributes"], Resource::Queue(queue));
        self.queues.depth(queue).await.map_err(|error| Error::service("GetQueueAttributes", error.to_string()))
    }

    async fn dead_letters(&self, queue: Queue) -> tasan_platform::Result<usize> {
        self.access.note_sqs(&["GetQueueAttributes"], Resource::Queue(queue));
        self.access.note_sqs(&["GetQueueAttributes"], Resource::DeadLetters(queue));
        Ok(self.queues.dead_letters().iter().filter(|(from, _)| Mapping::share_dead_letters(*from, queue)).count())
    }

    async fn redrive(&self, queue: Queue) -> tasan_platform::Result<usize> {
        // SQS moves the messages with the caller's own permissions.
        let on_the_source = ["StartMessageMoveTask", "ReceiveMessage", "DeleteMessage", "GetQueueAttributes"];
        self.access.note_sqs(&on_the_source, Resource::DeadLetters(queue));
        for origin in Queue::ALL.into_iter().filter(|it| self.has(*it) && Mapping::share_dead_letters(*it, queue)) {
            self.access.note_sqs(&["SendMessage"], Resource::Queue(origin));
        }
        self.queues.redrive(queue).await.map_err(|error| Error::service("StartMessageMoveTask", error.to_string()))
    }
}

#[async_trait]
impl Timers for Outside {
    async fn create(&self, name: &str, at: Timestamp, input: String) -> tasan_platform::Result<()> {
        self.acknowledged("CreateSchedule", Call::Timer(Timer { name: name.into(), at, input })).await
    }
}

#[async_trait]
impl Transport for Outside {
    async fn send(&self, request: Request<Bytes>, timeout: Duration) -> Reply {
        // Also here, since a hook may hang.
        let call = self.call(Call::Http { request: Box::new(request), timeout });
        tokio::time::timeout(timeout, call).await.unwrap_or(Err(TransportError::TimedOut))
    }

    async fn connect(&self, like: Request<()>, count: usize) -> Result<(), TransportError> {
        self.transport_to(like.uri()).connect(like, count).await
    }
}
