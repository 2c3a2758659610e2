//! Conditional puts by the batch. Only PartiQL has that: `BatchWriteItem` checks no conditions, and a transaction costs
//! double and fails as a whole.

use aws_sdk_dynamodb::types::{AttributeValue, BatchStatementErrorCodeEnum as Code, BatchStatementRequest};
use futures::{StreamExt, future::BoxFuture, stream};

use super::{Contention, Item, Key, Outcome, Rev, Table, item::Contents};
use crate::{Error, Result};

const OPERATION: &str = "BatchExecuteStatement";
const PUTS_PER_BATCH: usize = 25;
/// Each request under way holds a connection of its own, with its buffers and its TLS handshake.
const BATCHES_AT_ONCE: usize = 8;

/// A write that applies only if the item is still as it was read.
pub struct Put {
    pub(super) key: Key,
    pub(super) contents: Contents,
    pub(super) read: Option<Rev>,
}

impl Put {
    pub fn new<T: Item>(key: Key, value: &T, read: Option<&Rev>) -> Self {
        Self { key, contents: Contents::of(value, read), read: read.cloned() }
    }

    /// Every value is a parameter, so stored text never becomes part of a statement.
    fn statement(&self, table: &str) -> BatchStatementRequest {
        let key =
            [("pk", &self.key.pk), ("sk", &self.key.sk)].map(|(name, text)| (name, AttributeValue::S(text.clone())));
        let (mut text, mut parameters) = (String::with_capacity(200), Vec::with_capacity(9));
        if let Some(read) = &self.read {
            text.extend(["UPDATE \"", table, "\""]);
            for (name, value) in self.contents.attributes() {
                text.extend(if value.is_some() { [" SET \"", name, "\"=?"] } else { [" REMOVE \"", name, "\""] });
                parameters.extend(value);
            }
            text.push_str(r#" WHERE "pk"=? AND "sk"=? AND "rev"=?"#);
            parameters.extend(key.map(|(_, value)| value));
            parameters.push(AttributeValue::S(read.as_str().into()));
        } else {
            text.extend(["INSERT INTO \"", table, "\" VALUE "]);
            let present = self.contents.attributes().into_iter().filter_map(|(name, value)| Some((name, value?)));
            for (name, value) in key.into_iter().chain(present) {
                text.extend([if parameters.is_empty() { "{'" } else { ",'" }, name, "':?"]);
                parameters.push(value);
            }
            text.push('}');
        }
        let statement = BatchStatementRequest::builder().statement(text).set_parameters(Some(parameters));
        statement.build().expect("the text is set")
    }
}

impl Table {
    /// An outcome for each put, in order. Each applies or fails by itself.
    pub async fn put_each(&self, puts: Vec<Put>) -> Vec<Result<Outcome>> {
        let (mut batches, mut rest) = (Vec::new(), puts.as_slice());
        while !rest.is_empty() {
            // DynamoDB refuses a batch that names an item twice.
            let is_new = |at: &usize| rest[..*at].iter().all(|earlier| earlier.key != rest[*at].key);
            let batch;
            (batch, rest) = rest.split_at((0..rest.len().min(PUTS_PER_BATCH)).take_while(is_new).count());
            batches.push(self.put_batch(batch));
        }
        stream::iter(batches).buffered(BATCHES_AT_ONCE).concat().await
    }

    fn put_batch<'a>(&'a self, puts: &'a [Put]) -> BoxFuture<'a, Vec<Result<Outcome>>> {
        Box::pin(async move {
            let mut outcomes: Vec<_> = puts.iter().map(|put| Ok(Outcome::Applied(put.contents.rev.clone()))).collect();
            let (mut open, mut refused) = (Vec::from_iter(0..puts.len()), Vec::new());
            let mut contention = Contention::default();
            let mut fail =
                |places: &[usize], error: Error| places.iter().for_each(|at| outcomes[*at] = Err(error.clone()));
            while !open.is_empty() {
                let asked = std::mem::take(&mut open);
                match self.execute(asked.iter().map(|at| puts[*at].statement(&self.name)).collect()).await {
                    Ok(codes) => {
                        for (at, code) in asked.into_iter().zip(codes) {
                            match code {
                                None => {}
                                Some(Code::ConditionalCheckFailed | Code::DuplicateItem) => refused.push(at),
                                Some(code) if is_passing(&code) => open.push(at),
                                Some(code @ (Code::AccessDenied | Code::ResourceNotFound | Code::ValidationError)) => {
                                    fail(&[at], Error::Configuration(format!("{OPERATION} was refused: {code}")));
                                }
                                Some(code) => fail(&[at], Error::service(OPERATION, code.as_str())),
                            }
                        }
                    }
                    Err(error) => fail(&asked, error),
                }
                if !open.is_empty()
                    && let Err(error) = contention.back_off().await
                {
                    fail(&std::mem::take(&mut open), error);
                }
            }
            // A refused insert does not say what the item holds, and that may be this very put, repeated by the SDK.
            match self.rows(refused.iter().map(|at| puts[*at].key.clone())).await {
                Ok(mut rows) => {
                    for at in refused {
                        let row = rows.remove(&puts[at].key);
                        if row.as_ref().is_none_or(|row| row.rev != puts[at].contents.rev) {
                            outcomes[at] = Ok(Outcome::Lost(row));
                        }
                    }
                }
                Err(error) => fail(&refused, error),
            }
            outcomes
        })
    }

    /// Each statement's error, if it has one.
    async fn execute(&self, statements: Vec<BatchStatementRequest>) -> Result<Vec<Option<Code>>> {
        let count = statements.len();
        let reply = self.client.batch_execute_statement().set_statements(Some(statements)).send().await;
        let responses = reply.map_err(|error| Error::aws(OPERATION, &error))?.responses.unwrap_or_default();
        if responses.len() != count {
            return Err(Error::service(OPERATION, "unreadable reply"));
        }
        let errors = responses.into_iter().map(|response| response.error);
        Ok(errors.map(|error| error.map(|error| error.code.unwrap_or(Code::InternalServerError))).collect())
    }
}

fn is_passing(code: &Code) -> bool {
    use Code::*;
    matches!(
        code,
        ProvisionedThroughputExceeded
            | RequestLimitExceeded
            | ThrottlingError
            | TransactionConflict
            | InternalServerError
    )
}
