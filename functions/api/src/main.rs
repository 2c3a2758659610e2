//! Serves users, reminders, notifications and their history, the endpoints of events, and the console.

use std::sync::Arc;

use tasan_events::{Events, Reach};
use tasan_platform::lambda::{self, Failure};
use tasan_push::Http2;
use tasan_reminders::{Config, Reminders};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let mut platform = lambda::platform().await?;
    // The health check tries the access to APNs and FCM.
    platform.transport = Arc::new(Http2::new(platform.transport, platform.clock.clone()));
    let endpoints = Events::new(platform.clone(), Reach::Https).routes();
    let reminders = Reminders::new(platform, Config::from_env()?);
    lambda::serve_http(reminders.api_routes().merge(endpoints).merge(tasan_console::router().into())).await
}
