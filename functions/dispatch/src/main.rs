//! Checks, claims, sends and records the reminders that are due.

use std::sync::Arc;

use tasan_platform::lambda::{self, Failure};
use tasan_push::Http2;
use tasan_reminders::{Config, Reminders};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let mut platform = lambda::platform().await?;
    platform.transport = Arc::new(Http2::new(platform.transport, platform.clock.clone()));
    let reminders = Reminders::new(platform, Config::from_env()?);
    lambda::serve_queue(async |batch| reminders.dispatch(batch).await).await
}
