//! A stack whose whole network is one stand-in for the operator's systems.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::body::Bytes;
use http::{HeaderMap, Request, Response};
use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_local::Options;
use tasan_platform::{Clock, Transport, TransportError, lock};
use tasan_tests::TestApp;

pub const START: &str = "2027-01-15T08:50:00Z";
pub const NINE: &str = "2027-01-15T09:00:00Z";
/// The delivery of reminder `pill` at [`NINE`].
pub const PILL: &str = "20270115T0900.r.pill";

#[derive(Clone, Copy)]
pub struct Behaviour {
    pub status: u16,
    pub latency: Duration,
    pub header: Option<(&'static str, &'static str)>,
}

impl Behaviour {
    pub const WORKING: Self = Self { status: 204, latency: Duration::from_millis(50), header: None };
    pub const BROKEN: Self = Self { status: 500, ..Self::WORKING };
    pub const HANGING: Self = Self { latency: Duration::from_hours(1), ..Self::BROKEN };
}

#[derive(Clone, Debug)]
pub struct Received {
    pub at: Timestamp,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Received {
    pub fn id(&self) -> &str {
        self.headers["webhook-id"].to_str().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

/// By the first label of the host's name.
struct Backend {
    clock: Clock,
    behaviours: Mutex<BTreeMap<String, Behaviour>>,
    received: Mutex<BTreeMap<String, Vec<Received>>>,
}

#[async_trait::async_trait]
impl Transport for Backend {
    async fn send(&self, request: Request<Bytes>, _: Duration) -> Result<Response<Bytes>, TransportError> {
        let (head, body) = request.into_parts();
        assert_eq!(head.method, "POST");
        let name = head.uri.host().unwrap().strip_suffix(".invalid").unwrap().to_owned();
        let behaviour = lock(&self.behaviours).get(&name).copied().unwrap_or(Behaviour::WORKING);
        let received = Received { at: self.clock.now(), headers: head.headers, body };
        lock(&self.received).entry(name).or_default().push(received);
        self.clock.sleep(behaviour.latency).await;
        let answer = Response::builder().status(behaviour.status);
        let answer = behaviour.header.into_iter().fold(answer, |answer, (name, value)| answer.header(name, value));
        Ok(answer.body(Bytes::new()).unwrap())
    }
}

pub struct App {
    app: TestApp,
    backend: Arc<Backend>,
}

impl Deref for App {
    type Target = TestApp;

    fn deref(&self) -> &TestApp {
        &self.app
    }
}

pub fn token(name: &str) -> String {
    format!("ExponentPushToken[{name}]")
}

pub fn pill(time: &str) -> Value {
    json!({"category": "medication", "title": "Insulin", "body": "Ten units", "schedule": {"times": [time]}})
}

impl App {
    pub async fn new() -> Self {
        Self::with(START, |_| {}).await
    }

    pub async fn with(start: &str, adjust: impl FnOnce(&mut Options)) -> Self {
        let mut backend = None;
        let connect = |options: &mut Options| {
            let (behaviours, received) = Default::default();
            let network = Arc::new(Backend { clock: options.clock.clone(), behaviours, received });
            (options.network, options.recurring) = (network.clone(), false);
            backend = Some(network);
            adjust(options);
        };
        Self { app: TestApp::with(start, connect).await, backend: backend.unwrap() }
    }

    /// Returns its secret.
    pub async fn subscribe(&self, endpoint: &str, events: &[&str]) -> String {
        let body = json!({"url": format!("https://{endpoint}.invalid/events"), "events": events});
        self.put(&format!("/v1/endpoints/{endpoint}"), body).await.ok()["secret"].as_str().unwrap().into()
    }

    pub fn behave(&self, endpoint: &str, behaviour: Behaviour) {
        lock(&self.backend.behaviours).insert(endpoint.into(), behaviour);
    }

    pub fn requests(&self, endpoint: &str) -> Vec<Received> {
        lock(&self.backend.received).get(endpoint).cloned().unwrap_or_default()
    }

    /// The `data` of the events of one type, in the order of their arrival. Requests that share an id count once.
    pub fn heard(&self, endpoint: &str, kind: &str) -> Vec<Value> {
        let (mut bodies, mut heard) = (BTreeMap::new(), Vec::new());
        for request in self.requests(endpoint).iter().filter(|request| request.json()["type"] == kind) {
            match bodies.insert(request.id().to_owned(), request.body.clone()) {
                Some(earlier) => assert_eq!(earlier, request.body, "one id has two bodies"),
                None => heard.push(request.json()["data"].take()),
            }
        }
        heard
    }

    pub async fn failures(&self, endpoint: &str) -> Vec<Value> {
        self.get(&format!("/v1/endpoints/{endpoint}/failures")).await.items()
    }

    pub async fn seconds(&self, seconds: u64) {
        self.advance(Duration::from_secs(seconds)).await;
    }

    pub async fn register(&self, user: &str, phone: &str) {
        let body = json!({"token": token(phone), "time_zone": "UTC"});
        self.put(&format!("/v1/users/{user}/devices/installation-of-{phone}"), body).await.ok();
    }

    /// A user with a phone of the same name, and a reminder `pill` at 09:00.
    pub async fn patient(&self, user: &str) {
        self.register(user, user).await;
        self.put(&format!("/v1/users/{user}/reminders/pill"), pill("09:00")).await.ok();
    }

    /// Raises one `user.unreachable`, at once.
    pub async fn lose(&self, user: &str) {
        self.register(user, user).await;
        self.delete(&format!("/v1/users/{user}/devices/installation-of-{user}")).await.ok();
    }
}
