//! Serves the Teams policy, statuses and manual syncs, and the console when this half is deployed alone.

use tasan_platform::lambda::{self, Failure};
use tasan_teams::{Config, Teams};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let teams = Teams::new(lambda::platform().await?, Config::from_env()?);
    lambda::serve_http(teams.api_routes().merge(tasan_console::router().into())).await
}
