//! What a store is asked about.

use std::sync::Arc;

use crate::budget::ConditionalCount;
use crate::rule::{Kind, ScopedKey};

/// A key that the filter could not rule out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub kind: Kind,
    pub key: String,
}

/// One sender's candidates in one scope.
#[derive(Clone)]
pub struct Search {
    /// The most specific first.
    pub candidates: Vec<Candidate>,
    pub scope: Option<Arc<str>>,
    /// The search ends with this many rules that have no conditions.
    pub limit: usize,
    /// The search also ends when this fails. What it has found is then of no use.
    pub conditional: ConditionalCount,
}

impl Search {
    pub fn keys(&self) -> impl Iterator<Item = ScopedKey<'_>> {
        let scope = self.scope.as_deref();
        self.candidates.iter().map(move |Candidate { kind, key }| ScopedKey {
            kind: *kind,
            key,
            scope,
        })
    }
}
