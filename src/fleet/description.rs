//! What a base holds beside its buckets: a description in JSON and the filters, both in pieces.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::blocklist::VersionSummary;
use crate::rule::Rule;
use crate::store::redis::bucket::BucketLayout;

/// Of release 0.1.0. Such a base is a whole publication, and `about` is its description.
pub const FIRST_FORMAT: u32 = 1;
/// A follower refuses a format that it does not know. Any change to the layout in Redis, or to the
/// canonical form of keys, needs a new number.
pub const FORMAT: u32 = 3;
pub const ABOUT_FIELD: &str = "about";
pub const DESCRIPTION_FIELDS: &str = "description";
/// Just under an allocator size class, and small enough not to hold up a look-up on a slow link.
pub const PIECE_BYTES: usize = (32 << 10) - 64;
pub const FIRST_FORMAT_PIECE_BYTES: usize = (1 << 20) - 64;

/// Bytes that lie in pieces.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub len: u64,
    pub checksum: u64,
}

impl Shape {
    pub fn of(bytes: &[u8]) -> Self {
        Self { len: bytes.len() as u64, checksum: xxh3_64(bytes) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct About {
    pub format: u32,
    pub description: Option<Shape>,
}

#[derive(Serialize, Deserialize)]
pub struct FilterShape {
    #[serde(flatten)]
    pub bytes: Shape,
    pub rounds: u8,
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    pub format: u32,
    pub id: String,
    /// Of the version that the base was made from.
    pub summary: VersionSummary,
    pub loaded: jiff::Timestamp,
    pub layout: BucketLayout,
    pub filters: Vec<FilterShape>,
    /// In file order, with places for lines.
    pub patterns: Vec<Rule>,
    /// The line feeds in each chunk.
    #[serde(default)]
    pub chunk_lines: Vec<u32>,
}

pub fn filter_fields(filter: usize) -> String {
    format!("filter:{filter}")
}

pub fn piece_field(fields: &str, piece: usize) -> String {
    format!("{fields}:{piece}")
}
