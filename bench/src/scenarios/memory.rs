//! The peak resident memory of each function binary, on the largest work that it meets.

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tasan_fake_graph::{team_id, team_notification};
use tasan_local::Function;
use tasan_platform::{Clock, Queue};
use tasan_reminders::queue::JOBS_PER_PAGE;

use super::functions::with_pages_queued;
use crate::{
    Bench,
    report::{Report, Target, count},
    rig::{
        direct::Direct,
        lambda::{CLIENT_STATE, Cloud, Code, Lambda},
        population,
        site::scratch,
        tenant::{self, Tenant},
        wait_until,
    },
};

fn check(report: &mut Report, work: &str, lambda: &Lambda) -> Result<f64> {
    let peak = lambda.process()?.peak_megabytes()?;
    report.check(work, peak, "MB", Target::Under(64.0));
    Ok(peak)
}

async fn burst(bench: &Bench, report: &mut Report) -> Result<()> {
    let users = bench.most_users();
    let cloud = Cloud::open(bench, population::copy_of(bench, users).await?).await?;
    let schedule = cloud.deploy(Code::Tasan(Function::Schedule)).await?;
    let (_, took) = schedule.invoke(&cloud.overdue_minute().await?).await?;
    let pages = cloud.site.stack.queues.depth(Queue::Normal).await?;
    ensure!(pages == users.div_ceil(JOBS_PER_PAGE), "the fan-out of {users} queued {pages} pages");
    check(report, &format!("schedule: fanning out {}", count(users)), &schedule)?;
    report.note("  which took", took.as_secs_f64(), "s");

    let dispatch = cloud.deploy(Code::Tasan(Function::Dispatch)).await?;
    while cloud.expo.phones.arrived() < bench.small_burst() && cloud.feed(Queue::Normal, 10, &dispatch).await? {}
    check(report, "dispatch: full batches to Expo", &dispatch)?;
    let receipts = cloud.deploy(Code::Tasan(Function::Receipts)).await?;
    while cloud.feed(Queue::Receipts, 10, &receipts).await? {}
    check(report, "receipts: full batches", &receipts)?;
    Ok(())
}

async fn straight_to_the_providers(bench: &Bench, report: &mut Report) -> Result<()> {
    let data = scratch(bench, Some(&population::direct(bench, bench.large_burst()).await?))?;
    let direct = Direct::start(bench, &Clock::system()).await?;
    let mut cloud = Cloud::with(bench, data, direct.options()).await?;
    cloud.variables.extend(direct.variables());
    cloud.queue_pages().await?;
    let dispatch = cloud.deploy(Code::Tasan(Function::Dispatch)).await?;
    while direct.phones.arrived() < bench.small_burst() {
        ensure!(cloud.feed(Queue::Normal, 10, &dispatch).await?, "only {} pushes arrived", direct.phones.arrived());
    }
    check(report, "dispatch: full batches to APNs and FCM", &dispatch).map(drop)
}

async fn at_the_limits(bench: &Bench, report: &mut Report) -> Result<()> {
    let users = bench.users_at_the_limits();
    let data = scratch(bench, Some(&population::at_the_limits(bench, users).await?))?;
    let cloud = with_pages_queued(bench, data).await?;
    let dispatch = cloud.deploy(Code::Tasan(Function::Dispatch)).await?;
    wait_until("every phone has its push", async || {
        cloud.feed(Queue::Normal, 10, &dispatch).await?;
        Ok(cloud.expo.phones.arrived() >= users)
    })
    .await?;
    check(report, &format!("dispatch: {users} users, each with the most reminders and bytes"), &dispatch)?;

    let register = cloud.deploy(Code::Tasan(Function::Register)).await?;
    let path = format!("/v1/users/{}/devices/{}", population::user(0), population::device(1));
    register.request(Method::PUT, &path, &json!({"token": population::token(2)})).await?;
    check(report, "register: such a user takes a device and a token from two others", &register)?;

    let api = cloud.deploy(Code::Tasan(Function::Api)).await?;
    let rows: Vec<_> = (users..users + 1000).map(|number| population::row(number, "09:00")).collect();
    let first_page = cloud.site.call(Method::POST, "/v1/export", Value::Null).await?;
    let users_page = format!("/v1/export?cursor={}", first_page["next"].as_str().unwrap_or_default());
    api.request(Method::POST, &users_page, &Value::Null).await?;
    api.request(Method::GET, "/v1/users?limit=1000", &Value::Null).await?;
    api.request(Method::POST, "/v1/import", &json!({ "rows": rows })).await?;
    check(report, "api: exporting and listing such users, and importing 1,000 rows", &api)?;
    Ok(())
}

/// Returns the peak of `teams-reconcile`.
async fn sync(bench: &Bench, report: &mut Report, teams: usize) -> Result<f64> {
    let tenant = Tenant::start(&Clock::system(), teams, 0)?;
    let mut cloud = Cloud::open(bench, scratch(bench, None)?).await?;
    cloud.variables.extend(["TASAN_GRAPH_URL", "TASAN_LOGIN_URL"].map(|name| (name, tenant.server.url.clone())));
    let measure = |what| format!("{what}, {} teams", count(teams));

    let timer = cloud.deploy(Code::Tasan(Function::TeamsSync)).await?;
    timer.invoke(&serde_json::from_str(include_str!("../../../events/teams-sync-daily.json"))?).await?;
    check(report, &measure("teams-sync: starting a sync"), &timer)?;
    let reconcile = cloud.deploy(Code::Tasan(Function::TeamsReconcile)).await?;
    wait_until("the sync ends", async || {
        while cloud.feed(Queue::Teams, 10, &reconcile).await? || cloud.feed(Queue::TeamsWake, 10, &reconcile).await? {}
        tenant::is_synced(&cloud.site).await
    })
    .await?;
    ensure!(tenant.graph.counters().team_reads >= teams as u64, "the sync left teams out");
    let peak = check(report, &measure("teams-reconcile: a whole sync"), &reconcile)?;

    let api = cloud.deploy(Code::Tasan(Function::TeamsApi)).await?;
    api.request(Method::GET, "/v1/teams?limit=1000", &Value::Null).await?;
    api.request(Method::POST, "/v1/teams/policy/plan?limit=1000", &tenant::policy()).await?;
    check(report, &measure("teams-api: the longest list and plan"), &api)?;
    let receive = cloud.deploy(Code::Tasan(Function::TeamsReceive)).await?;
    let items: Vec<_> = (0..1000).map(|team| team_notification(&team_id(team), "updated", CLIENT_STATE)).collect();
    receive.request(Method::POST, "/webhooks/teams", &json!({ "value": items })).await?;
    check(report, &measure("teams-receive: 1,000 items in one POST"), &receive)?;
    Ok(peak)
}

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    burst(bench, report).await?;
    straight_to_the_providers(bench, report).await?;
    at_the_limits(bench, report).await?;
    let few = sync(bench, report, bench.most_teams() / 10).await?;
    let many = sync(bench, report, bench.most_teams()).await?;
    report.note("Growth of a sync's memory with ten times the teams", many - few, "MB");
    Ok(())
}
