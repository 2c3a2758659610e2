//! Expo: up to 100 pushes in a request, a ticket for each, and receipts later.

mod answer;
mod payload;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use answer::Failure;
use async_trait::async_trait;
use http::{
    HeaderValue, Request,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use payload::Message;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tasan_base::{Clock, Transport, lock};

use crate::{Address, Channel, Code, Limits, Outcome, Push, Receipt, wire};

const LIMITS: Limits = Limits { pushes_per_send: 100, timeout: Duration::from_secs(10) };
/// Expo documents 1,000, but its own SDK stays at this.
const RECEIPTS_PER_REQUEST: usize = 300;
const UNKNOWN_TICKET: &str = "00000000-0000-4000-8000-000000000000";

pub(crate) struct Expo {
    base_url: String,
    transport: Arc<dyn Transport>,
    clock: Clock,
    authorization: Mutex<Option<HeaderValue>>,
}

impl Expo {
    pub fn new(base_url: &str, transport: Arc<dyn Transport>, clock: Clock) -> Self {
        Self { base_url: base_url.trim_end_matches('/').into(), transport, clock, authorization: Mutex::default() }
    }

    fn use_secret(&self, secret: Option<&SecretString>) -> Result<(), Code> {
        // Expo refuses an empty bearer even where it needs none.
        let token = secret.map(|token| token.expose_secret().trim()).filter(|token| !token.is_empty());
        *lock(&self.authorization) = token.map(wire::bearer).transpose()?;
        Ok(())
    }

    fn request(&self, action: &str) -> Result<Request<()>, Code> {
        let mut request = Request::post(format!("{}/--/api/v2/push/{action}", self.base_url))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json");
        if let Some(authorization) = lock(&self.authorization).clone() {
            request = request.header(AUTHORIZATION, authorization);
        }
        request.body(()).map_err(|_| Code::Unavailable)
    }

    /// The `data` of the answer.
    async fn post(&self, action: &str, body: Vec<u8>) -> Result<Value, Failure> {
        let request = self.request(action)?.map(|()| body.into());
        answer::data(&self.transport.send(request, LIMITS.timeout).await?, self.clock.now())
    }
}

#[async_trait]
impl Channel for Expo {
    fn limits(&self) -> Limits {
        LIMITS
    }

    async fn connect(&self, secret: Option<&SecretString>, _: &[&Address]) -> Result<(), Code> {
        self.use_secret(secret)?;
        self.transport.connect(self.request("send")?, 1).await.map_err(|_| Code::Unavailable)
    }

    async fn send(&self, pushes: &[&Push]) -> Vec<Outcome> {
        if pushes.is_empty() {
            return Vec::new();
        }
        if pushes.len() > LIMITS.pushes_per_send {
            return answer::halves(pushes.len());
        }
        let messages: Vec<_> = pushes.iter().map(|push| Message::of(push)).collect();
        let data = self.post("send", wire::json(&messages)).await;
        data.and_then(|data| answer::tickets(data, pushes.len())).unwrap_or_else(|failure| failure.outcomes(pushes))
    }

    async fn receipts(&self, tickets: &[String]) -> Result<BTreeMap<String, Receipt>, Code> {
        let mut receipts = BTreeMap::new();
        for ids in tickets.chunks(RECEIPTS_PER_REQUEST) {
            let data = self.post("getReceipts", wire::json(&json!({ "ids": ids }))).await.map_err(Failure::code)?;
            let entries = data.as_object().ok_or(Code::Unavailable)?;
            receipts.extend(ids.iter().filter_map(|id| Some((id.clone(), answer::receipt(entries.get(id)?)?))));
        }
        Ok(receipts)
    }

    async fn check(&self, secret: Option<&SecretString>) -> Result<(), Code> {
        self.use_secret(secret)?;
        self.receipts(&[UNKNOWN_TICKET.into()]).await.map(drop)
    }
}
