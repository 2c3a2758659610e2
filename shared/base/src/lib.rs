//! What every crate of tasan may use, with nothing of AWS: time, HTTP, randomness, digests and backoff.

mod backoff;
mod clock;
pub mod digest;
pub mod random;
mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backoff::Backoff;
pub use clock::Clock;
pub use transport::{InProcess, Network, Transport, TransportError};

/// A handler that panics is one dead invocation, and must not poison what later ones share.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
