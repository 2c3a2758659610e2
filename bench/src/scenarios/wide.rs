//! Every route, command and console page on a small stack and a large one, for a light user and one at every limit.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp, tz::Offset};
use reqwest::Method;
use serde_json::{Value, json};
use tasan_local::{Function, Options};
use tasan_platform::table::Key;
use tasan_reminders::{Tick, domain::DeliveryId};

use super::{
    FEW_USERS,
    export::{self, Export},
    import::tasan,
    pages::{self, Browser, PAGES},
    routes::{COMMANDS, Request, UNUSED, requests, team_of},
};
use crate::{
    Bench,
    prices::{self, Totals},
    report::{Report, Target, count, figure, millis, percentile},
    rig::{
        Server,
        population::{self, DAY, DUE, MOST_REMINDERS},
        site::{Site, scratch},
        tenant::{self, Tenant},
    },
};

const ROUNDS: usize = 5;
const VISITS: usize = 3;

/// A user's number, their deliveries and their team's changes a day, and days of history.
#[derive(Clone, Copy)]
struct Subject(usize, usize, i32);

const LIGHT: Subject = Subject(UNUSED, ROUNDS, 1);

pub(super) fn capacity_units(used: &Totals) -> f64 {
    prices::sum(used, "dynamodb:", |tally| tally.read_units + tally.write_units)
}

/// Milliseconds and capacity units, by what was timed.
#[derive(Default)]
struct Timings {
    samples: BTreeMap<String, (Vec<f64>, f64)>,
    scans: f64,
    /// Why, by name. One failure does not end the survey.
    failures: BTreeMap<String, String>,
}

impl Timings {
    async fn time<T>(&mut self, site: &Site, name: &str, work: impl Future<Output = Result<T>>) -> Option<T> {
        site.stack.usage.take();
        let started = Instant::now();
        let outcome = work.await.map_err(|error| self.failures.insert(name.into(), format!("{error:#}"))).ok()?;
        self.record(site, name, millis(started.elapsed()));
        Some(outcome)
    }

    /// With what the stack has used since its usage was last taken.
    fn record(&mut self, site: &Site, name: &str, milliseconds: f64) {
        let used = site.stack.usage.take();
        let (times, units) = self.samples.entry(name.into()).or_default();
        times.push(milliseconds);
        *units = capacity_units(&used);
        self.scans += prices::requests(&used, "dynamodb:Scan");
    }

    fn cell(&self, name: &str) -> String {
        let Some((times, units)) = self.samples.get(name) else { return "failed".into() };
        format!("{:.1} ({})", percentile(times, 50), figure(units.ceil()))
    }
}

fn past_delivery(day: i32, place: usize) -> Result<(DeliveryId, Timestamp)> {
    let due = DUE - DAY * (day + 1) + SignedDuration::from_mins(3 * place as i64);
    let reminder = "breakfast".parse().map_err(anyhow::Error::msg)?;
    Ok((DeliveryId::of_occurrence(Offset::UTC.to_datetime(due), &reminder), due))
}

/// Deliveries go in through the import, one in ten of them missed. The hourly counts have no way in but the table.
async fn add_history(site: &Site, Subject(user, a_day, days): Subject) -> Result<()> {
    tenant::add_history(site, &team_of(user), a_day, days).await?;
    let (user, mut rows) = (population::user(user), Vec::new());
    for day in 0..days {
        for place in 0..a_day {
            let (id, due) = past_delivery(day, place)?;
            let (status, reason) =
                if place % 10 == 9 { ("is_missed", Some("no_active_device")) } else { ("success", None) };
            let delivery = json!({
                "user": user, "life": "", "id": id, "reminder": "breakfast", "category": "meal", "due_at": due,
                "status": status, "reason": reason,
            });
            rows.push(json!({"user": user, "delivery": delivery}));
        }
        for (hour, category) in (0..24).flat_map(|hour| ["meal", "mood", "medication"].map(|name| (hour, name))) {
            let hour = (DUE - DAY * (day + 1) + SignedDuration::from_hours(hour)).strftime("%Y-%m-%dT%H:00Z");
            let counts = [("success".into(), 100), ("within_250ms".into(), 100)].into();
            site.stack.platform.table.add(Key::new("stats", format!("{hour}#{category}")), &counts, None).await?;
        }
    }
    population::import(site, rows.into_iter()).await
}

/// A template, an endpoint and a broadcast for the console's pages. Returns the broadcast's id.
async fn add_things_to_show(site: &Site, backend: &Server) -> Result<String> {
    let template = json!({"fallback": "en", "locales": {"en": {"title": "Hello"}}});
    site.call(Method::PUT, "/v1/templates/shown", template).await?;
    site.call(Method::PUT, "/v1/endpoints/shown", json!({"url": backend.url, "events": ["teams.brake"]})).await?;
    let broadcast = json!({"audience": {"tag": "insulin"}, "category": "custom", "title": "Hello"});
    Ok(serde_json::from_value(site.call(Method::POST, "/v1/broadcasts", broadcast).await?["id"].take())?)
}

async fn time_everything(bench: &Bench, site: &Site, subject: Subject) -> Result<Timings> {
    let Subject(user, _, days) = subject;
    let period = format!("from={}&to={DUE}", DUE - DAY * days);
    ensure!(site.get(&format!("/v1/stats?{period}")).await?.to_string().contains("mood"), "the counts are not read");
    let mut timings = Timings::default();
    let fill = |text: &str| text.replace("{user}", &population::user(user)).replace("{team}", &team_of(user));
    let backend = Server::beside(axum::Router::new().fallback(async || ()))?;
    let shown = add_things_to_show(site, &backend).await?;
    let mut browser = Browser::launch(site)?;
    for (page, fragment) in PAGES.repeat(VISITS) {
        site.stack.usage.take();
        let name = format!("console {page}");
        match browser.load(fragment.map(|it| fill(it).replace("{broadcast}", &shown))).await {
            Ok(took) => timings.record(site, &name, took),
            Err(error) => {
                timings.failures.insert(name, format!("{error:#}"));
                browser = Browser::launch(site)?;
            }
        }
    }
    browser.close().await?;
    for round in 0..ROUNDS {
        let (mut revocation, mut probe, mut broadcast) = (Value::Null, String::new(), String::new());
        let delivery = past_delivery(0, round)?.0;
        for Request { route, method, path, body } in
            requests(user, round, delivery.as_str(), &period, &site.stack.client_state)
        {
            let mut body = if path == "/v1/revoke" { revocation.take() } else { body };
            if route == "PUT /v1/endpoints/{id}" {
                // A save that adds events waits a second on purpose, so the one that is timed changes the URL.
                body = json!({"url": backend.url, "events": ["teams.brake"]});
                site.call_raw(Method::PUT, &path, &body).await?;
                body["url"] = format!("{}/events", backend.url).into();
            }
            let path = path.replace("{probe}", &probe).replace("{id}", &broadcast);
            let Some(reply) = timings.time(site, &route, site.call_raw(method, &path, &body)).await else { continue };
            if route == "POST /v1/broadcasts" {
                broadcast = serde_json::from_value(serde_json::from_slice::<Value>(&reply)?["id"].take())?;
            }
            if path.ends_with("/probes") {
                probe = serde_json::from_slice::<tasan_platform::probe::Progress>(&reply)?.id;
            }
            if path == "/v1/export" {
                // The first page has only the settings.
                let next = serde_json::from_slice::<Value>(&reply)?["next"].take();
                let path = format!("{path}?cursor={}", next.as_str().unwrap_or_default());
                timings.time(site, "POST /v1/export, a page of users", site.call_raw(Method::POST, &path, &body)).await;
            }
            if let Some(token) = serde_json::from_slice::<Value>(&reply).unwrap_or_default().get("revoke_token") {
                revocation = json!({ "revoke_token": token });
            }
        }
    }
    let folder = scratch(bench, None)?;
    let policy = folder.path().join("policy.json");
    fs::write(&policy, tenant::policy().to_string())?;
    tenant::engage_brake(site).await?;
    for line in COMMANDS {
        let fill = |word: &str| fill(word).replace("{policy}", &policy.to_string_lossy());
        let run = async {
            let output = tasan(bench, site)?.args(line.split(' ').map(fill)).output().await?;
            // `doctor` rightly finds fault with a stack whose schedules are stopped.
            ensure!(output.status.success() || line == "doctor", "{}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        };
        timings.time(site, &format!("tasan {line}"), run).await;
    }
    let path = format!("/v1/users/{}", population::user(user));
    timings.time(site, "DELETE /v1/users/{user}", site.call(Method::DELETE, &path, Value::Null)).await;
    Ok(timings)
}

fn documented_routes(site: &Site) -> Result<BTreeSet<String>> {
    let mut routes = BTreeSet::new();
    for document in site.stack.documents().values() {
        for (path, item) in &document.paths.paths {
            let operations: BTreeMap<String, Value> = serde_json::from_value(serde_json::to_value(item)?)?;
            routes.extend(operations.keys().map(|method| format!("{} {path}", method.to_uppercase())));
        }
    }
    Ok(routes)
}

struct Survey {
    timings: [Timings; 2],
    planning: Totals,
    export: Export,
    untimed: Vec<String>,
}

async fn survey(bench: &Bench, users: usize, teams: usize) -> Result<Survey> {
    let data = population::copy_of(bench, users).await?;
    let clock = population::before_due(Duration::from_hours(2));
    let tenant = Tenant::start(&clock, teams, 0)?;
    let site = Site::start(data, Options { clock, ..tenant.options() }).await?;
    site.tick(Tick::Plan).await?;
    let planning = site.stack.usage.take();
    site.call(Method::PUT, "/v1/teams/policy", json!({"rules": []})).await?;
    tenant::apply_policy(&site, &tenant).await?;
    site.call(Method::POST, "/v1/teams/policy/versions/1/undo", Value::Null).await?;
    site.drained(&tenant::QUEUES).await?;
    // What a request sets off in the background would be charged to the next one.
    site.stack.stop(&Function::ALL);
    let export = export::of_everyone(bench, &site, users).await?;

    population::import(&site, [population::row(LIGHT.0, "09:00")].into_iter()).await?;
    add_history(&site, LIGHT).await?;
    let light = time_everything(bench, &site, LIGHT).await?;
    let heavy = Subject(UNUSED + 1, bench.scale(MOST_REMINDERS, MOST_REMINDERS / 10), 90);
    // History first: each imported row is checked against the whole document.
    population::import(&site, [population::row(heavy.0, "09:00")].into_iter()).await?;
    add_history(&site, heavy).await?;
    population::import(&site, population::rows_at_the_limits(heavy.0)).await?;
    let heavy = time_everything(bench, &site, heavy).await?;
    let untimed = documented_routes(&site)?.into_iter().filter(|route| !light.samples.contains_key(route)).collect();
    Ok(Survey { timings: [light, heavy], planning, export, untimed })
}

pub async fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let (small, large) =
        (survey(bench, FEW_USERS, 100).await?, survey(bench, bench.most_users(), bench.most_teams()).await?);
    let (few, many) = (count(FEW_USERS), count(bench.most_users()));
    println!("| Milliseconds (capacity units) | {few}, light | {few}, heavy | {many}, light | {many}, heavy |");
    println!("|---|--:|--:|--:|--:|");
    let columns: Vec<_> = small.timings.iter().chain(&large.timings).collect();
    for name in columns[0].samples.keys() {
        println!("| `{name}` | {} |", Vec::from_iter(columns.iter().map(|column| column.cell(name))).join(" | "));
    }
    println!();
    let failures = BTreeMap::from_iter(columns.iter().flat_map(|column| &column.failures));
    failures.iter().for_each(|(name, cause)| println!("failed: {name}: {cause}"));
    report.check("Routes, commands and pages that failed", failures.len() as f64, "", Target::AtMost(0.0));
    small.untimed.iter().for_each(|route| println!("not timed: {route}"));
    report.check("Routes not timed", small.untimed.len() as f64, "", Target::AtMost(0.0));
    report.check("Console pages not timed", pages::untimed()? as f64, "", Target::AtMost(0.0));
    let scans = columns.iter().map(|column| column.scans).chain([small.export.scans, large.export.scans]);
    report.check("Scans of the table", scans.sum(), "", Target::AtMost(0.0));
    [&small, &large].iter().for_each(|survey| survey.export.print(report));
    let [few_calls, many_calls] = [&small, &large].map(|survey| prices::requests(&survey.planning, ""));
    report.note(&format!("Daily planning's AWS requests, {few} users"), few_calls, "");
    report.check(&format!("Daily planning's AWS requests, {many} users"), many_calls, "", Target::AtMost(few_calls));
    Ok(())
}
