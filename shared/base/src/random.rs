//! The only source of randomness. It is cryptographic unless a simulation seeds its thread.

use std::{cell::RefCell, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};

thread_local! {
    static SOURCE: RefCell<StdRng> = RefCell::new(rand::make_rng());
}

pub fn seed_this_thread(seed: u64) {
    SOURCE.set(StdRng::seed_from_u64(seed));
}

/// URL-safe text made of this many random bytes.
pub fn token(bytes: usize) -> String {
    let mut buffer = vec![0; bytes];
    SOURCE.with_borrow_mut(|source| source.fill_bytes(&mut buffer));
    BASE64_URL_SAFE_NO_PAD.encode(buffer)
}

pub fn below(bound: u64) -> u64 {
    SOURCE.with_borrow_mut(|source| source.random_range(0..bound))
}

/// Between half of `duration` and all of it.
pub fn jitter(duration: Duration) -> Duration {
    duration.mul_f64(SOURCE.with_borrow_mut(|source| source.random_range(0.5..=1.0)))
}
