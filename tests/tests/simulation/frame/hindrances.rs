//! The stretches of time for which the injected faults can account, so that a judge can refuse any other delay.

use std::{cell::RefCell, time::Duration};

use jiff::Timestamp;
use tasan_local::{Call, Function};

use super::Fault;

/// A whole invocation, and then the queue's visibility time-out or the lease of a claim.
const REDELIVERY: Duration = Duration::from_mins(3);
/// A schedule fires two minutes early, and the sweep that makes up for it runs every five.
pub const NEXT_SWEEP: Duration = Duration::from_mins(8);
pub(super) const LONGEST_MESSAGE_DELAY: Duration = Duration::from_secs(200);
const A_MOMENT: Duration = Duration::from_secs(10);

thread_local! {
    pub(super) static HINDRANCES: RefCell<Vec<(Timestamp, Timestamp)>> = RefCell::default();
}

/// For a fault that a test brings about by itself.
pub fn hinder(from: Timestamp, to: Timestamp) {
    HINDRANCES.with_borrow_mut(|all| all.push((from, to)));
}

/// Of this thread's latest stack.
pub fn hindrances() -> Vec<(Timestamp, Timestamp)> {
    HINDRANCES.with_borrow(Clone::clone)
}

pub(super) fn note(fault: Fault, function: Function, call: &Call, now: Timestamp) {
    use Fault::*;
    match (fault, call) {
        (MessageRepeated | ScheduleDoubled | EmptyPage | ShortPage, _) => {}
        (SlowRequest | SlowReply, _) => hinder(now, now + A_MOMENT),
        (ScheduleLate | ScheduleLost, Call::Timer(timer)) => hinder(timer.at, timer.at.max(now) + NEXT_SWEEP),
        (MessageDelayed, Call::Queue { messages, .. }) => {
            for visible_at in messages.iter().map(|message| now + message.delay) {
                hinder(visible_at, visible_at + LONGEST_MESSAGE_DELAY + A_MOMENT);
            }
        }
        _ if function == Function::Schedule => hinder(now, now + NEXT_SWEEP),
        _ => hinder(now, now + REDELIVERY),
    }
}
