//! The entries of one chunk of text that the base lacks. A follower holds them in memory.

use serde::{Deserialize, Serialize};

use super::bucket::{self, BucketLayout, Digest, Effect, Listing};
use super::failure::RedisFailure;
use super::packed::{pack, unpack};
use crate::rule::Rule;

/// Places and lines count from the start of the chunk.
#[derive(Serialize, Deserialize)]
pub struct Patch {
    pub line_feeds: u32,
    pub effects: Vec<Effect>,
    pub patterns: Vec<Rule>,
    #[serde(skip)]
    pub records: Vec<u8>,
}

impl Patch {
    /// `hash` is that of the chunk.
    pub fn to_bytes(&self, layout: &BucketLayout, hash: u64) -> Vec<u8> {
        pack(self, &self.records, layout.salt[1] ^ hash)
    }

    /// Fails for the patch of another chunk, or on another base.
    pub fn read(bytes: &[u8], layout: &BucketLayout, hash: u64) -> Result<Self, RedisFailure> {
        let (patch, records) = unpack(bytes, layout.salt[1] ^ hash)?;
        Ok(Self { records: records.into(), ..patch })
    }

    pub(super) fn digests(&self) -> impl Iterator<Item = Digest> {
        bucket::digests(&self.records)
    }

    pub(super) fn search(
        &self,
        digest: Digest,
        visit: impl FnMut(Listing) -> bool,
    ) -> Result<(), RedisFailure> {
        bucket::search_records(&self.records, &self.effects, digest, visit)
    }
}
