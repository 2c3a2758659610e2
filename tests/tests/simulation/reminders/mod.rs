//! Promises R1 to R7, with users who change their minds and faults everywhere.

mod crashes;
mod damage;
mod doses;
mod findings;
mod forgery;
mod formats;
mod habits;
mod judge;
mod model;
mod outages;
mod providers;
mod sabotage;
mod scale;
mod scene;
mod trail;
mod troubles;
mod witness;
mod world;

use std::{pin::pin, time::Duration};

use fastrand::Rng;
use futures::future::select;
use jiff::{SignedDuration, Timestamp};
use tasan_local::Function;

use self::{
    habits::{Habits, Setting},
    judge::judge,
    sabotage::{Safeguard, Without},
    troubles::Weather,
    world::{MOST_SKEW, PLAN, World},
};
use crate::frame::{Faults, NEXT_SWEEP, Verdict, hinder, run_seeds, virtual_time};

/// Long enough for a late schedule, the repeats that follow it, and a receipt.
const SETTLING: Duration = Duration::from_mins(26);

/// In a quarter of the seeds only phones fail, so that punctuality can be judged too.
fn is_calm(seed: u64) -> bool {
    seed.is_multiple_of(4)
}

async fn play(seed: u64, missing: Option<Safeguard>) -> (World, Option<Timestamp>) {
    let mut rng = Rng::with_seed(seed);
    let (setting, calm) = (Setting::new(&mut rng), is_calm(seed));
    let world = World::new(seed, setting.start, if calm { SignedDuration::ZERO } else { MOST_SKEW }).await;
    world.witness.fakes.set_latency(Duration::from_millis(rng.u64(..if calm { 200 } else { 2500 })));
    let share = if calm { 0.0 } else { rng.choice([0.02, 0.08, 0.2]).unwrap() };
    let faults = Faults::swarm(&world.app.platform.clock, rng.fork(), share);
    world.inject(Some(Without::new(missing, faults.clone())));
    world.witness.watch().weather = (!calm).then(|| Weather { share: rng.f64() * 0.4, rng: rng.fork() });

    let mut habits = Habits {
        world: &world,
        setting: &setting,
        rng: rng.fork(),
        outages: !calm,
        are_patients: seed.is_multiple_of(3),
    };
    let day = async {
        habits.move_in().await;
        // The other seeds have a day without planning.
        if rng.u8(..4) == 0 {
            world.app.fire(Function::Schedule, PLAN).await;
        }
        habits.live().await;
    };
    select(pin!(day), pin!(world.sweep_until(Timestamp::MAX))).await;
    if !calm && rng.u8(..10) == 0 {
        // At these rates, a day of repeats would breed copies of a receipt check without end.
        faults.stop();
        go_dark(&world, Duration::from_mins(rng.choice([40, 90, 26 * 60]).unwrap())).await;
    } else {
        world.sweep_until(setting.last_moment() + Duration::from_secs(rng.u64(..200))).await;
    }

    faults.stop();
    world.witness.watch().weather = None;
    world.witness.fakes.heal();
    if world.timeline.borrow().latest().mode != "live" {
        world.set_mode("live").await;
    }
    let healed = world.app.now();
    world.sweep_until(healed + SETTLING).await;
    (world, (!calm).then_some(healed))
}

/// Scheduler calls nothing for this long, and forgets its schedules.
async fn go_dark(world: &World, duration: Duration) {
    hinder(world.app.now(), world.app.now() + duration + NEXT_SWEEP);
    world.app.stop(&[Function::Schedule]);
    world.app.advance(duration).await;
    world.app.timers.pending().iter().for_each(|timer| drop(world.app.timers.remove(&timer.name)));
    world.app.resume(&[Function::Schedule]);
}

async fn simulate(seed: u64, missing: Option<Safeguard>) -> Verdict {
    let (world, healed) = play(seed, missing).await;
    judge(&world, healed).await
}

#[test]
fn the_promises_hold_under_every_fault() {
    run_seeds(0..24, async |seed| simulate(seed, None).await);
}

#[test]
fn a_seed_replays_exactly() {
    let history = || {
        virtual_time(async {
            let (world, _) = play(1, None).await;
            let queued = world.app.queues.sent().into_iter().map(|queued| (queued.at, queued.message.body));
            (Vec::from_iter(queued), world.witness.watch().handovers.clone())
        })
    };
    let first = history();
    assert!(!first.1.is_empty());
    assert_eq!(first, history());
}
