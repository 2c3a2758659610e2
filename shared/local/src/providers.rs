//! The built-in push providers.

use axum::{Json, Router, routing::get};
use secrecy::SecretString;
use serde_json::{Value, json};
use tasan_fake_expo::FakeExpo;
use tasan_fake_push::{FakePush, Push};
use tasan_platform::Secret;
use tasan_push::Provider;

use crate::{Options, Stack, wiring::or_fake};

pub const FAKE_EXPO: &str = "expo.invalid";
pub const FAKE_APNS: &str = "apns.invalid";
pub const FAKE_FCM: &str = "fcm.invalid";

const INBOX_SIZE: usize = 200;

#[derive(Clone)]
pub(crate) struct Providers {
    pub expo: FakeExpo,
    pub apns: FakePush,
    pub fcm: FakePush,
}

impl Providers {
    pub fn new(options: &Options) -> Self {
        let clock = || options.clock.clone();
        let (expo, apns, fcm) = (FakeExpo::new(clock()), FakePush::apns(clock()), FakePush::fcm(clock()));
        let limit = |rate: u32| Some(rate as usize).filter(|rate| *rate > 0);
        expo.set_rate_limit(limit(options.expo_rate));
        fcm.set_quota(limit(options.fcm_rate).map(|rate| rate * 60));
        if !options.record {
            expo.keep_newest(INBOX_SIZE);
            apns.keep_newest(INBOX_SIZE);
            fcm.keep_newest(INBOX_SIZE);
        }
        Self { expo, apns, fcm }
    }

    pub fn routers(&self) -> [(&'static str, Router); 3] {
        [(FAKE_EXPO, self.expo.router()), (FAKE_APNS, self.apns.router()), (FAKE_FCM, self.fcm.router())]
    }

    /// Made only when asked for, since an RSA key takes a moment.
    pub fn dummy(&self, secret: Secret) -> Option<SecretString> {
        let (fake, host) = match secret {
            Secret::ApnsKey => (&self.apns, FAKE_APNS),
            Secret::FcmServiceAccount => (&self.fcm, FAKE_FCM),
            _ => return None,
        };
        Some(fake.secret(&or_fake(&fake.url(), host)).into())
    }

    fn inbox(&self) -> Value {
        let pushes = [self.expo.pushes(), self.apns.pushes(), self.fcm.pushes()];
        let labelled =
            Provider::ALL.iter().zip(&pushes).flat_map(|(provider, all)| all.iter().map(move |it| (provider, it)));
        let mut all: Vec<_> = labelled.collect();
        all.sort_by_key(|(_, push)| push.at);
        let item = |(provider, push)| {
            let mut item = json!(push);
            item["provider"] = json!(provider);
            item
        };
        json!({"items": all.into_iter().rev().take(INBOX_SIZE).map(item).collect::<Vec<_>>()})
    }
}

impl Stack {
    /// Calls `subscriber` with each push as a built-in provider delivers it.
    pub fn on_push(&self, subscriber: impl Fn(Provider, &Push) + Clone + Send + Sync + 'static) {
        let from = |provider| {
            let subscriber = subscriber.clone();
            move |push: &Push| subscriber(provider, push)
        };
        self.expo.subscribe(from(Provider::Expo));
        self.apns.subscribe(from(Provider::Apns));
        self.fcm.subscribe(from(Provider::Fcm));
    }

    /// `GET /inbox`: the newest pushes of all built-in providers, newest first.
    pub fn phone_router(&self) -> Router {
        let providers = Providers { expo: self.expo.clone(), apns: self.apns.clone(), fcm: self.fcm.clone() };
        Router::new().route("/inbox", get(async move || Json(providers.inbox())))
    }
}
