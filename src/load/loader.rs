//! Makes a version from a file or from saved state, building as little as it can.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::build::{self, Plan};
use super::compare::{self, Comparison};
use super::{LoadError, Progress, Saved, Stamp, StateFolder, Version, random_secret, too_large};
use crate::config::ListFile;
use crate::limits::LIST_BYTES;
use crate::parallel::threads;
use crate::parse::{Dialect, Text};
use crate::store::disk::DiskStore;
use crate::store::segment::Segment;
use crate::store::text::{Part, Run, StoredText};

/// A list below this size is rebuilt whole, on one thread, in a few milliseconds.
const SMALL_BYTES: u64 = 256 << 10;
/// Every edit builds the overlay anew, so past this size it is folded into a new base.
const MAX_OVERLAY_BYTES: u64 = 4 << 20;
/// Keeps the two filters together close to the rate that was asked for.
const OVERLAY_RATE_SHARE: f64 = 1.0 / 32.0;
/// A file's times advance in steps of at most this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Where new segments go.
#[derive(Clone, Copy)]
pub enum Workspace<'a> {
    State(&'a StateFolder),
    /// Nameless files, which vanish with the process.
    Scratch,
}

impl Workspace<'_> {
    fn folder(self) -> PathBuf {
        match self {
            Self::State(state) => state.path().into(),
            Self::Scratch => std::env::temp_dir(),
        }
    }

    fn create(self) -> io::Result<File> {
        match self {
            Self::State(state) => state.create_segment(),
            Self::Scratch => tempfile::tempfile(),
        }
    }
}

/// Loads versions of one list file.
pub struct Loader<'a> {
    pub list: &'a ListFile,
    pub workspace: Workspace<'a>,
    pub progress: &'a Progress,
}

impl Loader<'_> {
    pub fn open(&self) -> Result<(File, Stamp), LoadError> {
        let open = || {
            Stamp::of(&self.list.path)?;
            let file = File::open(&self.list.path)?;
            let stamp = Stamp::from_metadata(&file.metadata()?)?;
            Ok((file, stamp))
        };
        open().map_err(LoadError::Read)
    }

    pub fn load(&self, previous: Option<&Version>) -> Result<Version, LoadError> {
        let (file, stamp) = self.open()?;
        self.load_file(&file, stamp, previous)?.usable()
    }

    /// The file as it is now, with as little work as the saved version allows.
    pub fn load_beside(&self, saved: Option<&Saved>) -> Result<Version, LoadError> {
        let previous = saved.and_then(|saved| self.reopen(saved).ok());
        match previous {
            Some(same) if same.stamp.is_some() && same.stamp == Stamp::of(&self.list.path).ok() => {
                Ok(same)
            }
            previous => self.load(previous.as_ref()),
        }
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
            return Err(too_large());
        }
        let is_large = stamp.len > SMALL_BYTES;
        if is_large {
            // A write after this pause is sure to change the stamp.
            std::thread::sleep(CLOCK_TICK.saturating_sub(stamp.age()));
        }
        let previous = previous.filter(|previous| self.can_build_on(previous));
        let mut text = self.text(file, stamp)?;
        let base = previous.filter(|previous| previous.store.segments[0].body.len() > SMALL_BYTES);
        let version = match base.map(|base| self.overlay(&mut text, base)) {
            None => self.whole(text, stamp.len, previous)?,
            Some(Ok(Some(version))) => version,
            // Damage in the base is no reason to give up on a good file.
            Some(Ok(None) | Err(LoadError::State(_))) => {
                let text = match text.restarted()? {
                    Some(text) => text,
                    None => self.text(file, stamp)?,
                };
                self.whole(text, stamp.len, previous)?
            }
            Some(Err(error)) => return Err(error),
        };
        let unchanged = previous.filter(|previous| previous.id() == version.id());
        Ok(Version {
            loaded: unchanged.map_or(version.loaded, |previous| previous.loaded),
            stamp: is_large.then_some(stamp),
            ..version
        })
    }

    fn can_build_on(&self, version: &Version) -> bool {
        let is_kept = match self.workspace {
            Workspace::State(state) => state.holds(version),
            Workspace::Scratch => true,
        };
        is_kept
            && !version.store.is_damaged()
            && version.store.text.dialect == self.list.options.format.dialect()
    }

    /// True if the part of the file that `stamp` covers is still this version.
    pub fn still_holds(&self, file: &File, stamp: Stamp, version: &Version) -> bool {
        let id = |text: Text<'_>| compare::version_of(text.reader, text.dialect).ok();
        self.text(file, stamp).ok().and_then(id).is_some_and(|id| id == version.id())
    }

    fn text<'f>(&self, mut file: &'f File, stamp: Stamp) -> Result<Text<'f>, LoadError> {
        file.rewind().map_err(LoadError::Read)?;
        Ok(Text::open(file.take(stamp.len), &self.list.options, &self.workspace.folder())?)
    }

    fn plan<'p>(&'p self, text: &Text<'_>, scratch: &'p Path) -> Plan<'p> {
        Plan {
            options: &self.list.options,
            dialect: text.dialect,
            secret: random_secret(),
            rate: self.list.false_positive_rate,
            threads: 1,
            scratch,
        }
    }

    fn whole(
        &self,
        text: Text<'_>,
        len: u64,
        previous: Option<&Version>,
    ) -> Result<Version, LoadError> {
        let scratch = self.workspace.folder();
        let plan = Plan {
            threads: if len > SMALL_BYTES { threads() } else { 1 },
            ..self.plan(&text, &scratch)
        };
        let comparison =
            Mutex::new(Comparison::new(text.reader, text.dialect, &[], u64::MAX, self.progress));
        let segment = build::build(&plan, &comparison, self.workspace.create()?)?;
        let comparison = comparison.into_inner();
        let id = comparison.version();
        let parts = segment.map(|segment| (Arc::new(segment), comparison.new_runs));
        Version::assemble(self.store(text.dialect, parts), id, previous)
    }

    /// Keeps the base of `previous`. Gives nothing if too much has changed for that to pay.
    fn overlay(
        &self,
        text: &mut Text<'_>,
        previous: &Version,
    ) -> Result<Option<Version>, LoadError> {
        let base = &previous.store.segments[0];
        let scratch = self.workspace.folder();
        let plan = Plan {
            secret: base.tables.secret,
            rate: self.list.false_positive_rate * OVERLAY_RATE_SHARE,
            ..self.plan(text, &scratch)
        };
        let budget = MAX_OVERLAY_BYTES.min(base.body.len() / 4);
        let comparison = Mutex::new(Comparison::new(
            &mut text.reader,
            text.dialect,
            &base.body.chunks,
            budget,
            self.progress,
        ));
        let overlay = build::build(&plan, &comparison, self.workspace.create()?)?;
        let comparison = comparison.into_inner();
        let Some(overlay) = overlay.filter(|_| comparison.kept_bytes() >= base.body.len() / 4 * 3)
        else {
            return Ok(None);
        };
        let id = comparison.version();
        let overlay = (!overlay.body.is_empty()).then(|| (Arc::new(overlay), comparison.new_runs));
        let parts = std::iter::once((base.clone(), comparison.base_runs)).chain(overlay);
        Version::assemble(self.store(text.dialect, parts), id, Some(previous)).map(Some)
    }

    fn store(
        &self,
        dialect: Dialect,
        parts: impl IntoIterator<Item = (Arc<Segment>, Vec<Run>)>,
    ) -> DiskStore {
        let with_part = |(segment, runs): (Arc<Segment>, _)| {
            let body = segment.body.clone();
            (segment, Part { body, runs })
        };
        let (segments, parts) = parts.into_iter().map(with_part).unzip();
        DiskStore::new(StoredText { dialect, parts }, segments, self.list.options.clone())
    }

    /// The saved version as it is. That needs the release and settings that saved it.
    pub fn reopen(&self, saved: &Saved) -> Result<Version, LoadError> {
        let segments = saved.segments(self.list)?;
        let store = DiskStore::new(saved.text.clone(), segments, self.list.options.clone());
        Ok(Version {
            stamp: saved.stamp(),
            loaded: saved.loaded(),
            ..Version::assemble(store, saved.id().into(), None)?
        })
    }

    /// A saved version, built again from its text.
    pub fn rebuild(&self, saved: &StoredText, loaded: Timestamp) -> Result<Version, LoadError> {
        // A file's own lines are read as `format` now says. Cells are no longer in any format.
        let dialect = match (saved.dialect, self.list.options.format.dialect()) {
            (Dialect::Cells, _) | (_, Dialect::Cells) => saved.dialect,
            (_, configured) => configured,
        };
        let text = Text::new(saved.reader(), dialect);
        let version =
            self.whole(text, saved.parts.first().map_or(0, |part| part.body.len()), None)?;
        Ok(Version { loaded, ..version })
    }
}
