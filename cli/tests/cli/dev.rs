//! A running `tasan dev`, and how it starts.

use std::{
    fs::{self, File},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::Value;
use tasan::client::Client;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

pub const TASAN: &str = env!("CARGO_BIN_EXE_tasan");

pub struct Dev {
    process: Child,
    pub api: Client,
    /// The line that `--json` prints.
    pub ready: Value,
}

impl Dev {
    pub async fn start(data: &Path, now: &str, options: &[&str]) -> Self {
        Self::start_by(tokio::process::Command::new(TASAN), data, now, options).await
    }

    /// `command` runs `tasan` with the arguments that it is given.
    pub async fn start_by(mut command: tokio::process::Command, data: &Path, now: &str, options: &[&str]) -> Self {
        command.args(["dev", "--json", "--port", "0", "--now", now, "--data"]).arg(data).args(options);
        let log = data.join("log");
        let mut process =
            command.stderr(File::create(&log).unwrap()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap();
        let ready: Value =
            serde_json::from_str(&line.unwrap_or_else(|| panic!("{}", fs::read_to_string(log).unwrap()))).unwrap();
        let text = |name| ready[name].as_str().unwrap();
        let api = Client::new(text("url").parse().unwrap(), text("api_key").into()).unwrap();
        Self { process, api, ready }
    }

    /// With SIGKILL.
    pub async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }

    pub async fn get(&self, path: &[&str]) -> Value {
        self.api.get(path, &[]).await.unwrap()
    }
}

/// Another process cannot share our virtual time, so this asks until `check` gives a value.
pub async fn eventually<T>(what: &str, check: impl AsyncFn() -> Option<T>) -> T {
    for _ in 0..1200 {
        if let Some(value) = check().await {
            return value;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("waited a minute for {what}");
}

#[tokio::test]
async fn what_keeps_dev_from_starting_is_named() {
    let data = tempfile::tempdir().unwrap();
    let running = Dev::start(data.path(), "2027-03-01T08:00:00Z", &[]).await;
    let port = running.ready["url"].as_str().unwrap().rsplit(':').next().unwrap();
    let cases: [(&[&str], _); 5] = [
        (&["--port", port], "choose another with --port"),
        (&["--port", "0", "--data", data.path().to_str().unwrap()], "another tasan is using"),
        (&["--now", "tomorrow"], "--now"),
        (&["--sam-bridge", "0.0.0.0"], "must be a private address"),
        (&["--expo-url", "localhost:9"], "http://"),
    ];
    for (options, cause) in cases {
        let output = Command::new(TASAN).arg("dev").args(options).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(cause), "{options:?}: {error}");
    }
}

#[tokio::test]
async fn the_routes_without_a_key_serve_no_tunnel_and_no_foreign_page() {
    let data = tempfile::tempdir().unwrap();
    let dev = Dev::start(data.path(), "2027-03-01T08:00:00Z", &[]).await;
    let cases = [
        ("host", "localhost:8900", 200),
        ("origin", "http://127.0.0.1:8900", 200),
        ("host", "tunnel.example", 403),
        ("host", "localhost.tunnel.example:8900", 403),
        ("origin", "https://page.example", 403),
        ("origin", "null", 403),
        ("x-forwarded-for", "192.0.2.1", 403),
        ("forwarded", "for=192.0.2.1", 403),
    ];
    for (name, value, expected) in cases {
        let status = async |path| {
            dev.api.request(reqwest::Method::GET, path).header(name, value).send().await.unwrap().status().as_u16()
        };
        assert_eq!(status(&["dev", "expo", "inbox"][..]).await, expected, "{name}: {value}");
        assert_eq!(status(&["dev", "graph", "teams"]).await, expected, "{name}: {value}");
        assert_eq!(status(&["v1", "users"]).await, 200, "{name}: {value}");
    }
}
