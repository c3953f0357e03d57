//! Says whether tables that were derived from a text still hold.

use xxhash_rust::xxh3::xxh3_64;

use crate::config::ListFile;

/// Raise this with any change to how lines are read, keys are formed or tables are laid out.
/// Saved versions are then rebuilt from their text, as they are by each new release.
const DERIVATION: u32 = 1;

pub fn fingerprint(list: &ListFile) -> u64 {
    let (options, rate) = (&list.options, list.false_positive_rate);
    xxh3_64(format!("{} {DERIVATION} {rate} {options:?}", env!("CARGO_PKG_VERSION")).as_bytes())
}
