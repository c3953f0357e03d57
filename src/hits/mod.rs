//! Counts how often each entry matches, across edits and restarts, in bounded memory.
//!
//! Each list knows the time for which its counts are complete. Whatever loses a count, or leaves
//! in doubt when an entry came, shortens that time, so no entry is ever wrongly called unused.

mod counts;
mod entry_id;
mod revision;

pub use counts::{EntryHits, HitCounts, ListHits};
pub use entry_id::EntryId;
pub use revision::Revision;
