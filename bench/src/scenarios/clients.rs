//! The APNs and FCM clients alone, beside Node's. All build and send the same pushes, in the same batches.

use std::{ops::Range, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};
use tasan_platform::Clock;
use tasan_push::{Address, Outcome, Provider, Push, Token, Urls};
use tokio::process::Command;

use crate::{
    Bench,
    report::{Report, Target},
    rig::{
        direct::{Direct, Service},
        on_own_thread,
        population::{APP, BODY, TITLE, token_of},
        process::cpu_of_this_thread,
    },
};

/// As in `peers/src/direct.ts`.
const BATCH: usize = 500;
const BATCHES_AT_ONCE: usize = 2;

#[derive(Clone, Copy)]
struct Work {
    warm_up: usize,
    pushes: usize,
}

fn push(provider: Provider, number: usize) -> Result<Push> {
    let data = [("url", "app://meals/new".into()), ("delivery", format!("delivery-{number}"))];
    let (token, app) = (Token::parse(provider, &token_of(provider, number))?, Some(APP.into()));
    Ok(Push {
        to: Address { provider, token, app, environment: <_>::default(), layout: <_>::default() },
        title: TITLE.into(),
        body: BODY.into(),
        data: Map::from_iter(data.map(|(key, text)| (key.into(), Value::String(text)))),
        ttl: 3600,
        sound: Some("default".into()),
        channel_id: Some("meal".into()),
        category_id: Some("tasan_reminder".into()),
        collapse_id: format!("{number:c>20}"),
        time_sensitive: false,
    })
}

/// The connections run on the one thread too, as they do in `dispatch`.
async fn cpu_of_tasan(direct: &Direct, provider: Provider, service: &Service, work: Work) -> Result<Duration> {
    let url = &service.url;
    let urls = Urls { expo: url.clone(), apns: Some(url.clone()), fcm: Some(url.clone()) };
    let channel = tasan_push::channel(provider, &urls, direct.transport(), Clock::system());
    let secret = service.secret.as_str().into();
    on_own_thread(false, async move || {
        let send = async |numbers: Range<usize>| {
            let pushes = numbers.map(|number| push(provider, number)).collect::<Result<Vec<_>>>()?;
            let to = Vec::from_iter(pushes.iter().map(|push| &push.to));
            ensure!(channel.connect(Some(&secret), &to).await.is_ok(), "cannot connect");
            let outcomes = channel.send(&Vec::from_iter(&pushes)).await;
            ensure!(outcomes.iter().all(|outcome| *outcome == Outcome::Accepted(None)), "a push was refused");
            Ok(())
        };
        let send_all = |count: usize| {
            let batches = (0..count).step_by(BATCH).map(move |first| first..count.min(first + BATCH));
            stream::iter(batches).map(Ok).try_for_each_concurrent(BATCHES_AT_ONCE, &send)
        };
        send_all(work.warm_up).await?;
        let before = cpu_of_this_thread()?;
        send_all(work.pushes).await?;
        Ok(cpu_of_this_thread()? - before)
    })
    .await
}

async fn cpu_of_peer(bench: &Bench, direct: &Direct, script: &str, service: &Service, work: Work) -> Result<Duration> {
    let mut command = Command::new("node");
    command.arg(bench.peer(script)?).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("PROVIDER_URL", &service.url).env("PROVIDER_SECRET", &service.secret);
    command.env("WARM_UP_PUSHES", work.warm_up.to_string()).env("PUSHES", work.pushes.to_string());
    let output = command.env("NODE_EXTRA_CA_CERTS", direct.trusted.path()).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "{script} failed: {}", String::from_utf8_lossy(&output.stderr));
    let result: Value = serde_json::from_slice(&output.stdout)?;
    ensure!(result["refusals"] == json!([]), "{script} had a push refused: {}", result["refusals"][0]);
    Ok(Duration::from_secs_f64(result["cpu_seconds"].as_f64().context("the peer gave no CPU time")?))
}

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let work = Work { warm_up: bench.scale(5000, 1000), pushes: bench.scale(40_000, 4000) };
    let direct = Direct::start(bench, &Clock::system()).await?;
    for (provider, service, peer, script) in [
        (Provider::Apns, &direct.apns, "@parse/node-apn", "apns.js"),
        (Provider::Fcm, &direct.fcm, "firebase-admin", "fcm.js"),
    ] {
        let own = cpu_of_tasan(&direct, provider, service, work).await?;
        let node = cpu_of_peer(bench, &direct, script, service, work).await?;
        let (delivered, sent) = (service.fake.counts().delivered as usize, 2 * (work.warm_up + work.pushes));
        ensure!(delivered == sent, "{delivered} of {sent} pushes arrived");
        let [own, node] = [own, node].map(|cpu| work.pushes as f64 / cpu.as_secs_f64());
        let title = format!("{} pushes per second of CPU (more is better)", provider.title());
        report.compare(&title, "", &[("tasan", own), (peer, node)]);
        report.check(&format!("Against {peer}"), own / node, "×", Target::AtLeast(3.0));
    }
    Ok(())
}
