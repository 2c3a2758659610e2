//! The first act: one instant in five zones, a schedule that fires twice, a last-second opt-out and a dead token.
//!
//! Every result printed is read back through the API or from the fake Expo.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::join;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tasan_fake_expo::{Behaviour, Push};
use tasan_local::{Function, Halves, Options, Queued, Stack};
use tasan_platform::{Clock, format};
use tasan_reminders::{
    Tick,
    api::DeviceView,
    domain::{Inactive, Reason, Status},
    queue::Message,
};

use super::{outcome, serve, settled, until};
use crate::client::Client;

/// The night on which New York's clocks jump from 02:00 to 03:00.
const DUE: &str = "2027-03-14T07:30:00Z";
const HEAD_START: Duration = Duration::from_secs(4);

struct Person {
    id: &'static str,
    zone: &'static str,
    time: &'static str,
    category: &'static str,
    title: &'static str,
}

const ON_TIME: [Person; 3] = [
    Person { id: "helsinki", zone: "Europe/Helsinki", time: "09:30", category: "meal", title: "Breakfast" },
    Person { id: "kathmandu", zone: "Asia/Kathmandu", time: "13:15", category: "hydration", title: "A glass of water" },
    Person { id: "new-york", zone: "America/New_York", time: "02:30", category: "medication", title: "Night dose" },
];
const OPTS_OUT: Person =
    Person { id: "tokyo", zone: "Asia/Tokyo", time: "16:30", category: "mood", title: "How are you?" };
const UNINSTALLED: Person =
    Person { id: "sydney", zone: "Australia/Sydney", time: "18:30", category: "activity", title: "Evening walk" };

impl Person {
    fn token(&self) -> String {
        format!("ExponentPushToken[{}]", self.id)
    }
}

struct Act {
    stack: Stack,
    client: Client,
    due: Timestamp,
}

pub async fn run() -> Result<()> {
    let due: Timestamp = DUE.parse()?;
    let options = Options {
        clock: Clock::starting_at(due - HEAD_START),
        halves: Halves::Reminders,
        receipt_delay: Duration::from_secs(1),
        // The sweep would fan the minute out before the schedule does.
        recurring: false,
        record: true,
        ..Options::default()
    };
    let stack = Stack::start(options).await?;
    stack.expo.set_behaviour(&UNINSTALLED.token(), Behaviour::DEAD_BY_RECEIPT);
    let (client, _server) = serve(&stack).await?;
    let act = Act { stack, client, due };

    println!("Reminders: on the local second, once, never to a dead device\n");
    act.sign_up().await?;
    act.fire_twice().await?;
    act.opt_out().await?;
    act.show_pushes().await?;
    act.retire_dead_token().await
}

impl Act {
    async fn sign_up(&self) -> Result<()> {
        println!("1. Five users set a daily reminder. All fall on {DUE}, a few seconds ahead on the demo's clock.\n");
        for person in ON_TIME.iter().chain([&OPTS_OUT, &UNINSTALLED]) {
            let Person { id, zone, time, category, title } = person;
            let phone = json!({"token": person.token(), "time_zone": zone});
            self.client.put::<Value>(&["v1", "users", id, "devices", &format!("the-phone-of-{id}")], &phone).await?;
            let reminder = json!({"category": category, "title": title, "schedule": {"times": [time]}});
            self.client.put::<Value>(&["v1", "users", id, "reminders", "daily"], &reminder).await?;
            println!("   {id:<10} {time} {zone:<17} {title}");
        }
        println!("\n   New York has no 02:30 tonight: its clocks jump from 02:00 to 03:00.\n");
        Ok(())
    }

    async fn fire_twice(&self) -> Result<()> {
        let input = format::seal(&Tick::FanOut { minute: self.due });
        let queued = self.stack.queues.sent().len();
        let fire = || self.stack.fire(Function::Schedule, &input);
        ensure!(join(fire(), fire()).await == (true, true), "the fan-out failed");
        let jobs_in = |sent: &Queued| match format::open(&sent.message.body) {
            Ok(Message::Page(page)) => page.jobs.len(),
            _ => 0,
        };
        let jobs: usize = self.stack.queues.sent()[queued..].iter().map(jobs_in).sum();
        ensure!(jobs == 10, "two firings queued {jobs} jobs for five users");
        println!("2. The minute's schedule fires twice, as EventBridge may. Five users are queued {jobs} times.\n");
        Ok(())
    }

    async fn opt_out(&self) -> Result<()> {
        let clock = &self.stack.platform.clock;
        clock.sleep_until(self.due - Duration::from_millis(1200)).await;
        let mute = self.client.request(Method::PATCH, &["v1", "users", OPTS_OUT.id]);
        self.client.send::<Value>(mute.json(&json!({"muted": [OPTS_OUT.category]}))).await?;
        let left = clock.until(self.due).as_secs_f64();
        println!("3. With {left:.1} s to go and the push already queued, {} mutes it.\n", OPTS_OUT.id);
        Ok(())
    }

    async fn show_pushes(&self) -> Result<()> {
        let mut deliveries = Vec::new();
        for person in ON_TIME.iter().chain([&OPTS_OUT]) {
            deliveries.push((person, settled(&self.client, person.id, 1).await?));
        }
        // Long enough for a second push to show, if there were one.
        self.stack.platform.clock.sleep_until(self.due + Duration::from_millis(1500)).await;
        println!("4. What the phones got, and what the store says:\n");
        for (person, delivery) in deliveries {
            let pushes = self.stack.expo.pushes_to(&person.token());
            let got = if person.id == OPTS_OUT.id {
                ensure!(pushes.is_empty() && delivery.reason == Some(Reason::Muted), "the opt-out did not count");
                "nothing".to_owned()
            } else {
                ensure!(delivery.status == Status::Success, "{} was not reminded: {}", person.id, outcome(&delivery));
                self.check_one_push(person, &pushes)?
            };
            println!("   {:<10} {got:<52} {}", person.id, outcome(&delivery));
        }
        Ok(())
    }

    fn check_one_push(&self, person: &Person, pushes: &[Push]) -> Result<String> {
        let [push] = pushes else { anyhow::bail!("{} got {} pushes", person.id, pushes.len()) };
        let late = push.at.duration_since(self.due).as_millis();
        ensure!(push.at >= self.due && late < 1000, "{} was reminded {late} ms off the time", person.id);
        let local = tasan_calendar::Zone::parse(person.zone)?.local(push.at).strftime("%H:%M:%S");
        Ok(format!("one push at {local} +{late} ms, \"{}\"", push.title))
    }

    async fn retire_dead_token(&self) -> Result<()> {
        let id = UNINSTALLED.id;
        println!("\n5. {id} has uninstalled the app. Expo accepts the push, and only its receipt tells.");
        let retired = async || {
            let devices: Vec<DeviceView> = self.client.list(&["v1", "users", id, "devices"], &[]).await?;
            Ok(devices.iter().any(|device| device.reason == Some(Inactive::DeviceNotRegistered)))
        };
        until("the token is retired", retired).await?;
        println!(
            "   The delivery becomes \"{}\", and the token is retired.",
            outcome(&settled(&self.client, id, 1).await?)
        );

        let another = json!({"category": "safety", "title": "Are you there?"});
        self.client.post::<Value>(&["v1", "users", id, "notifications"], &another).await?;
        let next = settled(&self.client, id, 2).await?;
        let attempts = self.stack.expo.attempts(&UNINSTALLED.token()).unwrap_or(0);
        ensure!(attempts == 1 && next.status == Status::IsMissed, "the dead token was used {attempts} times");
        println!("   The next one ends \"{}\", and Expo never sees that token again.", outcome(&next));
        Ok(())
    }
}
