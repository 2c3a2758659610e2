//! Many immediate notifications, one API call each, faster than Expo takes them.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::json;
use tasan_local::Options;

use super::burst::percent_of_cap;
use crate::{
    Bench,
    report::{Report, Target, count, percentile},
    rig::{
        expo::{CAP, Expo},
        population,
        site::Site,
    },
};

const CALLERS: usize = 16;

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let pushes = bench.scale(6000, 2000);
    let data = population::copy_of(bench, bench.small_burst()).await?;
    let clock = population::before_due(Duration::from_hours(1));
    let expo = Expo::start(&clock, CAP)?;
    let options = Options { clock: clock.clone(), expo_url: Some(expo.server.url.clone()), ..Options::default() };
    let site = Site::start(data, options).await?;

    let (first_call, started) = (clock.now(), Instant::now());
    let notify = async |number| {
        let path = format!("/v1/users/{}/notifications", population::user(number));
        site.call(Method::POST, &path, json!({"category": "custom", "title": "Your results are in"})).await.map(drop)
    };
    stream::iter(0..pushes).map(Ok).try_for_each_concurrent(CALLERS, notify).await?;
    let accepted = pushes as f64 / started.elapsed().as_secs_f64();
    report.note(&format!("{} single notifications: accepted", count(pushes)), accepted, "/s");
    let lateness = expo.phones.lateness(pushes, first_call).await?;
    report.note("Last push after the first call", percentile(&lateness, 100) / 1000.0, "s");
    report.check("Share of the cap", percent_of_cap(&lateness), "%", Target::AtLeast(95.0));
    report.note("Pushes per request to Expo", pushes as f64 / expo.fake.counts().send_requests as f64, "");
    report.note("Requests refused", expo.percent_refused(), "%");
    Ok(())
}
