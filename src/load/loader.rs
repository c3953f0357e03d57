//! Makes a version from a file or from saved state, building as little as it can.
//!
//! Damage in an earlier version only costs time: the file is then built whole.

use std::fs::File;
use std::io::{Read, Seek};
use std::time::Duration;

use jiff::Timestamp;

use super::failure::{LoadError, Refusal};
use super::fingerprint::fingerprint;
use super::progress::LoadProgress;
use super::stamp::Stamp;
use super::version::{Saved, Version};
use crate::config::ListFile;
use crate::limits::LIST_BYTES;
use crate::parse::Text;
use crate::store::disk::{EditResult, StoreBuilder, StoredText, Workspace, version_of};

/// A file up to this size loads in less time than it takes to get a stamp that can be trusted.
const UNSTAMPED_BYTES: u64 = 256 << 10;
/// A file's times advance in steps of at most this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Loads versions of one list file.
pub struct Loader<'a> {
    pub list: &'a ListFile,
    pub workspace: Workspace<'a>,
    pub progress: &'a LoadProgress,
}

impl Loader<'_> {
    pub fn open(&self) -> Result<(File, Stamp), LoadError> {
        let open = || {
            // Opening a pipe would block.
            Stamp::of(&self.list.path)?;
            let file = File::open(&self.list.path)?;
            let stamp = Stamp::from_metadata(&file.metadata()?)?;
            Ok((file, stamp))
        };
        open().map_err(LoadError::Read)
    }

    /// The whole file, if it is usable.
    pub fn load(&self, previous: Option<&Version>) -> Result<Version, LoadError> {
        let (file, stamp) = self.open()?;
        self.load_file(&file, stamp, previous)?.usable()
    }

    /// The file as it is now, with as little work as the saved version allows.
    pub fn load_beside(&self, saved: Option<&Saved>) -> Result<Version, LoadError> {
        let Some(Ok(previous)) = saved.map(|saved| self.reopen(saved)) else {
            return self.load(None);
        };
        if previous.stamp.is_some() && previous.stamp == Stamp::of(&self.list.path).ok() {
            return Ok(previous);
        }
        self.load(Some(&previous))
    }

    /// Reads as much of the file as `stamp` covers, usable or not. What `previous` holds is not
    /// built again.
    pub fn load_file(
        &self,
        file: &File,
        stamp: Stamp,
        previous: Option<&Version>,
    ) -> Result<Version, LoadError> {
        if stamp.len >= LIST_BYTES {
            return Err(Refusal::TooLarge.into());
        }
        let keeps_stamp = stamp.len > UNSTAMPED_BYTES;
        if keeps_stamp {
            // A write after this pause is sure to change the stamp.
            std::thread::sleep(CLOCK_TICK.saturating_sub(stamp.age()));
        }
        let previous = previous.filter(|previous| self.builder().can_reuse(&previous.store));
        let mut version = self.edit_or_build(file, stamp, previous)?;
        if let Some(previous) = previous
            && previous.id() == version.id()
        {
            version.loaded = previous.loaded;
        }
        if keeps_stamp {
            version.stamp = Some(stamp);
        }
        Ok(version)
    }

    fn edit_or_build(
        &self,
        file: &File,
        stamp: Stamp,
        previous: Option<&Version>,
    ) -> Result<Version, LoadError> {
        let mut text = self.text(file, stamp)?;
        if let Some(previous) = previous
            && StoreBuilder::is_worth_editing(&previous.store)
        {
            match self.edit(&mut text.reader, previous) {
                Ok(Some(version)) => return Ok(version),
                // Damage in the base is no reason to give up on a good file.
                Ok(None) | Err(LoadError::State(_)) => {}
                Err(error) => return Err(error),
            }
            text = match text.restarted()? {
                Some(text) => text,
                None => self.text(file, stamp)?,
            };
        }
        let store = self.builder().build(text.reader, text.dialect, stamp.len)?;
        Version::new(store, previous)
    }

    /// Returns `None` if the text is too different.
    fn edit(
        &self,
        text: impl Read + Send,
        previous: &Version,
    ) -> Result<Option<Version>, LoadError> {
        match self.builder().edit(text, &previous.store)? {
            EditResult::Edited(store) => Ok(Some(Version::new(store, Some(previous))?)),
            EditResult::TooDifferent => Ok(None),
        }
    }

    /// True if the part of the file that `stamp` covers is still this version.
    pub fn still_holds(&self, file: &File, stamp: Stamp, version: &Version) -> bool {
        let Ok(text) = self.text(file, stamp) else { return false };
        version_of(text.reader, text.dialect).is_ok_and(|id| id == version.id())
    }

    /// The saved version as it is. That needs the release and settings that saved it.
    pub fn reopen(&self, saved: &Saved) -> Result<Version, LoadError> {
        let store = saved.open(&self.list.options, fingerprint(self.list))?;
        Ok(Version { stamp: saved.stamp(), loaded: saved.loaded(), ..Version::new(store, None)? })
    }

    /// A saved version, built again from its text.
    pub fn rebuild(&self, saved: &StoredText, loaded: Timestamp) -> Result<Version, LoadError> {
        let store = self.builder().rebuild(saved)?;
        Ok(Version { loaded, ..Version::new(store, None)? })
    }

    fn text<'f>(&self, mut file: &'f File, stamp: Stamp) -> Result<Text<'f>, LoadError> {
        file.rewind().map_err(LoadError::Read)?;
        Ok(Text::open(file.take(stamp.len), &self.list.options, &self.workspace.folder())?)
    }

    fn builder(&self) -> StoreBuilder<'_> {
        StoreBuilder {
            options: &self.list.options,
            false_positive_rate: self.list.false_positive_rate,
            workspace: self.workspace,
            lines_read: &self.progress.lines,
        }
    }
}
