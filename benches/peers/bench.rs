//! One run's settings, and its folders under `target/`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::measure::{Outcome, ensure};
use crate::workload::Workloads;

pub struct Bench {
    pub binary: PathBuf,
    /// Size of the main list.
    pub entries: u64,
    pub workloads: Workloads,
    with_peers: bool,
    scratch: PathBuf,
    _lock: File,
}

impl Bench {
    pub fn new(binary: PathBuf, entries: u64, with_peers: bool) -> Outcome<Self> {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        let workloads = Workloads::new(&root)?;
        let lock = File::create(root.join("lock"))?;
        ensure!(lock.try_lock().is_ok(), "another run is using {}", root.display());
        // An interrupted run can leave gigabytes here.
        let scratch = root.join("run");
        if scratch.exists() {
            fs::remove_dir_all(&scratch)?;
        }
        fs::create_dir(&scratch)?;
        Ok(Self { binary, entries, workloads, with_peers, scratch, _lock: lock })
    }

    /// Size of the lists where many variants are compared with each other.
    pub fn variant_entries(&self) -> u64 {
        (self.entries / 10).max(1_000)
    }

    /// A folder that lasts as long as the value. It is on disk, as a real state folder is.
    pub fn scratch(&self) -> Outcome<TempDir> {
        Ok(TempDir::with_prefix_in("", &self.scratch)?)
    }

    /// Does a peer's part of the work, unless peers were turned off.
    pub fn peer<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.with_peers.then(work)
    }
}
