//! The BullMQ peer: Redis with its append-only file, a producer, and a worker for each core.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use tasan_platform::Clock;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::{
    expo::Expo,
    process::{free_ports, listening},
    site::scratch,
};
use crate::Bench;

/// Over a second, so that the warm-up does not count against the cap.
const TIME_TO_QUEUE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct BullMq {
    pub name: &'static str,
    pushes_per_job: usize,
    /// For each worker.
    concurrency: usize,
}

pub const PER_PUSH: BullMq = BullMq { name: "BullMQ, a job per push", pushes_per_job: 1, concurrency: 500 };
pub const BATCHED: BullMq = BullMq { name: "BullMQ, jobs of 100", pushes_per_job: 100, concurrency: 100 };

impl BullMq {
    /// Each push's lateness, and the fake that took them.
    pub async fn burst(self, bench: &Bench, users: usize, cap: u32) -> Result<(Vec<f64>, Expo)> {
        let (expo, data, [port]) = (Expo::start(&Clock::system(), 0)?, scratch(bench, None)?, free_ports()?);
        let mut redis = Command::new(&bench.redis)
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--appendonly", "yes", "--save", ""])
            .arg("--dir")
            .arg(data.path())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start Redis; install it, or name it with --redis")?;
        listening(&mut redis, port).await?;

        let script = bench.peer("bullmq.js")?;
        let node = |arguments: &[&str]| {
            Command::new("node")
                .arg(&script)
                .args(arguments)
                .env("REDIS_PORT", port.to_string())
                .env("EXPO_BASE_URL", &expo.server.url)
                .env("PUSHES_PER_JOB", self.pushes_per_job.to_string())
                .env("CONCURRENCY", self.concurrency.to_string())
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn()
        };
        let workers = (0..std::thread::available_parallelism()?.get()).map(|_| node(&["work", &cap.to_string()]));
        let mut workers = workers.collect::<Result<Vec<_>, _>>()?;
        for worker in &mut workers {
            let mut lines = BufReader::new(worker.stdout.as_mut().context("no pipe")?).lines();
            ensure!(lines.next_line().await?.is_some(), "a worker ended while it warmed up");
        }
        expo.begin_anew(cap);

        let asked = Timestamp::now() + TIME_TO_QUEUE;
        let mut producer = node(&["produce", &users.to_string(), &asked.as_millisecond().to_string()])?;
        ensure!(producer.wait().await?.success(), "the producer failed");
        // Queueing is not timed. If it ran past the due time, the burst counts from when the workers are let go.
        let due = asked.max(Timestamp::now());
        for worker in &mut workers {
            worker.stdin.as_mut().context("no pipe")?.write_all(b"go\n").await?;
        }
        Ok((expo.phones.lateness(users, due).await?, expo))
    }
}
