//! The jobs that send nothing themselves: the links of an interval's chain, and escalations.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::SignedDuration;
use tasan_platform::{
    Result,
    table::{Expect, Write},
};

use super::{invocation::Invocation, pipeline::LONGEST_WAIT_FOR_DUE};
use crate::{
    domain::{Job, Task, User},
    store::keys,
};

const AT_ONCE: usize = 24;
const TIME_FOR_A_JOB: SignedDuration = SignedDuration::from_secs(25);

pub(super) async fn run(invocation: &Invocation<'_>, mut jobs: Vec<Job>) {
    jobs.sort_unstable();
    jobs.dedup();
    let each = stream::iter(jobs).map(async |job| {
        if invocation.time_left() < TIME_FOR_A_JOB || job.due > invocation.app.now() + LONGEST_WAIT_FOR_DUE {
            invocation.again(job, Duration::ZERO);
        } else if let Err(error) = follow_up(invocation, &job).await {
            invocation.fault(job, &error);
        }
    });
    each.buffer_unordered(AT_ONCE).count().await;
    invocation.flush().await;
}

async fn follow_up(invocation: &Invocation<'_>, job: &Job) -> Result<()> {
    let app = invocation.app;
    app.platform.clock.sleep_until(job.due).await;
    // It names the user, and an erasure could not find it later.
    app.table().write(Write::delete(keys::instant_entry(job), Expect::Anything)).await?;
    if let Task::Escalate(dose) = &job.task {
        if let Some(due) = app.escalate(&job.user, dose).await? {
            invocation.again(Job { due, ..job.clone() }, Duration::ZERO);
        }
    } else if let Some(user) = app.table().get::<User>(&keys::user(&job.user)).await? {
        let chain = user.value.chain(job.due, &app.settings().await?, app.now());
        chain.into_iter().for_each(|link| invocation.queue(link.into()));
    }
    Ok(())
}
