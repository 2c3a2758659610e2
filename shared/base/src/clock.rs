use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// The only source of time.
#[derive(Clone, Debug)]
pub struct Clock {
    origin: Option<(Timestamp, Instant)>,
}

impl Clock {
    pub fn system() -> Self {
        Self { origin: None }
    }

    /// Runs on tokio's time from `start`, so it is virtual in a paused runtime.
    pub fn starting_at(start: Timestamp) -> Self {
        Self { origin: Some((start, Instant::now())) }
    }

    #[expect(clippy::disallowed_methods, reason = "this is the clock")]
    pub fn now(&self) -> Timestamp {
        match self.origin {
            Some((start, since)) => start + since.elapsed(),
            None => Timestamp::now(),
        }
    }

    /// Zero for an instant that has passed.
    pub fn until(&self, instant: Timestamp) -> Duration {
        instant.duration_since(self.now()).try_into().unwrap_or_default()
    }

    pub async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    /// Never returns early, even if the wall clock is set back meanwhile.
    pub async fn sleep_until(&self, instant: Timestamp) {
        while self.now() < instant {
            self.sleep(self.until(instant)).await;
        }
    }
}
