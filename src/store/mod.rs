//! Exact look-ups: a key is found, absent, or the store failed. Only filter hits come here.

pub mod base_match;
mod candidate;
pub mod disk;
pub mod redis;
mod secret;
mod spill;

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

pub use candidate::{Candidate, Search};
pub use secret::random_secret;
pub use spill::Spill;

use crate::rule::Rule;
use disk::DiskStore;
use redis::{RedisFailure, RedisStore};

/// Why a store could not answer. This never means "not listed".
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Disk(Arc<io::Error>),
    #[error("{0}")]
    Redis(Arc<RedisFailure>),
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

    /// What the list's patterns call a scope. Redis holds only its digest.
    pub fn name_of_scope<'a>(&self, scope: &'a str) -> Cow<'a, str> {
        match self {
            Self::Redis(store) => store.layout().disguise(scope).into(),
            Self::Empty | Self::Disk(_) => scope.into(),
        }
    }

    /// True if the key may be listed although the version's filters rule it out.
    #[inline]
    pub fn may_have_added(&self, stored_key: &[u8]) -> bool {
        match self {
            Self::Redis(store) => store.may_have_added(stored_key),
            Self::Empty | Self::Disk(_) => false,
        }
    }

    /// The candidates' rules, in their order. Of one key's, those with conditions come first.
    pub async fn find(&self, search: &Search) -> Result<Vec<Rule>, StoreError> {
        match self {
            Self::Empty => Ok(Vec::new()),
            Self::Disk(store) => {
                let found = store.find(search).await;
                found.map_err(|error| StoreError::Disk(Arc::new(error)))
            }
            Self::Redis(store) => {
                // Boxed, so that its size is no cost to local look-ups.
                let found = Box::pin(store.find(search)).await;
                found.map_err(|failure| StoreError::Redis(Arc::new(failure)))
            }
        }
    }
}
