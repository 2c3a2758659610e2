//! `tasan verify`: tries on a deployed stack what tests can only try on emulators.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, StatusCode};
use tasan_platform::probe::{CLAIM, EXPIRED_RECEIPT, Progress, SCHEDULE, Step, Visit};
use tasan_reminders::{api::Echo, domain::Lane};

use super::{
    capacity,
    checks::{self, Check, State},
    doctor, status_of,
};
use crate::client::Client;

/// After the probe was due.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);
const ASKS_EVERY: Duration = Duration::from_secs(2);
const PROMISED: SignedDuration = SignedDuration::from_secs(1);
/// User ids of the kinds that identity providers make.
const VALID_IDS: [&str; 4] = ["auth0|1", "ann+1@example.com", "ann_example.com#EXT#@example.com", "Zoë"];
/// No id may be like these. If the gateway cut or changed one, a request would reach another user.
const INVALID_IDS: [&str; 4] = ["a?b", "a/b", "a\\b", "a%41"];

pub async fn run(client: &Client, json: bool) -> Result<()> {
    let reminders = async {
        let mut checks = follow(client, &["v1", "probes"]).await?;
        checks.push(gateway(client).await?);
        checks.push(capacity::functions(&capacity::fetch(client).await));
        Ok(checks)
    };
    let (reminders, teams) = futures::join!(reminders, follow(client, &["v1", "teams", "probes"]));
    checks::report(&doctor::of_both(reminders, teams), json)
}

async fn follow(client: &Client, probes: &[&str]) -> Result<Vec<Check>> {
    let started: Progress = client.send(client.request(Method::POST, probes)).await?;
    if started.due > started.now {
        eprintln!("Following a probe that is due in {} s.", started.due.duration_since(started.now).as_secs());
    }
    let id = started.id.clone();
    let path = [probes, &[&id]].concat();
    let ended = wait_for_end(client, &path, started).await;
    let removed = client.send_patiently::<()>(|| client.request(Method::DELETE, &path)).await;
    let mut checks = judge(&ended?);
    checks.extend(removed.err().map(|error| {
        Check::new("Cleaning up", State::Fail, format!("{error:#}")).mend(format!("{ROLE} The items expire in a day."))
    }));
    Ok(checks)
}

async fn wait_for_end(client: &Client, path: &[&str], mut probe: Progress) -> Result<Progress> {
    while probe.now < probe.due + PATIENCE && probe.steps.iter().any(|step| step.visit.is_none()) {
        tokio::time::sleep(ASKS_EVERY).await;
        probe = client.send_patiently(|| client.request(Method::GET, path)).await?;
    }
    Ok(probe)
}

const ROLE: &str = "Compare the function's role with template.yaml. The stack's LogGroup has AWS's own message.";

fn judge(probe: &Progress) -> Vec<Check> {
    let has_passed = |name| {
        let step = probe.steps.iter().find(|step| step.name == name);
        step.is_none_or(|step| step.visit.as_ref().is_some_and(|visit| visit.fault.is_none()))
    };
    let judge_step = |Step { name, visit }: &Step| {
        let is_lane = Lane::ALL.iter().any(|lane| lane.as_str() == name);
        let follows = if is_lane { Some(SCHEDULE) } else { (name == CLAIM).then_some(Lane::Urgent.as_str()) };
        let check = match name.as_str() {
            SCHEDULE => schedule(visit.as_ref(), probe.due),
            CLAIM => refusal("Second claim", visit.as_ref(), "A push could be sent twice, or not at all."),
            EXPIRED_RECEIPT => refusal("Expired receipt", visit.as_ref(), "Two runs for one team could overlap."),
            _ => queue(name, visit.as_ref(), probe.due, is_lane),
        };
        match visit.is_none() && !follows.is_none_or(has_passed) {
            true => Check::new(check.name, State::Skipped, "the probe did not get this far"),
            false => check,
        }
    };
    probe.steps.iter().map(judge_step).collect()
}

fn schedule(visit: Option<&Visit>, due: Timestamp) -> Check {
    let check = |state, detail: &str| Check::new("Schedule", state, detail);
    match visit {
        Some(Visit { fault: Some(fault), .. }) => check(State::Fail, fault).mend(ROLE),
        Some(Visit { at, .. }) if *at < due => {
            check(State::Ok, &format!("it fired {} s ahead of the probe's time", due.duration_since(*at).as_secs()))
        }
        Some(_) => check(State::Warn, "it fired only after the probe was due")
            .mend("Look for throttles of `schedule` in Lambda, and of EventBridge Scheduler. Then verify again."),
        None => check(State::Fail, "it did not fire")
            .mend("Check that SchedulerRole may invoke `schedule`, and that function's errors in the LogGroup."),
    }
}

fn queue(name: &str, visit: Option<&Visit>, due: Timestamp, carries_pushes: bool) -> Check {
    let check = |state, detail: &str| Check::new(format!("Queue {name}"), state, detail);
    match visit {
        Some(Visit { fault: Some(fault), .. }) => check(State::Fail, fault).mend(ROLE),
        Some(Visit { at, .. }) => {
            let late = at.duration_since(due);
            let state = if carries_pushes && late > PROMISED { State::Warn } else { State::Ok };
            check(state, &format!("{} ms late", late.as_millis()))
                .mend("Look for a backlog with `tasan status`, and for throttles of `dispatch` in Lambda.")
        }
        None => check(State::Fail, "the probe did not come out of it").mend(
            "Check that its event source mapping exists and is enabled, and its function's errors in the LogGroup.",
        ),
    }
}

fn refusal(name: &'static str, visit: Option<&Visit>, danger: &str) -> Check {
    match visit.map(|visit| visit.fault.as_deref()) {
        Some(None) => Check::new(name, State::Ok, "refused, as it must be"),
        fault => Check::new(name, State::Fail, fault.flatten().unwrap_or("no result was stored"))
            .mend(format!("{danger} {ROLE} If the role is right, report this as a fault of tasan.")),
    }
}

async fn gateway(client: &Client) -> Result<Check> {
    let mut echoes = Vec::new();
    for id in VALID_IDS.into_iter().chain(INVALID_IDS) {
        let echo = match client.send_patiently(|| client.request(Method::GET, &["v1", "echo", id])).await {
            Ok(Echo { text }) => Some(text),
            Err(error) if matches!(status_of(&error), Some(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)) => None,
            Err(error) => return Err(error),
        };
        echoes.push((id, echo));
    }
    Ok(judge_echoes(&echoes))
}

/// Each id with what arrived, or `None` if it was refused.
fn judge_echoes(echoes: &[(&str, Option<String>)]) -> Check {
    let check = |state, detail: String| Check::new("Gateway", state, detail);
    let changed = echoes.iter().find_map(|(id, echo)| Some((id, echo.as_ref().filter(|echo| echo != id)?)));
    let refused = echoes.iter().find(|(id, echo)| echo.is_none() && VALID_IDS.contains(id));
    match (changed, refused) {
        (Some((id, echo)), _) => check(State::Fail, format!("`{id}` arrives as `{echo}`"))
            .mend("A request for such an id would reach another user. Use no such ids, and report this as a fault."),
        (_, Some((id, _))) => check(State::Warn, format!("`{id}` is refused"))
            .mend("Give your users ids without such characters, such as an opaque id in place of an address."),
        _ => check(State::Ok, "odd characters in an id arrive unchanged, or are refused".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step with how many milliseconds after the due time it was visited.
    fn states(steps: &[(&str, Option<i64>)]) -> Vec<State> {
        let due: Timestamp = "2027-03-01T08:00:00Z".parse().unwrap();
        let visit = |late| Visit { at: due + SignedDuration::from_millis(late), fault: None };
        let steps = steps.iter().map(|(name, late)| Step { name: (*name).into(), visit: late.map(visit) }).collect();
        judge(&Progress { id: String::new(), due, now: due, steps }).iter().map(|check| check.state).collect()
    }

    #[test]
    fn only_the_step_that_lost_the_probe_fails() {
        use State::{Fail, Ok, Skipped};
        let no_schedule = [(SCHEDULE, None), ("urgent", None), ("receipts", None), (CLAIM, None)];
        assert_eq!(states(&no_schedule), [Fail, Skipped, Fail, Skipped]);
        let no_urgent = [(SCHEDULE, Some(-90_000)), ("urgent", None), ("low", Some(20)), (CLAIM, None)];
        assert_eq!(states(&no_urgent), [Ok, Fail, Ok, Skipped]);
    }

    #[test]
    fn over_a_second_is_late_where_pushes_travel() {
        let steps = [("high", Some(1000)), ("normal", Some(1001)), ("teams", Some(3000))];
        assert_eq!(states(&steps), [State::Ok, State::Warn, State::Ok]);
    }

    #[test]
    fn a_changed_id_fails_and_a_valid_one_that_is_refused_warns() {
        let state = |id, echo: Option<&str>| judge_echoes(&[(id, echo.map(Into::into))]).state;
        assert_eq!([state("a?b", None), state("auth0|1", Some("auth0|1"))], [State::Ok; 2]);
        assert_eq!([state("a?b", Some("a")), state("auth0|1", None)], [State::Fail, State::Warn]);
    }
}
