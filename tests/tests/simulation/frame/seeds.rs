//! Runs a simulation for each seed of a range, so that any failure can be replayed.

use std::{
    collections::BTreeMap,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;
use jiff::SignedDuration;
use tasan_local::{Function, Options};
use tasan_tests::TestApp;

use super::{Verdict, faults, hindrances::HINDRANCES, inspect};

/// `17` or `0..10000`, in place of each simulation's own seeds.
const SEEDS: &str = "TASAN_SEEDS";

/// Whether to print every request and outside call.
pub fn is_tracing() -> bool {
    std::env::var_os("TASAN_TRACE").is_some()
}

/// Runs on a runtime of its own, whose clock jumps ahead whenever nothing else can go on.
pub fn virtual_time<T>(run: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(run)
}

/// A stack whose log is kept, and in which all randomness comes from `seed`.
pub async fn app(seed: u64, start: &str, adjust: impl FnOnce(&mut Options)) -> TestApp {
    inspect::start_log();
    HINDRANCES.take();
    let app = TestApp::with(start, adjust).await;
    tasan_platform::random::seed_this_thread(seed);
    fastrand::seed(seed);
    app
}

/// Sets each function's clock up to `most_millis` ahead or behind.
pub fn skews(rng: &mut Rng, most_millis: i64) -> BTreeMap<Function, SignedDuration> {
    Function::ALL.map(|function| (function, SignedDuration::from_millis(rng.i64(-most_millis..=most_millis)))).into()
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    match text.split_once("..") {
        Some((from, to)) => Some(from.parse().ok()?..to.parse().ok()?).filter(|seeds| !seeds.is_empty()),
        None => text.parse().ok().map(|seed| seed..seed + 1),
    }
}

/// Runs every seed, also after one has failed, and prints the faults that were injected in all.
pub fn run_seeds(by_default: Range<u64>, simulate: impl AsyncFn(u64) -> Verdict) {
    let seeds = std::env::var(SEEDS).map_or(by_default, |text| {
        parse_seeds(&text).unwrap_or_else(|| panic!("{SEEDS} must be a seed such as 17, or a range such as 0..1000"))
    });
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        let verdict = catch_unwind(AssertUnwindSafe(|| virtual_time(simulate(seed))));
        if let Err(broken) = verdict.unwrap_or_else(|_| Err("it panicked".into())) {
            println!("seed {seed}: {broken}");
            failed.push(seed);
        }
    }
    let injected = faults::INJECTED.take();
    println!("seeds {seeds:?}: {} failed; {} faults: {injected:?}", failed.len(), injected.values().sum::<u64>());
    assert!(failed.is_empty(), "seeds {failed:?} failed; replay one with {SEEDS}={} TASAN_TRACE=1", failed[0]);
}
