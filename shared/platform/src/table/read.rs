//! Reads. All are strongly consistent except those on the index.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_dynamodb::{
    operation::query::builders::QueryFluentBuilder,
    types::{AttributeValue, KeysAndAttributes, Select},
};
use futures::future::{BoxFuture, try_join_all};

use super::{Contention, INDEX, Item, Key, Row, Stored, Table};
use crate::{Error, Result};

const KEYS_PER_READ: usize = 100;

/// A range of one partition.
#[derive(Debug, Clone)]
pub struct Query {
    partition: String,
    on_index: bool,
    between: Option<(String, String)>,
    descending: bool,
    limit: usize,
}

impl Query {
    pub fn partition(pk: impl Into<String>, limit: usize) -> Self {
        Self { partition: pk.into(), on_index: false, between: None, descending: false, limit }
    }

    /// A partition of the index, which may lag behind the table. Give its items sort keys that are unique.
    pub fn index(ipk: impl Into<String>, limit: usize) -> Self {
        Self { on_index: true, ..Self::partition(ipk, limit) }
    }

    /// Narrows the range of sort keys. Both ends are included.
    pub fn between(self, low: impl Into<String>, high: impl Into<String>) -> Self {
        let (low, high) = (low.into(), high.into());
        let between = match self.between {
            Some((old_low, old_high)) => (low.max(old_low), high.min(old_high)),
            None => (low, high),
        };
        Self { between: Some(between), ..self }
    }

    pub fn prefixed(self, prefix: &str) -> Self {
        self.between(prefix, format!("{prefix}{}", char::MAX))
    }

    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    pub fn sort_key<'a>(&self, row: &'a Row) -> &'a str {
        row.indexed_as.as_ref().filter(|_| self.on_index).map_or(&row.key.sk, |key| &key.sk)
    }
}

#[derive(Default)]
pub struct Page {
    pub rows: Vec<Row>,
    /// The sort key to continue after, if there are more rows.
    pub next: Option<String>,
}

impl Table {
    pub fn row<'a>(&'a self, key: &'a Key) -> BoxFuture<'a, Result<Option<Row>>> {
        Box::pin(async move {
            let request = self.client.get_item().table_name(&*self.name).set_key(Some(key.clone().attributes()));
            let reply = request.consistent_read(true).send().await.map_err(|error| Error::aws("GetItem", &error))?;
            Ok(reply.item.map(Row::read))
        })
    }

    pub async fn get<T: Item>(&self, key: &Key) -> Result<Option<Stored<T>>> {
        self.row(key).await?.map(|row| row.open()).transpose()
    }

    /// The rows that exist among `keys`, which may be many and may repeat.
    pub async fn rows(&self, keys: impl IntoIterator<Item = Key>) -> Result<BTreeMap<Key, Row>> {
        let keys = Vec::from_iter(BTreeSet::from_iter(keys));
        let batches = try_join_all(keys.chunks(KEYS_PER_READ).map(|batch| self.read_batch(batch))).await?;
        Ok(batches.into_iter().flatten().map(|row| (row.key.clone(), row)).collect())
    }

    fn read_batch<'a>(&'a self, keys: &'a [Key]) -> BoxFuture<'a, Result<Vec<Row>>> {
        Box::pin(async move {
            let mut wanted: Vec<_> = keys.iter().cloned().map(Key::attributes).collect();
            let mut rows = Vec::with_capacity(keys.len());
            let mut contention = Contention::default();
            loop {
                let read = KeysAndAttributes::builder().set_keys(Some(wanted)).consistent_read(true).build();
                let request = self.client.batch_get_item().request_items(&*self.name, read.expect("the keys are set"));
                let reply = request.send().await.map_err(|error| Error::aws("BatchGetItem", &error))?;
                rows.extend(reply.responses.into_iter().flatten().flat_map(|(_, items)| items).map(Row::read));
                wanted = reply.unprocessed_keys.into_iter().flatten().flat_map(|(_, rest)| rest.keys).collect();
                if wanted.is_empty() {
                    return Ok(rows);
                }
                contention.back_off().await?;
            }
        })
    }

    /// Up to the query's limit of rows that come after the sort key `after`.
    /// A position is only a bound inside the query's own range, so a forged one reaches nothing else.
    pub fn query<'a>(&'a self, query: &'a Query, after: Option<&'a str>) -> BoxFuture<'a, Result<Page>> {
        Box::pin(async move {
            let query = match after.filter(|after| !after.is_empty()) {
                Some(after) if query.descending => query.clone().between("\u{1}", after),
                Some(after) => query.clone().between(after, char::MAX),
                None => query.clone(),
            };
            let Some(request) = self.request_for(&query) else { return Ok(Page::default()) };
            let (mut rows, mut start) = (Vec::new(), None);
            loop {
                // One row more tells whether another page follows, and one more makes up for `after` itself.
                let wanted = i32::try_from((query.limit - rows.len()).saturating_add(2)).unwrap_or(i32::MAX);
                let reply = request.clone().limit(wanted).set_exclusive_start_key(start).send().await;
                let reply = reply.map_err(|error| Error::aws("Query", &error))?;
                let found = reply.items.into_iter().flatten().map(Row::read);
                rows.extend(found.filter(|row| Some(query.sort_key(row)) != after));
                if rows.len() > query.limit {
                    rows.truncate(query.limit);
                    let next = rows.last().map(|row| query.sort_key(row).to_owned());
                    return Ok(Page { rows, next });
                }
                start = reply.last_evaluated_key;
                if start.is_none() {
                    return Ok(Page { rows, next: None });
                }
            }
        })
    }

    /// How many rows the query's range has, whatever its limit. They are not transferred.
    pub fn count<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<usize>> {
        Box::pin(async move {
            let Some(request) = self.request_for(query) else { return Ok(0) };
            let (mut count, mut start) = (0, None);
            loop {
                let reply = request.clone().select(Select::Count).set_exclusive_start_key(start).send().await;
                let reply = reply.map_err(|error| Error::aws("Query", &error))?;
                count += reply.count as usize;
                start = reply.last_evaluated_key;
                if start.is_none() {
                    return Ok(count);
                }
            }
        })
    }

    /// `None` for an empty range, which DynamoDB would refuse.
    fn request_for(&self, query: &Query) -> Option<QueryFluentBuilder> {
        let (pk, sk) = if query.on_index { ("ipk", "isk") } else { ("pk", "sk") };
        let request = self
            .client
            .query()
            .table_name(&*self.name)
            .set_index_name(query.on_index.then(|| INDEX.into()))
            .consistent_read(!query.on_index)
            .scan_index_forward(!query.descending)
            .expression_attribute_values(":pk", AttributeValue::S(query.partition.clone()));
        Some(match query.between.clone() {
            Some((low, high)) if low > high => return None,
            Some((low, high)) => request
                .key_condition_expression(format!("{pk} = :pk AND {sk} BETWEEN :low AND :high"))
                .expression_attribute_values(":low", AttributeValue::S(low))
                .expression_attribute_values(":high", AttributeValue::S(high)),
            None => request.key_condition_expression(format!("{pk} = :pk")),
        })
    }
}
