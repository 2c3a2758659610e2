//! Promises T1 to T7, with teams that drift, policies that change, and faults everywhere.

mod formats;
mod judge;
mod model;
mod parsers;
mod witness;
mod world;

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use serde_json::json;
use tasan_fake_graph::{FakeTeam, Fault};
use tasan_local::{Function, Halves};
use tasan_platform::Secret;
use tasan_tests::TestApp;

use self::{
    model::{APPS, Policy, SETTINGS},
    witness::{Removed, Witness},
    world::World,
};
use crate::frame::{self, CrashAt, Faults, Service, Verdict, virtual_time};

const START: &str = "2027-03-01T09:00:00Z";
const CLIENT_SECRET: &str = "the-entra-apps-own-secret";
/// A quarter of an hour each for a missing subscription and a missing team, and two of the longest backoffs.
const SETTLING: Duration = Duration::from_secs(41 * 60);

async fn simulate(seed: u64, removed: Option<Removed>) -> Verdict {
    let mut rng = Rng::with_seed(seed);
    // In a calm run only Graph fails, and only for some teams, so that delays can be judged too.
    let calm = seed.is_multiple_of(4);
    let rate = if calm || rng.bool() { 30 } else { 8 };
    let skew = frame::skews(&mut rng, 450);
    let app = frame::app(seed, START, |options| {
        (options.halves, options.skew) = (Halves::Teams, skew);
        options.secrets.insert(Secret::GraphClientSecret, CLIENT_SECRET.into());
        options.graph_rate = if removed == Some(Removed::Pacing) { 0 } else { rate };
    })
    .await;
    if removed.is_some() {
        app.allow_leftovers();
    }
    let lag = Duration::from_millis(rng.choice([0, 0, 1500, 8000]).unwrap());
    app.graph.configure(|graph| (graph.rate, graph.lag, graph.opaque_ids) = (rate, lag, rng.bool()));
    let witness = Witness::install(&app, removed);
    let teams = rng.usize(2..8);
    let mut world = World::new(app, rng, teams);

    let share = world.rng.f64() * 0.3;
    world.trouble_graph(share, !calm);
    let share = if calm { 0.0 } else { world.rng.f64() * 0.1 };
    let faults = Faults::swarm(&world.app.platform.clock, world.rng.fork(), share);
    witness.inject(faults.clone());
    let mut rng = Rng::with_seed(!seed);
    // Most are near the end of the queue's 90 seconds, where a batch can meet its own repeat.
    world.app.queues.throttle(move |_| {
        let millis = rng.choice([30_000, 89_000, 90_000]).unwrap() + rng.u64(..1000);
        Duration::from_millis(if rng.f64() < share { millis } else { 0 })
    });
    world.save_any_policy().await;
    // Syncs would hide a lost notification, so half of the runs have few.
    let disturbances = !calm && world.rng.bool();
    for _ in 0..30 {
        world.act(disturbances).await;
        let longest = if world.rng.u8(..5) == 0 { 100_000 } else { 3_000 };
        world.app.advance(Duration::from_millis(world.rng.u64(..longest))).await;
        for id in world.teams.clone() {
            world.ask_about(&id).await;
        }
    }

    faults.stop();
    world.app.queues.throttle(|_| Duration::ZERO);
    world.app.graph.heal();
    world.app.advance(SETTLING).await;
    judge::safety(&world, &witness.seen.lock().unwrap())?;
    judge::brake(&world)?;
    judge::assurances(&world, &witness.seen.lock().unwrap())?;
    judge::exceptions(&world).await?;
    if calm {
        judge::promptness(&world, judge::DELAY_BESIDE_A_HANG)?;
        judge::failed_reads(&world)?;
    }
    if world.app.get("/v1/teams/status").await.ok()["brake"]["engaged"] == true {
        world.insist("POST", "/v1/teams/resume".into(), json!({})).await;
        world.app.advance(SETTLING).await;
    }
    judge::settled(&world).await?;

    world.unannounced.clear();
    if world.removal_limit < 200 {
        // The same rules, with room for what the sync will find.
        world.removal_limit = 200;
        world.save(world.in_force().policy.clone()).await;
    } else {
        assert!(world.app.fire(Function::TeamsSync, tasan_teams::RECURRING[1].input).await);
    }
    world.app.advance(SETTLING).await;
    judge::safety(&world, &witness.seen.lock().unwrap())?;
    judge::secrecy(&world)?;
    formats::cover(&world.app).await?;
    judge::settled(&world).await
}

#[test]
fn the_promises_hold_under_every_fault() {
    frame::run_seeds(0..12, async |seed| simulate(seed, None).await);
}

#[test]
fn the_judge_catches_a_missing_safeguard() {
    for (removed, promise) in [(Removed::Grouping, "T2"), (Removed::Wakes, "T1"), (Removed::Pacing, "T5")] {
        let caught = (1..4)
            .any(|seed| virtual_time(simulate(seed, Some(removed))).is_err_and(|broken| broken.starts_with(promise)));
        assert!(caught, "{removed:?} went unnoticed");
    }
}

/// Far more teams fail than Graph's rate could serve, while one healthy team keeps drifting.
async fn crowd(seed: u64, removed: Option<Removed>) -> Verdict {
    const RATE: u32 = 12;
    let mut rng = Rng::with_seed(seed);
    let app = frame::app(seed, START, |options| {
        (options.halves, options.recurring, options.graph_rate) = (Halves::Teams, false, RATE);
    })
    .await;
    app.allow_leftovers();
    app.graph.configure(|graph| graph.rate = RATE);
    let witness = Witness::install(&app, removed);
    let mut world = World::new(app, rng.fork(), rng.usize(100..150));
    let (healthy, faults) = (world.teams[0].clone(), [403, 429, 500, 503].map(Fault::Status));
    world.app.graph.fail({
        let healthy = healthy.clone();
        move |call| call.team.as_ref().filter(|id| **id != healthy).and_then(|_| rng.choice(faults))
    });
    world.app.graph.configure(|graph| (graph.latency, graph.page_size) = (Duration::from_millis(100), 100));
    world.save(Policy::wanting([(SETTINGS[0], false)])).await;
    for _ in 0..10 {
        world.app.advance(Duration::from_secs(9)).await;
        world.change(&healthy, false, |team| model::switch(team, SETTINGS[0], true));
        world.notify(&healthy).await;
    }
    world.app.advance(Duration::from_secs(5)).await;
    judge::promptness(&world, Duration::from_secs(2))?;
    judge::sustained_rate(&world, RATE as usize)?;
    judge::safety(&world, &witness.seen.lock().unwrap())
}

#[test]
fn failing_teams_however_many_delay_no_other_and_break_no_sustained_limit() {
    frame::run_seeds(0..1, async |seed| crowd(seed, None).await);
}

#[test]
fn the_judge_catches_retries_without_a_share() {
    let verdict = virtual_time(crowd(0, Some(Removed::ShareOfRetries)));
    assert!(verdict.as_ref().is_err_and(|broken| broken.starts_with("T3")), "{verdict:?}");
}

/// One team that has every app, with no faults and no policy yet.
async fn one_team(removed: Option<Removed>) -> (World, Arc<Witness>, String) {
    let app = frame::app(0, START, |options| (options.halves, options.recurring) = (Halves::Teams, false)).await;
    let witness = Witness::install(&app, removed);
    let mut world = World::new(app, Rng::with_seed(0), 1);
    let id = world.teams[0].clone();
    world.removal_limit = 200;
    world.change(&id, true, |team| team.apps.extend(APPS.map(String::from)));
    (world, witness, id)
}

/// Two versions remove an app each. The team drifts, the second is undone, and an exception ends.
async fn an_administrators_hour(removed: Option<Removed>) -> Verdict {
    let (mut world, witness, id) = one_team(removed).await;
    for app in &APPS[..2] {
        world.save(Policy::wanting([(*app, false)])).await;
        world.app.advance(Duration::from_secs(20)).await;
    }
    world.change(&id, true, |team| model::switch(team, APPS[1], true));
    for _ in 0..20 {
        world.ask_about(&id).await;
        world.app.advance(Duration::from_millis(500)).await;
    }
    let exceptions = [((id.clone(), APPS[2]), world.app.now() + Duration::from_mins(10))].into();
    world.save(Policy { exceptions, ..Policy::wanting([(APPS[2], false)]) }).await;
    world.undo(2).await;
    world.app.advance(Duration::from_mins(31)).await;
    judge::safety(&world, &witness.seen.lock().unwrap())?;
    judge::assurances(&world, &witness.seen.lock().unwrap())?;
    judge::exceptions(&world).await?;
    assert_eq!(Vec::from_iter(world.app.graph.team(&id).unwrap().apps), [APPS[1]]);
    judge::settled(&world).await
}

#[test]
fn the_judge_catches_a_false_assurance_an_exception_that_lives_on_and_a_wrong_undo() {
    assert_eq!(virtual_time(an_administrators_hour(None)), Ok(()));
    for (removed, promise) in
        [(Removed::Withdrawal, "T7"), (Removed::LookAtAnEnd, "exception"), (Removed::VersionOfAnUndo, "undo")]
    {
        let verdict = virtual_time(an_administrators_hour(Some(removed)));
        assert!(verdict.as_ref().is_err_and(|broken| broken.starts_with(promise)), "{removed:?}: {verdict:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_call_of_an_undos_life_loses_nothing() {
    let (mut world, witness, id) = one_team(None).await;
    for crash in CrashAt::every_point() {
        witness.inject(Faults::none(&world.app.platform.clock));
        for enforced in [true, false] {
            let mut policy = Policy::wanting([(APPS[0], false)]);
            policy.rules[0].enforced = enforced;
            world.save(policy).await;
            world.app.advance(Duration::from_secs(10)).await;
        }
        assert!(!model::is_on(&world.app.graph.team(&id).unwrap(), APPS[0]));
        witness.inject(crash.clone());
        world.undo(world.in_force().version - 1).await;
        world.app.advance(Duration::from_mins(15)).await;
        assert!(model::is_on(&world.app.graph.team(&id).unwrap(), APPS[0]), "{crash:?}");
        if !crash.struck() {
            assert!(crash.call > 20, "the undo's life had only {} calls", crash.call);
            break;
        }
    }
    assert_eq!(judge::safety(&world, &witness.seen.lock().unwrap()), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_call_of_a_webhooks_life_loses_nothing() {
    let app = TestApp::with(START, |options| (options.halves, options.recurring) = (Halves::Teams, false)).await;
    let witness = Witness::install(&app, None);
    let mut world = World::new(app, Rng::with_seed(0), 0);
    world.removal_limit = 200;
    world.save(Policy::wanting([(APPS[0], true), (APPS[1], false), (SETTINGS[0], false)])).await;
    world.app.advance(Duration::from_secs(60)).await;

    for crash in CrashAt::every_point() {
        let id = tasan_fake_graph::team_id(world.teams.len());
        world.app.graph.configure(|graph| graph.notify = false);
        world.app.graph.create(&id, FakeTeam::default().with_apps(&[APPS[1]]));
        world.teams.push(id.clone());
        // The echoes of the three corrections take the team through its rest and its wake.
        world.app.graph.configure(|graph| graph.notify = true);
        witness.inject(crash.clone());
        world.notify(&id).await;
        world.app.advance(Duration::from_secs(200)).await;
        if !crash.struck() {
            assert!(crash.call > 30, "the webhook's life had only {} calls", crash.call);
            break;
        }
    }
    witness.inject(Faults::none(&world.app.platform.clock));
    assert_eq!(judge::safety(&world, &witness.seen.lock().unwrap()), Ok(()));
    assert_eq!(judge::settled(&world).await, Ok(()));
}

#[test]
fn an_hour_without_the_table_or_the_queues_mends_with_no_ones_help() {
    for service in [Service::Table, Service::Queues] {
        let verdict = virtual_time(async {
            let app = frame::app(0, START, |options| options.halves = Halves::Teams).await;
            let faults = Faults::none(&app.platform.clock);
            app.set_hook(Some(faults.clone()));
            let mut world = World::new(app, Rng::with_seed(0), 3);
            world.removal_limit = 200;
            world.save(Policy::wanting([(APPS[0], false)])).await;
            world.app.advance(Duration::from_secs(60)).await;

            faults.take_down(service, Duration::from_secs(3600));
            for id in world.teams.clone() {
                world.change(&id, true, |team| model::switch(team, APPS[0], true));
            }
            world.app.advance(Duration::from_secs(3500)).await;
            assert_eq!(world.app.graph.count_teams(|team| model::is_on(team, APPS[0])), 3);
            world.app.advance(Duration::from_secs(300)).await;
            judge::settled(&world).await
        });
        assert_eq!(verdict, Ok(()), "{service:?}");
    }
}
