//! The third act: a caregiver hears of an unanswered dose, the next dose follows the last, and a recall reaches both.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tasan_local::{Halves, Options, Stack};
use tasan_platform::{Clock, http::Listing};
use tasan_reminders::{
    api::{DeliveryView, Upcoming},
    domain::Status,
};

use super::{serve, settled, until};
use crate::client::Client;

const PATIENT: &str = "ada";
const CAREGIVER: &str = "bea";

fn token(user: &str) -> String {
    format!("ExponentPushToken[{user}]")
}

/// The clock cannot jump, so the demo starts the stack again on the same data.
async fn stack_at(time: &str, data: &Path) -> Result<Stack> {
    let clock = Clock::starting_at(format!("2027-03-16T{time}Z").parse()?);
    let options = Options { clock, halves: Halves::Reminders, data: Some(data.into()), ..Options::default() };
    let stack = Stack::start(options).await?;
    stack.reminders.catch_up().await?;
    Ok(stack)
}

pub async fn run() -> Result<()> {
    let data = tempfile::tempdir()?;
    println!("Care: a caregiver is told, and the next dose follows the last\n");
    let dose = leave_a_dose_unanswered(stack_at("07:59:56", data.path()).await?).await?;

    let stack = stack_at("08:59:58", data.path()).await?;
    let (client, _server) = serve(&stack).await?;
    tell_the_caregiver(&stack, &client).await?;
    take_it_late(&client, &dose).await?;
    recall(&stack, &client).await
}

async fn leave_a_dose_unanswered(stack: Stack) -> Result<DeliveryView> {
    let (client, _server) = serve(&stack).await?;
    for user in [PATIENT, CAREGIVER] {
        let phone = json!({"token": token(user), "time_zone": "UTC"});
        client.put::<Value>(&["v1", "users", user, "devices", &format!("the-phone-of-{user}")], &phone).await?;
    }
    let reminder = json!({
        "category": "medication", "title": "Your painkiller",
        "schedule": {"after_done_minutes": 240, "first_at": "2027-03-16T08:00:00Z"},
        "escalate": {"after_minutes": 60, "to": [CAREGIVER], "title": "Ada has not taken her pill"},
    });
    client.put::<Value>(&["v1", "users", PATIENT, "reminders", "pill"], &reminder).await?;
    let dose = settled(&client, PATIENT, 1).await?;
    ensure!(dose.status == Status::Success, "{PATIENT} was not reminded");
    println!(
        "1. {PATIENT} takes a pill four hours after the last. The push comes at 08:00, and she does not answer.\n"
    );
    Ok(dose)
}

async fn tell_the_caregiver(stack: &Stack, client: &Client) -> Result<()> {
    settled(client, CAREGIVER, 1).await?;
    let pushes = stack.expo.pushes_to(&token(CAREGIVER));
    let [push] = &pushes[..] else { anyhow::bail!("{CAREGIVER} got {} pushes", pushes.len()) };
    println!("2. The demo's clock moves on. At {}, {CAREGIVER} gets \"{}\".\n", clock_time(push.at), push.title);
    Ok(())
}

async fn take_it_late(client: &Client, dose: &DeliveryView) -> Result<()> {
    let next = async || {
        let page: Listing<Upcoming> = client.get(&["v1", "users", PATIENT, "upcoming"], &[("limit", "1")]).await?;
        page.items.first().map(|next| clock_time(next.at)).context("no dose is coming")
    };
    let before = next().await?;
    let done = ["v1", "users", PATIENT, "deliveries", dose.id.as_str(), "done"];
    client.send::<Value>(client.request(Method::POST, &done)).await?;
    let after = next().await?;
    ensure!(before == "12:00" && after.starts_with("13:"), "the next dose moved from {before} to {after}");
    println!("3. {PATIENT} takes it now, so her next dose moves from {before} to {after}.\n");
    Ok(())
}

async fn recall(stack: &Stack, client: &Client) -> Result<()> {
    const TITLE: &str = "Lot 77 is recalled";
    let broadcast = json!({"audience": {"all": true}, "category": "safety", "title": TITLE});
    client.post::<Value>(&["v1", "broadcasts"], &broadcast).await?;
    let count = |user: &str| stack.expo.pushes_to(&token(user)).iter().filter(|push| push.title == TITLE).count();
    until("the recall has reached both", async || Ok(count(PATIENT) > 0 && count(CAREGIVER) > 0)).await?;
    ensure!([count(PATIENT), count(CAREGIVER)] == [1, 1], "someone got the recall twice");
    println!("4. A broadcast to everyone, \"{TITLE}\", reaches each of them once.");
    Ok(())
}

fn clock_time(instant: Timestamp) -> String {
    instant.strftime("%H:%M").to_string()
}
