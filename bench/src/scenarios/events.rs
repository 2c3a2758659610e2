//! A burst of reminders for users without a phone, each of which raises one event for an endpoint that takes 50 ms.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{Json, Router, http::HeaderMap};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tasan_local::{Function, Options};
use tasan_platform::{Clock, Queue, lock};

use crate::{
    Bench,
    report::{Report, Target, count, percentile},
    rig::{
        Server,
        population::{self, DUE},
        site::{Site, scratch},
    },
};

const LATENCY: Duration = Duration::from_millis(50);

/// By `webhook-id`: when each event happened, and when each request for it came.
type Arrivals = Arc<Mutex<HashMap<String, (Timestamp, Vec<Timestamp>)>>>;

fn endpoint(clock: Clock, arrivals: Arrivals) -> Router {
    Router::new().fallback(async move |headers: HeaderMap, Json(event): Json<Value>| {
        let id = headers.get("webhook-id").and_then(|id| id.to_str().ok());
        if let Some((id, happened)) = id.zip(event["timestamp"].as_str().and_then(|at| at.parse().ok())) {
            lock(&arrivals).entry(id.into()).or_insert((happened, Vec::new())).1.push(clock.now());
        }
        clock.sleep(LATENCY).await;
    })
}

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let users = bench.small_burst();
    let data = scratch(bench, Some(&population::without_phones(bench, users).await?))?;
    let (clock, arrivals) = (population::before_due(Duration::from_secs(10)), Arrivals::default());
    let server = Server::apart(endpoint(clock.clone(), arrivals.clone()))?;
    let site = Site::open(Some(data), Options { clock, ..Options::default() }).await?;
    site.call(Method::PUT, "/v1/endpoints/backend", json!({"url": server.url, "events": ["delivery.*"]})).await?;
    site.fan_out(DUE).await?;
    site.stack.resume(&[Function::Dispatch, Function::Events]);
    // The last queue holds the messages that guard against a crash, which must send nothing again.
    for queue in [Queue::Normal, Queue::Events, Queue::EventsSlow] {
        site.drained(&[queue]).await?;
    }

    let arrivals = std::mem::take(&mut *lock(&arrivals));
    let last = arrivals.values().map(|(_, came)| came[0]).max().context("no event arrived")?;
    let rate = arrivals.len() as f64 / last.duration_since(DUE).as_secs_f64();
    report.check(&format!("{} events, stored and sent", count(users)), rate, "/s", Target::AtLeast(1000.0));
    report.check("Events lost", users as f64 - arrivals.len() as f64, "", Target::AtMost(0.0));
    report.note("Events sent again", arrivals.values().map(|(_, came)| came.len() - 1).sum::<usize>() as f64, "");
    let waits = arrivals.values().map(|(happened, came)| came[0].duration_since(*happened).as_secs_f64() * 1000.0);
    let wait = percentile(&Vec::from_iter(waits), 99);
    report.check("From the change to the endpoint, 99th percentile", wait, "ms", Target::Under(2000.0));
    Ok(())
}
