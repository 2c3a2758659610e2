//! `tasan demo`: the product at work, with no account, network or configuration.

mod care;
mod doses;
mod reminders;
mod teams;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tasan_local::Stack;
use tasan_reminders::{api::DeliveryView, domain::Status};
use tokio::{net::TcpListener, task::JoinSet, time::Instant};

use crate::{client::Client, terminal::word};

pub async fn run() -> Result<()> {
    reminders::run().await?;
    println!();
    doses::run().await?;
    println!();
    care::run().await?;
    println!();
    teams::run().await?;
    println!("\nEvery check held. To try it with your own requests, run `tasan dev`.");
    Ok(())
}

/// Serves the stack on loopback until the set is dropped.
async fn serve(stack: &Stack) -> Result<(Client, JoinSet<std::io::Result<()>>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let client = Client::new(format!("http://{}", listener.local_addr()?).parse()?, stack.api_key.as_str().into())?;
    Ok((client, JoinSet::from_iter([axum::serve(listener, stack.router.clone()).into_future()])))
}

/// How long it took.
async fn until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<Duration> {
    let began = Instant::now();
    while !holds().await? {
        ensure!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    Ok(began.elapsed())
}

/// The user's newest delivery, once there are `count` and it is final.
async fn settled(client: &Client, user: &str, count: usize) -> Result<DeliveryView> {
    let all = async || client.list::<DeliveryView>(&["v1", "users", user, "deliveries"], &[]).await;
    let done = async || all().await.map(|all| all.len() == count && all[0].status != Status::Pending);
    until(&format!("{user} has a result"), done).await?;
    all().await?.into_iter().next().context("the delivery is gone")
}

fn outcome(delivery: &DeliveryView) -> String {
    let status = delivery.status.as_str();
    delivery.reason.map_or(status.to_owned(), |reason| format!("{status}: {}", word(reason)))
}
