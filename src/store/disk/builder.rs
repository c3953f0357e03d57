//! Makes a version from a list's text: as a new base, or as an overlay on the base that there is.
//!
//! Both ways give the same answers to every look-up. Neither changes an existing version.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::build::{BuildPlan, build_segment};
use super::compare::{BuildError, Comparison};
use super::folder::StateFolder;
use super::segment::Segment;
use super::store::DiskStore;
use super::stored_text::{ChunkRun, SegmentUse, StoredText};
use crate::parallel::threads;
use crate::parse::{Dialect, Options};
use crate::store::base_match::Leeway;
use crate::store::secret::random_secret;

/// A list below this size is rebuilt whole, on one thread, in a few milliseconds.
const SMALL_BYTES: u64 = 256 << 10;
/// Keeps the two filters together close to the rate that was asked for.
const OVERLAY_RATE_SHARE: f64 = 1.0 / 32.0;

/// Where new segments go.
#[derive(Clone, Copy)]
pub enum Workspace<'a> {
    State(&'a StateFolder),
    /// Nameless files, which vanish with the process.
    Scratch,
}

impl Workspace<'_> {
    /// Where a build may put nameless files.
    pub fn folder(self) -> PathBuf {
        match self {
            Self::State(state) => state.path().into(),
            Self::Scratch => std::env::temp_dir(),
        }
    }

    fn create_segment(self) -> io::Result<File> {
        match self {
            Self::State(state) => state.create_segment(),
            Self::Scratch => tempfile::tempfile(),
        }
    }
}

pub enum EditResult {
    Edited(DiskStore),
    /// So much has changed that a new base costs less. Some of the text has been read.
    TooDifferent,
}

pub struct StoreBuilder<'a> {
    pub options: &'a Arc<Options>,
    pub false_positive_rate: f64,
    pub workspace: Workspace<'a>,
    /// Kept up to date during a build, for another thread to show.
    pub lines_read: &'a AtomicU64,
}

impl StoreBuilder<'_> {
    /// Builds a new base. `expected_bytes` only chooses the number of threads.
    pub fn build(
        &self,
        text: impl Read + Send,
        dialect: Dialect,
        expected_bytes: u64,
    ) -> Result<DiskStore, BuildError> {
        let scratch = self.workspace.folder();
        let threads = if expected_bytes > SMALL_BYTES { threads() } else { 1 };
        let plan = BuildPlan { threads, ..self.plan(dialect, &scratch) };
        let mut comparison = Comparison::new(text, dialect, &[], u64::MAX, self.lines_read);
        let base = build_segment(&plan, &mut comparison, self.workspace.create_segment()?)?;
        let base = base.ok_or(BuildError::TooLarge)?;
        let id = comparison.version();
        Ok(self.assemble(id, dialect, vec![(Arc::new(base), comparison.new_runs)]))
    }

    /// Builds a new base from saved text, which needs none of the tables that were saved with it.
    pub fn rebuild(&self, saved: &StoredText) -> Result<DiskStore, BuildError> {
        // A file's own lines are read as `format` now says. Cells are no longer in any format.
        let dialect = match (saved.dialect, self.options.format.dialect()) {
            (Dialect::Cells, _) | (_, Dialect::Cells) => saved.dialect,
            (_, configured) => configured,
        };
        self.build(saved.reader(), dialect, saved.parts[0].text.len())
    }

    /// True if the version is sound, in the configured dialect, and kept in this workspace.
    pub fn can_reuse(&self, previous: &DiskStore) -> bool {
        let is_kept = match self.workspace {
            Workspace::State(state) => state.holds(previous),
            Workspace::Scratch => true,
        };
        is_kept
            && !previous.is_damaged()
            && previous.text().dialect == self.options.format.dialect()
    }

    /// False if the version is so small that building it anew is as fast.
    pub fn is_worth_editing(previous: &DiskStore) -> bool {
        previous.base().text.len() > SMALL_BYTES
    }

    /// Keeps the base of `previous`, which must pass [`Self::can_reuse`], and builds the rest.
    pub fn edit(
        &self,
        text: impl Read + Send,
        previous: &DiskStore,
    ) -> Result<EditResult, BuildError> {
        let base = previous.base();
        let dialect = previous.text().dialect;
        let scratch = self.workspace.folder();
        let plan = BuildPlan {
            secret: base.tables.secret,
            rate: self.false_positive_rate * OVERLAY_RATE_SHARE,
            ..self.plan(dialect, &scratch)
        };
        let leeway = Leeway::of(base.text.len());
        let mut comparison =
            Comparison::new(text, dialect, &base.text.chunks, leeway.new_bytes, self.lines_read);
        let file = self.workspace.create_segment()?;
        let Some(overlay) = build_segment(&plan, &mut comparison, file)? else {
            return Ok(EditResult::TooDifferent);
        };
        if comparison.kept_bytes() + leeway.dropped_bytes < base.text.len() {
            return Ok(EditResult::TooDifferent);
        }
        let id = comparison.version();
        let mut used = vec![(base.clone(), comparison.base_runs)];
        if !overlay.text.is_empty() {
            used.push((Arc::new(overlay), comparison.new_runs));
        }
        Ok(EditResult::Edited(self.assemble(id, dialect, used)))
    }

    fn plan<'p>(&'p self, dialect: Dialect, scratch: &'p Path) -> BuildPlan<'p> {
        BuildPlan {
            options: self.options,
            dialect,
            secret: random_secret(),
            rate: self.false_positive_rate,
            threads: 1,
            scratch,
        }
    }

    fn assemble(
        &self,
        id: String,
        dialect: Dialect,
        used: Vec<(Arc<Segment>, Vec<ChunkRun>)>,
    ) -> DiskStore {
        let mut segments = Vec::new();
        let mut parts = Vec::new();
        for (segment, runs) in used {
            parts.push(SegmentUse { text: segment.text.clone(), runs });
            segments.push(segment);
        }
        DiskStore::new(id, StoredText { dialect, parts }, segments, self.options.clone())
    }
}
