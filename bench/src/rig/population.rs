//! Users, seeded through `POST /v1/import`. Each has one phone and a reminder at 09:00 UTC.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};
use tasan_local::Options;
use tasan_platform::Clock;
use tasan_push::Provider;

use super::site::{Site, scratch};
use crate::Bench;

pub const ZONE: &str = "Atlantic/Reykjavik";
pub const APP: &str = "com.example.app";
pub const TITLE: &str = "Time for breakfast";
pub const BODY: &str = "Log what you ate, and how you feel this morning.";
/// The reminders' first occurrence: 2025-03-03T09:00Z.
pub const DUE: Timestamp = Timestamp::constant(1_740_992_400, 0);
pub const DAY: SignedDuration = SignedDuration::from_hours(24);
pub const MOST_REMINDERS: usize = tasan_reminders::domain::MAX_REMINDERS;
/// The largest rows must fit the limit on a request's bytes.
const ROWS_PER_REQUEST: usize = 600;

pub fn before_due(lead: Duration) -> Clock {
    Clock::starting_at(DUE - lead)
}

pub fn user(number: usize) -> String {
    format!("user-{number}")
}

pub fn device(number: usize) -> String {
    format!("device-{number:016}")
}

pub fn token(number: usize) -> String {
    format!("ExponentPushToken[{number:022}]")
}

/// As long as the provider's real ones.
pub fn token_of(provider: Provider, number: usize) -> String {
    match provider {
        Provider::Expo => token(number),
        Provider::Apns => format!("{number:064x}"),
        Provider::Fcm => format!("{number:022}:APA91b{}", "x".repeat(113)),
    }
}

pub fn reminder(time: &str) -> Value {
    json!({"category": "meal", "title": TITLE, "body": BODY, "url": "app://meals/new", "schedule": {"times": [time]}})
}

pub fn time_of_day(minute: usize) -> String {
    format!("{:02}:{:02}", minute / 60 % 24, minute % 60)
}

pub fn row(number: usize, time: &str) -> Value {
    let mut reminder = reminder(time);
    reminder["id"] = "breakfast".into();
    let device = json!({"id": device(number), "token": token(number), "platform": "ios", "time_zone": ZONE});
    json!({"user": user(number), "device": device, "reminder": reminder})
}

/// Every second phone is on APNs, and the others are on FCM.
fn direct_row(number: usize) -> Value {
    let (mut row, provider) = (row(number, "09:00"), [Provider::Apns, Provider::Fcm][number % 2]);
    let device = &mut row["device"];
    (device["provider"], device["token"]) = (json!(provider), token_of(provider, number).into());
    match provider {
        Provider::Apns => device["app"] = APP.into(),
        _ => device["platform"] = "android".into(),
    }
    row
}

/// A user at both limits: the most reminders, and nearly the most bytes. One is due at 09:00.
pub fn rows_at_the_limits(number: usize) -> impl Iterator<Item = Value> {
    let more = (1..MOST_REMINDERS).map(move |index| {
        let mut reminder = reminder(&time_of_day(600 + 3 * index));
        reminder["id"] = format!("extra-{index}").into();
        reminder["body"] = BODY.repeat(19).into();
        json!({"user": user(number), "reminder": reminder})
    });
    [row(number, "09:00")].into_iter().chain(more)
}

pub async fn import(site: &Site, mut rows: impl Iterator<Item = Value>) -> Result<()> {
    let next_request = || Some(Vec::from_iter(rows.by_ref().take(ROWS_PER_REQUEST))).filter(|rows| !rows.is_empty());
    let post = async |rows| {
        let reply = site.call(Method::POST, "/v1/import", json!({ "rows": rows })).await?;
        ensure!(reply["errors"] == json!([]), "the import refused a row: {}", reply["errors"][0]);
        Ok(())
    };
    stream::iter(std::iter::from_fn(next_request)).map(Ok).try_for_each_concurrent(2, post).await
}

/// The data directory of a stack that took in these rows three hours before [`DUE`]. It is made once.
async fn seeded(bench: &Bench, name: String, rows: impl Iterator<Item = Value>) -> Result<PathBuf> {
    let path = bench.work.join(&name);
    if !path.exists() {
        eprintln!("seeding {name}");
        let draft = scratch(bench, None)?;
        let clock = before_due(Duration::from_hours(3));
        let site = Site::open(None, Options { clock, data: Some(draft.path().into()), ..Options::default() }).await?;
        import(&site, rows).await?;
        // Copied while the stack is open and at rest, since closing it would go on in the background.
        fs::rename(scratch(bench, Some(draft.path()))?.keep(), &path)?;
    }
    Ok(path)
}

pub async fn of(bench: &Bench, users: usize) -> Result<PathBuf> {
    seeded(bench, format!("users-{users}"), (0..users).map(|number| row(number, "09:00"))).await
}

pub async fn direct(bench: &Bench, users: usize) -> Result<PathBuf> {
    seeded(bench, format!("users-{users}-direct"), (0..users).map(direct_row)).await
}

pub async fn without_phones(bench: &Bench, users: usize) -> Result<PathBuf> {
    let row = |number| json!({"user": user(number), "settings": {"time_zone": ZONE}, "reminder": row(number, "09:00")["reminder"]});
    seeded(bench, format!("users-{users}-without-phones"), (0..users).map(row)).await
}

pub async fn at_the_limits(bench: &Bench, users: usize) -> Result<PathBuf> {
    seeded(bench, format!("users-{users}-at-the-limits"), (0..users).flat_map(rows_at_the_limits)).await
}

pub async fn copy_of(bench: &Bench, users: usize) -> Result<tempfile::TempDir> {
    scratch(bench, Some(&of(bench, users).await?))
}
