//! The end of every journey: with no new work coming in, the queues run empty and leave no dead letters.

use std::{collections::BTreeMap, thread, time::Duration};

use tasan_local::{Function, Mapping, Stack};
use tasan_platform::Queue;
use tokio::time::{Instant, advance, sleep};

/// The longest lateness limit and a receipt's life are both a day.
const PATIENCE: Duration = Duration::from_hours(26);
const LOOK_EVERY: Duration = Duration::from_mins(1);

/// `Drop` cannot wait, so the stack moves to a runtime on another thread, whose clock goes on from this one's.
pub(crate) fn run(stack: &Stack) -> Result<(), String> {
    stack.stop(&Function::ALL);
    stack.queues.drop_invocations();
    let now = Instant::now();
    let carry_on = || {
        tasan_platform::random::seed_this_thread(0);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.expect("a runtime").block_on(async {
            advance(now.duration_since(Instant::now())).await;
            drain(stack).await
        })
    };
    thread::scope(|scope| scope.spawn(carry_on).join().expect("draining does not panic"))
}

async fn drain(stack: &Stack) -> Result<(), String> {
    stack.set_hook(None);
    stack.expo.heal();
    stack.apns.heal();
    stack.fcm.heal();
    stack.graph.heal();
    stack.queues.throttle(|_| Duration::ZERO);
    stack.resume(&Queue::ALL.map(|queue| Mapping::of(queue).function));

    let (deadline, at_first) = (Instant::now() + PATIENCE, waiting(stack).await);
    // One page may become a message for each of its hundred entries, but no more than that.
    let most = 100 * at_first.values().sum::<usize>();
    loop {
        let left = waiting(stack).await;
        if let Some((queue, letter)) = stack.queues.dead_letters().first() {
            return Err(format!("{queue:?} has a dead letter: {}", letter.body));
        } else if left.is_empty() {
            return Ok(());
        } else if left.values().sum::<usize>() > most {
            return Err(format!("messages breed: {at_first:?} have become {left:?}"));
        } else if Instant::now() > deadline {
            return Err(format!("after a day there are still {left:?}"));
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn waiting(stack: &Stack) -> BTreeMap<Queue, usize> {
    let mut depths = BTreeMap::new();
    for queue in Queue::ALL {
        depths.insert(queue, stack.queues.depth(queue).await.expect("a queue's depth"));
    }
    depths.retain(|_, depth| *depth > 0);
    depths
}
