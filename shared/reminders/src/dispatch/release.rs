//! Held deliveries are parked: nothing looks at them until their lateness limit, or until the hold ends and they are
//! found again here, in the index of pending deliveries.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tasan_platform::Result;

use crate::{
    Reminders,
    domain::{Delivery, Job, Lane, Mode, Status, Task},
    queue::{Message, Queued},
    store::{keys::UNSENT_SHARDS, queries},
};

const ROWS_PER_READ: usize = 2000;
const TIME_FOR_A_READ: SignedDuration = SignedDuration::from_secs(20);

pub(super) async fn release(
    app: &Reminders,
    mut shard: usize,
    mut after: Option<String>,
    deadline: Timestamp,
) -> Result<()> {
    let settings = app.settings().await?;
    if settings.all_categories().keys().all(|category| settings.mode(category) == Mode::Hold) {
        return Ok(());
    }
    while shard < UNSENT_SHARDS {
        let now = app.now();
        if now + TIME_FOR_A_READ > deadline {
            return app.send_message(Lane::High, &Message::Release { shard, after }, &[Duration::ZERO]).await;
        }
        let due_by = now + SignedDuration::from_secs(5);
        let query = queries::unsent(Status::Pending, shard, Timestamp::UNIX_EPOCH, due_by, ROWS_PER_READ);
        let page = app.table().query(&query, after.as_deref()).await?;
        let pending = page.rows.iter().filter_map(|row| Some(row.open_or_skip::<Delivery>()?.value));
        let released = pending.filter(|it| it.is_parked() && settings.mode(&it.category) != Mode::Hold);
        let jobs = released.map(|delivery| {
            let lane = settings.category(&delivery.category).lane_for(&delivery.id);
            Queued::new(Job::new(now, &delivery.user.key(), Task::Resume(delivery.id)), lane)
        });
        app.enqueue(jobs.collect()).await?;
        after = page.next;
        shard += usize::from(after.is_none());
    }
    Ok(())
}
