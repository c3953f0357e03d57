//! What a store is asked about.

use crate::rule::Kind;

/// A key that the filter could not rule out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub kind: Kind,
    pub key: String,
}
