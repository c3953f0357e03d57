//! What a publisher has to know of a base to publish changes to it. Followers never read it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::store::redis::RedisFailure;
use crate::store::redis::packed::{pack, unpack};

/// A follower gets this long to fetch a new base, and more for each byte of it.
const LEAST_GRACE: Duration = Duration::from_secs(10);
/// 2 Mbit/s.
const SLOW_LINK_BYTES_PER_SECOND: u64 = 250_000;

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub id: String,
    /// The release and the settings that gave the text its meaning.
    pub fingerprint: u64,
    pub salt: [u64; 2],
    /// How many the base has when it is whole.
    pub fields: u64,
    pub text_bytes: u64,
    /// What a follower has to fetch.
    pub download_bytes: u64,
    /// A version must keep these chunks, since the base leaves out equal entries after them.
    pub pinned: Vec<u32>,
    /// Of each chunk.
    #[serde(skip)]
    pub hashes: Vec<u64>,
}

impl Outline {
    pub fn to_bytes(&self) -> Vec<u8> {
        let hashes: Vec<_> = self.hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect();
        pack(self, &hashes, 0)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, RedisFailure> {
        let (outline, hashes) = unpack(bytes, 0)?;
        let hashes = hashes.as_chunks().0.iter().map(|&hash| u64::from_le_bytes(hash)).collect();
        Ok(Self { hashes, ..outline })
    }

    /// How long the base that this one replaces is still needed.
    pub fn grace(&self) -> Duration {
        LEAST_GRACE + Duration::from_secs(self.download_bytes / SLOW_LINK_BYTES_PER_SECOND)
    }
}
