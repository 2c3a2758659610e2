//! What ten million users rest on, shown with a few hundred: no partition takes all the writes, and a fan-out of any
//! size finishes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures::future::join;
use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_local::{Call, Function, Halves, Hook, Invocation, Outside, Reply};
use tasan_platform::format;
use tasan_reminders::{RECURRING, Tick, domain::UserId, queue::Message};
use tasan_tests::{TestApp, template};

use super::scene::utc;
use crate::frame::{CrashAt, all_items, app};

/// The jobs that a fan-out queues at a time: a hundredth of the default.
const SLICE: usize = 40;

async fn import(app: &TestApp, users: impl Iterator<Item = usize>, zones: &[&str]) {
    let row = |number: usize| {
        let (zone, token) = (zones[number % zones.len()], format!("ExponentPushToken[{number}]"));
        let device = json!({"id": format!("installation-of-{number}"), "token": token, "time_zone": zone});
        let reminder = json!({"id": "lunch", "category": "meal", "title": "Lunch", "schedule": {"times": ["09:00"]}});
        json!({"user": format!("u{number}"), "device": device, "reminder": reminder})
    };
    assert_eq!(app.post("/v1/import", json!({"rows": Vec::from_iter(users.map(row))})).await.ok()["errors"], json!([]));
}

/// Users in three zones who are all due at 09:00 UTC. Nothing is planned unless `recurring`.
async fn crowd(users: usize, recurring: bool) -> TestApp {
    let app = app(0, &utc("07:30:00").to_string(), |options| {
        (options.halves, options.jobs_per_slice, options.recurring) = (Halves::Reminders, SLICE, recurring);
    })
    .await;
    import(&app, 0..users, &["UTC", "Europe/London", "Atlantic/Reykjavik"]).await;
    app
}

async fn fan_out(app: &TestApp, minute: Timestamp) -> bool {
    app.fire(Function::Schedule, &format::seal(&Tick::FanOut { minute })).await
}

/// How many entries have been queued for this minute, and for how many users.
fn queued(app: &TestApp, minute: Timestamp) -> (usize, usize) {
    let entries = app.queues.sent().into_iter().flat_map(|queued| match format::open(&queued.message.body) {
        Ok(Message::Page(page)) => page.jobs,
        _ => Vec::new(),
    });
    let users: Vec<_> = entries.filter(|entry| entry.due == minute).map(|entry| entry.user).collect();
    (users.len(), BTreeSet::from_iter(&users).len())
}

fn key_of(user: &Value) -> String {
    user.as_str().unwrap().parse::<UserId>().unwrap().key().to_string()
}

/// The most times that one value occurs.
fn busiest<'a>(values: impl IntoIterator<Item = &'a String>) -> usize {
    let mut counts = BTreeMap::<_, usize>::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_values().max().unwrap()
}

fn text(item: &Value, name: &str) -> String {
    item[name]["S"].as_str().unwrap_or_default().to_owned()
}

/// The ids on one page of users, and its `next`.
async fn page(app: &TestApp, limit: usize, cursor: &str) -> (Vec<String>, Option<String>) {
    let page = app.get(&format!("/v1/users?limit={limit}&cursor={cursor}")).await.ok();
    let ids = page["items"].as_array().unwrap().iter().map(|user| user["id"].as_str().unwrap().to_owned());
    (ids.collect(), page["next"].as_str().map(str::to_owned))
}

#[tokio::test(start_paused = true)]
async fn pages_of_users_are_full_and_miss_no_one_while_others_come_and_go() {
    let app = crowd(0, false).await;
    // Most of them fall in one shard, so that a page takes several rounds.
    let in_shard_0 =
        |number: &usize| key_of(&json!(format!("u{number}"))).bytes().map(usize::from).sum::<usize>() % 16 == 0;
    import(&app, (0..40).chain((1000..).filter(in_shard_0).take(80)), &["UTC"]).await;
    let (everyone, next) = page(&app, 120, "").await;
    assert_eq!((BTreeSet::from_iter(&everyone).len(), next), (120, None));

    let (mut seen, mut cursor) = (Vec::new(), String::new());
    for newcomer in 100.. {
        let (ids, next) = page(&app, 25, &cursor).await;
        seen.extend(ids.clone());
        let Some(next) = next else { break };
        assert_eq!(ids.len(), 25);
        app.delete(&format!("/v1/users/{}", ids[24])).await.ok();
        import(&app, newcomer..newcomer + 1, &["UTC"]).await;
        cursor = next;
    }
    seen.retain(|id| everyone.contains(id));
    assert_eq!(seen, everyone);

    let (everyone, _) = page(&app, 1000, "").await;
    for position in ["\0", "#", "M", "users#3", "user#", "ä b", "\u{10ffff}", "\u{10ffff}\u{10ffff}"] {
        let (ids, _) = page(&app, 1000, &BASE64_URL_SAFE_NO_PAD.encode(position)).await;
        assert!(everyone.ends_with(&ids), "a forged cursor is only a place in the list: {position:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_of_users_reads_little_more_than_their_documents() {
    let app = crowd(600, false).await;
    app.usage.take();
    assert_eq!(page(&app, 300, "").await.0.len(), 300);
    let queries = app.usage.take()["dynamodb:Query"];
    assert!(queries.requests <= 16 && queries.read_units <= 16.0, "{queries:?}");
}

/// DynamoDB splits a busy partition by sort key, unless the table has a local index or the sort keys come in order.
#[tokio::test(start_paused = true)]
async fn even_an_import_in_the_order_of_an_export_spreads_its_writes() {
    assert!(template::properties("Table")["LocalSecondaryIndexes"].is_null());
    let app = crowd(0, false).await;
    import(&app, 0..200, &["UTC"]).await;
    let settings = app.post("/v1/export", json!({})).await.ok();
    let rows = app.post(&format!("/v1/export?cursor={}", settings["next"].as_str().unwrap()), json!({})).await.items();
    let exported: Vec<_> =
        rows.iter().filter(|row| row["settings"].is_object()).map(|row| key_of(&row["user"])).collect();
    assert_eq!(exported.len(), 200);

    let items = all_items(&app).await;
    let of_kind = |kind| items.iter().filter(move |item| text(item, "pk").starts_with(kind));
    let roll: BTreeMap<_, _> =
        of_kind("users").map(|item| (String::from_iter(text(item, "sk").chars().rev()), text(item, "pk"))).collect();
    let mut hints: Vec<_> = of_kind("clock").map(|item| text(item, "sk")).collect();
    hints.sort();
    for stretch in exported.chunks(40) {
        assert!(busiest(stretch.iter().map(|user| &roll[user])) <= 10);
        let in_lower_half = stretch.iter().filter(|user| hints[..100].contains(user)).count();
        assert!((10..=30).contains(&in_lower_half), "{in_lower_half} of 40");
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_is_not_sent_spreads_over_the_index_in_the_order_of_its_fan_out() {
    let app = crowd(0, true).await;
    import(&app, 0..400, &["UTC"]).await;
    app.put("/v1/sending", json!({"mode": "shadow"})).await.ok();
    app.platform.clock.sleep_until(utc("09:01:00")).await;
    let items = all_items(&app).await;
    let indexed = items.iter().filter(|item| item["ipk"].is_object() && !text(item, "ipk").starts_with("ids#"));
    let shards: Vec<_> =
        BTreeMap::from_iter(indexed.map(|item| (text(item, "pk"), text(item, "ipk")))).into_values().collect();
    assert_eq!(shards.len(), 400);
    // With millions of users, all that are handled within a second have keys that begin alike.
    let repeats = shards.windows(2).filter(|pair| pair[0] == pair[1]).count();
    assert!(repeats < 140 && busiest(&shards) < 140, "{repeats} of 400 follow one in the same shard");
}

#[tokio::test(start_paused = true)]
async fn a_campaign_marks_and_plans_its_minute_once() {
    let app = crowd(5, false).await;
    let mut revisions = BTreeSet::new();
    app.usage.take();
    for number in 0..5 {
        let notification = json!({"category": "custom", "title": "News", "send_at": utc("08:00:00")});
        app.post(&format!("/v1/users/u{number}/notifications"), notification).await.ok();
        let items = all_items(&app).await;
        revisions.extend(items.iter().filter(|item| text(item, "pk") == "wake-minutes").map(|item| text(item, "rev")));
    }
    assert_eq!((revisions.len(), app.usage.take()["scheduler:CreateSchedule"].requests), (1, 1));
    app.platform.clock.sleep_until(utc("08:01:00")).await;
    assert_eq!(app.expo.pushes().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_small_fan_out_makes_one_query_for_each_zone_and_one_write() {
    let app = crowd(SLICE - 1, false).await;
    app.stop(&[Function::Dispatch]);
    app.usage.take();
    assert!(fan_out(&app, utc("09:00:00")).await);
    let usage = app.usage.take();
    let calls = usage.iter().filter_map(|(name, tally)| Some((name.strip_prefix("dynamodb:")?, tally.requests)));
    // Beside the three zones: the mark, the settings, the directory and the instant hints.
    assert_eq!(Vec::from_iter(calls), [("GetItem", 2), ("PutItem", 1), ("Query", 5)]);
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_call_of_a_fan_out_repeats_one_slice_at_most() {
    let app = crowd(90, false).await;
    app.stop(&[Function::Dispatch]);
    let mut repeated = BTreeSet::new();
    // A day for each point, going back into the winter, when the three zones agree.
    for (day, crash) in (0..).zip(CrashAt::every_point()) {
        let minute = utc("09:00:00") - Duration::from_hours(24 * day);
        app.set_hook(Some(crash.clone()));
        assert_ne!(fan_out(&app, minute).await, crash.struck());
        app.set_hook(None);
        assert!(fan_out(&app, minute).await);
        let (entries, users) = queued(&app, minute);
        assert_eq!(users, 90, "{crash:?}");
        repeated.insert(entries - users);
        if !crash.struck() {
            break;
        }
    }
    assert_eq!(repeated, [0, 90 % SLICE, SLICE].into());
}

#[tokio::test(start_paused = true)]
async fn of_two_fan_outs_of_one_minute_one_gives_way_after_a_slice() {
    let (app, minute) = (crowd(130, false).await, utc("09:00:00"));
    app.stop(&[Function::Dispatch]);
    assert_eq!(join(fan_out(&app, minute), fan_out(&app, minute)).await, (true, true));
    assert_eq!(queued(&app, minute), (130 + SLICE, 130));
}

/// Makes each slice take this long to queue, and can kill a fan-out when it has noted its place.
struct SlowQueue {
    delay: Duration,
    kills: bool,
}

#[async_trait::async_trait]
impl Hook for SlowQueue {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        let is_slice = matches!(&call, Call::Queue { messages, .. } if messages[0].body.contains("jobs"));
        if invocation.function == Function::Schedule && is_slice {
            tokio::time::sleep(self.delay).await;
        }
        let notes = matches!(&call, Call::Table { body, .. } if String::from_utf8_lossy(body).contains("reached"));
        let reply = outside.perform(call).await;
        if self.kills && notes && reply.as_ref().is_ok_and(|reply| reply.status().is_success()) {
            return invocation.crash().await;
        }
        reply
    }
}

#[tokio::test(start_paused = true)]
async fn a_fan_out_that_outlasts_any_invocation_reminds_everyone_once() {
    let app = crowd(130, true).await;
    app.set_hook(Some(Arc::new(SlowQueue { delay: Function::Schedule.timeout() * 2 / 5, kills: false })));
    app.platform.clock.sleep_until(utc("09:45:00")).await;
    let tokens: Vec<_> = app.expo.pushes().into_iter().map(|push| push.token).collect();
    assert_eq!((tokens.len(), busiest(&tokens)), (130, 1));
}

#[tokio::test(start_paused = true)]
async fn a_sweep_that_gave_way_comes_back_if_the_other_fan_out_dies() {
    let (app, minute) = (crowd(90, false).await, utc("09:00:00"));
    app.stop(&[Function::Dispatch]);
    app.platform.clock.sleep_until(utc("09:03:00")).await;
    app.set_hook(Some(Arc::new(SlowQueue { delay: Duration::from_secs(2), kills: true })));
    let sweep = async || {
        app.advance(Duration::from_secs(1)).await;
        app.fire(Function::Schedule, RECURRING[1].input).await
    };
    assert_eq!(join(fan_out(&app, minute), sweep()).await, (false, true));
    app.set_hook(None);
    assert!(sweep().await);
    assert_eq!(queued(&app, minute), (90 + SLICE, 90));
}
