//! From the due time to the moment at which Expo has the push, with fewer due than the cap allows.

use anyhow::Result;

use super::burst::about_to_send;
use crate::{
    Bench,
    report::{Report, Target, percentile},
    rig::{
        bullmq::{BATCHED, PER_PUSH},
        expo::CAP,
        population::DUE,
    },
};

const DUE_TOGETHER: usize = 500;

async fn of_tasan(bench: &Bench, users: usize, rounds: usize) -> Result<Vec<f64>> {
    let mut lateness = Vec::new();
    for _ in 0..rounds {
        let (_site, expo) = about_to_send(bench, users, CAP).await?;
        lateness.extend(expo.phones.lateness(users, DUE).await?);
    }
    Ok(lateness)
}

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let rounds = bench.scale(3, 1);
    let (lone, many) = (of_tasan(bench, 1, rounds).await?, of_tasan(bench, DUE_TOGETHER, rounds).await?);
    report.check("A lone reminder, at worst", percentile(&lone, 100), "ms", Target::Under(1000.0));
    let measure = |who| format!("{DUE_TOGETHER} due at once, 99th percentile: {who}");
    report.check(&measure("tasan"), percentile(&many, 99), "ms", Target::AtMost(250.0));
    let early = lone.iter().chain(&many).filter(|late| **late < 0.0).count();
    report.check("Pushes that left early", early as f64, "", Target::AtMost(0.0));
    for peer in [PER_PUSH, BATCHED] {
        // Without its limiter, which would spread these pushes over most of a second.
        let (lateness, _) = peer.burst(bench, DUE_TOGETHER, 0).await?;
        report.note(&measure(peer.name), percentile(&lateness, 99), "ms");
    }
    Ok(())
}
