//! What format version 1 stored and queued must keep opening. Add fixtures for a new shape, and never edit these.

use std::{collections::BTreeSet, fmt::Debug, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tasan_local::{Function, Halves};
use tasan_platform::{
    Outgoing, Queue, format, pacer,
    table::{Expect, Item, Key, Write},
};
use tasan_teams::{
    message::Message,
    model::{Brake, Keyring, SlowRetries, Sync, TeamState, Timing, Undo, Upkeep},
    policy::Policy,
    store,
};
use tasan_tests::TestApp;

use crate::frame::{Verdict, all_items, require};

const ITEMS: &str = include_str!("items.jsonl");
const MESSAGES: &str = include_str!("messages.jsonl");
/// The kinds that were added after the first release.
const LATER_ITEMS: &str = include_str!("later_items.jsonl");
const LATER_MESSAGES: &str = include_str!("later_messages.jsonl");
const TIMER_INPUTS: [&str; 2] = [r#"{"v":1,"message":"upkeep"}"#, r#"{"v":1,"message":"daily_sync"}"#];

#[derive(Deserialize)]
struct Fixture {
    pk: String,
    sk: String,
    ipk: Option<String>,
    isk: Option<String>,
    body: Value,
}

/// A body, stored as it is.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Verbatim {
    body: Value,
    #[serde(skip)]
    index: Option<Key>,
}

impl Item for Verbatim {
    fn indexed_as(&self) -> Option<Key> {
        self.index.clone()
    }
}

fn items(files: &[&'static str]) -> impl Iterator<Item = Fixture> {
    files.iter().flat_map(|file| file.lines()).map(|line| serde_json::from_str(line).unwrap())
}

/// Whether everything in `old` is still in `new`, which may have gained fields.
fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(name, old)| keeps(old, &new[name])),
        (Value::Array(old), _) => old.iter().enumerate().all(|(place, old)| keeps(old, &new[place])),
        _ => old == new,
    }
}

fn assert_opens<T: Serialize + DeserializeOwned + Debug>(old: &Value) {
    let opened: T = serde_json::from_value(old.clone()).unwrap_or_else(|error| panic!("{old}: {error}"));
    assert!(keeps(old, &json!(opened)), "{old} now reads as {opened:?}");
}

fn kind_of_item<'a>(pk: &'a str, sk: &'a str) -> [&'a str; 2] {
    [pk, sk].map(|key| key.split('#').next().unwrap())
}

/// Its nested variants, such as `team notified`.
fn kind_of_message(message: &Value) -> String {
    match message.as_object().and_then(|fields| fields.iter().next().filter(|_| fields.len() == 1)) {
        Some((name, inner)) if name == "team" => format!("team {}", kind_of_message(&inner["cause"])),
        Some((name, inner)) if name == "sync" => format!("sync {}", kind_of_message(inner)),
        Some((name, _)) => name.clone(),
        None => message.as_str().unwrap_or_default().into(),
    }
}

/// Whether there is a fixture of every kind of item and message that this stack has written.
pub async fn cover(app: &TestApp) -> Verdict {
    let fixtures: Vec<_> = items(&[ITEMS, LATER_ITEMS]).collect();
    let known: BTreeSet<_> = fixtures.iter().map(|fixture| kind_of_item(&fixture.pk, &fixture.sk)).collect();
    for item in all_items(app).await {
        let [pk, sk] = ["pk", "sk"].map(|name| item[name]["S"].as_str().unwrap());
        require!(known.contains(&kind_of_item(pk, sk)), "formats: no fixture is like {item}");
    }
    let kind = |sealed: &str| kind_of_message(&format::open(sealed).unwrap());
    let known: BTreeSet<_> = MESSAGES.lines().chain(LATER_MESSAGES.lines()).map(kind).collect();
    for body in app.queues.sent().into_iter().map(|queued| queued.message.body) {
        require!(known.contains(&kind(&body)), "formats: no fixture is like {body}");
    }
    Ok(())
}

#[test]
fn every_stored_item_and_message_opens_with_nothing_lost() {
    for Fixture { pk, sk, body, .. } in items(&[ITEMS, LATER_ITEMS]) {
        match kind_of_item(&pk, &sk)[1] {
            _ if pk.starts_with("pace#") => assert_opens::<pacer::Log>(&body),
            "state" => assert_opens::<TeamState>(&body),
            "pulse" => assert_opens::<Timing>(&body),
            "log" => assert_opens::<store::Entry>(&body),
            "statuses" | "apps" => assert_opens::<store::Tally>(&body),
            "head" => assert_opens::<store::Head>(&body),
            "v" => assert_opens::<Policy>(&body),
            "sync" => assert_opens::<Sync>(&body),
            "upkeep" => assert_opens::<Upkeep>(&body),
            "brake" => assert_opens::<Brake>(&body),
            "keys" => assert_opens::<Keyring>(&body),
            "slow" => assert_opens::<SlowRetries>(&body),
            "undo" => assert_opens::<Undo>(&body),
            "shard" => assert_opens::<store::Names>(&body),
            other => panic!("no type for {other}"),
        }
    }
    assert_eq!(tasan_teams::RECURRING.len(), TIMER_INPUTS.len());
    MESSAGES
        .lines()
        .chain(LATER_MESSAGES.lines())
        .for_each(|line| assert_opens::<Message>(&format::open(line).unwrap()));
}

#[tokio::test(start_paused = true)]
async fn a_stack_carries_on_from_what_format_1_left() {
    let app =
        TestApp::with("2027-03-01T09:01:00Z", |options| (options.halves, options.recurring) = (Halves::Teams, false))
            .await;
    let writes = items(&[ITEMS]).map(|Fixture { pk, sk, ipk, isk, body }| {
        let index = ipk.zip(isk).map(|(pk, sk)| Key::new(pk, sk));
        Write::put(Key::new(pk, sk), &Verbatim { body, index }, Expect::Anything)
    });
    app.platform.table.write_all(writes).await.unwrap();

    let overview = app.get("/v1/teams/status").await.ok();
    let expected = json!({
        "counts": {"blocked": 1, "drifted": 1, "unmanaged": 0}, "policy_version": 1, "brake": {"engaged": true},
        "sync": {"checked": 2}, "subscriptions": [{"resource": "/teams"}],
    });
    assert!(keeps(&expected, &overview), "{overview}");
    assert_eq!(app.get("/v1/teams/changes").await.items().len(), 3);
    let teams = app.get("/v1/teams").await.items();
    assert_eq!((teams.len(), &teams[1]["retrying"]["attempts"]), (2, &json!(1)));

    let ids = app.graph.populate(2, |_| tasan_fake_graph::FakeTeam::named("Project Z"));
    for line in MESSAGES.lines() {
        let message: Message = format::open(line).unwrap();
        let outgoing = Outgoing { body: line.into(), delay: Duration::ZERO, group: None };
        let (queue, outgoing) = match message {
            Message::Delayed { .. } => (Queue::TeamsWake, outgoing),
            _ => (Queue::Teams, outgoing.in_group(message.group())),
        };
        app.queues.send(queue, vec![outgoing]).await.unwrap();
    }
    for input in TIMER_INPUTS {
        assert!(app.fire(Function::TeamsSync, input).await);
    }
    app.advance(Duration::from_secs(60)).await;
    assert_eq!(app.queues.depth(Queue::Teams).await.unwrap(), 0);
    assert!(ids.iter().all(|id| app.graph.team(id).unwrap().apps.len() == 1), "the stored policy is enforced");
}

#[tokio::test(start_paused = true)]
async fn a_team_whose_item_cannot_be_read_fails_alone() {
    let app = TestApp::with(super::START, |options| options.halves = Halves::Teams).await;
    app.allow_leftovers();
    let ids = app.graph.populate(3, |_| Default::default());
    app.advance(Duration::from_secs(10)).await;
    let broken = Verbatim { body: json!("garbage"), index: Some(Key::new("teams#unmanaged", &ids[0])) };
    let put = |id: &str, sk| Write::put(Key::new(format!("team#{id}"), sk), &broken, Expect::Anything);
    app.platform.table.write_all([put(&ids[0], "state")]).await.unwrap();
    assert_eq!(app.get("/v1/teams").await.items().len(), 2);

    app.put("/v1/teams/policy", json!({"rules": [{"name": "all"}]})).await.ok();
    app.advance(Duration::from_secs(10)).await;
    assert_eq!(app.get("/v1/teams?status=compliant").await.items().len(), 2);
}
