//! How much the table can take at once.

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Table;
use crate::{Error, Result};

/// Capacity units a second.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Throughput {
    pub reads: u64,
    pub writes: u64,
}

impl Table {
    /// What DynamoDB serves without scaling first. `None` from an emulator, which has no such limit.
    pub fn warm_throughput(&self) -> BoxFuture<'_, Result<Option<Throughput>>> {
        Box::pin(async move {
            let reply = self.client.describe_table().table_name(&*self.name).send().await;
            let table = reply.map_err(|error| Error::aws("DescribeTable", &error))?.table;
            let units = |units: Option<i64>| u64::try_from(units?).ok().filter(|units| *units > 0);
            Ok(table.and_then(|table| table.warm_throughput).and_then(|warm| {
                Some(Throughput {
                    reads: units(warm.read_units_per_second)?,
                    writes: units(warm.write_units_per_second)?,
                })
            }))
        })
    }
}
