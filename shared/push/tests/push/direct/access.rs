use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use axum::{Router, http::Uri};
use serde_json::{Value, json};
use tasan_base::InProcess;
use tasan_fake_push::{Certificate, Fault};
use tasan_push::{Code::*, Environment, Outcome::*, Provider::*, Urls, check_secret};
use tokio::time::advance;

use super::{BOTH, URL, connected, fake, secret};
use crate::{clock, pushes, retry, send};

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test(start_paused = true)]
async fn one_token_serves_until_it_is_renewed_ahead_of_its_hour() {
    for provider in BOTH {
        let (channel, fake) = connected(provider).await;
        for _ in 0..13 {
            channel.connect(Some(&secret(&fake)), &[]).await.unwrap();
            assert_eq!(send(&channel, &pushes(provider, 1)).await, [Accepted(None)]);
            advance(10 * MINUTE).await;
        }
        let expected = if provider == Apns { 4 } else { 3 };
        assert_eq!((fake.counts().logins, fake.counts().requests), (expected, 13), "{provider:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_refused_as_expired_is_renewed_once_for_all_pushes() {
    for provider in BOTH {
        let (channel, fake) = connected(provider).await;
        send(&channel, &pushes(provider, 1)).await;
        fake.fail_next(3, Fault::ExpiredToken);
        assert_eq!(send(&channel, &pushes(provider, 5)).await, vec![Accepted(None); 5]);
        assert_eq!((fake.counts().logins, fake.counts().delivered), (2, 6));
    }
}

#[tokio::test(start_paused = true)]
async fn a_google_token_that_is_still_good_outlasts_an_outage_of_the_token_service() {
    let (channel, fake) = connected(Fcm).await;
    fake.fail_logins(Some(503));
    advance(50 * MINUTE).await;
    assert_eq!(channel.connect(Some(&secret(&fake)), &[]).await, Ok(()));
    assert_eq!(send(&channel, &pushes(Fcm, 1)).await, [Accepted(None)]);
    advance(10 * MINUTE).await;
    assert_eq!(channel.connect(Some(&secret(&fake)), &[]).await, Err(Unavailable));
    fake.fail_logins(Some(400));
    assert_eq!(channel.connect(Some(&secret(&fake)), &[]).await, Err(CredentialsRefused));
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_is_removed_or_unusable_stops_the_sending_and_a_new_one_resumes_it() {
    for provider in BOTH {
        let (channel, fake) = connected(provider).await;
        let with = |field: &str, value: Value| {
            let mut secret: Value = serde_json::from_str(&fake.secret(URL)).unwrap();
            secret[field] = value;
            secret.to_string()
        };
        for bad in [None, Some("not JSON".into()), Some(with("private_key", json!("-----BEGIN")).into())] {
            assert!(bad.iter().all(|bad| check_secret(provider, bad).is_err()));
            assert_eq!(channel.connect(bad.as_ref(), &[]).await, Err(CredentialsRefused));
            assert_eq!(send(&channel, &pushes(provider, 1)).await, [retry(CredentialsRefused)]);
        }
        assert_eq!(fake.counts().requests, 0);
        let mangled = fake.secret(URL).replace("\\n", "\\\\n");
        channel.connect(Some(&mangled.into()), &[]).await.unwrap();
        assert_eq!(send(&channel, &pushes(provider, 1)).await, [Accepted(None)]);
    }
    assert!(check_secret(Fcm, &fake(Fcm).secret("http://provider.invalid").into()).is_err());
}

#[tokio::test(start_paused = true)]
async fn the_check_tries_the_access_and_reaches_no_phone() {
    for provider in BOTH {
        let (channel, fake) = connected(provider).await;
        assert_eq!(channel.check(Some(&secret(&fake))).await, Ok(()));
        let mut other: Value = serde_json::from_str(&fake.secret(URL)).unwrap();
        match provider {
            Apns => other["private_key"] = Certificate::generate().unwrap().key_pem.into(),
            _ => other["project_id"] = "another".into(),
        }
        assert_eq!(channel.check(Some(&other.to_string().into())).await, Err(CredentialsRefused));
        fake.fail_always(Some(Fault::BadGateway));
        assert_eq!(channel.check(Some(&secret(&fake))).await, Err(Unavailable));
        assert_eq!(fake.counts().delivered, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn each_apple_token_goes_to_its_own_environment() {
    let (note, hosts) = mpsc::channel();
    let router = Router::new().fallback(async move |url: Uri| note.send(url.host().unwrap().to_owned()).unwrap());
    let channel = tasan_push::channel(Apns, &Urls::default(), Arc::new(InProcess(router)), clock());
    channel.connect(Some(&secret(&fake(Apns))), &[]).await.unwrap();
    let mut pushes = pushes(Apns, 3);
    (pushes[1].to.environment, pushes[2].to.app) = (Environment::Sandbox, None);
    assert_eq!(send(&channel, &pushes).await, [Accepted(None), Accepted(None), Rejected(WrongApp)]);
    assert_eq!(hosts.try_iter().collect::<Vec<_>>(), ["api.push.apple.com", "api.sandbox.push.apple.com"]);
}
