//! Says whether tables that were derived from a text still hold.

use std::any::TypeId;

use xxhash_rust::xxh3::xxh3_64;

use crate::config::ListFile;

/// Follows from the sources, the locked dependencies and the list's settings. It is the same
/// for one release on every host, so it can name what is published.
pub fn release_fingerprint(list: &ListFile) -> u64 {
    let sources = env!("BLOOMGATE_SOURCE_HASH");
    xxh3_64(format!("{sources} {} {:?}", list.false_positive_rate, list.options).as_bytes())
}

/// Also follows from the libraries that were really linked, since `cargo install` may ignore
/// the lock file. A type's id changes with the version of its crate and of those below it.
pub fn fingerprint(list: &ListFile) -> u64 {
    let libraries = [
        TypeId::of::<psl::List>(),
        TypeId::of::<idna::AsciiDenyList>(),
        TypeId::of::<icu_normalizer::ComposingNormalizer>(),
        TypeId::of::<regex_automata::PatternSet>(),
    ];
    xxh3_64(format!("{} {libraries:?}", release_fingerprint(list)).as_bytes())
}
