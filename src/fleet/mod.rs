//! One list for many hosts: publishing to Redis, and following it.
//!
//! A *base* is a whole text: its buckets, filters and description in one hash that never changes. A
//! *publication* is a version of the list: a *manifest* that names a base, the chunks that are kept
//! of it and a *patch* for each other chunk. A *pointer* names the current publication.
//!
//! Publishing that fails leaves the pointer as it was. A follower takes a publication whole or not
//! at all, and only one whose number is higher than any that it has served.

mod base;
mod changes;
mod channel;
mod description;
mod download;
mod failure;
mod follow;
mod ledger;
mod manifest;
mod outline;
mod publication;
mod publish;
mod records;
mod saved;
mod switch;
mod upload;

pub use channel::Channel;
pub use failure::FleetError;
pub use follow::Following;
pub use ledger::LedgerPlace;
pub use publication::Publication;
pub use publish::{Edition, Publishing, Reuse};
pub use saved::SavedCopy;
