//! Opens the version that was last saved in a folder, and writes nothing.
//!
//! Its text opens under any release. Its tables open only under the fingerprint that they were
//! saved with; otherwise the version has to be rebuilt from the text.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::file::Damage;
use super::manifest::{COMMITTED, Manifest, STAGED, segment_path};
use super::segment::Segment;
use super::store::DiskStore;
use super::stored_text::{SegmentText, SegmentUse, StoredText};
use crate::parse::Options;

#[derive(Debug, thiserror::Error)]
#[error("it was saved by another release or with other settings")]
struct OtherFingerprint;

/// The last good version, with its text open. `S` is as in [`Provenance`](super::Provenance).
pub struct SavedVersion<S> {
    manifest: Manifest<S>,
    text: StoredText,
}

impl<S: Copy + DeserializeOwned> SavedVersion<S> {
    /// The staged version if it can be used, or else the committed one. Returns `None` if no
    /// version was ever saved here.
    pub fn read(folder: &Path) -> io::Result<Option<Self>> {
        let staged = Self::read_staged(folder);
        if let Ok(Some(_)) = staged {
            return staged;
        }
        match Manifest::read(&folder.join(COMMITTED))? {
            Some(manifest) => Self::open_text(folder, manifest).map(Some),
            None => staged,
        }
    }

    fn read_staged(folder: &Path) -> io::Result<Option<Self>> {
        match Manifest::read(&folder.join(STAGED))? {
            Some(manifest) if manifest.is_from_this_boot() => {
                Self::open_text(folder, manifest).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn open_text(folder: &Path, manifest: Manifest<S>) -> io::Result<Self> {
        let mut parts = Vec::new();
        for part in &manifest.parts {
            let file = File::open(segment_path(folder, part.segment))?;
            let text = SegmentText::open(file, part.chunks)?;
            if part.runs.iter().any(|run| run.first.saturating_add(run.count) > text.chunks.len()) {
                return Err(Damage::RunOutOfRange.into());
            }
            parts.push(SegmentUse { text: Arc::new(text), runs: part.runs.clone() });
        }
        if parts.is_empty() {
            return Err(Damage::NoSegment.into());
        }
        let text = StoredText { dialect: manifest.dialect, parts };
        Ok(Self { manifest, text })
    }

    /// Opens the tables too, so that the version can be searched.
    pub fn open(&self, options: &Arc<Options>, fingerprint: u64) -> io::Result<DiskStore> {
        if self.manifest.fingerprint != fingerprint {
            return Err(io::Error::other(OtherFingerprint));
        }
        let mut segments = Vec::new();
        for (saved, part) in self.manifest.parts.iter().zip(&self.text.parts) {
            let tables = serde_json::from_value(saved.tables.clone())?;
            segments.push(Arc::new(Segment::open(part.text.clone(), tables)?));
        }
        Ok(DiskStore::new(self.id().into(), self.text.clone(), segments, options.clone()))
    }

    pub fn text(&self) -> &StoredText {
        &self.text
    }

    pub fn id(&self) -> &str {
        &self.manifest.version
    }

    pub fn entries(&self) -> u64 {
        self.manifest.entries
    }

    pub fn loaded(&self) -> Timestamp {
        self.manifest.loaded
    }

    pub fn stamp(&self) -> Option<S> {
        self.manifest.stamp
    }
}
