//! Phones on any provider. A phone is named by its provider and a number.

use serde_json::{Value, json};
use tasan_fake_push::{FakePush, Push};
pub use tasan_push::Provider::{self, Apns, Expo, Fcm};
use tasan_tests::instant;

pub use crate::support::*;

pub const DIRECT: [Provider; 2] = [Apns, Fcm];

#[derive(Debug, Clone, Copy)]
pub struct Phone(pub Provider, pub usize);

impl Phone {
    /// Also the id of the user who has only this phone.
    pub fn name(self) -> String {
        format!("{}-{}", self.0.as_str(), self.1)
    }

    pub fn token(self) -> String {
        match self.0 {
            Expo => token(&self.name()),
            Apns => format!("{:064x}", self.1),
            Fcm => format!("{:022}:APA91b{}", self.1, "x".repeat(113)),
        }
    }

    pub fn registration(self) -> Value {
        let app = (self.0 == Apns).then_some("com.example.app");
        json!({"provider": self.0, "token": self.token(), "app": app, "time_zone": "Europe/Helsinki"})
    }
}

/// One on each provider.
pub fn three_phones() -> [Phone; 3] {
    Provider::ALL.map(|provider| Phone(provider, 0))
}

/// So many on each provider, in turn.
pub fn crowd(each: usize) -> Vec<Phone> {
    (0..each).flat_map(|number| Provider::ALL.map(|provider| Phone(provider, number))).collect()
}

impl App {
    pub fn fake(&self, provider: Provider) -> &FakePush {
        match provider {
            Apns => &self.apns,
            Fcm => &self.fcm,
            Expo => panic!("Expo's fake is of another kind"),
        }
    }

    pub async fn install(&self, user: &str, installation: &str, registration: Value) {
        self.put(&format!("/v1/users/{user}/devices/{}", device(installation)), registration).await.ok();
    }

    /// The user `ada`, with a medication reminder `pill` at 09:00.
    pub async fn ada_has(&self, phones: &[Phone]) {
        for phone in phones {
            self.install("ada", &phone.name(), phone.registration()).await;
        }
        self.remind("ada", "pill", daily("medication", &["09:00"])).await;
    }

    /// A user for each phone, with that reminder.
    pub async fn owners_of(&self, phones: &[Phone]) {
        let row = |phone: &Phone| {
            let device = with(phone.registration(), json!({"id": device(&phone.name())}));
            let reminder = with(daily("medication", &["09:00"]), json!({"id": "pill"}));
            json!({"user": phone.name(), "device": device, "reminder": reminder})
        };
        for some in phones.chunks(1000) {
            let rows = Vec::from_iter(some.iter().map(row));
            assert_eq!(self.post("/v1/import", json!({"rows": rows})).await.ok()["errors"], json!([]));
        }
    }

    pub fn shown_on(&self, phone: Phone) -> Vec<Push> {
        match phone.0 {
            Expo => self.expo.pushes_to(&phone.token()),
            direct => self.fake(direct).pushes_to(&phone.token()),
        }
    }

    /// The whole seconds from [`NINE`] to each push.
    pub fn lateness(&self, phone: Phone) -> Vec<i64> {
        self.shown_on(phone).iter().map(|push| push.at.as_second() - instant(NINE).as_second()).collect()
    }

    /// The provider's entry in `/v1/health`.
    pub async fn health_of(&self, provider: Provider) -> Value {
        let health = self.get("/v1/health").await.ok();
        health["providers"].as_array().unwrap().iter().find(|it| it["provider"] == provider.as_str()).unwrap().clone()
    }
}
