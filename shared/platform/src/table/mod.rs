//! The one DynamoDB table. Expressions stay in this module, and a lost race is a result, not an error.
//!
//! Whatever calls the SDK returns a boxed future. The SDK's own take many kilobytes, which every caller's future would
//! hold and copy, and every calling crate would compile again.

mod item;
mod read;
mod statements;
mod unknown;
mod warmth;
mod write;

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
pub use item::{Item, Key, Rev, Row, Stored};
pub use read::{Page, Query};
pub use statements::Put;
pub use warmth::Throughput;
pub use write::{Expect, Outcome, Write};

use crate::{Error, Result, random};

/// The sparse global index on `ipk` and `isk`, which projects every attribute.
pub const INDEX: &str = "listed";

#[derive(Clone)]
pub struct Table {
    client: aws_sdk_dynamodb::Client,
    name: Arc<str>,
}

impl Table {
    pub fn new(client: aws_sdk_dynamodb::Client, name: &str) -> Self {
        Self { client, name: name.into() }
    }

    /// Reads the item, lets `change` decide, and writes on condition that nobody else did; repeats if somebody has.
    /// `change` returns the new value, or `None` to write nothing. The result is what the item then holds.
    pub async fn update<T: Item, E: From<Error>>(
        &self,
        key: &Key,
        mut change: impl FnMut(Option<&T>) -> Result<Option<T>, E>,
    ) -> Result<Option<Stored<T>>, E> {
        let mut contention = Contention::default();
        let mut current = self.get::<T>(key).await?;
        loop {
            let Some(value) = change(current.as_ref().map(|stored| &stored.value))? else { return Ok(current) };
            let write = Write::put(key.clone(), &value, Expect::of(current.as_ref()));
            if let Outcome::Applied(rev) = self.write(write).await? {
                return Ok(Some(Stored { key: key.clone(), rev, value }));
            }
            contention.back_off().await?;
            current = self.get(key).await?;
        }
    }
}

/// The waits between attempts at something that other writers keep winning.
pub struct Contention(backon::ExponentialBackoff);

impl Default for Contention {
    fn default() -> Self {
        let waits = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(4))
            .with_max_delay(Duration::from_millis(400))
            .with_max_times(24);
        Self(waits.build())
    }
}

impl Contention {
    /// Fails with [`Error::Contended`] after about five seconds in all.
    pub async fn back_off(&mut self) -> Result<()> {
        tokio::time::sleep(random::jitter(self.0.next().ok_or(Error::Contended)?)).await;
        Ok(())
    }
}
