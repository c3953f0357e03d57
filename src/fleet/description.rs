//! What a publication holds beside its buckets: a description in JSON, and the filters in pieces.

use serde::{Deserialize, Serialize};

use crate::blocklist::VersionSummary;
use crate::rule::Rule;
use crate::store::redis::bucket::BucketLayout;

/// For a version with no conditions or logins, which every release can follow.
pub const PLAIN_FORMAT: u32 = 1;
/// A follower refuses a format that it does not know, and so cannot ignore a condition. Any change
/// to the layout in Redis, or to the canonical form of keys, needs a new number.
pub const CONDITIONS_FORMAT: u32 = 2;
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
