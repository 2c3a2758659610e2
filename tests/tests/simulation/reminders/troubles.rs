//! The ways in which each provider, and each phone, goes wrong.

use std::time::Duration;

use fastrand::Rng;
use tasan_fake_expo::{Behaviour, FakeExpo, Fault};
use tasan_fake_push::{self as direct, FakePush};
use tasan_tests::TestApp;

use super::{model::Life, providers::Provider};

const EXPO_FAULTS: [Fault; 12] = [
    Fault::DeliverThen504,
    Fault::GatewayTimeout,
    Fault::Unavailable,
    Fault::InternalError,
    Fault::TooManyRequests(None),
    Fault::TooManyRequests(Some(Duration::from_secs(20))),
    Fault::BadRequest,
    Fault::Unauthorized,
    Fault::InvalidToken,
    Fault::Hang,
    Fault::DeliverThenHang,
    Fault::WrongTicketCount,
];
const EXPO_PHONE_TROUBLES: [Behaviour; 16] = [
    Behaviour::DEAD_BY_TICKET,
    Behaviour::DEAD_BY_RECEIPT,
    Behaviour::OkWithoutId,
    Behaviour::Invalid,
    Behaviour::TicketErrorWithId("DeviceNotRegistered"),
    Behaviour::TicketError("MessageRateExceeded"),
    Behaviour::TicketError("InvalidCredentials"),
    Behaviour::TicketError("MismatchSenderId"),
    Behaviour::TicketError("MessageTooBig"),
    Behaviour::TicketError("DeveloperError"),
    Behaviour::TicketError("ExpoError"),
    Behaviour::TicketError("ProviderError"),
    Behaviour::TicketError("NeverHeardOf"),
    Behaviour::ReceiptError("ProviderError"),
    Behaviour::ReceiptError("InvalidCredentials"),
    Behaviour::ReceiptError("MessageRateExceeded"),
];

const DIRECT_FAULTS: [direct::Fault; 11] = {
    use direct::Fault::*;
    let wait = Some(Duration::from_secs(20));
    [
        Unavailable(None),
        Unavailable(wait),
        DeliverThenFail,
        InternalError,
        BadGateway,
        TooManyRequests(None),
        TooManyRequests(wait),
        Forbidden,
        ExpiredToken,
        Hang,
        DeliverThenHang,
    ]
};
const DIRECT_PHONE_TROUBLES: [direct::Behaviour; 4] = {
    use direct::Behaviour::*;
    [Unregistered(None), BadToken, OtherApp, TooManyRequests]
};

pub struct Fakes {
    expo: FakeExpo,
    apns: FakePush,
    fcm: FakePush,
}

/// A push that a phone got.
pub struct Arrival {
    pub life: Life,
    pub delivery: String,
    pub token: String,
}

impl Fakes {
    pub fn of(app: &TestApp) -> Self {
        Self { expo: app.expo.clone(), apns: app.apns.clone(), fcm: app.fcm.clone() }
    }

    fn direct(&self, provider: Provider) -> Option<&FakePush> {
        match provider {
            Provider::Expo => None,
            Provider::Apns => Some(&self.apns),
            Provider::Fcm => Some(&self.fcm),
        }
    }

    pub fn set_latency(&self, latency: Duration) {
        self.expo.set_latency(latency);
        self.apns.set_latency(latency);
        self.fcm.set_latency(latency);
    }

    /// Oldest first.
    pub fn arrivals(&self) -> Vec<Arrival> {
        let arrival = |push: tasan_fake_expo::Push| Arrival {
            life: push.data["life"].as_u64().unwrap(),
            delivery: push.data["delivery"].as_str().unwrap().to_owned(),
            token: push.token,
        };
        let mut pushes = [self.expo.pushes(), self.apns.pushes(), self.fcm.pushes()].concat();
        pushes.sort_by_key(|push| push.at);
        pushes.into_iter().map(arrival).collect()
    }

    /// Gives two tokens in five a trouble of their own, for good or for a few pushes.
    pub fn maybe_trouble(&self, token: &str, rng: &mut Rng) {
        if let Some(fake) = self.direct(Provider::of(token)) {
            let trouble = rng.choice(DIRECT_PHONE_TROUBLES).unwrap();
            return match rng.u8(..10) {
                0 | 1 => fake.set_behaviour(token, trouble),
                2 | 3 => fake.behave_next(token, rng.usize(1..4), trouble),
                _ => {}
            };
        }
        let trouble = rng.choice(EXPO_PHONE_TROUBLES).unwrap();
        match rng.u8(..10) {
            0 => self.expo.set_project(token, "@example/old-app"),
            1 => self.expo.set_behaviour(token, trouble),
            2 | 3 => self.expo.behave_next(token, rng.usize(1..4), trouble),
            _ => {}
        }
        if rng.u8(..10) == 0 {
            self.expo.delay_receipts(token, rng.choice([Duration::from_mins(20), Duration::MAX]).unwrap());
        }
    }

    /// It lasts until [`Fakes::heal`].
    pub fn begin_outage(&self, provider: Provider, rng: &mut Rng) {
        match (self.direct(provider), rng.u8(..4)) {
            (Some(fake), 0) if provider == Provider::Fcm => fake.fail_logins(rng.choice([400, 503])),
            (Some(fake), _) => fake.fail_always(rng.choice(DIRECT_FAULTS)),
            (None, 0) => self.expo.fail_every_ticket(rng.choice(["ExpoError", "ProviderError"])),
            (None, _) => self.expo.fail_always(rng.choice(EXPO_FAULTS)),
        }
    }

    pub fn heal(&self) {
        self.expo.heal();
        self.apns.heal();
        self.fcm.heal();
    }
}

/// Fails a share of the requests to every provider.
pub struct Weather {
    pub share: f64,
    pub rng: Rng,
}

impl Weather {
    pub fn before_send(&mut self, fakes: &Fakes, provider: Provider) {
        if self.rng.f64() < self.share {
            match fakes.direct(provider) {
                Some(fake) => fake.fail_next(1, self.rng.choice(DIRECT_FAULTS).unwrap()),
                None => fakes.expo.fail_next(1, self.rng.choice(EXPO_FAULTS).unwrap()),
            }
        }
    }

    pub fn before_receipts(&mut self, fakes: &Fakes) {
        if self.rng.f64() < self.share {
            fakes.expo.fail_next_receipts(1, self.rng.choice(EXPO_FAULTS).unwrap());
        }
    }
}
