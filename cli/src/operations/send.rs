use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;
use tasan_platform::random;
use tasan_reminders::{
    api::DeliveryView,
    domain::{Name, Status, UserId},
};

use super::reasons;
use crate::{
    client::Client,
    terminal::{self, word},
};

const LOOKS: usize = 60;
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The id that the app registered
    user: UserId,
    /// The first line of the push
    #[arg(long, default_value = "Test from tasan")]
    title: String,
    /// The text under it
    #[arg(long)]
    body: Option<String>,
    /// Decides the sound, the queue, and what quiet hours do
    #[arg(long, value_name = "NAME", default_value = "custom")]
    category: Name,
    /// The deep link that a tap opens
    #[arg(long)]
    url: Option<String>,
    /// Send at this RFC 3339 instant [default: now]
    #[arg(long, value_name = "INSTANT")]
    at: Option<Timestamp>,
    /// Running this again with the same key sends nothing
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Return once the push is queued
    #[arg(long)]
    no_wait: bool,
}

pub async fn run(client: &Client, options: Options, json: bool) -> Result<()> {
    let Options { user, title, body, category, url, at, idempotency_key, no_wait } = options;
    let notification = json!({"category": category, "title": title, "body": body, "url": url, "send_at": at});
    let key = idempotency_key.unwrap_or_else(|| random::token(12));
    let request = || {
        let request = client.request(Method::POST, &["v1", "users", user.as_str(), "notifications"]);
        request.header("Idempotency-Key", &key).json(&notification)
    };
    let mut delivery: DeliveryView = client.send_patiently(request).await?;
    for _ in 0..if no_wait || at.is_some() { 0 } else { LOOKS } {
        if delivery.status != Status::Pending || delivery.reason.is_some() {
            break;
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
        delivery = client.get(&["v1", "users", user.as_str(), "deliveries", delivery.id.as_str()], &[]).await?;
    }
    terminal::print(json, &delivery, || format!("{}  {}", delivery.id, reasons::story(&delivery)))?;
    ensure!(matches!(delivery.status, Status::Success | Status::Pending), "its status is {}", word(delivery.status));
    Ok(())
}
