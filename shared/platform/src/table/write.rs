//! Writes: conditional, batched, in transactions, and counters.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::{
    operation::{delete_item::DeleteItemError, put_item::PutItemError, transact_write_items::TransactWriteItemsError},
    types::{
        AttributeValue, Delete, DeleteRequest, Put, PutRequest, ReturnValuesOnConditionCheckFailure, TransactWriteItem,
        WriteRequest,
    },
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use jiff::Timestamp;

use super::{
    Contention, Item, Key, Rev, Row, Stored, Table,
    item::{Attributes, COUNTER_PREFIX, Contents},
};
use crate::{Error, Result, format};

const WRITES_PER_BATCH: usize = 25;
const BATCHES_AT_ONCE: usize = 8;

/// What the item must be for a write to apply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expect {
    Anything,
    Absent,
    Rev(Rev),
}

impl Expect {
    /// That the item is still as it was read.
    pub fn of<T>(read: Option<&Stored<T>>) -> Self {
        read.map_or(Self::Absent, |stored| Self::Rev(stored.rev.clone()))
    }
}

#[derive(Clone)]
pub struct Write {
    key: Key,
    rev: Rev,
    /// `None` deletes.
    item: Option<Attributes>,
    expect: Expect,
}

impl Write {
    pub fn put<T: Item>(key: Key, value: &T, expect: Expect) -> Self {
        let contents = Contents::of(value, if let Expect::Rev(read) = &expect { Some(read) } else { None });
        Self { item: Some(contents.item(key.clone())), key, rev: contents.rev, expect }
    }

    pub fn delete(key: Key, expect: Expect) -> Self {
        Self { key, rev: Rev::default(), item: None, expect }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Each condition also accepts this very write, because the SDK repeats one whose reply was lost.
    fn condition(&self) -> (Option<String>, Option<Attributes>) {
        let value = |name: &str, rev: &Rev| (name.to_owned(), AttributeValue::S(rev.as_str().into()));
        let own = value(":own", &self.rev);
        let (expression, values) = match (&self.expect, self.item.is_some()) {
            (Expect::Anything, _) => return (None, None),
            (Expect::Absent, false) => return (Some("attribute_not_exists(pk)".into()), None),
            (Expect::Absent, true) => ("attribute_not_exists(pk) OR rev = :own", [own].into()),
            (Expect::Rev(read), true) => ("rev = :read OR rev = :own", [value(":read", read), own].into()),
            (Expect::Rev(read), false) => ("rev = :read OR attribute_not_exists(pk)", [value(":read", read)].into()),
        };
        (Some(expression.into()), Some(values))
    }
}

impl From<super::Put> for Write {
    fn from(super::Put { key, contents, read }: super::Put) -> Self {
        let expect = read.map_or(Expect::Absent, Expect::Rev);
        Self { item: Some(contents.item(key.clone())), key, rev: contents.rev, expect }
    }
}

pub enum Outcome {
    Applied(Rev),
    /// The condition failed, and this is what the item holds.
    Lost(Option<Row>),
}

impl Outcome {
    pub fn applied(&self) -> bool {
        matches!(self, Self::Applied(_))
    }
}

impl Table {
    pub async fn write(&self, write: Write) -> Result<Outcome> {
        let mut contention = Contention::default();
        loop {
            match self.write_once(write.clone()).await {
                Err(Error::Service { cause, .. }) if cause == "TransactionConflictException" => {
                    contention.back_off().await?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Makes a conditional put, and the `others` if it applies. Their own conditions must be sure to hold.
    pub async fn write_with(&self, put: Write, mut others: Vec<Write>) -> Result<Outcome> {
        if others.is_empty() {
            return self.write(put).await;
        }
        others.push(put.clone());
        let mut contention = Contention::default();
        while !self.transact(others.clone()).await? {
            let row = self.row(&put.key).await?;
            match (row.as_ref().map(|row| &row.rev), &put.expect) {
                (Some(rev), _) if *rev == put.rev => break,
                // The condition holds, so the transaction only met another.
                (Some(rev), Expect::Rev(read)) if rev == read => contention.back_off().await?,
                (None, Expect::Absent) | (_, Expect::Anything) => contention.back_off().await?,
                _ => return Ok(Outcome::Lost(row)),
            }
        }
        Ok(Outcome::Applied(put.rev))
    }

    fn write_once(&self, write: Write) -> BoxFuture<'_, Result<Outcome>> {
        Box::pin(async move {
            let (condition, values) = write.condition();
            let on_failure = condition.as_ref().map(|_| ReturnValuesOnConditionCheckFailure::AllOld);
            let lost = |item: &Option<Attributes>| Ok(Outcome::Lost(item.clone().map(Row::read)));
            if write.item.is_some() {
                let request = self.client.put_item().table_name(&*self.name).set_item(write.item);
                let request = request.set_condition_expression(condition).set_expression_attribute_values(values);
                if let Err(error) = request.set_return_values_on_condition_check_failure(on_failure).send().await {
                    return match error.as_service_error() {
                        Some(PutItemError::ConditionalCheckFailedException(failure)) => lost(&failure.item),
                        _ => Err(Error::aws("PutItem", &error)),
                    };
                }
            } else {
                let request = self.client.delete_item().table_name(&*self.name).set_key(Some(write.key.attributes()));
                let request = request.set_condition_expression(condition).set_expression_attribute_values(values);
                if let Err(error) = request.set_return_values_on_condition_check_failure(on_failure).send().await {
                    return match error.as_service_error() {
                        Some(DeleteItemError::ConditionalCheckFailedException(failure)) => lost(&failure.item),
                        _ => Err(Error::aws("DeleteItem", &error)),
                    };
                }
            }
            Ok(Outcome::Applied(write.rev))
        })
    }

    /// All or nothing, for up to 100 writes to different items. False if a condition failed or another writer got in
    /// the way: read again and decide again.
    pub fn transact(&self, mut writes: Vec<Write>) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            if writes.len() < 2 {
                let Some(write) = writes.pop() else { return Ok(true) };
                return Ok(self.write(write).await?.applied());
            }
            let actions = writes.into_iter().map(|write| self.action(write)).collect();
            match self.client.transact_write_items().set_transact_items(Some(actions)).send().await {
                Ok(_) => Ok(true),
                Err(error) => match error.as_service_error() {
                    Some(TransactWriteItemsError::TransactionCanceledException(cancelled))
                        if cancelled
                            .cancellation_reasons()
                            .iter()
                            .all(|reason| reason.code() != Some("ValidationError")) =>
                    {
                        Ok(false)
                    }
                    _ => Err(Error::aws("TransactWriteItems", &error)),
                },
            }
        })
    }

    fn action(&self, write: Write) -> TransactWriteItem {
        let (mut condition, values) = write.condition();
        if write.item.is_none() && matches!(write.expect, Expect::Rev(_)) {
            // A transaction has its own guard against repeats, so here an absent item means that another writer won.
            condition = Some("rev = :read".into());
        }
        let action = TransactWriteItem::builder();
        let action = if write.item.is_some() {
            let put = Put::builder().table_name(&*self.name).set_item(write.item);
            action.set_put(put.set_condition_expression(condition).set_expression_attribute_values(values).build().ok())
        } else {
            let delete = Delete::builder().table_name(&*self.name).set_key(Some(write.key.attributes()));
            let delete = delete.set_condition_expression(condition).set_expression_attribute_values(values);
            action.set_delete(delete.build().ok())
        };
        action.build()
    }

    /// Many writes that expect [`Expect::Anything`], in few requests. Of two writes to one key, the later counts.
    pub async fn write_all(&self, writes: impl IntoIterator<Item = Write>) -> Result<()> {
        let writes: BTreeMap<_, _> = writes.into_iter().map(|write| (write.key.clone(), write)).collect();
        let mut batches = Vec::<Vec<_>>::new();
        for (key, write) in writes {
            assert_eq!(write.expect, Expect::Anything, "a batch cannot check conditions");
            let request = WriteRequest::builder();
            let request = match write.item {
                Some(item) => request.set_put_request(PutRequest::builder().set_item(Some(item)).build().ok()),
                None => {
                    request.set_delete_request(DeleteRequest::builder().set_key(Some(key.attributes())).build().ok())
                }
            };
            match batches.last_mut().filter(|batch| batch.len() < WRITES_PER_BATCH) {
                Some(batch) => batch.push(request.build()),
                None => batches.push(vec![request.build()]),
            }
        }
        stream::iter(batches).map(Ok).try_for_each_concurrent(BATCHES_AT_ONCE, |batch| self.write_batch(batch)).await
    }

    fn write_batch(&self, mut requests: Vec<WriteRequest>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let mut contention = Contention::default();
            loop {
                let reply = self.client.batch_write_item().request_items(&*self.name, requests).send().await;
                let reply = reply.map_err(|error| Error::aws("BatchWriteItem", &error))?;
                requests = reply.unprocessed_items.into_iter().flatten().flat_map(|(_, rest)| rest).collect();
                if requests.is_empty() {
                    return Ok(());
                }
                contention.back_off().await?;
            }
        })
    }

    /// Adds to up to 100 of an item's [`Row::counters`]. A lost reply can make it count twice.
    pub fn add<'a>(
        &'a self,
        key: Key,
        amounts: &'a BTreeMap<String, i64>,
        expires: Option<Timestamp>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if amounts.is_empty() {
                return Ok(());
            }
            let number = |value: i64| AttributeValue::N(value.to_string());
            let mut request = self.client.update_item().table_name(&*self.name).set_key(Some(key.attributes()));
            request = request.expression_attribute_values(":v", number(format::VERSION.into()));
            let mut set = "v = :v";
            if let Some(expires) = expires {
                set = "v = :v, expires = :expires";
                request = request.expression_attribute_values(":expires", number(expires.as_second()));
            }
            let mut additions = Vec::new();
            for (position, (name, amount)) in amounts.iter().enumerate() {
                additions.push(format!("#n{position} :n{position}"));
                request = request
                    .expression_attribute_names(format!("#n{position}"), format!("{COUNTER_PREFIX}{name}"))
                    .expression_attribute_values(format!(":n{position}"), number(*amount));
            }
            let reply = request.update_expression(format!("SET {set} ADD {}", additions.join(", "))).send().await;
            reply.map(drop).map_err(|error| Error::aws("UpdateItem", &error))
        })
    }
}
