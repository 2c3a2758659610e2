//! The second act: a dose that is moved after it was taken, and a glitch of one provider among three.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tasan_fake_push::{FakePush, Push};
use tasan_local::{Halves, Options, Stack};
use tasan_platform::{Clock, http::Listing};
use tasan_reminders::{
    api::{DeliveryView, DeviceView, Upcoming},
    domain::{Provider, Reason, Status},
};

use super::{outcome, serve, settled};
use crate::client::Client;

const DUE: &str = "2027-03-15T08:00:00Z";
const HEAD_START: Duration = Duration::from_secs(4);
const GLITCH_LASTS: Duration = Duration::from_millis(1500);

struct Patient {
    id: &'static str,
    provider: Provider,
}

const MOVER: Patient = Patient { id: "dana", provider: Provider::Apns };
const PATIENTS: [Patient; 3] = [
    Patient { id: "ann", provider: Provider::Expo },
    Patient { id: "ben", provider: Provider::Apns },
    Patient { id: "chie", provider: Provider::Fcm },
];

impl Patient {
    fn token(&self) -> String {
        match self.provider {
            Provider::Expo => format!("ExponentPushToken[{}]", self.id),
            Provider::Apns => format!("{:064x}", self.id.bytes().map(u64::from).sum::<u64>()),
            Provider::Fcm => format!("{}:{}", self.id, "APA91b".repeat(24)),
        }
    }

    fn phone(&self) -> Value {
        let mut phone = json!({"provider": self.provider, "token": self.token(), "time_zone": "UTC"});
        if self.provider == Provider::Apns {
            phone["app"] = json!("com.example.health");
        }
        phone
    }
}

struct Act {
    stack: Stack,
    client: Client,
    due: Timestamp,
}

pub async fn run() -> Result<()> {
    // The fake FCM makes its RSA key at first use, which must not count as lateness.
    FakePush::fcm(Clock::system()).secret("");
    let due: Timestamp = DUE.parse()?;
    let options =
        Options { clock: Clock::starting_at(due - HEAD_START), halves: Halves::Reminders, ..Options::default() };
    let stack = Stack::start(options).await?;
    let (client, _server) = serve(&stack).await?;
    let act = Act { stack, client, due };

    println!("Doses: none asked for twice, none lost to a provider's fault\n");
    act.move_a_taken_dose().await?;
    act.ride_out_a_glitch().await?;
    act.show_the_moved_dose().await
}

impl Act {
    async fn prescribe(&self, patient: &Patient, time: &str) -> Result<()> {
        let id = patient.id;
        let device = format!("the-phone-of-{id}");
        self.client.put::<Value>(&["v1", "users", id, "devices", &device], &patient.phone()).await?;
        let reminder = json!({"category": "medication", "title": "Your pill", "schedule": {"times": [time]}});
        self.client.put::<Value>(&["v1", "users", id, "reminders", "pill"], &reminder).await.map(drop)
    }

    fn pushes_to(&self, patient: &Patient) -> Vec<Push> {
        match patient.provider {
            Provider::Expo => self.stack.expo.pushes_to(&patient.token()),
            Provider::Apns => self.stack.apns.pushes_to(&patient.token()),
            Provider::Fcm => self.stack.fcm.pushes_to(&patient.token()),
        }
    }

    async fn coming(&self, patient: &Patient) -> Result<Vec<Upcoming>> {
        let path = ["v1", "users", patient.id, "upcoming"];
        let page: Listing<Upcoming> = self.client.get(&path, &[("limit", "2")]).await?;
        ensure!(page.items.len() == 2, "{} has no doses coming", patient.id);
        Ok(page.items)
    }

    async fn move_a_taken_dose(&self) -> Result<()> {
        self.prescribe(&MOVER, "08:30").await?;
        let dose = self.coming(&MOVER).await?[0].delivery.to_string();
        let done = ["v1", "users", MOVER.id, "deliveries", &dose, "done"];
        self.client.send::<Value>(self.client.request(Method::POST, &done)).await?;
        self.prescribe(&MOVER, "08:00").await?;
        println!("1. Just before 08:00, {} takes the 08:30 pill early, and then moves it to 08:00.\n", MOVER.id);
        Ok(())
    }

    async fn ride_out_a_glitch(&self) -> Result<()> {
        self.stack.expo.fail_every_ticket(Some("ProviderError"));
        for patient in &PATIENTS {
            self.prescribe(patient, "08:00").await?;
        }
        let lasts = GLITCH_LASTS.as_secs_f64();
        println!("2. Three others are due at 08:00 too. For {lasts} s, Expo answers every push with an error.\n");
        self.stack.platform.clock.sleep_until(self.due + GLITCH_LASTS).await;
        self.stack.expo.heal();

        for patient in &PATIENTS {
            let (id, provider) = (patient.id, patient.provider.title());
            let DeliveryView { status, attempts, .. } = settled(&self.client, id, 1).await?;
            let pushes = self.pushes_to(patient);
            ensure!(status == Status::Success && pushes.len() == 1, "{id} got {} pushes", pushes.len());
            let late = pushes[0].at.duration_since(self.due).unsigned_abs();
            let has_waited = late >= GLITCH_LASTS;
            ensure!(has_waited == (patient.provider == Provider::Expo), "{id} was reminded after {late:?}");
            let devices: Vec<DeviceView> = self.client.list(&["v1", "users", id, "devices"], &[]).await?;
            ensure!(devices.iter().all(|device| device.active), "the token of {id} was retired");
            println!(
                "   {id:<6} {provider:<5} one push, +{} ms, on try {attempts}; the token is kept",
                late.as_millis()
            );
        }
        Ok(())
    }

    async fn show_the_moved_dose(&self) -> Result<()> {
        let path = ["v1", "users", MOVER.id, "deliveries", "20270315T0800.r.pill"];
        let moved: DeliveryView = self.client.get(&path, &[]).await?;
        ensure!(moved.reason == Some(Reason::AlreadyDone), "the moved dose is {}", outcome(&moved));
        ensure!(self.pushes_to(&MOVER).is_empty(), "a dose that was taken was asked for");
        let next = self.coming(&MOVER).await?.remove(0);
        ensure!(next.suppressed_by.is_none(), "the next dose is silenced too");
        println!(
            "\n3. {} got nothing: the moved dose is \"{}\". The next comes at {}.",
            MOVER.id,
            outcome(&moved),
            next.local
        );
        Ok(())
    }
}
