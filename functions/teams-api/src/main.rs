//! Serves the Teams policy, statuses and manual syncs. When this half is deployed alone, it also serves the console and
//! the endpoints of events.

use tasan_events::{Events, Reach};
use tasan_platform::lambda::{self, Failure};
use tasan_teams::{Config, Teams};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let platform = lambda::platform().await?;
    let endpoints = Events::new(platform.clone(), Reach::Https).routes();
    let teams = Teams::new(platform, Config::from_env()?);
    lambda::serve_http(teams.api_routes().merge(endpoints).merge(tasan_console::router().into())).await
}
