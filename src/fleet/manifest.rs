//! One publication: its base, and the stretches that its text is made of.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::description::FORMAT;
use super::failure::FleetError;
use crate::blocklist::VersionSummary;
use crate::store::redis::packed::{pack, unpack};
use crate::store::redis::{RedisFailure, Stretch};

/// Each edit sends all stretches, so a version with more gets a new base.
pub const MAX_STRETCHES: usize = 4096;
/// With room for its head.
pub const MAX_BYTES: usize = MAX_STRETCHES * STRETCH_BYTES + 1024;
/// Little-endian: a patch's hash or a first chunk, a size or a count, and 1 for a patch.
const STRETCH_BYTES: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub id: String,
    pub summary: VersionSummary,
    /// When the publisher loaded this version.
    pub loaded: Timestamp,
    pub base: String,
    pub base_fields: u64,
    /// The id of the hash that holds the patches.
    pub patches: String,
    /// All that was written there, with the patches of earlier publications.
    pub patches_written: u64,
    /// Earlier bases that may not have expired yet.
    pub retired: Vec<String>,
    #[serde(skip)]
    pub stretches: Vec<Stretch>,
}

#[derive(Deserialize)]
struct OnlyFormat {
    format: u32,
}

impl Manifest {
    pub fn to_bytes(&self) -> Vec<u8> {
        let encode = |stretch: &Stretch| match *stretch {
            Stretch::Kept { first, count } => u128::from(first) | u128::from(count) << 64,
            Stretch::Patched { hash, bytes } => {
                u128::from(hash) | u128::from(bytes) << 64 | 1 << 96
            }
        };
        let body: Vec<_> = self.stretches.iter().map(encode).flat_map(u128::to_le_bytes).collect();
        pack(self, &body, 0)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, FleetError> {
        if unpack::<OnlyFormat>(bytes, 0)?.0.format != FORMAT {
            return Err(FleetError::UnknownFormat);
        }
        let (manifest, body) = unpack(bytes, 0)?;
        let (stretches, []) = body.as_chunks::<STRETCH_BYTES>() else {
            return Err(RedisFailure::Damaged.into());
        };
        let decode = |bits: u128| match bits >> 96 {
            0 => Stretch::Kept { first: bits as u32, count: (bits >> 64) as u32 },
            _ => Stretch::Patched { hash: bits as u64, bytes: (bits >> 64) as u32 },
        };
        let stretches = stretches.iter().map(|&bytes| decode(u128::from_le_bytes(bytes))).collect();
        Ok(Self { stretches, ..manifest })
    }

    /// The hash and the size of each patch, once.
    pub fn patch_sizes(&self) -> Vec<(u64, u32)> {
        let mut seen = HashSet::new();
        let patched = self.stretches.iter().filter_map(|stretch| match *stretch {
            Stretch::Patched { hash, bytes } => Some((hash, bytes)),
            Stretch::Kept { .. } => None,
        });
        patched.filter(|&(hash, _)| seen.insert(hash)).collect()
    }
}

pub fn patch_field(hash: u64) -> String {
    format!("{hash:016x}")
}
