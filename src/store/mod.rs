//! Exact look-ups: a key is found, absent, or the store failed. Only filter hits come here.

pub mod chunk;
pub mod disk;
pub mod file;
pub mod index;
pub mod segment;
pub mod text;

use std::sync::Arc;

use crate::rule::{Kind, Rule};
use disk::DiskStore;

/// Why a store could not answer. This never means "not listed".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub Arc<str>);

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
}

impl Store {
    /// Up to `limit` of the candidates' rules, the winner first.
    pub async fn find(
        &self,
        candidates: &[Candidate],
        limit: usize,
    ) -> Result<Vec<Rule>, StoreError> {
        match self {
            Self::Empty => Ok(Vec::new()),
            Self::Disk(store) => store.find(candidates, limit).await,
        }
    }
}
