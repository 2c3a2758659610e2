//! [`TestApp`]: the whole stack in virtual time, used through its HTTP API. Run tests with `start_paused = true`.

mod drain;
pub mod function;
pub mod template;

use std::{
    ops::Deref,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use axum::body::Bytes;
use http::{HeaderMap, Request, header};
use jiff::Timestamp;
use serde_json::Value;
use tasan_local::{Death, Options, Stack};
use tasan_platform::{InProcess, Transport};

pub fn instant(rfc3339: &str) -> Timestamp {
    rfc3339.parse().expect("an RFC 3339 instant")
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// `null` for an empty body, and a string for one that is not JSON.
    pub json: Value,
}

impl Answer {
    /// The body of an answer that must be a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.json);
        self.json
    }

    /// The items of a list that must be a success.
    #[track_caller]
    pub fn items(self) -> Vec<Value> {
        serde_json::from_value(self.ok()["items"].take()).expect("a list")
    }

    /// Asserts a problem document with this status, whose detail holds `mention`.
    #[track_caller]
    pub fn assert_problem(&self, status: u16, mention: &str) {
        assert_eq!(self.status, status, "{}", self.json);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert!(self.json["detail"].as_str().is_some_and(|detail| detail.contains(mention)), "{}", self.json);
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().expect("a header in ASCII")
    }
}

/// Dereferences to its [`Stack`]. The test fails at its end if a handler has panicked, if it has made an AWS call
/// that `template.yaml` would not let it make, or if the queues do not run empty by themselves.
pub struct TestApp {
    pub stack: Stack,
    must_drain: AtomicBool,
}

impl TestApp {
    /// Both halves, with the clock at this RFC 3339 instant.
    pub async fn at(start: &str) -> Self {
        Self::with(start, |_| {}).await
    }

    pub async fn with(start: &str, adjust: impl FnOnce(&mut Options)) -> Self {
        tasan_platform::random::seed_this_thread(0);
        // The SDK draws the jitter of its retries from here.
        fastrand::seed(0);
        let mut options = Options::virtual_time(instant(start));
        adjust(&mut options);
        Self { stack: Stack::start(options).await.expect("the stack starts"), must_drain: true.into() }
    }

    /// For a test that means to end with dead letters, or with work that can never be done.
    pub fn allow_leftovers(&self) {
        self.must_drain.store(false, Ordering::Relaxed);
    }

    pub fn now(&self) -> Timestamp {
        self.platform.clock.now()
    }

    /// Runs all that is due before the new time. What is due at that very instant may not have run yet.
    pub async fn advance(&self, duration: Duration) {
        self.platform.clock.sleep(duration).await;
    }

    /// Like [`TestApp::advance`], to an RFC 3339 instant.
    pub async fn advance_to(&self, rfc3339: &str) {
        let target = instant(rfc3339);
        assert!(self.now() <= target, "it is already {}", self.now());
        self.platform.clock.sleep_until(target).await;
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.request("GET", path, &[], None).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        self.request("PUT", path, &[], Some(body)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.request("POST", path, &[], Some(body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.request("PATCH", path, &[], Some(body)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.request("DELETE", path, &[], None).await
    }

    /// Sends the API key, unless `headers` has an `authorization` of its own.
    pub async fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Option<Value>) -> Answer {
        let mut request = Request::builder().method(method).uri(path);
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let mut request = request.body(body.map(|json| json.to_string()).unwrap_or_default()).expect("a valid request");
        let bearer = format!("Bearer {}", self.api_key);
        for (name, value) in [(header::AUTHORIZATION, bearer.as_str()), (header::CONTENT_TYPE, "application/json")] {
            request.headers_mut().entry(name).or_insert(value.try_into().expect("a valid header"));
        }
        self.send(request).await
    }

    /// Sends the request as it is.
    pub async fn send(&self, request: Request<impl Into<Bytes>>) -> Answer {
        let response = InProcess(self.router.clone()).send(request.map(Into::into), Duration::from_secs(60)).await;
        let (head, body) = response.expect("the gateway answers").into_parts();
        let text = || if body.is_empty() { Value::Null } else { String::from_utf8_lossy(&body).into() };
        let json = serde_json::from_slice(&body).unwrap_or_else(|_| text());
        Answer { status: head.status.as_u16(), headers: head.headers, json }
    }
}

impl Deref for TestApp {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

impl Drop for TestApp {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let drained = if *self.must_drain.get_mut() { drain::run(&self.stack) } else { Ok(()) };
        assert_eq!(self.deaths().into_iter().find(|(_, death)| *death == Death::Panicked), None);
        let refused: Vec<_> = self.accesses().into_iter().filter(|access| !template::provides(access)).collect();
        assert!(refused.is_empty(), "template.yaml gives no permission, or no variable, for {refused:#?}");
        assert_eq!(drained, Ok(()), "the queues must run empty, unless the test calls `allow_leftovers`");
    }
}
