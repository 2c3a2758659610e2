//! A function's real binary, behind a stand-in for Lambda's runtime API and on the AWS services of a local stack.

use std::{process::Stdio, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    routing::{get, post},
};
use serde_json::{Value, json};
use tasan_local::{Options, Stack};
use tokio::{
    net::TcpListener,
    process::{Child, Command},
    sync::{Mutex, mpsc},
};

use crate::{Answer, TestApp};

pub struct RunningFunction {
    /// The same table, through the routes in this process.
    pub app: TestApp,
    events: mpsc::UnboundedSender<Value>,
    replies: mpsc::UnboundedReceiver<Value>,
    _process: Child,
}

async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let address = listener.local_addr().expect("a bound address").to_string();
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

fn runtime_api(events: mpsc::UnboundedReceiver<Value>, replies: mpsc::UnboundedSender<Value>) -> Router {
    let events = Arc::new(Mutex::new(events));
    let headers = [("lambda-runtime-aws-request-id", "1"), ("lambda-runtime-deadline-ms", "9999999999999")];
    let next = async move || (headers, Json(events.lock().await.recv().await));
    let finish = async move |reply: String| drop(replies.send(serde_json::from_str(&reply).expect("a JSON reply")));
    Router::new()
        .route("/2018-06-01/runtime/invocation/next", get(next))
        .route("/2018-06-01/runtime/invocation/1/{outcome}", post(finish))
}

impl RunningFunction {
    pub async fn start(binary: &str) -> Self {
        let app = TestApp { stack: Stack::open(Options::default()).await.expect("a stack"), must_drain: false.into() };
        let ((events, inbox), (outbox, replies)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (aws, runtime) = (serve(app.aws_router()).await, serve(runtime_api(inbox, outbox)).await);
        let variables = [
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_LAMBDA_RUNTIME_API", &runtime),
            ("AWS_LAMBDA_FUNCTION_NAME", "function"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
        ];
        let mut command = Command::new(binary);
        command.env_clear().envs(variables).envs(Stack::aws_variables(&format!("http://{aws}")));
        let process = command.stdout(Stdio::null()).kill_on_drop(true).spawn().expect("the binary starts");
        Self { app, events, replies, _process: process }
    }

    /// A request as an HTTP API hands it over, with `path` already decoded.
    pub fn event(method: &str, path: &str, query: &str, body: Option<Value>) -> Value {
        json!({
            "version": "2.0", "rawPath": path, "rawQueryString": query, "body": body.map(|body| body.to_string()),
            "headers": {"host": "api.example.com", "authorization": "Bearer sample-api-key-0123456789"},
            "requestContext": {"stage": "$default", "timeEpoch": 0, "http": {"method": method, "path": path}},
            "isBase64Encoded": false,
        })
    }

    pub async fn invoke(&mut self, event: Value) -> Answer {
        self.events.send(event).expect("the runtime API is up");
        let reply = tokio::time::timeout(Duration::from_secs(60), self.replies.recv()).await;
        let reply = reply.ok().flatten().expect("the function answers");
        let header = |(name, value): (&String, &Value)| Some((name.parse().ok()?, value.as_str()?.parse().ok()?));
        Answer {
            status: serde_json::from_value(reply["statusCode"].clone()).unwrap_or_else(|_| panic!("{reply}")),
            headers: reply["headers"].as_object().into_iter().flatten().filter_map(header).collect(),
            json: reply["body"].as_str().and_then(|body| serde_json::from_str(body).ok()).unwrap_or_default(),
        }
    }

    pub async fn request(&mut self, method: &str, path: &str, query: &str, body: Option<Value>) -> Answer {
        self.invoke(Self::event(method, path, query, body)).await
    }
}
