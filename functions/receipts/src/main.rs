//! Fetches Expo's receipts and retires dead tokens.

use tasan_platform::lambda::{self, Failure};
use tasan_reminders::{Config, Reminders};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let reminders = Reminders::new(lambda::platform().await?, Config::from_env()?);
    lambda::serve_queue(async |batch| reminders.check_receipts(batch).await).await
}
