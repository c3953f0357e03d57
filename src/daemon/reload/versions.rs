//! The good versions of one list file: the live one, and the one saved on disk.
//!
//! A version is staged before it is served, so whatever has served survives a kill.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::read::source_len;
use super::saver::{Order, Saver};
use super::served::ServedList;
use crate::daemon::hit_counter::HitCounter;
use crate::hits::Revision;
use crate::load::admit::{self, LastGood};
use crate::load::{Complaints, LoadError, Loader, Saved, Version};
use crate::store::disk::StateFolder;

/// A list's folder of saved state. While new settings are on trial, two keepers share it.
pub struct Storage {
    pub path: PathBuf,
    /// Held for a whole step. `None` until a step opens it, since that may wait for a disk.
    pub folder: Mutex<Option<StateFolder>>,
    pub saver: Saver,
    pub hits: Arc<HitCounter>,
}

impl Storage {
    pub fn open<'a>(&self, folder: &'a mut Option<StateFolder>) -> io::Result<&'a StateFolder> {
        match folder {
            Some(folder) => Ok(folder),
            None => Ok(folder.insert(StateFolder::open(self.path.clone())?)),
        }
    }
}

/// What a step works with.
pub struct ListContext<'a> {
    pub loader: Loader<'a>,
    pub folder: &'a StateFolder,
    pub saver: &'a Saver,
    pub hits: &'a HitCounter,
    pub served: &'a Arc<ServedList>,
}

#[derive(Default)]
pub enum Good {
    #[default]
    None,
    /// Saved by another release or with other settings, so it has to be built again to serve.
    Stale(Box<Saved>),
    Ready(Version),
}

impl Good {
    /// What an earlier run has saved.
    pub fn restore(context: &ListContext<'_>) -> Self {
        let saved = Saved::read(context.folder.path()).unwrap_or_else(|error| {
            let folder = context.folder.path().display();
            let list = context.served.name();
            tracing::warn!(list, "{folder}: the last good version cannot be used: {error}");
            None
        });
        let Some(saved) = saved else { return Self::None };
        match context.loader.reopen(&saved) {
            Ok(version) => {
                context.served.set_standby(version.blocklist.clone(), version.loaded);
                Self::Ready(version)
            }
            Err(_) => Self::Stale(Box::new(saved)),
        }
    }

    pub fn last_good(&self) -> Option<LastGood<'_>> {
        match self {
            Self::None => None,
            Self::Stale(saved) => Some(saved.as_ref().into()),
            Self::Ready(version) => Some(version.into()),
        }
    }

    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Ready(version) => Some(version),
            Self::None | Self::Stale(_) => None,
        }
    }

    /// The size of the text that a rebuild would read.
    pub fn stored_bytes(&self) -> u64 {
        match self {
            Self::None => 0,
            Self::Stale(saved) => saved.text().stored_bytes(),
            Self::Ready(version) => version.store.text().stored_bytes(),
        }
    }

    /// True if the version's files are damaged or were deleted. Cheap enough for every poll.
    pub fn is_broken(&self) -> bool {
        self.version()
            .is_some_and(|version| version.store.is_damaged() || version.store.has_deleted_file())
    }

    pub fn put_live(
        &mut self,
        context: &ListContext<'_>,
        version: Version,
    ) -> Result<(), LoadError> {
        // A start that finds a small list unchanged need not save it again.
        if let Self::Ready(saved) = &*self
            && !context.served.is_serving()
            && (saved.id(), saved.stamp) == (version.id(), version.stamp)
            && !self.is_broken()
            && context.folder.is_committed()
        {
            serve(context, saved, None);
            return Ok(());
        }
        let commit = version.stage(context.folder, context.loader.list)?;
        let bytes = source_len(&version);
        serve(context, &version, self.last_good());
        let retired = match std::mem::replace(self, Self::Ready(version)) {
            Self::Ready(retired) => Some(retired),
            Self::None | Self::Stale(_) => None,
        };
        context.saver.commit(Order { commit, bytes, served: context.served.clone(), retired });
        Ok(())
    }

    /// Makes sure that the last good version is being served, if there is one.
    pub fn serve_last_good(&mut self, context: &ListContext<'_>) {
        let loader = &context.loader;
        let unsaved = match &*self {
            Self::Stale(saved) => Some(admit::restore(loader, saved)),
            Self::Ready(live) if self.is_broken() => {
                Some(admit::rebuild(loader, live.store.text(), live.loaded, live.stamp))
            }
            // Saving again finishes a commit that a kill cut short.
            Self::Ready(live) if !context.served.is_serving() && !context.folder.is_committed() => {
                Some(Ok(live.clone()))
            }
            Self::Ready(_) | Self::None => None,
        };
        if let Some(unsaved) = unsaved
            && let Err(error) = unsaved.and_then(|version| self.put_live(context, version))
        {
            let folder = context.folder.path().display();
            tracing::warn!(list = context.served.name(), "{folder}: the last good version {error}");
        }
        if let Self::Ready(version) = self
            && !context.served.is_serving()
        {
            serve(context, version, None);
        }
    }
}

fn serve(context: &ListContext<'_>, version: &Version, former: Option<LastGood<'_>>) {
    let ListContext { served, loader, hits, .. } = context;
    let is_new = served.serve(version.blocklist.clone(), version.loaded);
    hits.revise(served.name(), Revision::between(former, &version.store));
    let Ok(complaints) = Complaints::of(version, Complaints::USUALLY_SHOWN) else { return };
    let warnings = complaints.summed_up(&loader.list.path);
    if is_new {
        for warning in &warnings {
            tracing::warn!(list = served.name(), "{warning}");
        }
    }
    served.set_warnings(warnings, complaints.bad_lines);
}
