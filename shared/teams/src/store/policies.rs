//! The policy's versions, and which of them holds.

use std::sync::{Arc, PoisonError};

use serde::{Deserialize, Serialize};
use tasan_platform::{
    Error, Result,
    table::{Contention, Expect, Item, Key, Query, Row, Write},
};

use super::Store;
use crate::policy::Policy;

const PARTITION: &str = "teams-policy";

/// Small, because every batch reads it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub version: u64,
    /// No state of the first release can have been read under this version.
    #[serde(default)]
    pub after_first_release: bool,
}

impl Item for Head {}

impl Item for Policy {
    const STAND_INS: &[&str] = &["report"];
}

/// An item with nothing set aside.
#[derive(Serialize, Deserialize)]
struct Whole(serde_json::Value);

impl Item for Whole {}

fn open_policy(row: &Row) -> Result<Policy> {
    match Policy::deserialize(row.open::<Whole>()?.value.0) {
        Ok(policy) => Ok(policy),
        Err(_) => Ok(Policy { is_partly_unknown: true, ..row.open()?.value }),
    }
}

pub(super) fn head_key() -> Key {
    Key::new(PARTITION, "head")
}

fn version_key(version: u64) -> Key {
    Key::new(PARTITION, format!("v#{version:010}"))
}

impl Store {
    /// 0 until a policy is saved.
    pub async fn current_version(&self) -> Result<u64> {
        Ok(self.head().await?.version)
    }

    pub(super) async fn head(&self) -> Result<Head> {
        Ok(self.table.get(&head_key()).await?.map(|head| head.value).unwrap_or_default())
    }

    /// Version 0 has no rules.
    pub async fn current_policy(&self) -> Result<Arc<Policy>> {
        self.policy(self.current_version().await?).await
    }

    pub(super) async fn policy(&self, version: u64) -> Result<Arc<Policy>> {
        let cache = || self.policy.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache().clone();
        if cached.version == version {
            return Ok(cached);
        }
        if version == 0 {
            return Ok(Arc::default());
        }
        let missing = || Error::Unreadable { what: format!("policy version {version}"), cause: "it is gone".into() };
        let policy = Arc::new(self.policy_version(version).await?.ok_or_else(missing)?);
        *cache() = policy.clone();
        Ok(policy)
    }

    pub async fn policy_version(&self, version: u64) -> Result<Option<Policy>> {
        self.table.row(&version_key(version)).await?.as_ref().map(open_policy).transpose()
    }

    /// Newest first.
    pub async fn policy_versions(&self, limit: usize, after: Option<&str>) -> Result<(Vec<Policy>, Option<String>)> {
        let page = self.table.query(&Query::partition(PARTITION, limit).prefixed("v#").descending(), after).await?;
        Ok((page.rows.iter().filter_map(|row| Some(row.open_or_skip()?.value)).collect(), page.next))
    }

    /// Gives the policy the next version, unless it says the same as the current one. `allow` is asked about the
    /// version that would be replaced, and no other is.
    pub async fn save_policy<E: From<Error>>(
        &self,
        mut policy: Policy,
        allow: impl Fn(u64) -> Result<(), E>,
    ) -> Result<Policy, E> {
        let mut contention = Contention::default();
        loop {
            let head = self.table.get::<Head>(&head_key()).await?;
            let version = head.as_ref().map_or(0, |head| head.value.version);
            allow(version)?;
            // An unreadable version must not keep anyone from replacing it.
            let current = self.table.row(&version_key(version)).await?.and_then(|row| open_policy(&row).ok());
            if let Some(current) = current.filter(|current| current.says_the_same(&policy)) {
                return Ok(current);
            }
            policy.version = version + 1;
            let writes = vec![
                Write::put(version_key(policy.version), &policy, Expect::Absent),
                Write::put(
                    head_key(),
                    &Head { version: policy.version, after_first_release: true },
                    Expect::of(head.as_ref()),
                ),
            ];
            if self.table.transact(writes).await? {
                return Ok(policy);
            }
            contention.back_off().await?;
        }
    }
}
