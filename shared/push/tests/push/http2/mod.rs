//! The clients over real sockets.

mod frames;
mod independent;

use std::{sync::Arc, time::Duration};

use frames::{INTERNAL_ERROR, Peer, REFUSED_STREAM};
use futures::FutureExt;
use tasan_base::{Clock, InProcess};
use tasan_fake_push::{Certificate, FakePush};
use tasan_push::{Channel, Code, Http2, Outcome, Outcome::*, Provider, Provider::*, is_confidential};
use tokio::{join, net::TcpListener, time};

use crate::{
    channel, clock,
    direct::{BOTH, fake},
    pushes, retry, send,
};

/// Logins are answered in this process.
fn client(provider: Provider, fake: &FakePush, url: &str, trusted: &Certificate) -> Arc<dyn Channel> {
    let transport = Http2::trusting(trusted.der.clone(), Arc::new(InProcess(fake.router())), clock());
    channel(provider, url, transport, clock())
}

async fn connect(channel: &Arc<dyn Channel>, fake: &FakePush) -> Result<(), Code> {
    channel.connect(Some(&fake.secret("https://login.invalid").into()), &[]).await
}

/// The APNs client, with one open connection to a server that the test plays.
async fn scripted(stream_limit: u32) -> (Arc<dyn Channel>, TcpListener, Peer) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let fake = fake(Apns);
    let channel = client(Apns, &fake, &url, &Certificate::generate().unwrap());
    let (connected, peer) = join!(connect(&channel, &fake), Peer::accept(&listener, stream_limit));
    connected.unwrap();
    (channel, listener, peer)
}

/// As between two invocations of a function.
async fn freeze(duration: Duration) {
    time::pause();
    time::advance(duration).await;
    time::resume();
}

#[tokio::test]
async fn a_burst_over_tls_arrives_once_on_as_many_connections_as_the_stream_limit_needs() {
    let certificate = Certificate::generate().unwrap();
    for (provider, connections) in [(Apns, 1), (Fcm, 5)] {
        let fake = fake(provider);
        let server = fake.serve(Some(&certificate)).await.unwrap();
        let channel = client(provider, &fake, &server.url, &certificate);
        let pushes = pushes(provider, 500);
        let to: Vec<_> = pushes.iter().map(|push| &push.to).collect();
        channel.connect(Some(&fake.secret("https://login.invalid").into()), &to).await.unwrap();
        assert_eq!(fake.counts().requests, 0);
        assert_eq!(send(&channel, &pushes).await, vec![Accepted(None); 500]);
        assert_eq!((fake.counts().requests, fake.counts().connections), (500, connections), "{provider:?}");
    }
}

#[tokio::test]
async fn a_server_that_is_not_trusted_or_not_there_gets_nothing() {
    for provider in BOTH {
        let fake = fake(provider);
        let server = fake.serve(Some(&Certificate::generate().unwrap())).await.unwrap();
        let channel = client(provider, &fake, &server.url, &Certificate::generate().unwrap());
        assert_eq!(connect(&channel, &fake).await, Err(Code::Unavailable));
        assert_eq!(send(&channel, &pushes(provider, 50)).await, vec![retry(Code::Unavailable); 50]);
        assert!(fake.counts().requests == 0 && fake.counts().connections <= 3);
    }
}

#[test]
fn credentials_go_without_tls_only_to_loopback() {
    let allowed = ["https://example.invalid", "http://127.0.0.1:1", "http://[::1]:1/a", "http://localhost"];
    let refused =
        ["http://example.invalid", "http://localhost.invalid", "http://localhost@a.invalid", "ftp://localhost"];
    assert_eq!((allowed.map(is_confidential), refused.map(is_confidential)), ([true; 4], [false; 4]));
}

#[tokio::test]
async fn a_new_provider_token_goes_on_a_new_connection() {
    let fake = FakePush::apns(Clock::system());
    let server = fake.serve(None).await.unwrap();
    let transport = Http2::new(Arc::new(InProcess(fake.router())), Clock::system());
    let channel = channel(Apns, &server.url, transport, Clock::starting_at(Clock::system().now()));
    connect(&channel, &fake).await.unwrap();
    send(&channel, &pushes(Apns, 1)).await;
    freeze(Duration::from_secs(60)).await;
    fake.fail_next(1, tasan_fake_push::Fault::ExpiredToken);
    assert_eq!(send(&channel, &pushes(Apns, 1)).await, [Accepted(None)]);
    assert_eq!((fake.counts().connections, fake.counts().refusals.len()), (2, 0));
}

#[tokio::test]
async fn a_refused_stream_is_repeated_and_any_other_reset_is_in_doubt() {
    let (channel, _listener, mut peer) = scripted(10).await;
    let server = async {
        let streams = peer.requests(2).await;
        peer.reset(streams[0], REFUSED_STREAM).await;
        peer.reset(streams[1], INTERNAL_ERROR).await;
        peer.accept_pushes(1).await;
    };
    let pushes = pushes(Apns, 2);
    assert_eq!(join!(send(&channel, &pushes), server).0, [Accepted(None), Outcome::IN_DOUBT]);
}

#[tokio::test]
async fn after_goaway_only_the_streams_above_its_last_are_repeated() {
    for code in [0, INTERNAL_ERROR] {
        let (channel, listener, mut peer) = scripted(10).await;
        let server = async {
            let streams = peer.requests(4).await;
            peer.go_away(streams[1], code).await;
            peer.answer_200(streams[0]).await;
            peer.hang_up().await;
            let mut next = Peer::accept(&listener, 10).await;
            next.accept_pushes(2).await;
            next
        };
        let pushes = pushes(Apns, 4);
        assert_eq!(
            join!(send(&channel, &pushes), server).0,
            [Accepted(None), Outcome::IN_DOUBT, Accepted(None), Accepted(None)]
        );
    }
}

#[tokio::test]
async fn a_cut_connection_leaves_in_doubt_only_what_was_on_it() {
    let (channel, listener, mut peer) = scripted(1).await;
    let server = async {
        peer.requests(1).await;
        peer.hang_up().await;
        let mut next = Peer::accept(&listener, 10).await;
        next.accept_pushes(2).await;
        next
    };
    let pushes = pushes(Apns, 3);
    assert_eq!(join!(send(&channel, &pushes), server).0, [Outcome::IN_DOUBT, Accepted(None), Accepted(None)]);
}

#[tokio::test]
async fn a_connection_that_allows_one_stream_at_first_is_waited_for() {
    let (channel, listener, mut peer) = scripted(1).await;
    let server = async {
        let first = peer.requests(1).await[0];
        peer.allow(1000).await;
        peer.answer_200(first).await;
        peer.accept_pushes(49).await;
    };
    let pushes = pushes(Apns, 50);
    assert_eq!(join!(send(&channel, &pushes), server).0, vec![Accepted(None); 50]);
    assert!(listener.accept().now_or_never().is_none());
}

#[tokio::test]
async fn after_a_freeze_a_connection_is_kept_only_if_it_answers_a_ping() {
    let (channel, listener, mut peer) = scripted(10).await;
    let (fake, pushes) = (fake(Apns), pushes(Apns, 1));
    freeze(Duration::from_secs(300)).await;
    assert_eq!(join!(connect(&channel, &fake), peer.answer_ping()).0, Ok(()));
    assert_eq!(join!(send(&channel, &pushes), peer.accept_pushes(1)).0, [Accepted(None)]);

    freeze(Duration::from_secs(30)).await;
    let (connected, mut next) = join!(connect(&channel, &fake), Peer::accept(&listener, 10));
    assert_eq!(connected, Ok(()));
    assert_eq!(join!(send(&channel, &pushes), next.accept_pushes(1)).0, [Accepted(None)]);
}
