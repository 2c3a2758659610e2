//! Sending to SQS, and the batches that come back from it.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use aws_sdk_sqs::types::{
    ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry, MessageSystemAttributeName,
    QueueAttributeName as Attribute, SendMessageBatchRequestEntry,
};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Clock, Error, Result, format, random};

pub const MAX_DELAY: Duration = Duration::from_secs(900);
/// How long each queue hides a message that it has handed out.
pub const VISIBILITY: Duration = Duration::from_secs(90);
pub const MESSAGES_PER_CALL: usize = 10;
const SENDS_AT_ONCE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Queue {
    Urgent,
    High,
    Normal,
    Low,
    Receipts,
    /// The only FIFO queue.
    Teams,
    /// Delayed messages that put a team back on [`Queue::Teams`], which cannot delay single messages.
    TeamsWake,
    Events,
    /// Retries, and the events of slow endpoints.
    EventsSlow,
}

impl Queue {
    pub const ALL: [Self; 9] = [
        Self::Urgent,
        Self::High,
        Self::Normal,
        Self::Low,
        Self::Receipts,
        Self::Teams,
        Self::TeamsWake,
        Self::Events,
        Self::EventsSlow,
    ];

    /// The environment variable that holds the queue's URL.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Urgent => "TASAN_URGENT_QUEUE",
            Self::High => "TASAN_HIGH_QUEUE",
            Self::Normal => "TASAN_NORMAL_QUEUE",
            Self::Low => "TASAN_LOW_QUEUE",
            Self::Receipts => "TASAN_RECEIPTS_QUEUE",
            Self::Teams => "TASAN_TEAMS_QUEUE",
            Self::TeamsWake => "TASAN_TEAMS_WAKE_QUEUE",
            Self::Events => "TASAN_EVENTS_QUEUE",
            Self::EventsSlow => "TASAN_EVENTS_SLOW_QUEUE",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Outgoing {
    pub body: String,
    /// Whole seconds, at most [`MAX_DELAY`].
    pub delay: Duration,
    pub group: Option<String>,
}

impl Outgoing {
    pub fn new<T: Serialize>(message: &T) -> Self {
        Self { body: format::seal(message), delay: Duration::ZERO, group: None }
    }

    /// Rounds down to what SQS can do, so the message may come early but not late.
    pub fn delayed(self, delay: Duration) -> Self {
        Self { delay: Duration::from_secs(delay.min(MAX_DELAY).as_secs()), ..self }
    }

    pub fn in_group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }
}

#[derive(Debug, Clone)]
pub struct Record {
    pub id: String,
    pub body: String,
    pub group: Option<String>,
    /// When the queue took it, on the platform's clock.
    pub sent_at: Timestamp,
    /// When the queue first handed it out, which can be long before the function starts.
    pub first_received_at: Timestamp,
    pub receive_count: u32,
    /// Names this one delivery of it.
    pub receipt: String,
}

impl Record {
    /// `attribute` gives the message's system attributes by name.
    pub fn received<'a>(
        id: String,
        receipt: String,
        body: String,
        attribute: impl Fn(&str) -> Option<&'a String>,
    ) -> Self {
        let number = |name| attribute(name).and_then(|value| value.parse::<i64>().ok());
        let time = |name| {
            let given = number(name).and_then(|millis| Timestamp::from_millisecond(millis).ok());
            given.unwrap_or_else(|| Clock::system().now())
        };
        Self {
            sent_at: time("SentTimestamp"),
            first_received_at: time("ApproximateFirstReceiveTimestamp"),
            receive_count: number("ApproximateReceiveCount").and_then(|count| count.try_into().ok()).unwrap_or(1),
            group: attribute("MessageGroupId").cloned(),
            id,
            receipt,
            body,
        }
    }

    pub fn open<T: DeserializeOwned>(&self) -> Result<T> {
        format::open(&self.body)
    }
}

#[derive(Debug, Clone)]
pub struct Batch {
    pub records: Vec<Record>,
    /// When the invocation will be cut off.
    pub deadline: Timestamp,
}

#[async_trait]
pub trait Queues: Send + Sync {
    /// On an error, any of the messages may still have been queued. Messages of one group keep their order.
    /// With no messages it does nothing, also for a queue that this function does not have.
    async fn send(&self, queue: Queue, messages: Vec<Outgoing>) -> Result<()>;

    /// Up to [`MESSAGES_PER_CALL`] messages, without waiting for any. They come again unless they are deleted.
    async fn receive(&self, queue: Queue) -> Result<Vec<Record>>;

    /// Of up to [`MESSAGES_PER_CALL`] records that [`Self::receive`] gave.
    async fn delete(&self, queue: Queue, records: &[Record]) -> Result<()>;

    /// Hides the records of one batch for [`VISIBILITY`] from now. Fails if the time of any has already run out.
    async fn keep_hidden(&self, queue: Queue, records: &[Record]) -> Result<()>;

    /// False for a queue of a half that is not deployed.
    fn has(&self, queue: Queue) -> bool;

    /// Messages that are waiting, delayed or being handled.
    async fn depth(&self, queue: Queue) -> Result<usize>;

    /// Messages in this queue's dead-letter queue, which other queues may share.
    async fn dead_letters(&self, queue: Queue) -> Result<usize>;

    /// Starts moving those back to the queues that they came from, and says how many there are.
    async fn redrive(&self, queue: Queue) -> Result<usize>;
}

pub struct Sqs {
    client: aws_sdk_sqs::Client,
    urls: BTreeMap<Queue, String>,
}

impl Sqs {
    pub fn new(client: aws_sdk_sqs::Client, urls: BTreeMap<Queue, String>) -> Self {
        Self { client, urls }
    }

    fn url(&self, queue: Queue) -> Result<&str> {
        let url = self.urls.get(&queue).map(String::as_str);
        url.ok_or_else(|| Error::Configuration(format!("{} is not set", queue.variable())))
    }

    async fn attributes(&self, url: &str, names: &[Attribute]) -> Result<Vec<String>> {
        let request = self.client.get_queue_attributes().queue_url(url).set_attribute_names(Some(names.to_vec()));
        let reply = request.send().await.map_err(|error| Error::aws("GetQueueAttributes", &error))?;
        Ok(names.iter().filter_map(|name| reply.attributes()?.get(name).cloned()).collect())
    }

    async fn count(&self, url: &str, states: &[Attribute]) -> Result<usize> {
        Ok(self.attributes(url, states).await?.iter().filter_map(|count| count.parse::<usize>().ok()).sum())
    }

    /// The ARN of the queue's dead-letter queue, if it has one that holds anything, and how much it holds.
    async fn dead_letter_queue(&self, queue: Queue) -> Result<Option<(String, usize)>> {
        let url = self.url(queue)?;
        let policy = self.attributes(url, &[Attribute::RedrivePolicy]).await?.concat();
        let policy: serde_json::Value = serde_json::from_str(&policy).unwrap_or_default();
        let Some(arn) = policy["deadLetterTargetArn"].as_str() else { return Ok(None) };
        // SQS keeps the two in one account and region, so their URLs differ only in the name.
        let (account, name) = (url.rsplit_once('/').unwrap_or_default().0, arn.rsplit(':').next().unwrap_or(arn));
        let letters = self.count(&format!("{account}/{name}"), &[Attribute::ApproximateNumberOfMessages]).await?;
        Ok((letters > 0).then(|| (arn.to_owned(), letters)))
    }

    async fn send_batch(&self, url: &str, messages: Vec<Outgoing>) -> Result<()> {
        const OPERATION: &str = "SendMessageBatch";
        let entries = messages.into_iter().enumerate().map(entry).collect();
        let request = self.client.send_message_batch().queue_url(url).set_entries(Some(entries));
        let reply = request.send().await.map_err(|error| Error::aws(OPERATION, &error))?;
        reply.failed().first().map_or(Ok(()), |failure| Err(Error::service(OPERATION, failure.code())))
    }
}

fn entry((position, message): (usize, Outgoing)) -> SendMessageBatchRequestEntry {
    SendMessageBatchRequestEntry::builder()
        .id(position.to_string())
        .message_body(message.body)
        .set_delay_seconds(Some(message.delay.as_secs() as i32).filter(|seconds| *seconds > 0))
        // Two real events can have one body, so only the SDK's own retry is deduplicated.
        .set_message_deduplication_id(message.group.as_ref().map(|_| random::token(12)))
        .set_message_group_id(message.group)
        .build()
        .expect("id and body are set")
}

#[async_trait]
impl Queues for Sqs {
    async fn send(&self, queue: Queue, messages: Vec<Outgoing>) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let url = self.url(queue)?;
        let groups: Vec<_> = messages.iter().filter_map(|message| message.group.as_ref()).collect();
        let repeats_a_group = groups.iter().collect::<std::collections::BTreeSet<_>>().len() < groups.len();
        let at_once = if repeats_a_group { 1 } else { SENDS_AT_ONCE };
        let batches: Vec<_> = messages.chunks(MESSAGES_PER_CALL).map(<[_]>::to_vec).collect();
        stream::iter(batches)
            .map(Ok)
            .try_for_each_concurrent(at_once, |batch| Box::pin(self.send_batch(url, batch)))
            .await
    }

    async fn receive(&self, queue: Queue) -> Result<Vec<Record>> {
        let request = self.client.receive_message().queue_url(self.url(queue)?);
        let request = request.max_number_of_messages(MESSAGES_PER_CALL as i32);
        let reply = request.message_system_attribute_names(MessageSystemAttributeName::All).send().await;
        let messages = reply.map_err(|error| Error::aws("ReceiveMessage", &error))?.messages.unwrap_or_default();
        let records = messages.into_iter().filter_map(|message| {
            let attribute = |name: &str| message.attributes.as_ref()?.get(&name.into());
            Some(Record::received(message.message_id?, message.receipt_handle?, message.body?, attribute))
        });
        Ok(records.collect())
    }

    async fn delete(&self, queue: Queue, records: &[Record]) -> Result<()> {
        const OPERATION: &str = "DeleteMessageBatch";
        let entries = records.iter().enumerate().map(|(position, record)| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(position.to_string());
            entry.receipt_handle(&record.receipt).build().expect("id and receipt are set")
        });
        let request = self.client.delete_message_batch().queue_url(self.url(queue)?);
        let reply = request.set_entries(Some(entries.collect())).send().await;
        let reply = reply.map_err(|error| Error::aws(OPERATION, &error))?;
        reply.failed().first().map_or(Ok(()), |failure| Err(Error::service(OPERATION, failure.code())))
    }

    async fn keep_hidden(&self, queue: Queue, records: &[Record]) -> Result<()> {
        const OPERATION: &str = "ChangeMessageVisibilityBatch";
        let entries = records.iter().enumerate().map(|(position, record)| {
            ChangeMessageVisibilityBatchRequestEntry::builder()
                .id(position.to_string())
                .receipt_handle(&record.receipt)
                .visibility_timeout(VISIBILITY.as_secs() as i32)
                .build()
                .expect("id and receipt are set")
        });
        let request = self.client.change_message_visibility_batch().queue_url(self.url(queue)?);
        let reply = request.set_entries(Some(entries.collect())).send().await;
        let reply = reply.map_err(|error| Error::aws(OPERATION, &error))?;
        reply.failed().first().map_or(Ok(()), |failure| Err(Error::service(OPERATION, failure.code())))
    }

    fn has(&self, queue: Queue) -> bool {
        self.urls.contains_key(&queue)
    }

    async fn depth(&self, queue: Queue) -> Result<usize> {
        let states = [
            Attribute::ApproximateNumberOfMessages,
            Attribute::ApproximateNumberOfMessagesNotVisible,
            Attribute::ApproximateNumberOfMessagesDelayed,
        ];
        self.count(self.url(queue)?, &states).await
    }

    async fn dead_letters(&self, queue: Queue) -> Result<usize> {
        Ok(self.dead_letter_queue(queue).await?.map_or(0, |(_, letters)| letters))
    }

    async fn redrive(&self, queue: Queue) -> Result<usize> {
        let Some((arn, letters)) = self.dead_letter_queue(queue).await? else { return Ok(0) };
        let started = self.client.start_message_move_task().source_arn(arn).send().await;
        started.map(|_| letters).map_err(|error| Error::aws("StartMessageMoveTask", &error))
    }
}
