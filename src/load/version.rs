//! A loaded version of a list file.

use std::sync::Arc;

use jiff::Timestamp;

use super::{LoadError, Stamp};
use crate::blocklist::{Blocklist, Summary};
use crate::rule::Patterns;
use crate::store::Store;
use crate::store::disk::DiskStore;

#[derive(Clone)]
pub struct Version {
    pub blocklist: Arc<Blocklist>,
    pub store: Arc<DiskStore>,
    /// The file as it was when read, if an equal stamp is proof of equal content.
    pub stamp: Option<Stamp>,
    pub loaded: Timestamp,
}

impl Version {
    pub(super) fn assemble(
        store: DiskStore,
        version: String,
        previous: Option<&Self>,
    ) -> Result<Self, LoadError> {
        let entries = store.text.chunks().map(|placed| u64::from(placed.chunk.entries)).sum();
        let known = previous.map(|previous| &previous.blocklist.patterns);
        let patterns = Patterns::compile(store.patterns()?, known).map_err(LoadError::Refused)?;
        let summary =
            Summary { version, entries, kinds: store.contents().kinds, feed: store.options.feed };
        let filters = store.segments.iter().map(|segment| segment.filter.clone()).collect();
        let store = Arc::new(store);
        Ok(Self {
            blocklist: Arc::new(Blocklist::new(
                summary,
                filters,
                patterns,
                Store::Disk(store.clone()),
            )),
            store,
            stamp: None,
            loaded: Timestamp::now(),
        })
    }

    pub fn id(&self) -> &str {
        &self.blocklist.summary.version
    }

    pub fn entries(&self) -> u64 {
        self.blocklist.summary.entries
    }
}
