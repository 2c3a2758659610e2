//! What a Teams administrator waits for, in a small tenant and a large one. Graph is unpaced and instant.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tasan_fake_graph::{FakeTeam, team_id};
use tasan_platform::Clock;

use super::import::tasan;
use crate::{
    Bench,
    report::{Report, Target, count, millis, percentile},
    rig::{
        site::{Site, scratch},
        tenant::{self, Tenant},
        wait_until,
    },
};

const SEARCHES: usize = 20;

/// Takes Planner from every team but the first, which is excused until `until`.
fn mistake(until: jiff::Timestamp) -> Value {
    let rule = json!({"name": "mistake", "apps": {"forbidden": [FakeTeam::PLANNER]}, "max_guests": 0});
    let exception = json!({"team": team_id(0), "subject": FakeTeam::PLANNER, "until": until, "reason": "in use"});
    json!({"mode": "enforce", "rules": [rule], "exceptions": [exception], "max_removals_per_hour": 1_000_000})
}

async fn slowest_search(site: &Site, query: impl Fn(usize) -> String) -> Result<f64> {
    let mut times = Vec::new();
    for number in 0..SEARCHES {
        let started = Instant::now();
        let found = site.get(&format!("/v1/teams?{}", query(number))).await?;
        times.push(millis(started.elapsed()));
        ensure!(found["items"][0].is_object(), "{} finds nothing", query(number));
    }
    Ok(percentile(&times, 100))
}

async fn administer(bench: &Bench, report: &mut Report, teams: usize) -> Result<()> {
    let clock = Clock::system();
    let tenant = Tenant::start(&clock, teams, 0)?;
    tenant.graph.populate(teams, |number| FakeTeam { guests: (number % 10 == 9).into(), ..tenant::compliant(number) });
    let site = Site::start(scratch(bench, None)?, tenant.options()).await?;
    tenant::apply_policy(&site, &tenant).await?;
    let measure = |what: &str| format!("{} teams: {what}", count(teams));
    let with_planner = || tenant.graph.count_teams(|team| team.apps.contains(FakeTeam::PLANNER));
    let folder = scratch(bench, None)?;
    let save = |policy: Value| fs::write(folder.path().join("policy.json"), policy.to_string());
    let run = async |line: &str, succeeds: bool| {
        let started = Instant::now();
        let output = tasan(bench, &site)?.current_dir(&folder).arg("teams").args(line.split(' ')).output().await?;
        ensure!(output.status.success() == succeeds, "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(started.elapsed())
    };
    let time = async |report: &Report, line: &str, succeeds: bool| {
        let took = run(line, succeeds).await?;
        report.note(&measure(&format!("tasan teams {line}")), took.as_secs_f64(), "s");
        anyhow::Ok(took)
    };

    let by_name = slowest_search(&site, |number| format!("name=ject+{}", teams - 1 - number)).await?;
    report.check(&measure("one team found by name, at worst"), by_name, "ms", Target::Under(200.0));
    let by_word = slowest_search(&site, |_| "name=project".into()).await?;
    report.check(&measure("a page of a name that all share, at worst"), by_word, "ms", Target::Under(200.0));

    save(mistake(clock.now() + Duration::from_hours(24)))?;
    time(report, "check policy.json", true).await?;
    time(report, "plan policy.json --check", false).await?;
    let applying = time(report, "apply policy.json", true).await?;
    ensure!(with_planner() == 1, "the policy was not enforced");
    let by_finding = slowest_search(&site, |_| "finding=too_many_guests".into()).await?;
    report.note(&measure("a page of teams with too many guests, at worst"), by_finding, "ms");
    time(report, "status --csv", true).await?;

    // The end comes after this version's sync, which would otherwise do the correcting.
    let until = clock.now() + applying + Duration::from_secs(3);
    save(mistake(until))?;
    run("apply policy.json", true).await?;
    ensure!(with_planner() == 1, "the exception ended during the sync");
    wait_until("the exception ends", async || Ok(with_planner() == 0)).await?;
    let late = until.duration_until(clock.now()).as_secs_f64();
    report.check(&measure("corrected after an exception's end"), late, "s", Target::AtMost(1200.0));

    time(report, "rollback 1", true).await?;
    time(report, "undo --version 2 --dry-run", true).await?;
    time(report, "undo --version 2 --yes", true).await?;
    let missing = teams - 1 - with_planner();
    report.check(&measure("removals that the undo left"), missing as f64, "", Target::AtMost(0.0));
    Ok(())
}

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    administer(bench, report, 100).await?;
    administer(bench, report, bench.most_teams()).await
}
