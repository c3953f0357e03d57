//! The embedded store, and the only code that knows the saved format.
//!
//! | To | Use |
//! |---|---|
//! | Build a version, or edit one | [`StoreBuilder`] |
//! | Search it, or read its text | [`DiskStore`], [`StoredText`] |
//! | Save it | [`StateFolder::stage`], then [`Commit::run`] |
//! | Open it again | [`SavedVersion`] |
//!
//! A version is immutable: a *base* segment, at most one *overlay* segment, and the runs of their
//! chunks that make up the list's text. Every byte is checked before it is used, so damage gives
//! an I/O error and never a wrong answer.

mod build;
mod builder;
mod chunk;
mod compare;
mod excerpt;
mod file;
mod folder;
mod index;
mod interpolation;
mod manifest;
mod saved;
pub mod sealed;
mod segment;
mod store;
mod stored_text;

pub use builder::{EditResult, StoreBuilder, Workspace};
pub use chunk::{LineCounts, visit_chunks};
pub use compare::{BuildError, version_of};
pub use folder::{Commit, StateFolder};
pub use manifest::Provenance;
pub use saved::SavedVersion;
pub use store::DiskStore;
pub use stored_text::{PlacedChunk, StoredText};
