//! A stack whose calls take time, and crowds to fill it with.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tasan_local::{Call, Function, Halves, Hook, Invocation, Outside, Reply};
use tasan_tests::{TestApp, instant};

pub const EXPO_CAP: u32 = 600;
/// With a lower cap, fewer users make as long a backlog.
pub const SMALL_CAP: u32 = 100;
const AWS_LATENCY: Duration = Duration::from_millis(5);
const EXPO_LATENCY: Duration = Duration::from_millis(300);

/// This many seconds after 09:00 UTC, when the crowds are due.
pub fn nine(seconds: f64) -> Timestamp {
    instant("2027-03-01T09:00:00Z") + SignedDuration::from_secs_f64(seconds)
}

pub fn token(phone: &str) -> String {
    format!("ExponentPushToken[{phone}]")
}

pub fn device(phone: &str, zone: &str) -> Value {
    json!({"id": format!("installation-of-{phone}"), "token": token(phone), "time_zone": zone})
}

pub fn at_nine(category: &str) -> Value {
    json!({"id": "daily", "category": category, "title": "It is time", "schedule": {"times": ["09:00"]}})
}

#[derive(Default)]
pub struct Traffic {
    /// The fan-outs queue everything twice, the copies this much later.
    pub doubles_pages: Option<Duration>,
    /// How long every claim but the first takes to reach the table.
    pub later_claims_take: Duration,
    has_claimed: bool,
    pub claims_written: usize,
    /// Requests to the table that name something of a user's, by function.
    pub about_users: BTreeMap<Function, usize>,
    pub sends_noted: usize,
    pub requests_made: usize,
}

#[derive(Default)]
struct Network(Mutex<Traffic>);

#[async_trait::async_trait]
impl Hook for Network {
    async fn around(&self, invocation: &Invocation, mut call: Call, outside: &Outside) -> Reply {
        let is_claim =
            matches!(&call, Call::Table { body, .. } if String::from_utf8_lossy(body).contains(r#"\"claim\""#));
        let latency = match (&call, &mut *self.0.lock().unwrap()) {
            (Call::Http { .. }, _) => Duration::ZERO,
            (_, traffic) if is_claim => {
                let is_later = std::mem::replace(&mut traffic.has_claimed, true);
                AWS_LATENCY + traffic.later_claims_take * u32::from(is_later)
            }
            _ => AWS_LATENCY,
        };
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        match (&mut call, &mut *self.0.lock().unwrap()) {
            (Call::Table { operation, body }, traffic) => {
                let text = String::from_utf8_lossy(body);
                *traffic.about_users.entry(invocation.function).or_default() += usize::from(text.contains("\"user#"));
                traffic.claims_written += usize::from(is_claim);
                traffic.sends_noted += usize::from(!operation.contains("Get") && text.contains("\"send#"));
            }
            (Call::Queue { messages, .. }, Traffic { doubles_pages: Some(later), .. })
                if invocation.function == Function::Schedule =>
            {
                let copies: Vec<_> = messages.iter().map(|it| it.clone().delayed(it.delay + *later)).collect();
                messages.extend(copies);
            }
            (Call::Http { .. }, traffic) => traffic.requests_made += 1,
            _ => {}
        }
        outside.perform(call).await
    }
}

pub struct Rig {
    app: TestApp,
    network: Arc<Network>,
    cap: u32,
}

impl Deref for Rig {
    type Target = TestApp;

    fn deref(&self) -> &TestApp {
        &self.app
    }
}

impl Rig {
    /// At half past eight.
    pub async fn new(cap: u32) -> Self {
        let app = TestApp::with(&nine(-1800.0).to_string(), |options| {
            (options.halves, options.expo_rate) = (Halves::Reminders, cap);
        })
        .await;
        let network = Arc::<Network>::default();
        app.set_hook(Some(network.clone()));
        app.expo.set_latency(EXPO_LATENCY);
        Self { app, network, cap }
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.network.0.lock().unwrap()
    }

    pub async fn until(&self, instant: Timestamp) {
        self.platform.clock.sleep_until(instant).await;
    }

    pub async fn import(&self, rows: impl IntoIterator<Item = Value>) {
        for rows in Vec::from_iter(rows).chunks(500) {
            assert_eq!(self.post("/v1/import", json!({"rows": rows})).await.ok()["errors"], json!([]));
        }
    }

    /// Users `name-0`, `name-1` and so on, each with a phone of the same name, and this reminder unless it is null.
    pub async fn crowd(&self, name: &str, count: usize, reminder: Value) {
        let row = |user: String| json!({"user": user, "device": device(&user, "UTC"), "reminder": reminder});
        self.import((0..count).map(|number| row(format!("{name}-{number}")))).await;
    }

    /// When each phone of a crowd got its pushes.
    pub fn arrivals(&self, name: &str) -> BTreeMap<String, Vec<Timestamp>> {
        let (prefix, mut arrivals) = (format!("ExponentPushToken[{name}-"), BTreeMap::<_, Vec<_>>::new());
        for push in self.expo.pushes().into_iter().filter(|push| push.token.starts_with(&prefix)) {
            arrivals.entry(push.token).or_default().push(push.at);
        }
        arrivals
    }

    /// Asserts that each of a crowd got one push, and returns how many seconds after `due` the last of them did.
    #[track_caller]
    pub fn last_of(&self, name: &str, count: usize, due: Timestamp) -> f64 {
        let arrivals = self.arrivals(name);
        assert_eq!(
            (arrivals.len(), arrivals.values().flatten().count()),
            (count, count),
            "phones and pushes of {name}"
        );
        arrivals.values().flatten().max().unwrap().duration_since(due).as_secs_f64()
    }

    /// In percent: the even flow that would have ended when the last push left. The benchmark adds a second to that
    /// time, which weighs on a short run, so its figure is printed too.
    pub fn share_of_the_cap(&self, since: Timestamp) -> f64 {
        let counts = self.expo.counts();
        let seconds = counts.last_push_at.unwrap().duration_since(since).as_secs_f64();
        let share = |seconds| 100.0 * counts.delivered as f64 / seconds / f64::from(self.cap);
        println!("as the benchmark counts it, {:.1}% of the cap", share(seconds + 1.0));
        share(seconds)
    }

    /// The deliveries that did not succeed.
    pub async fn unsent(&self) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let mut page = self.get(&format!("/v1/deliveries?limit=1000&cursor={cursor}")).await.ok();
            items.append(page["items"].as_array_mut().unwrap());
            let Some(next) = page["next"].as_str() else { return items };
            cursor = next.into();
        }
    }
}
