//! Holds Graph's log of calls, the ledger and the API's answers against the promises. It calls no production logic.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tasan_fake_graph::{Call, FakeTeam, Operation};
use tasan_platform::Queue;

use super::{
    CLIENT_SECRET,
    model::{APPS, is_on, subjects},
    world::{Assurance, Saved, World},
};
use crate::frame::{Verdict, everything_said, require};

/// The longest that a batch can be held, and a team's rest.
pub const DELAY_BESIDE_A_HANG: Duration = Duration::from_secs(35);
const CLOCKS_DIFFER: Duration = Duration::from_secs(1);

/// Each team as each call to Graph could have seen it.
pub type Seen = BTreeMap<String, Vec<(Timestamp, FakeTeam)>>;

fn calls_for<'a>(calls: &'a [Call], id: &'a str) -> impl DoubleEndedIterator<Item = &'a Call> {
    calls.iter().filter(move |call| call.team.as_deref() == Some(id))
}

/// The subjects that a write sets, and to what.
fn written(call: &Call) -> Vec<(String, bool)> {
    let subject = call.subject.clone().unwrap_or_default();
    match call.operation {
        Operation::Install | Operation::Uninstall => vec![(subject, call.operation == Operation::Install)],
        Operation::PatchTeam => {
            let groups: BTreeMap<String, BTreeMap<String, bool>> = serde_json::from_str(&subject).unwrap();
            groups
                .iter()
                .flat_map(|(group, values)| values.iter().map(move |(name, on)| (format!("{group}.{name}"), *on)))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// What must hold at every moment, whatever fails.
pub fn safety(world: &World, seen: &Seen) -> Verdict {
    let counters = world.app.graph.counters();
    require!(counters.overlaps == 0, "T2: calls for one team overlapped {} times", counters.overlaps);
    require!(counters.throttled == 0, "T5: {} calls broke Graph's limits", counters.throttled);

    let calls = world.app.graph.calls();
    for id in &world.teams {
        let (mut read_at, mut since_read, mut earlier) = (None, BTreeSet::new(), Vec::new());
        for call in calls_for(&calls, id) {
            if call.operation == Operation::ReadTeam {
                (read_at, since_read) = (Some(call.began), BTreeSet::new());
            }
            for (subject, on) in written(call) {
                let fresh = since_read.insert(subject.clone());
                let window =
                    read_at.filter(|_| fresh).ok_or(format!("T4: {call:?} follows no read of its own"))?..=call.began;
                let states = [seen, &world.history].into_iter().filter_map(|states| states.get(id)).flatten();
                let states: Vec<_> = states.filter(|(at, _)| window.contains(at)).map(|(_, team)| team).collect();
                require!(states.iter().any(|team| is_on(team, &subject) != on), "T4: {call:?} changes nothing");
                let write = Write { call, id, subject, on, window, states };
                if !policies_during(world, &write.window).any(|saved| write.is_asked_for_by(saved)) {
                    require!(
                        world.undos.iter().any(|(_, asked)| *asked <= call.began),
                        "T4: no policy in force asked for {call:?}"
                    );
                    require!(
                        write.reverses_one_of(&earlier, world),
                        "undo: {call:?} reverses nothing that was to be undone"
                    );
                    let is_allowed = policies_during(world, &write.window).any(|saved| write.is_allowed_by(saved));
                    require!(is_allowed, "undo: {call:?} goes against the policy in force");
                }
                earlier.push(write);
            }
        }
    }
    Ok(())
}

/// One subject of a call that writes.
struct Write<'a> {
    call: &'a Call,
    id: &'a str,
    subject: String,
    on: bool,
    /// From the read before it, and what the team was like in that time.
    window: RangeInclusive<Timestamp>,
    states: Vec<&'a FakeTeam>,
}

impl Write<'_> {
    fn is_asked_for_by(&self, Saved { policy, .. }: &Saved) -> bool {
        !policy.excuses(self.id, &self.subject, self.call.began + CLOCKS_DIFFER)
            && self.states.iter().any(|team| policy.wish(self.id, team, &self.subject) == Some((self.on, true)))
    }

    fn is_allowed_by(&self, Saved { policy, .. }: &Saved) -> bool {
        policy.excuses(self.id, &self.subject, *self.window.start() - CLOCKS_DIFFER)
            || self.states.iter().any(|team| policy.wish(self.id, team, &self.subject) != Some((!self.on, true)))
    }

    /// Whether Graph took the opposite write from a version whose undo had been asked for.
    fn reverses_one_of(&self, earlier: &[Write], world: &World) -> bool {
        let is_undone = |saved: &&Saved| {
            world.undos.iter().any(|(version, asked)| *version == saved.version && *asked <= self.call.began)
        };
        let mut opposite =
            earlier.iter().filter(|old| old.subject == self.subject && old.on != self.on && was_taken(old.call));
        opposite
            .any(|old| policies_during(world, &old.window).filter(is_undone).any(|saved| old.is_asked_for_by(saved)))
    }
}

fn was_taken(call: &Call) -> bool {
    matches!(call.status, Some(200..300))
}

fn policies_during<'a>(world: &'a World, window: &'a RangeInclusive<Timestamp>) -> impl Iterator<Item = &'a Saved> {
    let replaced = world.policies.iter().skip(1).map(|next| next.confirmed).chain([Timestamp::MAX]);
    let spans = world.policies.iter().zip(replaced);
    spans.filter(|(saved, replaced)| saved.sent <= *window.end() && replaced >= window.start()).map(|(saved, _)| saved)
}

/// T7: whenever a team was said to be compliant, a read under that policy and after our last write had shown it.
pub fn assurances(world: &World, seen: &Seen) -> Verdict {
    let calls = world.app.graph.calls();
    for said @ Assurance { team: id, asked, answered, .. } in &world.assurances {
        let Saved { policy, version, .. } = &world.policies[said.policy];
        let saved = world.policies.iter().find(|saved| saved.version == *version).unwrap().sent;
        let may_have_written = |call: &&Call| call.operation.writes_team() && !matches!(call.status, Some(400..500));
        let last_write = calls_for(&calls, id).filter(may_have_written).rfind(|call| call.began < *asked);
        let window = last_write.map_or(saved, |write| write.began.max(saved))..=*answered;
        let reads = |operation| {
            let reads = calls_for(&calls, id).filter(|call| call.operation == operation && was_taken(call));
            let times: Vec<_> = reads.map(|call| call.began).filter(|began| window.contains(began)).collect();
            let states = seen.get(id).into_iter().flatten().filter(move |(at, _)| times.contains(at));
            Vec::from_iter(states.map(|(_, team)| team))
        };
        let (teams, apps) = (reads(Operation::ReadTeam), reads(Operation::ListApps));
        require!(
            !teams.is_empty() && !apps.is_empty(),
            "T7: no read since the policy and the last write backs {said:?}"
        );
        for subject in subjects() {
            let is_shown = teams.iter().any(|team| match policy.wish(id, team, subject) {
                Some((on, _)) if APPS.contains(&subject) => apps.iter().any(|shown| is_on(shown, subject) == on),
                wish => wish.is_none_or(|(on, _)| is_on(team, subject) == on),
            });
            require!(is_shown, "T7: no read showed {subject} in order, against {said:?}");
        }
    }
    Ok(())
}

/// T7, for a run in which our own store does not fail: a failed read withdraws the assurance.
pub fn failed_reads(world: &World) -> Verdict {
    const TIME_TO_STORE: Duration = Duration::from_secs(1);
    let calls = world.app.graph.calls();
    for said in &world.assurances {
        let last = calls_for(&calls, &said.team).rfind(|call| call.began <= said.answered);
        let is_failed_read = |call: &&Call| !call.operation.writes_team() && call.status != Some(200);
        let failed_at = last.filter(is_failed_read).and_then(|call| call.ended);
        require!(failed_at.is_none_or(|at| said.asked < at + TIME_TO_STORE), "T7: {last:?} came before {said:?}");
    }
    Ok(())
}

/// T5, from the log alone: the calls that count against the tenant keep to 83% of its rate over any half minute.
pub fn sustained_rate(world: &World, rate: usize) -> Verdict {
    let calls = world.app.graph.calls();
    let counted = calls.iter().filter(|call| call.team.is_some() && call.operation != Operation::Uninstall);
    let times: Vec<_> = counted.map(|call| call.began).collect();
    let crowded =
        times.windows(rate * 30 * 83 / 100 + 1).find(|run| run[run.len() - 1] < run[0] + Duration::from_secs(30));
    require!(crowded.is_none(), "T5: too many calls in the 30 seconds from {}", crowded.unwrap()[0]);
    Ok(())
}

/// No finding is still excused twenty minutes after its exception has ended.
pub async fn exceptions(world: &World) -> Verdict {
    for team in world.list("/v1/teams").await {
        let ends = team["findings"].as_array().unwrap().iter().filter_map(|it| it["excused"]["until"].as_str());
        let is_in_time = ends.map(tasan_tests::instant).all(|end| world.app.now() < end + Duration::from_mins(20));
        require!(is_in_time, "exception: one has outlived its end in {team}");
    }
    Ok(())
}

pub fn secrecy(world: &World) -> Verdict {
    const START_OF_A_FAKE_TOKEN: &str = "e30.";
    let secrets = [CLIENT_SECRET, START_OF_A_FAKE_TOKEN, &world.app.client_state, &world.app.api_key];
    for line in everything_said(&world.app) {
        require!(!secrets.iter().any(|secret| line.contains(secret)), "secrecy: {line}");
    }
    Ok(())
}

/// For a run in which no one has resumed.
pub fn brake(world: &World) -> Verdict {
    let calls = world.app.graph.calls();
    let removals = calls.iter().filter(|call| call.operation == Operation::Uninstall && call.status == Some(204));
    let hour_ends = world.policies[0].sent + Duration::from_secs(3600);
    let teams = removals.filter(|call| call.began < hour_ends).map(|call| &call.team).collect::<BTreeSet<_>>().len();
    require!(teams <= world.removal_limit, "brake: {teams} teams lost an app");
    Ok(())
}

/// For a run in which only other teams' calls to Graph have failed.
pub fn promptness(world: &World, longest: Duration) -> Verdict {
    let (calls, spared) = (world.app.graph.calls(), &world.teams[0]);
    for accepted in &world.accepted {
        require!(accepted.answered == accepted.sent, "T6: {} waited for its answer", accepted.resource);
        let soon = accepted.sent..accepted.sent + longest;
        let read =
            calls_for(&calls, spared).any(|call| call.operation == Operation::ReadTeam && soon.contains(&call.began));
        require!(accepted.team != *spared || read, "T3: {} was held up", accepted.resource);
    }
    Ok(())
}

/// What must hold once the faults have stopped and everything has had time.
pub async fn settled(world: &World) -> Verdict {
    let depth = async |queue| world.app.queues.depth(queue).await.unwrap();
    if depth(Queue::Teams).await > 0 {
        // A timer may just have fired.
        world.app.advance(Duration::from_secs(30)).await;
    }
    require!(depth(Queue::Teams).await + depth(Queue::TeamsWake).await == 0, "the queues never come to rest");
    require!(world.app.queues.dead_letters().is_empty(), "T1: there are dead letters");
    let calls = world.app.graph.calls();
    let listed = world.list("/v1/teams").await;
    for id in &world.teams {
        let journal = world.list(&format!("/v1/teams/{id}/events")).await;
        notifications(world, id, &calls, &journal)?;
        audit(id, &calls, &journal)?;
        if !world.unannounced.contains(id) {
            status(world, id, listed.iter().find(|team| team["id"] == *id).unwrap_or(&Value::Null))?;
        }
    }
    let overview = world.app.get("/v1/teams/status").await.ok();
    for (status, count) in overview["counts"].as_object().unwrap() {
        require!(*count == listed.iter().filter(|team| team["status"] == *status).count(), "counts: {count} {status}");
    }
    let apps = world.list("/v1/teams/apps").await;
    for app in APPS {
        let counted = apps.iter().find(|seen| seen["id"] == app).map_or(json!(0), |seen| seen["teams"].clone());
        let having = listed.iter().filter(|team| team["apps"].as_array().unwrap().contains(&json!(app)));
        require!(counted == having.count(), "counts: {counted} teams with {app}");
    }
    Ok(())
}

fn notifications(world: &World, id: &str, calls: &[Call], journal: &[Value]) -> Verdict {
    let last_read = calls_for(calls, id).rfind(|call| call.operation == Operation::ReadTeam).map(|call| call.began);
    let mut oldest_first = journal.iter().rev();
    for accepted in world.accepted.iter().filter(|accepted| accepted.team == id) {
        let is_it = |event: &Value| event["resource"] == accepted.resource;
        require!(journal.iter().any(is_it), "T1: {} is not in the journal", accepted.resource);
        require!(oldest_first.any(is_it), "T2: {} is out of order", accepted.resource);
        require!(last_read >= Some(accepted.sent), "T1: no read followed {}", accepted.resource);
    }
    Ok(())
}

/// Every write is on the audit list, and none is said to be applied that Graph did not accept.
fn audit(id: &str, calls: &[Call], journal: &[Value]) -> Verdict {
    for subject in subjects() {
        let writes: Vec<_> =
            calls_for(calls, id).filter(|call| written(call).iter().any(|(name, _)| name == subject)).collect();
        let changes: Vec<_> = journal.iter().filter(|event| event["subject"] == subject).collect();
        require!(changes.len() >= writes.len(), "audit: a write of {subject} to {id} is missing");
        let accepted = writes.iter().filter(|call| was_taken(call)).count();
        let applied = changes.iter().filter(|change| change["outcome"] == "applied").count();
        require!(applied <= accepted, "audit: {subject} in {id} was not applied as often as it says");
    }
    Ok(())
}

fn status(world: &World, id: &str, shown: &Value) -> Verdict {
    let Some(team) = world.app.graph.team(id) else {
        require!(shown.is_null() || shown["status"] == "deleted", "T1: {id} is gone, but shows {shown}");
        return Ok(());
    };
    let policy = &world.in_force().policy;
    let mut differences = BTreeMap::new();
    for subject in subjects() {
        let Some((on, enforced)) = policy.wish(id, &team, subject).filter(|(on, _)| *on != is_on(&team, subject))
        else {
            continue;
        };
        let enforced = enforced && !policy.excuses(id, subject, world.app.now());
        let impossible =
            APPS.contains(&subject) && if on { team.owners == 0 } else { team.pinned.contains_key(subject) };
        require!(!enforced || impossible, "T1: {subject} was never corrected in {shown}");
        differences.insert(subject, enforced);
    }
    let findings = shown["findings"].as_array().into_iter().flatten();
    let findings = findings.map(|finding| (finding["subject"].as_str().unwrap(), !finding["blocked"].is_null()));
    require!(findings.collect::<BTreeMap<_, _>>() == differences, "T1: {differences:?} differ, but it shows {shown}");
    let expected = match differences.values().max() {
        Some(true) => "blocked",
        Some(false) => "drifted",
        None if team.archived => "archived",
        None if policy.rules_for(id, &team).is_empty() => "unmanaged",
        None => "compliant",
    };
    require!(shown["status"] == expected, "T1: {id} is {expected}, but shows {shown}");
    Ok(())
}
