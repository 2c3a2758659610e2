//! Child processes, and what Linux knows of their CPU time and memory.

use std::{fs, net::Ipv4Addr, time::Duration};

use anyhow::{Context, Result};
use tokio::{net::TcpStream, process::Child};

use super::wait_until;

/// `/proc` counts in hundredths of a second on every common architecture.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn own() -> Self {
        Self(std::process::id())
    }

    pub fn of(child: &Child) -> Result<Self> {
        child.id().map(Self).context("the process has ended")
    }

    /// User and system time of all its threads.
    pub fn cpu(self) -> Result<Duration> {
        cpu_in(&format!("/proc/{}/stat", self.0))
    }

    /// The most that was ever resident.
    pub fn peak_megabytes(self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("the process has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    pub fn only_child(self) -> Result<Self> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0))?;
        let mut lists = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
        lists.find_map(|list| list.trim().parse().ok()).map(Self).context("the process has no child")
    }
}

pub fn cpu_of_this_thread() -> Result<Duration> {
    cpu_in("/proc/thread-self/stat")
}

fn cpu_in(file: &str) -> Result<Duration> {
    let stat = fs::read_to_string(file)?;
    let after_name = stat.rsplit_once(") ").context("unreadable stat")?.1;
    let ticks = after_name.split(' ').skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?;
    Ok(TICK * ticks)
}

pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let sockets = [(); N].map(|()| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let mut ports = [0; N];
    for (port, socket) in ports.iter_mut().zip(sockets) {
        *port = socket?.local_addr()?.port();
    }
    Ok(ports)
}

pub async fn listening(child: &mut Child, port: u16) -> Result<()> {
    wait_until("a server listens", async || {
        anyhow::ensure!(child.try_wait()?.is_none(), "a server ended at its start");
        Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok())
    })
    .await
}
