//! One crash before or after each outside call in turn, each on a fresh stack.

use std::time::Duration;

use tasan_fake_expo::Behaviour;

use super::{
    model::Life,
    scene::{daily, utc},
    world::World,
};
use crate::frame::{CrashAt, virtual_time};

/// What a crash may cost a push: a redelivery, or a retry of a scheduled run.
const LONGEST_DELAY: Duration = Duration::from_secs(125);

/// Plays `story` once for each crash point. It returns the user who must get `pushes` pushes by its end.
/// The result is the number of points, and of those at which a push was lost, which must then show as `unknown`.
fn crash_everywhere<T>(
    pushes: usize,
    set_up: impl AsyncFn(&World) -> T,
    story: impl AsyncFn(&World, T) -> Life,
) -> (usize, usize) {
    let (mut points, mut lost) = (0, 0);
    for crash in CrashAt::every_point() {
        virtual_time(async {
            let world = World::scripted().await;
            let cast = set_up(&world).await;
            world.inject(Some(crash.clone()));
            let life = story(&world, cast).await;
            world.inject(None);
            let arrived = world.app.expo.pushes().into_iter().filter(|push| push.data["life"] == life).count();
            assert_eq!(world.settle().await, Ok(()), "{crash:?}");
            if arrived != pushes {
                let shown = world.list(life, "deliveries").await;
                let in_doubt = shown.iter().filter(|delivery| delivery["reason"] == "interrupted").count();
                assert_eq!((arrived + 1, in_doubt), (pushes, 1), "{crash:?}: {shown:?}");
                lost += 1;
            }
        });
        if !crash.struck() {
            break;
        }
        points += 1;
    }
    println!("{points} crash points, {lost} of which lose a push");
    (points, lost)
}

/// A crash after a manifest is written, or before its request leaves.
const POINTS_IN_DOUBT: usize = 2;

#[test]
fn at_any_call_of_a_reminders_life() {
    let set_up = async |world: &World| {
        let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
        let uninstalled = world.new_token();
        world.app.expo.set_behaviour(&uninstalled, Behaviour::DEAD_BY_RECEIPT);
        world.register(life, &world.new_device(), &uninstalled, None).await;
        life
    };
    let story = async |world: &World, life| {
        world.save(life, "pills", daily(&["11:00"])).await;
        world.wait_until(utc("09:20:00")).await;
        assert!(world.app.expo.counts().last_push_at.is_none_or(|at| at < utc("09:00:00") + LONGEST_DELAY));
        life
    };
    let (points, lost) = crash_everywhere(1, set_up, story);
    assert!(points >= 40 && lost == POINTS_IN_DOUBT);
}

#[test]
fn at_any_call_of_a_registration_that_takes_over_a_phone() {
    let set_up = async |world: &World| {
        let (anna, token) = world.user_with_phone("anna", "Europe/Helsinki").await;
        (anna, world.user_with_phone("ben", "Europe/Berlin").await.0, token)
    };
    let story = async |world: &World, (anna, ben, token): (Life, Life, String)| {
        let device = world.person(ben).phones.into_keys().next().unwrap();
        world.register(ben, &device, &token, None).await;
        world.inject(None);
        for life in [anna, ben] {
            world.notify(life, "custom", None).await;
        }
        world.app.advance(Duration::from_secs(1)).await;
        ben
    };
    let (points, lost) = crash_everywhere(1, set_up, story);
    assert!(points >= 8 && lost == 0);
}

#[test]
fn at_any_call_of_a_change_of_zone() {
    let set_up = async |world: &World| {
        let (life, _) = world.user_with_phone("anna", "Europe/Berlin").await;
        world.save(life, "pills", daily(&["10:30", "10:55"])).await;
        life
    };
    // The journey jumps over the first time, and brings the second an hour closer.
    let story = async |world: &World, life| {
        world.prefer(life, |person| person.zone = "Europe/Helsinki").await;
        world.wait_until(utc("08:55:00") + LONGEST_DELAY).await;
        life
    };
    let (points, lost) = crash_everywhere(2, set_up, story);
    assert!(points >= 40 && lost == 2 * POINTS_IN_DOUBT);
}

#[test]
fn at_any_call_of_an_erasure() {
    let set_up = async |world: &World| {
        let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
        world.save(life, "pills", daily(&["11:00"])).await;
        world.notify(life, "custom", Some(utc("12:00:00"))).await;
        life
    };
    let story = async |world: &World, life| {
        world.erase(life).await;
        world.wait_until(utc("08:55:00")).await;
        life
    };
    assert!(crash_everywhere(0, set_up, story).0 >= 16);
}
