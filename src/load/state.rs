//! A list's folder of saved state: numbered segments, and a manifest that names a version.
//!
//! A version is *staged* before it goes live, which survives the death of the process. It is
//! *committed* afterwards, which waits for the disk and survives a power cut.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::fingerprint::{fingerprint, release_fingerprint};
use super::{Stamp, Version, sealed};
use crate::config::{List, ListFile};
use crate::parse::Dialect;
use crate::store::file::{Section, damaged};
use crate::store::segment::Segment;
use crate::store::text::{Body, Part, Run, StoredText};
use crate::text::escaped_name;

const STAGED: &str = "manifest.staged";
const COMMITTED: &str = "manifest";

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: String,
    entries: u64,
    loaded: Timestamp,
    dialect: Dialect,
    parts: Vec<SavedPart>,
    /// Until the next boot, the page cache vouches for what has not reached the disk.
    boot: String,
    /// The release and settings that the stamp and the tables hold for.
    fingerprint: u64,
    stamp: Option<Stamp>,
}

impl Manifest {
    fn read(path: &Path) -> io::Result<Option<Self>> {
        let parse = |bytes: Vec<u8>| {
            serde_json::from_slice(&bytes).map_err(|_| damaged("the manifest cannot be parsed"))
        };
        sealed::read(path)?.map(parse).transpose()
    }
}

#[derive(Serialize, Deserialize)]
struct SavedPart {
    segment: u64,
    chunks: Section,
    runs: Vec<Run>,
    /// Left untyped, so that a release with other tables can still read the text.
    tables: serde_json::Value,
}

static BOOT_ID: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());

fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number}.segment"))
}

fn segment_numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let number =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".segment")?.parse().ok();
    Ok(fs::read_dir(folder)?.flatten().filter_map(number).collect())
}

/// Removes the segments numbered below `end`, except those `kept`.
fn remove_segments(folder: &Path, end: u64, kept: &[u64]) -> io::Result<()> {
    let mut unused = segment_numbers(folder)?
        .into_iter()
        .filter(|number| *number < end && !kept.contains(number));
    unused.try_for_each(|number| fs::remove_file(segment_path(folder, number)))
}

/// A list's folder depends on its path too, so that one file's text is never served in the name
/// of another.
pub fn list_folder(state_dir: &Path, list: &List) -> PathBuf {
    let source = list
        .file()
        .map(|file| format!("{:016x}", xxh3_64(file.written_path.as_os_str().as_bytes())));
    state_dir.join("lists").join(format!(
        "{}.{}",
        escaped_name(&list.name),
        source.as_deref().unwrap_or("redis")
    ))
}

/// Deletes what was saved while these lists had other sources.
pub fn remove_former_folders(state_dir: &Path, lists: &[Arc<List>]) -> io::Result<()> {
    let own: Vec<_> = lists.iter().map(|list| list_folder(state_dir, list)).collect();
    let own_by_name: HashMap<_, _> = own.iter().map(|own| (own.file_stem(), own)).collect();
    for entry in fs::read_dir(state_dir.join("lists"))? {
        let folder = entry?.path();
        if own_by_name.get(&folder.file_stem()).is_some_and(|&own| *own != folder) {
            fs::remove_dir_all(folder)?;
        }
    }
    Ok(())
}

/// Equal for equal text under equal settings.
pub fn content_id(version: &str, list: &ListFile) -> String {
    format!("{version}-{:016x}", release_fingerprint(list))
}

/// The last good version, with its text open.
pub struct Saved {
    manifest: Manifest,
    pub text: StoredText,
}

impl Saved {
    /// Gives nothing if no version was ever saved here.
    pub fn read(folder: &Path) -> io::Result<Option<Self>> {
        let open = |name: &str| -> io::Result<Option<Self>> {
            let Some(manifest) = Manifest::read(&folder.join(name))? else { return Ok(None) };
            if name == STAGED && (manifest.boot.is_empty() || manifest.boot != *BOOT_ID) {
                return Ok(None);
            }
            Self::open(folder, manifest).map(Some)
        };
        match open(STAGED) {
            Ok(Some(saved)) => Ok(Some(saved)),
            staged => open(COMMITTED)?.map_or(staged, |saved| Ok(Some(saved))),
        }
    }

    fn open(folder: &Path, manifest: Manifest) -> io::Result<Self> {
        let mut parts = Vec::new();
        for part in &manifest.parts {
            let body = Body::open(File::open(segment_path(folder, part.segment))?, part.chunks)?;
            if part.runs.iter().any(|run| run.first.saturating_add(run.count) > body.chunks.len()) {
                return Err(damaged("the manifest does not fit its segment"));
            }
            parts.push(Part { body: Arc::new(body), runs: part.runs.clone() });
        }
        if parts.is_empty() {
            return Err(damaged("the manifest names no segment"));
        }
        let dialect = manifest.dialect;
        Ok(Self { manifest, text: StoredText { dialect, parts } })
    }

    pub(super) fn segments(&self, list: &ListFile) -> io::Result<Vec<Arc<Segment>>> {
        if self.manifest.fingerprint != fingerprint(list) {
            return Err(io::Error::other("it was saved by another release or with other settings"));
        }
        let open = |(saved, part): (&SavedPart, &Part)| {
            let tables = serde_json::from_value(saved.tables.clone())?;
            Ok(Arc::new(Segment::open(part.body.clone(), tables)?))
        };
        self.manifest.parts.iter().zip(&self.text.parts).map(open).collect()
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

    pub fn stamp(&self) -> Option<Stamp> {
        self.manifest.stamp
    }
}

/// A list's folder, opened by the one daemon that may write to it.
pub struct StateFolder {
    path: PathBuf,
    numbers: Mutex<Numbers>,
}

struct Numbers {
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
            && let [Ok(staged), Ok(committed)] =
                [STAGED, COMMITTED].map(|name| Manifest::read(&path.join(name)))
        {
            let parts = staged.into_iter().chain(committed).flat_map(|manifest| manifest.parts);
            remove_segments(&path, next, &parts.map(|part| part.segment).collect::<Vec<_>>())?;
        }
        let numbers = Mutex::new(Numbers { first_draft: next, next });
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
        match [STAGED, COMMITTED].map(|name| fs::read(self.path.join(name))) {
            [Ok(staged), Ok(committed)] => staged == committed,
            _ => false,
        }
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
    pub fn holds(&self, version: &Version) -> bool {
        version.store.segments.iter().all(|segment| self.number_of(&segment.body.file).is_ok())
    }

    /// A cheaper test than [`Self::holds`], which misses a segment that was only moved.
    pub fn has_deleted_segment(version: &Version) -> bool {
        let is_deleted = |file: &File| file.metadata().is_ok_and(|metadata| metadata.nlink() == 0);
        version.store.segments.iter().any(|segment| is_deleted(&segment.body.file))
    }

    fn number_of(&self, file: &File) -> io::Result<u64> {
        let inode = file.metadata()?.ino();
        let is_it = |&number: &u64| {
            segment_path(&self.path, number).metadata().is_ok_and(|m| m.ino() == inode)
        };
        segment_numbers(&self.path)?
            .into_iter()
            .find(is_it)
            .ok_or_else(|| damaged("a segment was deleted"))
    }

    pub fn stage(&self, version: &Version, list: &ListFile) -> io::Result<Commit> {
        let mut parts = Vec::new();
        for (segment, part) in version.store.segments.iter().zip(&version.store.text.parts) {
            parts.push(SavedPart {
                segment: self.number_of(&part.body.file)?,
                chunks: part.body.chunk_table,
                runs: part.runs.clone(),
                tables: serde_json::to_value(&segment.tables)?,
            });
        }
        let segments: Vec<_> = parts.iter().map(|part| part.segment).collect();
        let manifest = serde_json::to_vec(&Manifest {
            version: version.id().into(),
            entries: version.entries(),
            loaded: version.loaded,
            dialect: version.store.text.dialect,
            parts,
            boot: BOOT_ID.clone(),
            fingerprint: fingerprint(list),
            stamp: version.stamp,
        })?;
        sealed::write(&self.path.join(STAGED), &[&manifest], sealed::Wait::No)?;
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
        sealed::write(&self.folder.join(COMMITTED), &[&self.manifest], sealed::Wait::ForDisk)?;
        remove_segments(&self.folder, self.first_newer, &self.segments)
    }
}
