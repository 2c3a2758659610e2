//! Both kinds of queue keep the same promises. rustack runs on tokio's time, so it can be paused too.

use futures::FutureExt;
use tokio::{task::JoinSet, time::sleep};

use super::*;
use crate::invocation::Invoker;

const KINDS: [QueueKind; 2] = [QueueKind::Model, QueueKind::Embedded];
const SECOND: Duration = Duration::from_secs(1);

/// Each batch that a handler got: the milliseconds since the start, and the bodies.
type Seen = Arc<Mutex<Vec<(i64, Vec<String>)>>>;

async fn open(kind: QueueKind, journal: Option<&Path>) -> Arc<Broker> {
    tasan_platform::random::seed_this_thread(0);
    let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
    Arc::new(Broker::open(kind, journal, clock, Arc::default(), false).await.unwrap())
}

/// Handles each batch in a second, and fails the records whose body is `bad`.
fn consume(broker: &Arc<Broker>, queue: Queue) -> (Seen, JoinSet<()>) {
    let (seen, clock) = (Seen::default(), broker.clock.clone());
    let log = seen.clone();
    let handler: Handler = Arc::new(move |Batch { records, .. }| {
        lock(&log).push((clock.now().as_millisecond(), records.iter().map(|record| record.body.clone()).collect()));
        let failed = records.into_iter().filter(|record| record.body == "bad").map(|record| record.id).collect();
        sleep(SECOND).map(|()| failed).boxed()
    });
    let invoker = Arc::new(Invoker::new(Arc::default(), false, None));
    (seen, JoinSet::from_iter([broker.clone().poll(queue, handler, invoker)]))
}

fn message(body: &str) -> Outgoing {
    Outgoing { body: body.into(), delay: Duration::ZERO, group: None }
}

fn arrivals(seen: &Seen, body: &str) -> Vec<i64> {
    lock(seen).iter().filter(|(_, bodies)| bodies.iter().any(|seen| seen == body)).map(|(at, _)| *at).collect()
}

#[tokio::test(start_paused = true)]
async fn a_message_waits_for_its_delay_and_for_a_cold_start_if_no_function_is_warm() {
    for kind in KINDS {
        let broker = open(kind, None).await;
        let (seen, _poller) = consume(&broker, Queue::Normal);
        sleep(Duration::from_millis(250)).await;
        let messages = vec![message("warm").delayed(5 * SECOND), message("now"), message("cold").delayed(600 * SECOND)];
        broker.send(Queue::Normal, messages).await.unwrap();
        sleep(800 * SECOND).await;
        assert_eq!(["now", "warm", "cold"].map(|body| arrivals(&seen, body)), [[400], [5250], [600_400]], "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_record_comes_again_alone_until_it_is_a_dead_letter() {
    for kind in KINDS {
        let broker = open(kind, None).await;
        broker.send(Queue::Urgent, vec![message("good"), message("bad")]).await.unwrap();
        let (seen, _poller) = consume(&broker, Queue::Urgent);
        let Mapping { visibility, max_receives, .. } = Mapping::of(Queue::Urgent);
        sleep(visibility * (max_receives + 2)).await;

        assert_eq!(arrivals(&seen, "good"), [150]);
        assert_eq!(arrivals(&seen, "bad")[..2], [150, 90_000]);
        assert_eq!(arrivals(&seen, "bad").len(), max_receives as usize);
        assert_eq!((broker.dead_letters().len(), broker.depth(Queue::Urgent).await.unwrap()), (1, 0));
        assert_eq!((broker.redrive(Queue::Normal).await.unwrap(), broker.depth(Queue::Urgent).await.unwrap()), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_waits_for_its_own_messages_and_no_others() {
    for kind in KINDS {
        let broker = open(kind, None).await;
        let (seen, _poller) = consume(&broker, Queue::Teams);
        broker.send(Queue::Teams, vec![message("a1").in_group("a"), message("bad").in_group("b")]).await.unwrap();
        sleep(SECOND / 2).await;
        let more = [("a2", "a"), ("b2", "b"), ("c1", "c")].map(|(body, group)| message(body).in_group(group));
        broker.send(Queue::Teams, more.into()).await.unwrap();
        sleep(60 * SECOND).await;
        assert_eq!(["c1", "a2", "b2"].map(|body| arrivals(&seen, body)), [vec![650], vec![1200], vec![]], "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_can_be_kept_hidden_only_until_it_is_handed_out_again() {
    for kind in KINDS {
        let broker = open(kind, None).await;
        let receive = async || broker.backend.receive(Queue::Teams, BATCH_SIZE).await.unwrap();
        broker.send(Queue::Teams, vec![message("a1").in_group("a")]).await.unwrap();
        let first = receive().await;
        sleep(80 * SECOND).await;
        broker.keep_hidden(Queue::Teams, &first).await.unwrap();
        sleep(80 * SECOND).await;
        assert!(receive().await.is_empty(), "{kind:?}");

        sleep(15 * SECOND).await;
        let second = receive().await;
        assert_eq!(second.len(), 1, "{kind:?}");
        assert!(broker.keep_hidden(Queue::Teams, &first).await.is_err(), "{kind:?}");
        broker.keep_hidden(Queue::Teams, &second).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_model_fills_a_batch_from_one_group_in_order() {
    let broker = open(QueueKind::Model, None).await;
    let bodies: Vec<_> = (0..12).map(|number| number.to_string()).collect();
    broker.send(Queue::Teams, bodies.iter().map(|body| message(body).in_group("a")).collect()).await.unwrap();
    let (seen, _poller) = consume(&broker, Queue::Teams);
    sleep(15 * SECOND).await;
    let batches = lock(&seen).clone();
    assert!(batches.len() < bodies.len());
    assert_eq!(Vec::from_iter(batches.into_iter().flat_map(|(_, bodies)| bodies)), bodies);
}

/// When each batch of a long backlog began, and its size.
async fn backlog(kind: QueueKind, queue: Queue, seconds: u32) -> (Vec<i64>, Vec<usize>) {
    let broker = open(kind, None).await;
    broker.send(queue, vec![message("m"); 1000]).await.unwrap();
    let (seen, _poller) = consume(&broker, queue);
    sleep(seconds * SECOND).await;
    lock(&seen).iter().map(|(at, bodies)| (*at, bodies.len())).unzip()
}

#[tokio::test(start_paused = true)]
async fn a_backlog_comes_in_batches_of_every_size() {
    for kind in KINDS {
        let sizes = std::collections::BTreeSet::from_iter(backlog(kind, Queue::Receipts, 40).await.1);
        assert_eq!(sizes, (1..=BATCH_SIZE).collect(), "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_more_batches_run_at_once_than_the_mapping_allows_and_each_poll_takes_time() {
    for kind in KINDS {
        assert_eq!(backlog(kind, Queue::Receipts, 3).await.0, [150, 150, 1200, 1200, 2250, 2250], "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_mapping_starts_with_five_batches_and_adds_five_a_second() {
    for kind in KINDS {
        assert_eq!(backlog(kind, Queue::Urgent, 1).await.0, [150, 150, 150, 150, 150, 350, 550, 750, 950], "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_process_gets_what_the_last_one_had_not_handled() {
    let dir = tempfile::tempdir().unwrap();
    let journal = dir.path().join("queues.jsonl");
    let first = open(QueueKind::Embedded, Some(&journal)).await;
    let (_, poller) = consume(&first, Queue::Receipts);
    let messages = vec![message("handled"), message("bad"), message("later").delayed(30 * SECOND)];
    first.send(Queue::Receipts, messages).await.unwrap();
    sleep(2 * SECOND).await;
    drop((poller, first));

    let second = open(QueueKind::Embedded, Some(&journal)).await;
    let (seen, _poller) = consume(&second, Queue::Receipts);
    sleep(60 * SECOND).await;
    assert_eq!(["handled", "bad", "later"].map(|body| arrivals(&seen, body)), [vec![], vec![150], vec![30_000]]);
}

#[tokio::test(start_paused = true)]
async fn on_sqs_dead_letters_are_found_through_the_redrive_policy() {
    use serde_json::{Value, json};
    use tasan_platform::{Queues, queues::Sqs};

    const ARN: &str = "arn:aws:sqs:us-east-1:000000000000:dead";
    let moved = Arc::new(Mutex::new(Vec::new()));
    let log = moved.clone();
    let sqs = move |operation: String, body: bytes::Bytes| {
        let request: Value = serde_json::from_slice(&body).unwrap();
        let attributes = match (operation.as_str(), request["QueueUrl"].as_str()) {
            ("StartMessageMoveTask", _) => {
                lock(&log).push(request);
                json!({})
            }
            (_, Some("http://aws.invalid/000000000000/dead")) => {
                json!({"ApproximateNumberOfMessages": if lock(&log).is_empty() { "3" } else { "0" }})
            }
            _ => json!({"RedrivePolicy": json!({"deadLetterTargetArn": ARN, "maxReceiveCount": 240}).to_string()}),
        };
        std::future::ready(Ok(crate::wire::reply(200, json!({"Attributes": attributes}).to_string())))
    };
    let queues = Sqs::new(crate::wire::client!(aws_sdk_sqs, sqs), [(Queue::Normal, url(Queue::Normal))].into());

    assert_eq!(queues.dead_letters(Queue::Normal).await.unwrap(), 3);
    assert_eq!([queues.redrive(Queue::Normal).await.unwrap(), queues.redrive(Queue::Normal).await.unwrap()], [3, 0]);
    assert_eq!(*lock(&moved), [json!({"SourceArn": ARN})]);
}
