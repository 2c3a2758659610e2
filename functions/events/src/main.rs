//! Sends events to their endpoints.

use tasan_events::{Events, Reach};
use tasan_platform::lambda::{self, Failure};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let events = Events::new(lambda::platform().await?, Reach::Https);
    lambda::serve_queue(async |batch| events.send(batch).await).await
}
