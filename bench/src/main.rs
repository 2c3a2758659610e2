//! Runs tasan and its peers on the same work against the same fakes, and prints each measure with its target.
//!
//! It reads CPU time and memory from `/proc`, so it needs Linux.

#![expect(clippy::disallowed_methods, reason = "a benchmark runs in real time")]

mod chart;
mod prices;
mod report;
mod rig;
mod scenarios;

use std::{path::PathBuf, process::ExitCode, time::Instant};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use report::Report;
use scenarios::Scenario;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measure tasan beside BullMQ, a Node Lambda and Node's clients for APNs and FCM
#[derive(Parser)]
#[command(after_help = "Run bench/build first.")]
pub struct Bench {
    /// What to run [default: everything, in this order]
    scenarios: Vec<Scenario>,
    /// A tenth of the work or less: for finding gaps, too small to quote
    #[arg(long)]
    quick: bool,
    /// Keep seeded tables and logs here. Delete it when the stored formats change
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    work: PathBuf,
    /// Write the comparisons with the peers to this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[arg(long, value_name = "FILE", env = "TASAN_BENCH_REDIS", default_value = "redis-server")]
    redis: PathBuf,
}

impl Bench {
    fn scale(&self, full: usize, quick: usize) -> usize {
        if self.quick { quick } else { full }
    }

    /// What `bench/build` made, by its path from this program's folder.
    fn built(&self, path: &str) -> Result<PathBuf> {
        let path = std::env::current_exe()?.with_file_name(path);
        path.canonicalize().with_context(|| format!("no {}; run bench/build", path.display()))
    }

    fn peer(&self, bundle: &str) -> Result<PathBuf> {
        let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("peers/dist").join(bundle);
        path.canonicalize().with_context(|| format!("no {}; run bench/build", path.display()))
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let bench = Bench::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(tracing::Level::ERROR).init();
    std::fs::create_dir_all(&bench.work)?;
    let chosen = if bench.scenarios.is_empty() { Scenario::value_variants() } else { &bench.scenarios };
    let (mut report, mut failed) = (Report::default(), 0);
    for scenario in chosen {
        println!("\n## {scenario:?}\n");
        let started = Instant::now();
        if let Err(error) = scenario.run(&bench, &mut report).await {
            println!("not measured: {error:#}");
            failed += 1;
        }
        eprintln!("({:.0} s)", started.elapsed().as_secs_f64());
    }
    println!("\nTargets met: {}. Missed: {}. Scenarios that failed: {failed}.", report.met, report.missed);
    if let Some(file) = &bench.chart {
        std::fs::write(file, chart::draw(&report.comparisons))?;
    }
    Ok(if report.missed + failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
