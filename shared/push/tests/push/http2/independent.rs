//! Checks against programs that we did not write. `.ci/providers` installs them and runs these.

use std::{fs, net::Ipv4Addr, path::Path, time::Duration};

use futures::future::join_all;
use serde_json::{Value, json};
use tasan_base::Clock;
use tasan_fake_push::{Behaviour, Certificate, FakePush};
use tasan_push::{Code, Outcome::Accepted, Provider};
use tokio::{net::TcpStream, process::Command};

use super::{client, connect};
use crate::{
    direct::{BOTH, fake},
    pushes, retry, send, token,
};

/// nghttpd answers 200 where it has a file, and ends a connection that exceeds its limits or breaks the protocol.
#[tokio::test]
#[ignore = "needs nghttpd"]
async fn nghttpd_takes_every_push_within_tight_limits() {
    let (folder, certificate) = (tempfile::tempdir().unwrap(), Certificate::generate().unwrap());
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("key.pem", &certificate.key_pem);
    write("certificate.pem", &certificate.pem);
    write("v1/projects/tasan-fake/messages:send", "{}");
    (0..499).for_each(|number| write(&format!("3/device/{}", token(Provider::Apns, number)), ""));
    let port = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    let mut command = Command::new("nghttpd");
    command.args(["--address=127.0.0.1", "--max-concurrent-streams=7", "--window-bits=8", "--header-table-size=256"]);
    command.args([&port.to_string(), "key.pem", "certificate.pem"]).current_dir(folder.path());
    let mut server = command.kill_on_drop(true).spawn().expect("nghttpd is installed");
    while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_err() {
        assert_eq!(server.try_wait().unwrap(), None);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    for provider in BOTH {
        let fake = fake(provider);
        let channel = client(provider, &fake, &format!("https://127.0.0.1:{port}"), &certificate);
        connect(&channel, &fake).await.unwrap();
        let pushes = pushes(provider, 500);
        let mut expected = vec![Accepted(None); 500];
        if provider == Provider::Apns {
            // A page of HTML with the status 404.
            expected[499] = retry(Code::Unavailable);
        }
        assert_eq!(join_all(pushes.chunks(250).map(|half| send(&channel, half))).await.concat(), expected);
    }
}

/// Sends five pushes with one of the benchmark's peers, and gives its reasons for those that were refused.
async fn refusals_seen_by(peer: &str, fake: &FakePush) -> Value {
    let certificate = Certificate::generate().unwrap();
    let server = fake.serve(Some(&certificate)).await.unwrap();
    let trusted = tempfile::NamedTempFile::new().unwrap();
    fs::write(&trusted, &certificate.pem).unwrap();
    let mut command = Command::new("node");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/peers/dist").join(peer));
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("PROVIDER_URL", &server.url).env("PROVIDER_SECRET", fake.secret(&server.url));
    command.env("NODE_EXTRA_CA_CERTS", trusted.path()).env("WARM_UP_PUSHES", "0").env("PUSHES", "5");
    let output = command.kill_on_drop(true).output().await.expect("node is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).expect("the peer's report")["refusals"].take()
}

fn script(fake: &FakePush, token: impl Fn(usize) -> String) {
    let behaviours =
        [Behaviour::Unregistered(None), Behaviour::BadToken, Behaviour::OtherApp, Behaviour::TooManyRequests];
    (1..).zip(behaviours).for_each(|(number, behaviour)| fake.set_behaviour(&token(number), behaviour));
}

fn assert_one_push_arrived_whole(fake: &FakePush) {
    let [push] = &fake.pushes()[..] else { panic!("{:?}", fake.counts()) };
    assert_eq!((push.title.as_str(), push.category_id.as_deref()), ("Time for breakfast", Some("tasan_reminder")));
    assert_eq!(json!(push.data), json!({"url": "app://meals/new", "delivery": "delivery-0"}));
}

#[tokio::test]
#[ignore = "needs the benchmark's peers"]
async fn node_apn_is_let_in_by_the_fake_and_understands_its_refusals() {
    let fake = FakePush::apns(Clock::system());
    script(&fake, |number| token(Provider::Apns, number));
    let expected = json!(["Unregistered", "BadDeviceToken", "DeviceTokenNotForTopic", "TooManyRequests"]);
    assert_eq!(refusals_seen_by("apns.js", &fake).await, expected);
    assert_one_push_arrived_whole(&fake);
}

#[tokio::test]
#[ignore = "needs the benchmark's peers"]
async fn firebase_admin_is_let_in_by_the_fake_and_understands_its_refusals() {
    let fake = FakePush::fcm(Clock::system());
    script(&fake, |number| format!("{number:022}:APA91b{}", "x".repeat(113)));
    let codes =
        ["registration-token-not-registered", "invalid-argument", "mismatched-credential", "message-rate-exceeded"];
    assert_eq!(refusals_seen_by("fcm.js", &fake).await, json!(codes.map(|code| format!("messaging/{code}"))));
    assert_one_push_arrived_whole(&fake);
}
