//! The directory that outlives the process.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use tasan_platform::random;

#[derive(Serialize, Deserialize)]
pub(crate) struct Generated {
    pub api_key: String,
    pub client_state: String,
}

impl Generated {
    pub fn fresh() -> Self {
        // The prefix keeps a key from starting with a hyphen, which a command would take for an option.
        Self { api_key: format!("dev_{}", random::token(24)), client_state: random::token(24) }
    }

    /// Derived, so that a folder from before there was one has it too.
    pub fn read_key(&self) -> String {
        format!("dev_{}", tasan_platform::digest::of(&["read", &self.api_key]))
    }
}

pub(crate) struct DataDir {
    path: PathBuf,
    /// The system releases the lock when the process ends, however it ends.
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let lock = builder.recursive(true).create(path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot keep data in {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!("another tasan is using {}", path.display()),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    pub fn table(&self) -> PathBuf {
        self.path.join("table.sqlite")
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("queues.jsonl")
    }

    pub fn secrets(&self) -> anyhow::Result<Generated> {
        let path = self.path.join("secrets.json");
        let read_or_make = || match fs::read(&path) {
            Ok(json) => Ok(serde_json::from_slice(&json)?),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // A temporary file is for its owner alone, and appears under its name whole or not at all.
                let (secrets, draft) = (Generated::fresh(), tempfile::NamedTempFile::new_in(&self.path)?);
                serde_json::to_writer(&draft, &secrets)?;
                draft.persist(&path)?;
                anyhow::Ok(secrets)
            }
            Err(error) => Err(error.into()),
        };
        read_or_make().with_context(|| format!("cannot use {}", path.display()))
    }
}
