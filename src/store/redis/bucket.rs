//! How entries lie in Redis: as salted digests, a few dozen to a checksummed bucket.
//!
//! A record is a digest, a little-endian line number and the number of an effect. A rare effect
//! has the number 255 and follows in full, behind its length.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::failure::RedisFailure;
use crate::rule::{Action, Reply};

const ENTRIES_PER_BUCKET: u64 = 48;
/// Followers hold this many effects in memory.
pub const COMMON_EFFECTS: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Digest(pub [u8; 16]);

/// What a rule does, apart from its key and line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub action: Action,
    pub reply: Option<Reply>,
}

/// What a bucket says about a key that is listed.
pub struct Listing {
    pub line: u64,
    pub effect: Effect,
}

/// What it takes to find and read a key's record in one publication.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BucketLayout {
    pub salt: [u64; 2],
    pub buckets: u64,
    pub effects: Vec<Effect>,
}

impl BucketLayout {
    pub fn new(salt: [u64; 2], entries: u64) -> Self {
        Self { salt, buckets: entries / ENTRIES_PER_BUCKET + 1, effects: Vec::new() }
    }

    pub fn digest(&self, key: &str) -> Digest {
        let hash = Sha256::new()
            .chain_update(self.salt.map(u64::to_le_bytes).as_flattened())
            .chain_update(key)
            .finalize();
        Digest(std::array::from_fn(|index| hash[index]))
    }

    /// Rises with the digest, so sorted records fill the buckets in order.
    pub fn bucket_of(&self, digest: Digest) -> u64 {
        (((u128::from_be_bytes(digest.0) >> 64) * u128::from(self.buckets)) >> 64) as u64
    }

    fn checksum(&self, number: u64, records: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(records, self.salt[0] ^ number).to_le_bytes()
    }

    /// `effects` holds the common ones first.
    pub fn push_record(
        bucket: &mut Vec<u8>,
        digest: Digest,
        line: u32,
        effect: usize,
        effects: &[Effect],
    ) {
        bucket.extend(digest.0);
        bucket.extend(line.to_le_bytes());
        bucket.push(effect.min(COMMON_EFFECTS) as u8);
        if effect >= COMMON_EFFECTS {
            let json = serde_json::to_vec(&effects[effect]).unwrap_or_default();
            bucket.extend((json.len() as u16).to_le_bytes());
            bucket.extend(json);
        }
    }

    /// Ends a bucket. Even an empty one is stored, so that a missing one is always a failure.
    pub fn seal(&self, number: u64, bucket: &mut Vec<u8>) {
        bucket.extend(self.checksum(number, bucket));
    }

    /// Returns `None` if the digest is not listed.
    pub fn search(&self, bucket: &[u8], digest: Digest) -> Result<Option<Listing>, RedisFailure> {
        let (mut records, checksum) =
            bucket.split_last_chunk().ok_or(RedisFailure::DamagedBucket)?;
        if *checksum != self.checksum(self.bucket_of(digest), records) {
            return Err(RedisFailure::DamagedBucket);
        }
        while !records.is_empty() {
            let Some(record) = BucketRecord::take(&mut records) else {
                return Err(RedisFailure::DamagedBucket);
            };
            if *record.digest != digest.0 {
                continue;
            }
            let effect = match self.effects.get(record.effect) {
                Some(common) => common.clone(),
                None => serde_json::from_slice(record.rare_effect)
                    .map_err(|_| RedisFailure::DamagedBucket)?,
            };
            return Ok(Some(Listing { line: record.line.into(), effect }));
        }
        Ok(None)
    }
}

struct BucketRecord<'a> {
    digest: &'a [u8; 16],
    line: u32,
    effect: usize,
    /// JSON, or empty for a common effect.
    rare_effect: &'a [u8],
}

impl<'a> BucketRecord<'a> {
    /// Takes the first record off `records`. Returns `None` if it is cut short.
    fn take(records: &mut &'a [u8]) -> Option<Self> {
        let (digest, rest) = records.split_first_chunk()?;
        let (line, rest) = rest.split_first_chunk()?;
        let (&effect, rest) = rest.split_first()?;
        let effect = usize::from(effect);
        let (rare_effect, rest) = if effect == COMMON_EFFECTS {
            let (len, rest) = rest.split_first_chunk()?;
            rest.split_at_checked(u16::from_le_bytes(*len).into())?
        } else {
            (&[][..], rest)
        };
        *records = rest;
        Some(Self { digest, line: u32::from_le_bytes(*line), effect, rare_effect })
    }
}
