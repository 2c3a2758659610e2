//! Faults that the simulation has found, each as a script, since any change to the stack changes what a seed does.

use std::time::Duration;

use jiff::{SignedDuration, civil::time};
use tasan_fake_expo::{Behaviour, Fault};
use tasan_local::{Call, Function, Hook, Invocation, Outside, Reply};
use tasan_tests::instant;

use super::{
    model::{Life, Reminder},
    scene::{daily, utc},
    world::World,
};
use crate::frame::{Faults, Service, hinder};

/// Does something to the calls to the table that one function makes with this text in them.
struct Meddler {
    function: Function,
    text: &'static str,
    /// How late the reply is, or `None` to crash once the call has taken effect.
    delay: Option<Duration>,
}

#[async_trait::async_trait]
impl Hook for Meddler {
    async fn around(&self, invocation: &Invocation, call: Call, outside: &Outside) -> Reply {
        let is_meant = invocation.function == self.function
            && matches!(&call, Call::Table { body, .. } if String::from_utf8_lossy(body).contains(self.text));
        let reply = outside.perform(call).await;
        match self.delay {
            Some(delay) if is_meant => tokio::time::sleep(delay).await,
            None if is_meant => invocation.crash().await,
            _ => {}
        }
        reply
    }
}

impl World {
    fn meddle(&self, function: Function, text: &'static str, delay: Option<Duration>) {
        self.inject(Some(std::sync::Arc::new(Meddler { function, text, delay })));
    }

    /// The number of pushes, once the judge is content.
    async fn pushes_in_the_end(&self) -> usize {
        self.inject(None);
        assert_eq!(self.settle().await, Ok(()));
        self.app.expo.pushes().len()
    }
}

/// Her reminder is due at 09:00 UTC, and the reply to its claim takes nearly two seconds.
async fn anna_with_a_slow_claim(category: &'static str) -> (World, Life) {
    let world = World::scripted().await;
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.save(life, "pills", Reminder { category, ..daily(&["11:00"]) }).await;
    world.meddle(Function::Dispatch, r#"\"claim\""#, Some(Duration::from_millis(1900)));
    (world, life)
}

#[tokio::test(start_paused = true)]
async fn done_counts_between_the_claim_and_the_request() {
    let (world, life) = anna_with_a_slow_claim("medication").await;
    world.wait_until(utc("09:00:00.1")).await;
    world.finish(life, "20270301T1100.r.pills", "done").await;
    assert_eq!(world.pushes_in_the_end().await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_opt_out_counts_while_the_read_before_sending_is_slow() {
    let (world, life) = anna_with_a_slow_claim("medication").await;
    world.wait_until(utc("09:00:00.1")).await;
    world.meddle(Function::Dispatch, r#""Keys""#, Some(Duration::from_millis(1900)));
    world.wait_until(utc("09:00:02")).await;
    world.prefer(life, |person| person.paused = true).await;
    world.wait_until(utc("09:00:10")).await;
    assert_eq!(world.pushes_in_the_end().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_always_slow_delays_a_push_and_does_not_stop_it() {
    let (world, _) = anna_with_a_slow_claim("medication").await;
    world.meddle(Function::Dispatch, "", Some(Duration::from_millis(1200)));
    world.wait_until(utc("09:00:15")).await;
    assert_eq!(world.app.expo.pushes().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_push_that_is_held_up_does_not_slip_into_quiet_hours() {
    let (world, life) = anna_with_a_slow_claim("medication").await;
    world.delete(life, "pills").await;
    world.prefer(life, |person| person.quiet = Some((time(11, 0, 0, 0), time(12, 0, 0, 0)))).await;
    world.notify(life, "meal", Some(utc("08:59:59.5"))).await;
    world.wait_until(utc("09:00:10")).await;
    assert_eq!(world.pushes_in_the_end().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_journey_east_takes_along_a_time_that_a_gap_has_put_off() {
    // At 04:00 UTC, Santiago's clocks go from 00:00 to 01:00, which puts 00:45 off until 01:45.
    let world = World::new(0, instant("2027-09-05T03:50:00Z"), SignedDuration::ZERO).await;
    let (life, _) = world.user_with_phone("anna", "America/Santiago").await;
    world.save(life, "pills", daily(&["00:45"])).await;
    world.wait_until(instant("2027-09-05T04:12:00Z")).await;
    world.prefer(life, |person| person.zone = "Atlantic/South_Georgia").await;
    world.pushes_in_the_end().await;
    assert_eq!(world.list(life, "deliveries").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn what_an_erasure_has_yet_to_purge_does_not_silence_the_user_who_returns() {
    let world = World::scripted().await;
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.save(life, "pills", daily(&["10:51"])).await;
    world.finish(life, "20270301T1051.r.pills", "done").await;
    world.meddle(Function::Api, "TransactItems", None);
    world.erase(life).await;
    world.inject(None);
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.save(life, "pills", daily(&["10:51"])).await;
    assert_eq!(world.pushes_in_the_end().await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_stored_as_dead_is_not_used_again_after_a_crash() {
    let world = World::scripted().await;
    let (life, token) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.app.expo.set_behaviour(&token, Behaviour::DEAD_BY_TICKET);
    world.meddle(Function::Dispatch, "unsent#failed", None);
    world.save(life, "pills", daily(&["10:51", "10:55"])).await;
    world.wait_until(utc("08:52:00")).await;
    world.pushes_in_the_end().await;
    assert_eq!(world.app.expo.attempts(&token), Some(1));
}

#[tokio::test(start_paused = true)]
async fn the_repeats_of_an_erased_user_do_not_reach_the_one_who_returns() {
    let world = World::scripted().await;
    let nagging = Reminder { repeats: true, ..daily(&["10:51"]) };
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.save(life, "pills", nagging.clone()).await;
    world.wait_until(utc("08:52:00")).await;
    world.erase(life).await;
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.save(life, "pills", nagging).await;
    assert_eq!(world.pushes_in_the_end().await, 1);
}

#[tokio::test(start_paused = true)]
async fn repeats_outlive_a_crash_that_is_followed_by_two_journeys() {
    let world = World::scripted().await;
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.save(life, "pills", Reminder { repeats: true, ..daily(&["11:00"]) }).await;
    world.meddle(Function::Dispatch, r#"\"success\""#, None);
    world.wait_until(utc("09:00:10")).await;
    for zone in ["Europe/Berlin", "Europe/London"] {
        world.prefer(life, |person| person.zone = zone).await;
    }
    assert_eq!(world.pushes_in_the_end().await, 3);
}

#[tokio::test(start_paused = true)]
async fn reinstalling_does_not_start_the_count_of_resends_again() {
    let world = World::scripted().await;
    let (life, token) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.app.expo.fail_always(Some(Fault::DeliverThen504));
    world.notify(life, "safety", None).await;
    world.wait_until(utc("08:50:00.5")).await;
    world.register(life, &world.new_device(), &token, None).await;
    assert_eq!(world.pushes_in_the_end().await, 3);
}

#[tokio::test(start_paused = true)]
async fn adding_times_one_by_one_loses_no_push_that_is_late() {
    let world = World::scripted().await;
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.save(life, "pills", daily(&["11:00"])).await;
    world.app.stop(&[Function::Dispatch]);
    world.wait_until(utc("09:01:00")).await;
    world.save(life, "pills", daily(&["11:00", "15:00"])).await;
    world.save(life, "pills", daily(&["11:00", "15:00", "19:00"])).await;
    world.app.resume(&[Function::Dispatch]);
    assert_eq!(world.pushes_in_the_end().await, 1);
}

#[tokio::test(start_paused = true)]
async fn expos_answer_is_kept_through_half_a_minute_without_the_table() {
    let world = World::scripted().await;
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    let uninstalled = world.new_token();
    world.app.expo.set_behaviour(&uninstalled, Behaviour::DEAD_BY_TICKET);
    world.register(life, &world.new_device(), &uninstalled, None).await;
    world.app.expo.set_latency(Duration::from_secs(1));
    world.save(life, "pills", daily(&["10:51"])).await;
    world.wait_until(utc("08:51:00.5")).await;
    let faults = Faults::none(&world.app.platform.clock);
    faults.take_down(Service::Table, Duration::from_secs(30));
    world.inject(Some(faults));
    world.wait_until(utc("08:52:00")).await;
    assert_eq!(world.pushes_in_the_end().await, 1);
    assert_eq!(world.list(life, "deliveries").await[0]["status"], "success");
    assert_eq!(world.list(life, "devices").await[1]["reason"], "DeviceNotRegistered");
}

#[tokio::test(start_paused = true)]
async fn a_resend_follows_the_category_that_its_reminder_now_has() {
    let world = World::scripted().await;
    let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
    world.prefer(life, |person| person.paused = true).await;
    world.save(life, "pills", Reminder { category: "safety", ..daily(&["10:51"]) }).await;
    world.meddle(Function::Dispatch, r#"\"claim\""#, None);
    world.wait_until(utc("08:51:10")).await;
    world.save(life, "pills", Reminder { category: "meal", ..daily(&["10:51"]) }).await;
    assert_eq!(world.pushes_in_the_end().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_sweep_that_is_a_day_behind_still_finds_the_zone_that_a_user_has_left() {
    let world = World::scripted().await;
    let (life, _) = world.user_with_phone("anna", "Europe/Berlin").await;
    world.save(life, "pills", daily(&["10:00"])).await;
    world.sweep_until(utc("08:51:00")).await;
    world.app.stop(&[Function::Schedule]);
    world.wait_until(utc("09:01:00")).await;
    world.prefer(life, |person| person.zone = "Europe/Helsinki").await;
    hinder(utc("08:51:00"), world.app.now() + Duration::from_hours(26));
    world.app.advance(Duration::from_hours(26)).await;
    // Dispatch is done with the later day before the sweep comes to the earlier.
    world.meddle(Function::Schedule, "fanned-out", Some(Duration::from_secs(1)));
    world.sweep_until(world.app.now() + Duration::from_mins(1)).await;
    world.pushes_in_the_end().await;
    assert_eq!(world.list(life, "deliveries").await.len(), 2);
}

/// Repeats every fifth message. The copy comes alone, so the two are not merged.
#[derive(Default)]
struct Repeater(std::sync::atomic::AtomicU64);

#[async_trait::async_trait]
impl Hook for Repeater {
    async fn around(&self, _: &Invocation, mut call: Call, outside: &Outside) -> Reply {
        if let Call::Queue { messages, .. } = &mut call {
            let count = self.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            let copy = messages[0].clone().delayed(messages[0].delay + Duration::from_secs(1 + count % 17));
            messages.extend(count.is_multiple_of(5).then_some(copy));
        }
        outside.perform(call).await
    }
}

#[tokio::test(start_paused = true)]
async fn repeated_messages_do_not_pile_up_during_a_long_hold_with_or_without_scheduler() {
    for stopped in [&[][..], &[Function::Schedule]] {
        let world = World::scripted().await;
        let (life, _) = world.user_with_phone("anna", "Europe/Helsinki").await;
        world.save(life, "pills", daily(&["11:00"])).await;
        world.set_mode("hold").await;
        world.inject(Some(std::sync::Arc::new(Repeater::default())));
        world.wait_until(utc("09:01:00")).await;
        world.app.stop(stopped);
        world.wait_until(utc("09:40:00")).await;
        world.inject(None);

        world.wait_until(utc("09:55:00")).await;
        assert_eq!(world.app.queues.sent().iter().filter(|queued| queued.at >= utc("09:02:00")).count(), 0);
        world.set_mode("live").await;
        world.wait_until(utc("09:55:25")).await;
        assert_eq!(world.app.expo.pushes().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dose_that_moves_inside_a_gap_keeps_its_answer() {
    // At 01:00 UTC, Berlin's clocks go from 02:00 to 03:00, so 02:10 falls just after 03:09.
    let world = World::new(0, instant("2027-03-28T00:58:00Z"), SignedDuration::ZERO).await;
    let (life, _) = world.user_with_phone("anna", "Europe/Berlin").await;
    world.save(life, "pills", daily(&["02:05", "03:09"])).await;
    world.finish(life, "20270328T0205.r.pills", "done").await;
    world.save(life, "pills", daily(&["02:10", "03:09"])).await;
    assert_eq!(world.pushes_in_the_end().await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_journey_east_does_not_bring_back_a_time_that_passed_before_the_clocks_went_back() {
    // At 01:00 UTC, Berlin's clocks go from 03:00 to 02:00, so 02:30 has been at 00:30.
    let world = World::new(0, instant("2027-10-31T01:05:00Z"), SignedDuration::ZERO).await;
    let (life, _) = world.user_with_phone("anna", "Europe/Berlin").await;
    world.save(life, "pills", daily(&["02:30"])).await;
    world.prefer(life, |person| person.zone = "Europe/Helsinki").await;
    assert_eq!(world.pushes_in_the_end().await, 0);
    assert!(world.list(life, "deliveries").await.is_empty());
}
