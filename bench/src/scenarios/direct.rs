//! Everyone due in the same minute, half on APNs and half on FCM, through the whole pipeline.

use std::time::Duration;

use anyhow::Result;

use super::burst::{check_alerts, check_cost, clock_for, fanned_out};
use crate::{
    Bench,
    report::{Report, Target, count, millis, percentile},
    rig::{
        direct::Direct,
        population::{self, DUE},
        process::Process,
        site::scratch,
    },
};

const BETWEEN_ALERTS: Duration = Duration::from_millis(700);

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let users = bench.large_burst();
    let data = scratch(bench, Some(&population::direct(bench, users).await?))?;
    let direct = Direct::start(bench, &clock_for(users)?).await?;
    let site = fanned_out(data, direct.options()).await?;
    let cpu_before = Process::own().cpu()?;
    check_alerts(&site, &direct.phones, users, BETWEEN_ALERTS, report).await?;
    let lateness = direct.phones.lateness(users, DUE).await?;

    let (measure, last) = (format!("{} due at once: the last push", count(users)), percentile(&lateness, 100));
    report.check(&measure, last / 1000.0, "s", Target::AtMost(20.0));
    report.note("The first push", percentile(&lateness, 0), "ms");
    report.note("Pushes a second", 1000.0 * users as f64 / last, "/s");
    let refused = [&direct.apns, &direct.fcm].map(|it| it.fake.counts()).map(|it| it.requests - it.delivered);
    report.check("Pushes refused", refused.iter().sum::<u64>() as f64, "", Target::AtMost(0.0));
    check_cost(&site, &direct.phones, users, report).await?;
    let cpu = Process::own().cpu()? - cpu_before;
    report.note("CPU of tasan, the emulators and the fakes per reminder", 1000.0 * millis(cpu) / users as f64, "µs");
    Ok(())
}
