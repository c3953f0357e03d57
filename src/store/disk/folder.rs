//! A list's folder of saved state: numbered segments, and a manifest that names a version.
//!
//! A version is *staged* before it goes live, which survives the death of the process. It is
//! *committed* afterwards, which waits for the disk and survives a power cut.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::file::Damage;
use super::manifest::{
    BOOT_ID, COMMITTED, Manifest, ManifestPart, Provenance, STAGED, segment_path,
};
use super::sealed::{self, Durability};
use super::store::DiskStore;

/// A list's folder, opened by the one daemon that may write to it.
pub struct StateFolder {
    path: PathBuf,
    numbers: Mutex<SegmentNumbers>,
}

struct SegmentNumbers {
    /// Segments from this one on belong to no staged version.
    first_draft: u64,
    next: u64,
}

impl StateFolder {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        Self::create(&path)?;
        let next = segment_numbers(&path)?.into_iter().max().map_or(1, |last| last + 1);
        // Kills during loads leave segments behind, which could fill the disk.
        if next > 1
            && let Ok(named) = named_segments(&path)
        {
            remove_segments(&path, next, &named)?;
        }
        let numbers = Mutex::new(SegmentNumbers { first_draft: next, next });
        Ok(Self { path, numbers })
    }

    /// Makes the folder, for its owner alone, unless it exists.
    pub fn create(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// False if the process was killed between a staging and its commit.
    pub fn is_committed(&self) -> bool {
        let staged = fs::read(self.path.join(STAGED));
        let committed = fs::read(self.path.join(COMMITTED));
        matches!((staged, committed), (Ok(staged), Ok(committed)) if staged == committed)
    }

    pub(super) fn create_segment(&self) -> io::Result<File> {
        // Somebody may have cleared the state folder to make room.
        Self::create(&self.path)?;
        let mut numbers = self.numbers.lock();
        let path = segment_path(&self.path, numbers.next);
        numbers.next += 1;
        OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
    }

    /// Deletes the segments that were started since the last staging.
    pub fn discard_drafts(&self) {
        self.discard_drafts_except(&[]);
    }

    fn discard_drafts_except(&self, kept: &[u64]) {
        let mut numbers = self.numbers.lock();
        for number in (numbers.first_draft..numbers.next).filter(|number| !kept.contains(number)) {
            let _ = fs::remove_file(segment_path(&self.path, number));
        }
        numbers.first_draft = numbers.next;
    }

    /// True if every segment of the version still has its name in this folder.
    pub(super) fn holds(&self, store: &DiskStore) -> bool {
        store.segments.iter().all(|segment| self.number_of(&segment.text.file).is_ok())
    }

    fn number_of(&self, file: &File) -> io::Result<u64> {
        let inode = file.metadata()?.ino();
        for number in segment_numbers(&self.path)? {
            if segment_path(&self.path, number).metadata().is_ok_and(|named| named.ino() == inode) {
                return Ok(number);
            }
        }
        Err(Damage::SegmentDeleted.into())
    }

    /// Makes a version that was built in this folder the one that a restart finds.
    pub fn stage(
        &self,
        store: &DiskStore,
        provenance: Provenance<impl Serialize>,
    ) -> io::Result<Commit> {
        let text = store.text();
        let mut parts = Vec::new();
        for (segment, part) in store.segments.iter().zip(&text.parts) {
            parts.push(ManifestPart {
                segment: self.number_of(&part.text.file)?,
                chunks: part.text.chunk_table,
                runs: part.runs.clone(),
                tables: serde_json::to_value(&segment.tables)?,
            });
        }
        let segments: Vec<_> = parts.iter().map(|part| part.segment).collect();
        let manifest = serde_json::to_vec(&Manifest {
            version: store.id().into(),
            entries: text.counts().entries,
            loaded: provenance.loaded,
            dialect: text.dialect,
            parts,
            boot: BOOT_ID.clone(),
            fingerprint: provenance.fingerprint,
            stamp: provenance.stamp,
        })?;
        sealed::write(&self.path.join(STAGED), &[&manifest], Durability::ProcessDeath)?;
        self.discard_drafts_except(&segments);
        Ok(Commit {
            folder: self.path.clone(),
            manifest,
            segments,
            first_newer: self.numbers.lock().next,
        })
    }
}

/// The slow half of saving a version. Commits may be skipped, but not reordered.
pub struct Commit {
    folder: PathBuf,
    manifest: Vec<u8>,
    segments: Vec<u64>,
    first_newer: u64,
}

impl Commit {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn run(&self) -> io::Result<()> {
        for &number in &self.segments {
            File::open(segment_path(&self.folder, number))?.sync_all()?;
        }
        sealed::write(&self.folder.join(COMMITTED), &[&self.manifest], Durability::PowerCut)?;
        remove_segments(&self.folder, self.first_newer, &self.segments)
    }
}

/// The numbers of the segments that are in the folder.
fn segment_numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let number =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".segment")?.parse().ok();
    Ok(fs::read_dir(folder)?.flatten().filter_map(number).collect())
}

/// The numbers of the segments that either manifest names.
fn named_segments(folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for name in [STAGED, COMMITTED] {
        if let Some(manifest) = Manifest::<IgnoredAny>::read(&folder.join(name))? {
            numbers.extend(manifest.parts.iter().map(|part| part.segment));
        }
    }
    Ok(numbers)
}

/// Removes the segments numbered below `end`, except those `kept`.
fn remove_segments(folder: &Path, end: u64, kept: &[u64]) -> io::Result<()> {
    for number in segment_numbers(folder)? {
        if number < end && !kept.contains(&number) {
            fs::remove_file(segment_path(folder, number))?;
        }
    }
    Ok(())
}
