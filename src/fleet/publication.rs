//! A version as a follower serves it: a base, and the manifest and patches on top of it.

use std::sync::Arc;

use jiff::Timestamp;

use super::base::Base;
use super::description::FIRST_FORMAT;
use super::failure::FleetError;
use super::manifest::Manifest;
use crate::blocklist::Blocklist;
use crate::rule::Patterns;
use crate::store::Store;
use crate::store::redis::{Overlay, Patches, RedisFailure, RedisStore};

pub struct Publication {
    pub(super) base: Arc<Base>,
    /// `None` for a base in the first format, which is a whole version.
    pub(super) manifest: Option<Manifest>,
    pub(super) patches: Patches,
    /// The highest number of this publication and those served before it.
    pub(super) highest: u64,
    pub blocklist: Arc<Blocklist>,
}

impl Publication {
    /// Patterns that `previous` has too are not compiled again.
    pub(super) fn assemble(
        base: Arc<Base>,
        manifest: Option<Manifest>,
        patches: Patches,
        highest: u64,
        previous: Option<&Self>,
    ) -> Result<Self, FleetError> {
        let description = &base.description;
        let (overlay, summary) = match (&manifest, description.format) {
            (None, FIRST_FORMAT) => (Overlay::default(), &description.summary),
            (None, _) | (Some(_), FIRST_FORMAT) => return Err(RedisFailure::Damaged.into()),
            (Some(manifest), _) => (
                Overlay::new(base.places.clone(), &manifest.stretches, &patches)?,
                &manifest.summary,
            ),
        };
        let known = previous.map(|previous| &previous.blocklist.patterns);
        let patterns = Patterns::compile(overlay.patterns(&description.patterns), known)
            .map_err(FleetError::Patterns)?;
        let store = Store::Redis(Box::new(RedisStore::new(base.remote.clone(), overlay)));
        let blocklist =
            Arc::new(Blocklist::new(summary.clone(), base.filters.clone(), patterns, store));
        Ok(Self { base, manifest, patches, highest, blocklist })
    }

    pub fn id(&self) -> &str {
        self.manifest.as_ref().map_or(self.base.id(), |manifest| &manifest.id)
    }

    /// When the publisher loaded this version.
    pub fn loaded(&self) -> Timestamp {
        self.manifest.as_ref().map_or(self.base.description.loaded, |manifest| manifest.loaded)
    }
}
