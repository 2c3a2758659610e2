//! Everyone due in the same minute.

use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;
use tasan_local::Options;
use tasan_platform::{Clock, Queue};
use tasan_reminders::Tick;
use tempfile::TempDir;

use crate::{
    Bench,
    prices::{self, Bill},
    report::{Report, Target, count, percentile},
    rig::{
        PATIENCE,
        bullmq::{BATCHED, PER_PUSH},
        expo::{CAP, Expo},
        phones::{ALERT, Phones},
        population::{self, DUE},
        site::Site,
        wait_until,
    },
};

const BETWEEN_ALERTS: Duration = Duration::from_millis(3100);

/// Starts early enough for the fan-out.
pub(super) fn clock_for(users: usize) -> Result<Clock> {
    Ok(population::before_due(Duration::from_secs(3) + Duration::from_micros(50) * users.try_into()?))
}

/// A stack that has planned and fanned out, and is a moment short of the due time.
pub(super) async fn fanned_out(data: TempDir, options: Options) -> Result<Site> {
    let site = Site::start(data, options).await?;
    site.tick(Tick::Plan).await?;
    site.fan_out(DUE).await?;
    Ok(site)
}

pub(super) async fn about_to_send(bench: &Bench, users: usize, cap: u32) -> Result<(Site, Expo)> {
    let (data, clock) = (population::copy_of(bench, users).await?, clock_for(users)?);
    let expo = Expo::start(&clock, cap)?;
    let (expo_url, receipt_delay) = (Some(expo.server.url.clone()), Duration::from_secs(5));
    let options = Options { clock, expo_url, expo_rate: cap, receipt_delay, ..Options::default() };
    Ok((fanned_out(data, options).await?, expo))
}

/// Sends safety alerts until `enough` other pushes have arrived, and times each from the API call to the provider.
pub(super) async fn check_alerts(
    site: &Site,
    phones: &Phones,
    enough: usize,
    apart: Duration,
    report: &mut Report,
) -> Result<()> {
    let clock = &site.stack.platform.clock;
    clock.sleep_until(DUE + Duration::from_millis(200)).await;
    let mut waits = Vec::new();
    while phones.arrived() < enough {
        ensure!(clock.now() < DUE + PATIENCE, "the burst stopped at {} pushes", phones.arrived());
        let (asked, path) = (clock.now(), format!("/v1/users/{}/notifications", population::user(waits.len())));
        site.call(Method::POST, &path, json!({"category": "safety", "title": ALERT})).await?;
        wait_until("the alert arrives", async || Ok(phones.alerts().len() > waits.len())).await?;
        waits.push(phones.alerts()[waits.len()].duration_since(asked).as_millis_f64());
        clock.sleep(apart).await;
    }
    let measure = format!("Slowest of {} safety alerts during the burst", waits.len());
    report.check(&measure, percentile(&waits, 100), "ms", Target::AtMost(1000.0));
    Ok(())
}

/// Waits for all that the burst has set off, and checks that nobody got a second push.
pub(super) async fn check_cost(site: &Site, phones: &Phones, users: usize, report: &mut Report) -> Result<()> {
    site.drained(&[Queue::Normal, Queue::Receipts]).await?;
    report.check("Pushes that went out twice", (phones.arrived() - users) as f64, "", Target::AtMost(0.0));
    let totals = site.stack.usage.take();
    let bill = Bill::of(&totals)?.per_million(users);
    report.check("Cost of a million reminders in bursts", bill.total(), "$", Target::Under(1.55));
    bill.itemise(report);
    let each = |figure| prices::sum(&totals, "dynamodb:", figure) / users as f64;
    report.note("Read units per reminder", each(|tally| tally.read_units), "");
    report.note("Write units per reminder", each(|tally| tally.write_units), "");
    report.note("Time in the DynamoDB emulator per reminder", 1e6 * each(|tally| tally.seconds), "µs");
    Ok(())
}

/// The cap holds for the second that the last request opens too, so that second is counted.
pub(super) fn percent_of_cap(lateness: &[f64]) -> f64 {
    100.0 * lateness.len() as f64 / (percentile(lateness, 100) / 1000.0 + 1.0) / f64::from(CAP)
}

fn per_second(lateness: &[f64]) -> f64 {
    1000.0 * lateness.len() as f64 / percentile(lateness, 100)
}

pub async fn with_alerts(bench: &Bench, report: &mut Report) -> Result<()> {
    let users = bench.large_burst();
    let (site, expo) = about_to_send(bench, users, CAP).await?;
    check_alerts(&site, &expo.phones, users - 4 * CAP as usize, BETWEEN_ALERTS, report).await?;
    let lateness = expo.phones.lateness(users, DUE).await?;
    let measure = format!("{} due at once: share of the cap", count(users));
    report.check(&measure, percent_of_cap(&lateness), "%", Target::AtLeast(95.0));
    report.check("Requests refused", expo.percent_refused(), "%", Target::Under(2.0));
    report.note("Last push after the due time", percentile(&lateness, 100) / 1000.0, "s");
    check_cost(&site, &expo.phones, users, report).await
}

pub async fn capped(bench: &Bench, report: &mut Report) -> Result<()> {
    let users = bench.small_burst();
    let (site, expo) = about_to_send(bench, users, CAP).await?;
    let own = percent_of_cap(&expo.phones.lateness(users, DUE).await?);
    drop(site);
    report.check(&format!("{} due at once: share of the cap", count(users)), own, "%", Target::AtLeast(90.0));
    let (mut shares, mut refusals) = (vec![("tasan", own)], vec![("tasan", expo.percent_refused())]);
    for peer in [PER_PUSH, BATCHED] {
        let (lateness, expo) = peer.burst(bench, users, CAP).await?;
        shares.push((peer.name, percent_of_cap(&lateness)));
        refusals.push((peer.name, expo.percent_refused()));
    }
    report.compare("Share of Expo's cap (more is better)", "%", &shares);
    refusals.iter().for_each(|(who, refused)| report.note(&format!("Requests refused: {who}"), *refused, "%"));
    Ok(())
}

pub async fn uncapped(bench: &Bench, report: &mut Report) -> Result<()> {
    let users = bench.large_burst();
    let (site, expo) = about_to_send(bench, users, 0).await?;
    let mut rates = vec![("tasan", per_second(&expo.phones.lateness(users, DUE).await?))];
    let in_table = prices::sum(&site.stack.usage.take(), "dynamodb:", |tally| tally.seconds);
    report.note("Time in the DynamoDB emulator per push", 1e6 * in_table / users as f64, "µs");
    drop(site);
    for peer in [PER_PUSH, BATCHED] {
        rates.push((peer.name, per_second(&peer.burst(bench, users, 0).await?.0)));
    }
    report.compare("Pushes a second with no cap (more is better)", "/s", &rates);
    report.check("Against BullMQ with a job per push", rates[0].1 / rates[1].1, "×", Target::AtLeast(2.0));
    report.note("Against BullMQ with jobs of 100", rates[0].1 / rates[2].1, "×");
    Ok(())
}
