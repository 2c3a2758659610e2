//! Registers and revokes device tokens.

use tasan_platform::lambda::{self, Failure};
use tasan_reminders::{Config, Reminders};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let reminders = Reminders::new(lambda::platform().await?, Config::from_env()?);
    lambda::serve_http(reminders.register_routes()).await
}
