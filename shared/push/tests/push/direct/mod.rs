//! APNs and FCM.

mod access;
mod answers;
mod layouts;

use std::sync::Arc;

use secrecy::SecretString;
use tasan_base::InProcess;
use tasan_fake_push::FakePush;
use tasan_push::{Channel, Provider};

use crate::{channel, clock};

pub const BOTH: [Provider; 2] = [Provider::Apns, Provider::Fcm];
const URL: &str = "https://provider.invalid";

pub fn fake(provider: Provider) -> FakePush {
    if provider == Provider::Apns { FakePush::apns(clock()) } else { FakePush::fcm(clock()) }
}

fn secret(fake: &FakePush) -> SecretString {
    fake.secret(URL).into()
}

async fn connected(provider: Provider) -> (Arc<dyn Channel>, FakePush) {
    let fake = fake(provider);
    let channel = channel(provider, URL, InProcess(fake.router()), clock());
    channel.connect(Some(&secret(&fake)), &[]).await.unwrap();
    (channel, fake)
}
