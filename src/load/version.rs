//! A loaded version of a list file: the store on disk, and the blocklist that searches it.

use std::io;
use std::sync::Arc;

use jiff::Timestamp;

use super::failure::{LoadError, Refusal};
use super::fingerprint::fingerprint;
use super::stamp::Stamp;
use crate::blocklist::{Blocklist, VersionSummary};
use crate::config::ListFile;
use crate::rule::Patterns;
use crate::store::Store;
use crate::store::disk::{Commit, DiskStore, Provenance, SavedVersion, StateFolder};

/// The last good version of a list file.
pub type Saved = SavedVersion<Stamp>;

#[derive(Clone)]
pub struct Version {
    pub blocklist: Arc<Blocklist>,
    pub store: Arc<DiskStore>,
    /// The file as it was when read, if an equal stamp is proof of equal content.
    pub stamp: Option<Stamp>,
    pub loaded: Timestamp,
}

impl Version {
    /// Patterns that `previous` has too are not compiled again.
    pub(super) fn new(store: DiskStore, previous: Option<&Self>) -> Result<Self, LoadError> {
        let known = previous.map(|previous| &previous.blocklist.patterns);
        let patterns = Patterns::compile(store.patterns()?, known).map_err(Refusal::Patterns)?;
        let summary = VersionSummary {
            version: store.id().into(),
            entries: store.text().counts().entries,
            kinds: store.kinds(),
            has_signed: store.has_signed(),
            feed: store.options().feed,
        };
        let store = Arc::new(store);
        let blocklist =
            Blocklist::new(summary, store.filters(), patterns, Store::Disk(store.clone()));
        Ok(Self { blocklist: Arc::new(blocklist), store, stamp: None, loaded: Timestamp::now() })
    }

    /// The quick half of saving. The version must have been loaded into this folder.
    pub fn stage(&self, folder: &StateFolder, list: &ListFile) -> io::Result<Commit> {
        let provenance =
            Provenance { loaded: self.loaded, fingerprint: fingerprint(list), stamp: self.stamp };
        folder.stage(&self.store, provenance)
    }

    pub fn id(&self) -> &str {
        &self.blocklist.summary.version
    }

    pub fn entries(&self) -> u64 {
        self.blocklist.summary.entries
    }
}
