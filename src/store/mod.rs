//! Exact look-ups: a key is found, absent, or the store failed. Only filter hits come here.

pub mod chunk;
pub mod disk;
pub mod file;
pub mod index;
pub mod redis;
mod search;
pub mod segment;
pub mod text;

use std::sync::Arc;

use crate::rule::{Kind, Rule};
use disk::DiskStore;
use redis::RedisStore;

/// Why a store could not answer. This never means "not listed".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub Arc<str>);

impl From<String> for StoreError {
    fn from(cause: String) -> Self {
        Self(cause.into())
    }
}

impl From<&str> for StoreError {
    fn from(cause: &str) -> Self {
        Self(cause.into())
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        error.to_string().into()
    }
}

/// A key that the filter could not rule out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub kind: Kind,
    pub key: String,
}

pub enum Store {
    /// A feed whose file does not exist yet.
    Empty,
    Disk(Arc<DiskStore>),
    Redis(Box<RedisStore>),
}

impl Store {
    pub fn on_disk(&self) -> Option<&DiskStore> {
        match self {
            Self::Disk(store) => Some(store),
            Self::Empty | Self::Redis(_) => None,
        }
    }

    /// Up to `limit` of the candidates' rules, the winner first.
    pub async fn find(
        &self,
        candidates: &[Candidate],
        limit: usize,
    ) -> Result<Vec<Rule>, StoreError> {
        match self {
            Self::Empty => Ok(Vec::new()),
            Self::Disk(store) => store.find(candidates, limit).await,
            // Boxed, so that its size is no cost to local look-ups.
            Self::Redis(store) => Box::pin(store.find(candidates, limit)).await,
        }
    }
}
