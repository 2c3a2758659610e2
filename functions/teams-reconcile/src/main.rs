//! Brings teams back to the policy, one step at a time per team.

use tasan_platform::lambda::{self, Failure};
use tasan_teams::{Config, Teams};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let teams = Teams::new(lambda::platform().await?, Config::from_env()?);
    lambda::serve_queue(async |batch| teams.reconcile(batch).await).await
}
