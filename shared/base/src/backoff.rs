use std::time::Duration;

/// A wait that doubles with each failure. Pass it through [`crate::random::jitter`] where many may fail together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// `failures` counts those before the one that is being waited out, so zero gives `first`.
    pub fn after(&self, failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(failures)).min(self.longest)
    }
}

#[test]
fn the_wait_doubles_up_to_the_longest() {
    let backoff = Backoff { first: Duration::from_secs(4), longest: Duration::from_secs(20) };
    assert_eq!([0, 1, 2, 3, 32, u32::MAX].map(|failures| backoff.after(failures).as_secs()), [4, 8, 16, 20, 20, 20]);
}
