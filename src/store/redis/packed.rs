//! A value that is read whole: a line of JSON, then bytes, then a checksum of both.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::failure::RedisFailure;

/// A value that is read with another `seed` counts as damaged.
pub fn pack(head: &impl Serialize, body: &[u8], seed: u64) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(head).expect("a head has only strings for keys");
    bytes.push(b'\n');
    bytes.extend_from_slice(body);
    bytes.extend(xxh3_64_with_seed(&bytes, seed).to_le_bytes());
    bytes
}

pub fn unpack<H: DeserializeOwned>(bytes: &[u8], seed: u64) -> Result<(H, &[u8]), RedisFailure> {
    let read = || {
        let (checked, checksum) = bytes.split_last_chunk()?;
        if *checksum != xxh3_64_with_seed(checked, seed).to_le_bytes() {
            return None;
        }
        let end = memchr::memchr(b'\n', checked)?;
        Some((serde_json::from_slice(&checked[..end]).ok()?, &checked[end + 1..]))
    };
    read().ok_or(RedisFailure::Damaged)
}
