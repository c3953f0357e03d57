//! The file that names a version's segments and says where their tables lie.
//!
//! Every later release must be able to read it, so its fields keep their names.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file::{Damage, Section};
use super::sealed;
use super::stored_text::ChunkRun;
use crate::parse::Dialect;

pub const STAGED: &str = "manifest.staged";
pub const COMMITTED: &str = "manifest";

/// Empty if the system does not tell.
pub static BOOT_ID: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
});

/// What the caller wants remembered with a version. `S` describes the file that it came from.
pub struct Provenance<S> {
    pub loaded: Timestamp,
    /// The release and settings that the stamp and the tables hold for.
    pub fingerprint: u64,
    pub stamp: Option<S>,
}

#[derive(Serialize, Deserialize)]
pub struct Manifest<S> {
    pub version: String,
    pub entries: u64,
    pub loaded: Timestamp,
    pub dialect: Dialect,
    pub parts: Vec<ManifestPart>,
    /// Until the next boot, the page cache vouches for what has not reached the disk.
    pub boot: String,
    pub fingerprint: u64,
    pub stamp: Option<S>,
}

#[derive(Serialize, Deserialize)]
pub struct ManifestPart {
    pub segment: u64,
    pub chunks: Section,
    pub runs: Vec<ChunkRun>,
    /// Left untyped, so that a release with other tables can still read the text.
    pub tables: serde_json::Value,
}

impl<S: DeserializeOwned> Manifest<S> {
    /// Returns `None` if the file does not exist.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let Some(bytes) = sealed::read(path)? else { return Ok(None) };
        match serde_json::from_slice(&bytes) {
            Ok(manifest) => Ok(Some(manifest)),
            Err(_) => Err(Damage::Unparsable("the manifest").into()),
        }
    }

    pub fn is_from_this_boot(&self) -> bool {
        !self.boot.is_empty() && self.boot == *BOOT_ID
    }
}

pub fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number}.segment"))
}
