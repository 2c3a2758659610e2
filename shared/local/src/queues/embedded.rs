//! The production SQS adapter on an embedded rustack, made durable by a journal.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use http::Response;
use http_body_util::BodyExt;
use rustack_sqs_core::{config::SqsConfig, handler::RustackSqsHandler, provider::RustackSqs};
use rustack_sqs_http::{dispatch::SqsHandler, response::error_to_response, router::resolve_operation};
use serde::{Deserialize, de::DeserializeOwned, de::IgnoredAny};
use serde_json::{Value, json};
use tasan_platform::{Clock, Outgoing, Queue, Queues, Record, TransportError, queues::Sqs};

use super::{
    Backend, Bells,
    journal::{Entry, Journal},
};
use crate::{
    Mapping, Reply, lock,
    usage::{Tally, Usage},
    wire,
};

pub(crate) fn url(queue: Queue) -> String {
    format!("http://aws.invalid/000000000000/{}", Mapping::of(queue).name)
}

/// The service's side of the wire.
pub(crate) struct Rustack {
    handler: RustackSqsHandler,
    journal: Option<Mutex<Journal>>,
    clock: Clock,
    bells: Bells,
    usage: Arc<Usage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SendRequest {
    queue_url: String,
    entries: Vec<SendEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SendEntry {
    id: String,
    message_body: String,
    message_group_id: Option<String>,
    #[serde(default)]
    delay_seconds: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SendReply {
    #[serde(default)]
    successful: Vec<Accepted>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Accepted {
    id: String,
    message_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ReceiveReply {
    #[serde(default)]
    messages: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Message {
    message_id: String,
    receipt_handle: String,
    body: String,
    attributes: BTreeMap<String, String>,
}

impl Rustack {
    pub async fn answer(&self, operation: &str, body: Bytes) -> Reply {
        self.serve(operation, body).await.map_err(|error| {
            tracing::error!(error = format!("{error:#}"), "the embedded queue failed");
            TransportError::Cut
        })
    }

    #[expect(clippy::disallowed_methods, reason = "measures the emulator's own time")]
    async fn serve(&self, operation: &str, body: Bytes) -> anyhow::Result<Response<Bytes>> {
        let started = Instant::now();
        let target = ("x-amz-target".try_into()?, format!("AmazonSQS.{operation}").try_into()?);
        let outcome = match resolve_operation(&http::HeaderMap::from_iter([target])) {
            Ok(known) => self.handler.handle_operation(known, body.clone()).await,
            Err(error) => Err(error),
        };
        let (head, reply) = outcome.unwrap_or_else(|error| error_to_response(&error, "local")).into_parts();
        let reply = reply.collect().await?.to_bytes();
        if operation == "SendMessageBatch" && head.status.is_success() {
            self.note_sent(serde_json::from_slice(&body)?, serde_json::from_slice(&reply)?)?;
        }
        self.usage.add("sqs", operation, Tally { requests: 0, ..Tally::request(started.elapsed()) });
        Ok(Response::from_parts(head, reply))
    }

    fn note_sent(&self, request: SendRequest, reply: SendReply) -> anyhow::Result<()> {
        let queue = queue_at(&request.queue_url)?;
        let now = self.clock.now();
        let entry = |sent: SendEntry| {
            let accepted = reply.successful.iter().find(|accepted| accepted.id == sent.id)?;
            Some(Entry {
                id: accepted.message_id.clone(),
                queue: request.queue_url.clone(),
                body: sent.message_body,
                group: sent.message_group_id,
                due: now + Duration::from_secs(sent.delay_seconds),
            })
        };
        let entries: Vec<_> = request.entries.into_iter().filter_map(entry).collect();
        // Left alone, rustack looks at its delayed messages once a second; it also does so on every receive.
        entries.iter().for_each(|entry| self.bells[&queue].ring_at(entry.due));
        self.write_journal(|journal| journal.sent(entries))
    }

    fn write_journal(&self, write: impl FnOnce(&mut Journal) -> std::io::Result<()>) -> anyhow::Result<()> {
        self.journal.as_ref().map_or(Ok(()), |journal| write(&mut lock(journal))).context("cannot write the journal")
    }

    async fn call<T: DeserializeOwned>(&self, operation: &str, request: Value) -> anyhow::Result<T> {
        let response = self.serve(operation, request.to_string().into()).await?;
        ensure!(response.status().is_success(), "{operation}: {}", String::from_utf8_lossy(response.body()));
        Ok(serde_json::from_slice(response.body())?)
    }
}

fn queue_at(address: &str) -> anyhow::Result<Queue> {
    Queue::ALL.into_iter().find(|&queue| url(queue) == address).with_context(|| format!("no queue at {address}"))
}

pub(super) struct Embedded {
    pub rustack: Arc<Rustack>,
    sqs: Sqs,
}

impl Embedded {
    pub async fn open(journal: Option<&Path>, clock: Clock, bells: Bells, usage: Arc<Usage>) -> anyhow::Result<Self> {
        let journal = journal.map(Journal::open).transpose().context("cannot open the queues' journal")?;
        let left_over: Vec<Entry> = journal.iter().flat_map(Journal::pending).cloned().collect();
        let handler = RustackSqsHandler::new(Arc::new(RustackSqs::new(SqsConfig::default())));
        let rustack = Arc::new(Rustack { handler, journal: journal.map(Mutex::new), clock, bells, usage });
        for mapping in Queue::ALL.map(Mapping::of) {
            let mut attributes = json!({"VisibilityTimeout": mapping.visibility.as_secs().to_string()});
            if mapping.is_fifo() {
                attributes["FifoQueue"] = "true".into();
            }
            rustack
                .call::<IgnoredAny>("CreateQueue", json!({"QueueName": mapping.name, "Attributes": attributes}))
                .await?;
        }
        let service = rustack.clone();
        let client = wire::client!(aws_sdk_sqs, move |operation: String, body| {
            let service = service.clone();
            async move { service.answer(&operation, body).await }
        });
        let embedded = Self { rustack, sqs: Sqs::new(client, Queue::ALL.map(|queue| (queue, url(queue))).into()) };
        embedded.requeue(&left_over).await?;
        Ok(embedded)
    }

    /// Sends before it forgets, so that a kill in between repeats messages and loses none.
    async fn requeue(&self, entries: &[Entry]) -> anyhow::Result<()> {
        for run in entries.chunk_by(|one, next| one.queue == next.queue) {
            let outgoing = |entry: &Entry| {
                let message = Outgoing { body: entry.body.clone(), delay: Duration::ZERO, group: entry.group.clone() };
                if entry.group.is_some() { message } else { message.delayed(self.rustack.clock.until(entry.due)) }
            };
            self.sqs.send(queue_at(&run[0].queue)?, run.iter().map(outgoing).collect()).await?;
            self.rustack.write_journal(|journal| journal.deleted(run.iter().map(|entry| entry.id.as_str())))?;
        }
        Ok(())
    }

    fn received(&self, message: Message) -> Record {
        let Message { message_id, receipt_handle, body, attributes } = message;
        let record = Record::received(message_id, receipt_handle, body, |name| attributes.get(name));
        // rustack stamps by the machine's clock, and ours may be set to another time.
        let ours = |stamped| self.rustack.clock.now() - Clock::system().now().duration_since(stamped);
        Record { sent_at: ours(record.sent_at), first_received_at: ours(record.first_received_at), ..record }
    }
}

#[async_trait]
impl Backend for Embedded {
    async fn send(&self, queue: Queue, messages: Vec<Outgoing>) -> anyhow::Result<()> {
        Ok(self.sqs.send(queue, messages).await?)
    }

    async fn receive(&self, queue: Queue, most: usize) -> anyhow::Result<Vec<Record>> {
        let request = json!({"QueueUrl": url(queue), "MaxNumberOfMessages": most, "AttributeNames": ["All"]});
        let reply: ReceiveReply = self.rustack.call("ReceiveMessage", request).await?;
        Ok(reply.messages.into_iter().map(|message| self.received(message)).collect())
    }

    async fn keep_hidden(&self, queue: Queue, records: &[Record]) -> anyhow::Result<()> {
        Ok(self.sqs.keep_hidden(queue, records).await?)
    }

    async fn delete(&self, queue: Queue, messages: &[Record]) -> anyhow::Result<()> {
        let entry = |message: &Record| json!({"Id": message.id, "ReceiptHandle": message.receipt});
        let request = json!({"QueueUrl": url(queue), "Entries": messages.iter().map(entry).collect::<Vec<_>>()});
        self.rustack.call::<IgnoredAny>("DeleteMessageBatch", request).await?;
        self.rustack.write_journal(|journal| journal.deleted(messages.iter().map(|message| message.id.as_str())))
    }

    async fn depth(&self, queue: Queue) -> anyhow::Result<usize> {
        Ok(self.sqs.depth(queue).await?)
    }
}
