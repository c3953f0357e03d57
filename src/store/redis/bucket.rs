//! How entries lie in Redis: as salted digests, a few dozen to a checksummed bucket.
//!
//! A record is a digest, a little-endian *place* in the text and the number of an effect. If the
//! place has its top bit set, the entry's expiry stands between the two, in microseconds. A rare
//! effect has the number 255 and follows in full, behind its length.
//!
//! Records with one digest stand in order of precedence.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::failure::RedisFailure;
use crate::rule::scope::is_stand_in;
use crate::rule::{Action, Conditions, Reply};

const ENTRIES_PER_BUCKET: u64 = 48;
/// Followers hold this many effects in memory.
pub const COMMON_EFFECTS: usize = 255;
const HAS_EXPIRY: u32 = 1 << 31;
pub const MAX_PLACE: u32 = HAS_EXPIRY - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Digest(pub [u8; 16]);

/// What many rules share: all but the key, the line and the expiry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub action: Action,
    pub reply: Option<Reply>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Arc<Conditions>>,
}

/// What a bucket says about a key that is listed.
pub struct Listing {
    pub place: u32,
    /// With the expiry among its conditions.
    pub effect: Effect,
}

/// What it takes to find and read a key's record in one base.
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

    pub fn digest(&self, stored_key: &[u8]) -> Digest {
        let hash = Sha256::new()
            .chain_update(self.salt.map(u64::to_le_bytes).as_flattened())
            .chain_update(stored_key)
            .finalize();
        Digest(std::array::from_fn(|index| hash[index]))
    }

    /// What stands for a scope in a published pattern. A stand-in can still be told from the rest.
    pub fn disguise(&self, scope: &str) -> String {
        let digest = u128::from_be_bytes(self.digest(format!("to={scope}").as_bytes()).0);
        format!("{digest:032x}{}", if is_stand_in(scope) { "@" } else { "" })
    }

    /// Rises with the digest, so sorted records fill the buckets in order.
    pub fn bucket_of(&self, digest: Digest) -> u64 {
        (((u128::from_be_bytes(digest.0) >> 64) * u128::from(self.buckets)) >> 64) as u64
    }

    fn checksum(&self, number: u64, records: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(records, self.salt[0] ^ number).to_le_bytes()
    }

    /// Ends a bucket. Even an empty one is stored, so that a missing one is always a failure.
    pub fn seal(&self, number: u64, bucket: &mut Vec<u8>) {
        bucket.extend(self.checksum(number, bucket));
    }

    /// Offers the digest's listings in order, for as long as `visit` returns true.
    pub fn search(
        &self,
        bucket: &[u8],
        digest: Digest,
        visit: impl FnMut(Listing) -> bool,
    ) -> Result<(), RedisFailure> {
        let (records, checksum) = bucket.split_last_chunk().ok_or(RedisFailure::Damaged)?;
        if *checksum != self.checksum(self.bucket_of(digest), records) {
            return Err(RedisFailure::Damaged);
        }
        search_records(records, &self.effects, digest, visit)
    }
}

/// `effects` holds the common ones first.
pub fn push_record(
    records: &mut Vec<u8>,
    digest: Digest,
    place: u32,
    until: Option<Timestamp>,
    effect: usize,
    effects: &[Effect],
) {
    records.extend(digest.0);
    match until {
        Some(until) => {
            records.extend((place | HAS_EXPIRY).to_le_bytes());
            records.extend(until.as_microsecond().to_le_bytes());
        }
        None => records.extend(place.to_le_bytes()),
    }
    records.push(effect.min(COMMON_EFFECTS) as u8);
    if effect >= COMMON_EFFECTS {
        let json = serde_json::to_vec(&effects[effect]).unwrap_or_default();
        records.extend((json.len() as u16).to_le_bytes());
        records.extend(json);
    }
}

/// As [`BucketLayout::search`], for records that have been checked.
pub(super) fn search_records(
    mut records: &[u8],
    common_effects: &[Effect],
    digest: Digest,
    mut visit: impl FnMut(Listing) -> bool,
) -> Result<(), RedisFailure> {
    while !records.is_empty() {
        let record = BucketRecord::take(&mut records).ok_or(RedisFailure::Damaged)?;
        if *record.digest != digest.0 {
            continue;
        }
        let mut effect: Effect = match common_effects.get(record.effect) {
            Some(common) => common.clone(),
            None => {
                serde_json::from_slice(record.rare_effect).map_err(|_| RedisFailure::Damaged)?
            }
        };
        if record.until.is_some() {
            Arc::make_mut(effect.conditions.get_or_insert_default()).until = record.until;
        }
        if !visit(Listing { place: record.place, effect }) {
            break;
        }
    }
    Ok(())
}

/// The digest of each record.
pub(super) fn digests(mut records: &[u8]) -> impl Iterator<Item = Digest> {
    std::iter::from_fn(move || {
        BucketRecord::take(&mut records).map(|record| Digest(*record.digest))
    })
}

struct BucketRecord<'a> {
    digest: &'a [u8; 16],
    place: u32,
    until: Option<Timestamp>,
    effect: usize,
    /// JSON, or empty for a common effect.
    rare_effect: &'a [u8],
}

impl<'a> BucketRecord<'a> {
    /// Takes the first record off `records`. Returns `None` if it is cut short.
    fn take(records: &mut &'a [u8]) -> Option<Self> {
        let (digest, rest) = records.split_first_chunk()?;
        let (place, mut rest) = rest.split_first_chunk()?;
        let place = u32::from_le_bytes(*place);
        let mut until = None;
        if place & HAS_EXPIRY != 0 {
            let microseconds;
            (microseconds, rest) = rest.split_first_chunk()?;
            until = Some(Timestamp::from_microsecond(i64::from_le_bytes(*microseconds)).ok()?);
        }
        let (&effect, rest) = rest.split_first()?;
        let effect = usize::from(effect);
        let (rare_effect, rest) = if effect == COMMON_EFFECTS {
            let (len, rest) = rest.split_first_chunk()?;
            rest.split_at_checked(u16::from_le_bytes(*len).into())?
        } else {
            (&[][..], rest)
        };
        *records = rest;
        Some(Self { digest, place: place & !HAS_EXPIRY, until, effect, rare_effect })
    }
}
