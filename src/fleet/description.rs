//! What a publication holds beside its buckets: a description in JSON, and the filters in pieces.

use serde::{Deserialize, Serialize};

use crate::blocklist::VersionSummary;
use crate::rule::Rule;
use crate::store::redis::bucket::BucketLayout;

/// Raise this with any change to the layout in Redis, or to the canonical form of keys.
pub const FORMAT: u32 = 1;
pub const DESCRIPTION_FIELD: &str = "about";
/// Just under an allocator size class, and small enough not to hold up a look-up behind it.
pub const FILTER_PIECE_BYTES: usize = (1 << 20) - 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct FilterShape {
    pub len: u64,
    pub rounds: u8,
    pub checksum: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub format: u32,
    pub id: String,
    pub summary: VersionSummary,
    pub loaded: jiff::Timestamp,
    pub layout: BucketLayout,
    pub filters: Vec<FilterShape>,
    pub patterns: Vec<Rule>,
}

pub fn filter_field(filter: usize, piece: usize) -> String {
    format!("filter:{filter}:{piece}")
}
