use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tasan_platform::random;
use tasan_reminders::{
    api::BroadcastView,
    domain::{DeliveryId, Name},
};

use crate::{
    client::Client,
    terminal::{self, agrees, counted, plain, time, word},
};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Options {
    /// Send to every user
    #[arg(long, group = "what", requires = "title")]
    all: bool,
    /// Send to the users with this tag
    #[arg(long, group = "what", requires = "title")]
    tag: Option<Name>,
    /// Show the broadcasts and their progress
    #[arg(long, group = "what", conflicts_with = "title")]
    list: bool,
    /// Stop this broadcast
    #[arg(long, group = "what", value_name = "ID", conflicts_with = "title")]
    cancel: Option<DeliveryId>,
    /// The first line of the push
    #[arg(long)]
    title: Option<String>,
    /// The text under it
    #[arg(long)]
    body: Option<String>,
    /// Decides the sound, what quiet hours do, and whether it can be muted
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
    /// Count the audience, and send nothing
    #[arg(long, conflicts_with_all = ["list", "cancel"])]
    dry_run: bool,
    /// Do not ask before sending
    #[arg(long)]
    yes: bool,
}

const PATH: [&str; 2] = ["v1", "broadcasts"];

pub async fn run(client: &Client, options: Options, json: bool) -> Result<()> {
    if options.list {
        let broadcasts: Vec<BroadcastView> = client.list(&PATH, &[]).await?;
        return terminal::print(json, &broadcasts, || table(&broadcasts));
    }
    if let Some(id) = &options.cancel {
        let cancelled: [BroadcastView; 1] =
            [client.post(&["v1", "broadcasts", id.as_str(), "cancel"], &json!({})).await?];
        return terminal::print(json, &cancelled[0], || table(&cancelled));
    }

    let Options { all, tag, title, body, category, url, at, .. } = &options;
    let audience = if *all { json!({"all": true}) } else { json!({"tag": tag}) };
    let request = |dry_run: bool| {
        json!({"audience": audience, "category": category, "title": title, "body": body, "url": url, "send_at": at,
               "dry_run": dry_run})
    };
    let count: Value = client.post(&PATH, &request(true)).await?;
    let users = counted(count["recipients"].as_u64().unwrap_or_default() as usize, "user");
    let summary = format!("\"{}\" would go to {users}.", plain(title.as_deref().unwrap_or_default()));
    if options.dry_run {
        return terminal::print(json, &count, || summary);
    }
    eprintln!("{summary}");
    if !options.yes {
        let is_agreed = agrees("Send it?")?.context("there is no terminal to ask on; give --yes to send it")?;
        ensure!(is_agreed, "nothing was sent");
    }
    let key = options.idempotency_key.clone().unwrap_or_else(|| random::token(12));
    let send = || client.request(Method::POST, &PATH).header("Idempotency-Key", &key).json(&request(false));
    let sent: BroadcastView = client.send_patiently(send).await?;
    terminal::print(json, &sent, || {
        format!("{} is {}. `tasan broadcast --list` shows its progress.", sent.id, word(sent.state))
    })
}

fn table(broadcasts: &[BroadcastView]) -> String {
    let rows = broadcasts.iter().map(|it| {
        let counts =
            it.counts.iter().filter(|(_, count)| **count > 0).map(|(status, count)| format!("{count} {status}"));
        let audience = it.audience.tag.as_ref().map_or("everyone".into(), |tag| format!("tag {tag}"));
        let text = it.title.clone().or(it.body.clone()).unwrap_or_else(|| word(&it.template));
        [it.id.to_string(), time(it.send_at), audience, text, word(it.state), Vec::from_iter(counts).join(", ")]
    });
    terminal::table(["Id", "Send at", "To", "Text", "State", "Deliveries"], rows)
}
