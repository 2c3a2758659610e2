//! DynamoDB's wire protocol on an embedded dynoxide database, answered on the caller's thread.

use std::{path::Path, sync::Arc, time::Instant};

use anyhow::Context;
use bytes::Bytes;
use dynoxide::{Database, DynoxideError, types::ConsumedCapacity};
use http::Response;
use url::Url;

use crate::{
    topology::{TABLE, table_definition},
    usage::{Tally, Usage},
    wire,
};

pub(crate) struct Dynamo {
    database: Database,
    usage: Arc<Usage>,
}

fn sqlite_uri(file: &Path) -> anyhow::Result<Url> {
    let mut uri = Url::from_file_path(std::path::absolute(file)?).ok().context("the path has no file URL")?;
    // The data directory is ours alone, so the file is locked once and not around every statement.
    uri.set_query(cfg!(unix).then_some("vfs=unix-excl"));
    Ok(uri)
}

impl Dynamo {
    pub fn open(file: Option<&Path>, usage: Arc<Usage>) -> anyhow::Result<Self> {
        let database = match file {
            Some(file) => Database::new(sqlite_uri(file)?.as_str())?,
            None => Database::memory()?,
        };
        // No fsync. Every commit still reaches the operating system, so it outlives a kill.
        database.enable_bulk_loading()?;
        if database.get_table_metadata(TABLE)?.is_none() {
            database.create_table(serde_json::from_str(&table_definition().to_string())?)?;
        }
        Ok(Self { database, usage })
    }

    pub fn answer(&self, operation: &str, body: &[u8]) -> Response<Bytes> {
        #[expect(clippy::disallowed_methods, reason = "measures the emulator's own time")]
        let started = Instant::now();
        let (response, units) = match self.run(operation, body) {
            Ok((json, units)) => (wire::reply(200, json), units),
            Err(error) => {
                // AWS bills a failed condition by the size of the item; one unit is the least.
                let lost_race = matches!(
                    error,
                    DynoxideError::ConditionalCheckFailedException(..)
                        | DynoxideError::TransactionCanceledException(..)
                );
                (wire::reply(error.status_code(), error.to_json()), f64::from(lost_race))
            }
        };
        let mut tally = Tally::request(started.elapsed());
        match operation {
            "GetItem" | "BatchGetItem" | "Query" | "Scan" => tally.read_units = units,
            _ => tally.write_units = units,
        }
        self.usage.add("dynamodb", operation, tally);
        response
    }

    /// The reply, and the capacity units that it took.
    fn run(&self, operation: &str, body: &[u8]) -> dynoxide::Result<(Vec<u8>, f64)> {
        let unreadable = |error: serde_json::Error| DynoxideError::SerializationException(error.to_string());
        macro_rules! run {
            ($method:ident, $request:ty, $units:expr) => {{
                let mut request: $request = serde_json::from_slice(body).map_err(unreadable)?;
                request.return_consumed_capacity = Some("TOTAL".into());
                let mut reply = self.database.$method(request)?;
                let units = reply.consumed_capacity.take().map_or(0.0, $units);
                Ok((serde_json::to_vec(&reply).map_err(unreadable)?, units))
            }};
        }
        let one = |used: ConsumedCapacity| used.capacity_units;
        let all = |used: Vec<ConsumedCapacity>| used.into_iter().map(one).sum();
        use dynoxide::actions::*;
        match operation {
            "GetItem" => run!(get_item, get_item::GetItemRequest, one),
            "PutItem" => run!(put_item, put_item::PutItemRequest, one),
            "UpdateItem" => run!(update_item, update_item::UpdateItemRequest, one),
            "DeleteItem" => run!(delete_item, delete_item::DeleteItemRequest, one),
            "Query" => run!(query, query::QueryRequest, one),
            "Scan" => run!(scan, scan::ScanRequest, one),
            "BatchGetItem" => run!(batch_get_item, batch_get_item::BatchGetItemRequest, all),
            "BatchWriteItem" => run!(batch_write_item, batch_write_item::BatchWriteItemRequest, all),
            "BatchExecuteStatement" => {
                run!(batch_execute_statement, batch_execute_statement::BatchExecuteStatementRequest, all)
            }
            "TransactWriteItems" => run!(transact_write_items, transact_write_items::TransactWriteItemsRequest, all),
            _ => Err(DynoxideError::ValidationException(format!("the local table does not serve {operation}"))),
        }
    }
}
