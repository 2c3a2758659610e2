//! Short words for what most tests do. Users are in Helsinki, where 09:00 on this winter day is 07:00 UTC.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicIsize, Ordering},
    },
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tasan_fake_expo::Push;
use tasan_local::{Call, Function, Halves, Hook, Invocation, Options, Outside, Reply};
use tasan_tests::{TestApp, instant};

pub const NINE: &str = "2027-01-15T07:00:00Z";
/// The id of the delivery of reminder `pill` at [`NINE`].
pub const PILL: &str = "20270115T0900.r.pill";

pub fn token(name: &str) -> String {
    format!("ExponentPushToken[{name}]")
}

pub fn device(name: &str) -> String {
    format!("installation-of-{name}")
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn minutes(count: u64) -> Duration {
    Duration::from_mins(count)
}

pub fn daily(category: &str, times: &[&str]) -> Value {
    json!({"category": category, "title": "Time for it", "body": "One, with water", "schedule": {"times": times}})
}

pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub struct App(TestApp);

impl Deref for App {
    type Target = TestApp;

    fn deref(&self) -> &TestApp {
        &self.0
    }
}

impl App {
    /// Ten minutes before [`NINE`].
    pub async fn new() -> Self {
        Self::at("2027-01-15T06:50:00Z").await
    }

    pub async fn at(start: &str) -> Self {
        Self::with(start, |_| {}).await
    }

    pub async fn with(start: &str, adjust: impl FnOnce(&mut Options)) -> Self {
        let options = |options: &mut Options| {
            options.halves = Halves::Reminders;
            adjust(options);
        };
        Self(TestApp::with(start, options).await)
    }

    /// To this many seconds after [`NINE`].
    pub async fn until(&self, seconds: i64) {
        self.advance_to(&(instant(NINE) + SignedDuration::from_secs(seconds)).to_string()).await;
    }

    pub async fn register(&self, user: &str, phone: &str) -> Value {
        let body = json!({"token": token(phone), "time_zone": "Europe/Helsinki"});
        self.put(&format!("/v1/users/{user}/devices/{}", device(phone)), body).await.ok()
    }

    pub async fn remind(&self, user: &str, id: &str, reminder: Value) -> Value {
        self.put(&format!("/v1/users/{user}/reminders/{id}"), reminder).await.ok()
    }

    /// A user with a phone of the same name, and a medication reminder `pill` at 09:00.
    pub async fn patient(&self, user: &str) {
        self.register(user, user).await;
        self.remind(user, "pill", daily("medication", &["09:00"])).await;
    }

    /// Patients `u0`, `u1` and so on, with further phones `u0-1` and so on.
    pub async fn patients(&self, count: usize, phones_each: usize) -> Vec<String> {
        let users: Vec<_> = (0..count).map(|number| format!("u{number}")).collect();
        let mut rows = Vec::new();
        for user in &users {
            for phone in (0..phones_each).map(|extra| if extra == 0 { user.clone() } else { format!("{user}-{extra}") })
            {
                let phone = json!({"id": device(&phone), "token": token(&phone), "time_zone": "Europe/Helsinki"});
                rows.push(json!({"user": user, "device": phone}));
            }
            rows.push(json!({"user": user, "reminder": with(daily("medication", &["09:00"]), json!({"id": "pill"}))}));
        }
        for some in rows.chunks(1000) {
            assert_eq!(self.post("/v1/import", json!({"rows": some})).await.ok()["errors"], json!([]));
        }
        users
    }

    pub async fn wish(&self, user: &str, changes: Value) {
        self.patch(&format!("/v1/users/{user}"), changes).await.ok();
    }

    pub async fn notify(&self, user: &str, more: Value) -> Value {
        let body = with(json!({"category": "medication", "title": "News", "body": "For you"}), more);
        self.post(&format!("/v1/users/{user}/notifications"), body).await.ok()
    }

    pub async fn respond(&self, user: &str, delivery: &str, reaction: &str, body: Value) -> Value {
        self.post(&format!("/v1/users/{user}/deliveries/{delivery}/{reaction}"), body).await.ok()
    }

    pub async fn list(&self, user: &str, what: &str) -> Vec<Value> {
        self.get(&format!("/v1/users/{user}/{what}")).await.items()
    }

    /// `status` or `status: reason` of each delivery, oldest first.
    pub async fn outcomes(&self, user: &str) -> Vec<String> {
        let outcome = |delivery: &Value| match (delivery["status"].as_str().unwrap(), delivery["reason"].as_str()) {
            (status, Some(reason)) => format!("{status}: {reason}"),
            (status, None) => status.to_owned(),
        };
        self.list(user, "deliveries").await.iter().rev().map(outcome).collect()
    }

    /// `active`, or why not, for each device.
    pub async fn device_states(&self, user: &str) -> Vec<String> {
        let state = |device: &Value| device["reason"].as_str().unwrap_or("active").to_owned();
        self.list(user, "devices").await.iter().map(state).collect()
    }

    /// Imports everything that `other` exports.
    pub async fn copy_from(&self, other: &App) {
        let mut cursor = json!("");
        while let Some(position) = cursor.as_str() {
            let mut page = other.post(&format!("/v1/export?cursor={position}"), json!({})).await.ok();
            assert_eq!(self.post("/v1/import", json!({"rows": page["items"]})).await.ok()["errors"], json!([]));
            cursor = page["next"].take();
        }
    }

    pub fn inbox(&self, phone: &str) -> Vec<Push> {
        self.expo.pushes_to(&token(phone))
    }

    /// The second in which each push arrived.
    pub fn arrivals(&self, phone: &str) -> Vec<String> {
        self.inbox(phone).iter().map(|push| Timestamp::from_second(push.at.as_second()).unwrap().to_string()).collect()
    }
}

/// Kills the first invocation of `function` that makes its `nth` call from now, just after that call.
pub struct CrashAfter {
    function: Function,
    left: AtomicIsize,
}

impl CrashAfter {
    pub fn set(app: &App, function: Function, nth: isize) -> Arc<Self> {
        let hook = Arc::new(Self { function, left: nth.into() });
        app.set_hook(Some(hook.clone()));
        hook
    }

    pub fn has_struck(&self) -> bool {
        self.left.load(Ordering::Relaxed) < 0
    }
}

#[async_trait::async_trait]
impl Hook for CrashAfter {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        let is_it = invocation.function == self.function && self.left.fetch_sub(1, Ordering::Relaxed) == 0;
        let reply = outside.perform(call).await;
        if is_it { invocation.crash().await } else { reply }
    }
}
