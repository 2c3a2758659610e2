mod direct;
mod expo;
mod http2;
mod values;

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tasan_base::{Clock, Transport};
use tasan_push::{Address, Channel, Code, Outcome, Provider, Push, Token, Urls};

fn clock() -> Clock {
    Clock::starting_at("2027-01-15T07:00:00Z".parse().unwrap())
}

fn token(provider: Provider, number: usize) -> String {
    match provider {
        Provider::Expo => format!("ExponentPushToken[phone{number}]"),
        Provider::Apns => format!("{number:064x}"),
        Provider::Fcm => format!("phone{number}:APA91b"),
    }
}

fn pushes(provider: Provider, count: usize) -> Vec<Push> {
    let push = |number| Push {
        to: Address {
            provider,
            token: Token::parse(provider, &token(provider, number)).unwrap(),
            app: Some("com.example.app".into()),
            environment: Default::default(),
            layout: Default::default(),
        },
        title: "Insulin".into(),
        body: "Eight units".into(),
        data: [("url".to_owned(), json!("/doses"))].into_iter().collect(),
        ttl: 600,
        sound: Some("bell.wav".into()),
        channel_id: Some("medication".into()),
        category_id: Some("answerable".into()),
        collapse_id: format!("dose{number}"),
        time_sensitive: true,
    };
    (0..count).map(push).collect()
}

fn channel(provider: Provider, url: &str, transport: impl Transport + 'static, clock: Clock) -> Arc<dyn Channel> {
    let urls = Urls { expo: url.into(), apns: Some(url.into()), fcm: Some(url.into()) };
    tasan_push::channel(provider, &urls, Arc::new(transport), clock)
}

async fn send(channel: &Arc<dyn Channel>, pushes: &[Push]) -> Vec<Outcome> {
    channel.send(&pushes.iter().collect::<Vec<_>>()).await
}

fn retry(code: Code) -> Outcome {
    Outcome::Retry(code, Duration::ZERO)
}
