//! Real function binaries and the Node peers, each a process under AWS's runtime interface emulator.

use std::{
    collections::BTreeMap,
    fs::File,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tasan_local::{Function, Mapping, Options, Stack};
use tasan_platform::{Clock, Queue, format};
use tasan_reminders::Tick;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{
    Server,
    expo::Expo,
    http_client,
    population::{DAY, DUE},
    process::{Process, free_ports, listening},
    site::Site,
};
use crate::Bench;

/// What the local Secrets Manager gives to functions outside the process.
pub const CLIENT_STATE: &str = "sample-client-state";

#[derive(Clone, Copy)]
pub enum Code {
    Tasan(Function),
    Node(&'static str),
}

/// A stack that serves AWS's protocols over a socket, and runs no queue or timer function itself.
pub struct Cloud<'a> {
    pub site: Site,
    pub expo: Expo,
    pub variables: BTreeMap<&'static str, String>,
    bench: &'a Bench,
    aws: Server,
    client: reqwest::Client,
}

impl<'a> Cloud<'a> {
    pub async fn open(bench: &'a Bench, data: TempDir) -> Result<Self> {
        Self::with(bench, data, Options::default()).await
    }

    pub async fn with(bench: &'a Bench, data: TempDir, options: Options) -> Result<Self> {
        let site = Site::open(Some(data), options).await?;
        let (aws, expo) = (Server::beside(site.stack.aws_router())?, Expo::start(&Clock::system(), 0)?);
        expo.fake.set_latency(Duration::ZERO);
        let mut variables = Stack::aws_variables(&aws.url);
        let fixed = [
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("TASAN_EXPO_URL", &expo.server.url),
            ("TASAN_EXPO_RATE", "0"),
            ("TASAN_RECEIPT_DELAY", "0"),
            // Until a scenario names a fake, no call may go to the real service.
            ("TASAN_APNS_URL", &aws.url),
            ("TASAN_FCM_URL", &aws.url),
            ("TASAN_GRAPH_URL", &aws.url),
            ("TASAN_LOGIN_URL", &aws.url),
            ("TASAN_GRAPH_TENANT_ID", tasan_fake_graph::TENANT_ID),
            ("TASAN_GRAPH_CLIENT_ID", "dummy"),
            ("TASAN_GRAPH_RATE", "0"),
        ];
        variables.extend(fixed.map(|(name, value)| (name, value.to_owned())));
        Ok(Self { site, expo, variables, bench, aws, client: http_client()? })
    }

    /// The input that fans out the latest 09:00. The binaries run on the machine's clock, so it may be a day late.
    pub async fn overdue_minute(&self) -> Result<Value> {
        self.site.call(Method::PUT, "/v1/categories/meal", json!({"max_late_minutes": 1440})).await?;
        let days = Clock::system().now().duration_since(DUE).as_hours() / 24;
        Ok(serde_json::from_str(&format::seal(&Tick::FanOut { minute: DUE + DAY * days.try_into()? }))?)
    }

    pub async fn queue_pages(&self) -> Result<()> {
        let input = self.overdue_minute().await?.to_string();
        ensure!(self.site.stack.fire(Function::Schedule, &input).await, "the fan-out failed");
        Ok(())
    }

    /// The emulator starts the function's process at the first invocation, as Lambda does.
    pub async fn deploy(&self, code: Code) -> Result<Lambda> {
        let [port, runtime_port] = free_ports()?;
        let log = File::options().create(true).append(true).open(self.bench.work.join("functions.log"))?;
        let mut command = Command::new(self.bench.built("aws-lambda-rie")?);
        command.args(["--runtime-interface-emulator-address", &format!("127.0.0.1:{port}")]);
        command.args(["--runtime-api-address", &format!("127.0.0.1:{runtime_port}"), "--log-level", "error"]);
        match code {
            Code::Tasan(function) => {
                command.arg(self.bench.built(&format!("../lambda/{}/bootstrap", function.name()))?)
            }
            Code::Node(bundle) => command.args(["/usr/bin/env", "node"]).arg(self.bench.peer(bundle)?),
        };
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(&self.variables);
        let started = command.stdout(log.try_clone()?).stderr(log).kill_on_drop(true).spawn();
        let mut emulator = started.context("cannot start the runtime interface emulator")?;
        listening(&mut emulator, port).await?;
        let url = format!("http://127.0.0.1:{port}/2015-03-31/functions/function/invocations");
        Ok(Lambda { emulator, url, client: self.client.clone() })
    }

    /// Hands up to `most` messages to the function, as an event source mapping would. False if there were none.
    pub async fn feed(&self, queue: Queue, most: usize, function: &Lambda) -> Result<bool> {
        let records = self.receive(queue, most).await?;
        if !records.is_empty() {
            function.work_off(&records).await?;
            let entry =
                |(id, record): (usize, &Value)| json!({"Id": id.to_string(), "ReceiptHandle": record["receiptHandle"]});
            let entries: Vec<_> = records.iter().enumerate().map(entry).collect();
            self.sqs("DeleteMessageBatch", queue, json!({ "Entries": entries })).await?;
        }
        Ok(!records.is_empty())
    }

    pub async fn receive(&self, queue: Queue, most: usize) -> Result<Vec<Value>> {
        let request = json!({"MaxNumberOfMessages": most, "MessageSystemAttributeNames": ["All"]});
        let reply = self.sqs("ReceiveMessage", queue, request).await?;
        let record = |message: &Value| {
            json!({
                "messageId": message["MessageId"], "receiptHandle": message["ReceiptHandle"], "body": message["Body"],
                "attributes": message["Attributes"], "messageAttributes": {}, "eventSource": "aws:sqs",
                "eventSourceARN": format!("arn:aws:sqs:us-east-1:000000000000:{}", Mapping::of(queue).name),
            })
        };
        Ok(reply["Messages"].as_array().into_iter().flatten().map(record).collect())
    }

    async fn sqs(&self, operation: &str, queue: Queue, mut body: Value) -> Result<Value> {
        body["QueueUrl"] = self.variables[queue.variable()].as_str().into();
        let request = self.client.post(&self.aws.url).header("x-amz-target", format!("AmazonSQS.{operation}"));
        Ok(request.json(&body).send().await?.error_for_status()?.json().await?)
    }
}

/// When the emulator is killed, the function loses its connection and ends.
pub struct Lambda {
    emulator: Child,
    url: String,
    client: reqwest::Client,
}

impl Lambda {
    pub fn emulator(&self) -> Result<Process> {
        Process::of(&self.emulator)
    }

    pub fn process(&self) -> Result<Process> {
        self.emulator()?.only_child()
    }

    /// The reply, and how long it took.
    pub async fn invoke(&self, event: &Value) -> Result<(Value, Duration)> {
        let (request, started) = (self.client.post(&self.url).json(event), Instant::now());
        let reply: Value = request.send().await?.json().await.context("the function gave no reply")?;
        ensure!(reply.get("errorType").is_none(), "the function failed: {reply}");
        Ok((reply, started.elapsed()))
    }

    pub async fn work_off(&self, records: &[Value]) -> Result<Duration> {
        let (reply, took) = self.invoke(&json!({ "Records": records })).await?;
        ensure!(reply["batchItemFailures"] == json!([]), "the function returned records: {reply}");
        Ok(took)
    }

    /// A request as API Gateway passes it on.
    pub async fn request(&self, method: Method, path: &str, body: &Value) -> Result<Duration> {
        static SAMPLE: LazyLock<Value> = LazyLock::new(|| {
            serde_json::from_str(include_str!("../../../events/teams-api-policy.json")).expect("the sample is JSON")
        });
        let mut event = SAMPLE.clone();
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        (event["rawPath"], event["rawQueryString"]) = (path.into(), query.into());
        event["requestContext"]["http"]["path"] = path.into();
        event["requestContext"]["http"]["method"] = method.as_str().into();
        event["body"] = if body.is_null() { Value::Null } else { body.to_string().into() };
        let (reply, took) = self.invoke(&event).await?;
        ensure!(reply["statusCode"].as_u64().is_some_and(|status| status < 300), "{path}: {reply}");
        Ok(took)
    }
}
