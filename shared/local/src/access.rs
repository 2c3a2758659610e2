//! The IAM permissions that each function has needed, so that tests can hold `template.yaml` to them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use secrecy::SecretString;
use serde::{Deserialize, de::IgnoredAny};
use tasan_platform::{Queue, Secret, secrets::Vault};

use crate::{Call, Function, Invocation, lock, providers::Providers};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Table,
    Index,
    Queue(Queue),
    /// The dead-letter queue of this queue.
    DeadLetters(Queue),
    Schedules,
    Secret(Secret),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub function: Function,
    /// Such as `dynamodb:PutItem`.
    pub action: String,
    pub resource: Resource,
}

/// Notes nothing unless it was made to record.
pub(crate) struct AccessLog(Option<Mutex<BTreeSet<Access>>>);

impl AccessLog {
    pub fn new(record: bool) -> Self {
        Self(record.then(Mutex::default))
    }

    pub fn all(&self) -> BTreeSet<Access> {
        self.0.iter().flat_map(|log| lock(log).clone()).collect()
    }

    pub fn note_call(&self, call: &Call) {
        self.note(|| match call {
            Call::Table { operation, body } => table_needs(operation, body),
            Call::Queue { queue, .. } => vec![("sqs:SendMessage".into(), Resource::Queue(*queue))],
            Call::Timer(_) => vec![("scheduler:CreateSchedule".into(), Resource::Schedules)],
            Call::Http { .. } => Vec::new(),
        });
    }

    pub fn note_sqs(&self, actions: &[&str], resource: Resource) {
        self.note(|| actions.iter().map(|action| (format!("sqs:{action}"), resource)).collect());
    }

    fn note(&self, needs: impl FnOnce() -> Vec<(String, Resource)>) {
        if let Some((log, invocation)) = self.0.as_ref().zip(Invocation::current()) {
            let function = invocation.function;
            lock(log).extend(needs().into_iter().map(|(action, resource)| Access { function, action, resource }));
        }
    }
}

fn table_needs(operation: &str, body: &[u8]) -> Vec<(String, Resource)> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "PascalCase", default)]
    struct Request {
        index_name: Option<IgnoredAny>,
        transact_items: Vec<BTreeMap<String, IgnoredAny>>,
        statements: Vec<Statement>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Statement {
        statement: String,
    }
    let request = || serde_json::from_slice::<Request>(body).unwrap_or_default();
    match operation {
        // A transaction is no IAM action: each of its parts needs its own.
        "TransactWriteItems" => {
            let parts = request().transact_items.into_iter().flat_map(BTreeMap::into_keys);
            parts.map(|part| (format!("dynamodb:{part}Item"), Resource::Table)).collect()
        }
        "BatchExecuteStatement" => {
            let action = |part: Statement| {
                let verb = part.statement.split(' ').next().unwrap_or_default();
                (format!("dynamodb:PartiQL{}{}", &verb[..1], verb[1..].to_lowercase()), Resource::Table)
            };
            request().statements.into_iter().map(action).collect()
        }
        "Query" if request().index_name.is_some() => vec![("dynamodb:Query".into(), Resource::Index)],
        _ => vec![(format!("dynamodb:{operation}"), Resource::Table)],
    }
}

pub(crate) struct WatchedVault {
    pub secrets: BTreeMap<Secret, SecretString>,
    pub providers: Providers,
    pub log: Arc<AccessLog>,
}

#[async_trait]
impl Vault for WatchedVault {
    async fn read(&self, secret: Secret) -> tasan_platform::Result<Option<SecretString>> {
        self.log.note(|| vec![("secretsmanager:GetSecretValue".into(), Resource::Secret(secret))]);
        Ok(self.secrets.get(&secret).cloned().or_else(|| self.providers.dummy(secret)))
    }
}
