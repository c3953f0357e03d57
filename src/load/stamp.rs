//! What `stat` can tell about whether a file has changed.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    device: u64,
    inode: u64,
    pub len: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    /// Follows symbolic links. Anything but a regular file is an error, since it could block.
    pub fn of(path: &Path) -> io::Result<Self> {
        Self::from_metadata(&path.metadata()?)
    }

    pub fn from_metadata(metadata: &Metadata) -> io::Result<Self> {
        if !metadata.is_file() {
            let what = if metadata.is_dir() { "a folder" } else { "a pipe or a device" };
            return Err(io::Error::other(format!("it is {what}, not a file")));
        }
        Ok(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            len: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// A stamp that says how many bytes were read, and equals that of no file.
    pub fn of_length(len: u64) -> Self {
        Self { len, ..Self::default() }
    }

    /// Covers only the first `len` bytes of the same file.
    pub fn with_len(self, len: u64) -> Self {
        Self { len, ..self }
    }

    pub fn inode(&self) -> u64 {
        self.inode
    }

    /// How long the file has stayed unchanged, by its own account.
    pub fn age(&self) -> Duration {
        let changed =
            UNIX_EPOCH + Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32);
        SystemTime::now().duration_since(changed).unwrap_or_default()
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }

    /// True if nothing was written in between. Renaming or unlinking does not count.
    pub fn has_same_content(&self, other: &Self) -> bool {
        self.is_same_file(other) && (self.len, self.modified) == (other.len, other.modified)
    }
}
