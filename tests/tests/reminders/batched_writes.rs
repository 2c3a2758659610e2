//! Claims and results share requests, and each still has its own condition.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasan_local::{Call, Hook, Invocation, Outside, Reply};
use tasan_platform::{
    TransportError,
    table::{Item, Key, Outcome, Put, Query},
};

use crate::support::App;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note(String);

impl Item for Note {
    fn indexed_as(&self) -> Option<Key> {
        self.0.starts_with("listed").then(|| Key::new("notes", &self.0))
    }
}

fn key(number: usize) -> Key {
    Key::new("note", number.to_string())
}

#[tokio::test(start_paused = true)]
async fn a_burst_writes_its_claims_and_results_25_to_a_request() {
    let app = App::new().await;
    app.patients(98, 1).await;
    app.usage.take();
    app.until(5).await;
    assert_eq!(app.expo.pushes().len(), 98);
    let writes = app.usage.take()["dynamodb:BatchExecuteStatement"];
    assert_eq!((writes.requests, writes.write_units), (8, 196.0));
}

#[tokio::test(start_paused = true)]
async fn of_batched_puts_to_one_item_one_wins_and_the_rest_see_it() {
    let app = App::new().await;
    let put = |number: usize| Put::new(key(number % 3), &Note(number.to_string()), None);
    let seen = app.platform.table.put_each((0..7).map(put).collect()).await.into_iter().map(|outcome| {
        match outcome.unwrap() {
            Outcome::Applied(_) => "own".to_owned(),
            Outcome::Lost(row) => row.unwrap().open::<Note>().unwrap().value.0,
        }
    });
    let seen = Vec::from_iter(seen);
    let winner_of = |item: usize| (item..7).step_by(3).find(|number| seen[*number] == "own").unwrap();
    let expected = (0..7).map(|number| match winner_of(number % 3) {
        winner if winner == number => "own".to_owned(),
        winner => winner.to_string(),
    });
    assert_eq!(seen, Vec::from_iter(expected));
}

#[tokio::test(start_paused = true)]
async fn a_batched_put_replaces_only_what_was_read_and_keeps_text_as_text() {
    let app = App::new().await;
    let table = &app.platform.table;
    let put = async |number, text: &str, read| {
        table.put_each(vec![Put::new(key(number), &Note(text.into()), read)]).await.remove(0).unwrap().applied()
    };
    let listed = async || table.query(&Query::index("notes", 9), None).await.unwrap().rows.len();
    assert!(put(1, "listed", None).await);
    let first = table.get::<Note>(&key(1)).await.unwrap().map(|stored| stored.rev);
    assert_eq!(listed().await, 1);

    let text = r#"'} WHERE "pk"=? --"#;
    assert!(put(1, text, first.as_ref()).await);
    assert!(!put(1, "stale", first.as_ref()).await);
    assert!(!put(2, "erased", first.as_ref()).await);
    assert_eq!(table.get::<Note>(&key(1)).await.unwrap().unwrap().value, Note(text.into()));
    assert!(table.row(&key(2)).await.unwrap().is_none());
    assert_eq!(listed().await, 0);
}

/// Loses the reply to every other batch, after it has taken effect.
#[derive(Default)]
struct LostReplies(AtomicBool);

#[async_trait]
impl Hook for LostReplies {
    async fn around(&self, _: &Invocation, call: Call, outside: &Outside) -> Reply {
        let is_batch = matches!(&call, Call::Table { operation, .. } if operation == "BatchExecuteStatement");
        let reply = outside.perform(call).await;
        if is_batch && !self.0.fetch_not(Ordering::Relaxed) { Err(TransportError::Cut) } else { reply }
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_the_sdk_repeats_knows_its_own_claims() {
    let app = App::new().await;
    let users = app.patients(3, 1).await;
    app.set_hook(Some(Arc::new(LostReplies::default())));
    app.until(5).await;
    assert_eq!(app.expo.pushes().len(), 3);
    for user in users {
        assert_eq!(app.list(&user, "deliveries").await[0]["attempts"], 1);
        assert_eq!(app.outcomes(&user).await, ["success"]);
    }
}

/// Answers every batch of statements with this.
struct Refusing(u16, Value);

#[async_trait]
impl Hook for Refusing {
    async fn around(&self, _: &Invocation, call: Call, outside: &Outside) -> Reply {
        if matches!(&call, Call::Table { operation, .. } if operation == "BatchExecuteStatement") {
            return Ok(http::Response::builder().status(self.0).body(self.1.to_string().into()).unwrap());
        }
        outside.perform(call).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_always_refused_ends_as_a_dead_letter() {
    let of_the_statement = Refusing(200, json!({"Responses": [{"Error": {"Code": "AccessDenied"}}]}));
    let of_the_request = Refusing(400, json!({"__type": "AccessDeniedException"}));
    for refusing in [of_the_statement, of_the_request] {
        let app = App::new().await;
        app.allow_leftovers();
        app.patient("ada").await;
        app.set_hook(Some(Arc::new(refusing)));
        app.until(7 * 3600).await;
        assert_eq!((app.expo.pushes().len(), app.queues.dead_letters().len()), (0, 1));
    }
}
