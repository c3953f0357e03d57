//! Builds versions of a list from its file, compares them, and saves them.

pub mod approval;
mod build;
mod compare;
mod complaints;
mod fingerprint;
mod loader;
pub mod sealed;
mod spill;
mod stamp;
mod state;
mod version;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

pub use complaints::{Complaint, Complaints, overruled};
pub use loader::{Loader, Workspace};
pub use spill::Spill;
pub use stamp::Stamp;
pub use state::{Commit, Saved, StateFolder, content_id, list_folder, remove_former_folders};
pub use version::Version;

use crate::limits::LIST_BYTES;
use crate::parse::TextError;
use crate::text::grouped;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot be read: {0}")]
    Read(io::Error),
    #[error("refused: {0}")]
    Refused(String),
    #[error("cannot be indexed: {0}")]
    State(#[from] io::Error),
}

impl LoadError {
    /// The error with its file, and with a sandbox's part in it if there may be one.
    pub fn describe(&self, path: &Path) -> String {
        let is_private =
            ["/home", "/root", "/tmp", "/var/tmp"].iter().any(|folder| path.starts_with(folder));
        let is_hidden = matches!(self, Self::Read(_))
            && is_private
            && std::env::var_os("INVOCATION_ID").is_some();
        let hint = if is_hidden { "; the systemd unit hides /home, /root and /tmp" } else { "" };
        format!("{}: {self}{hint}", path.display())
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Read(error) if error.kind() == io::ErrorKind::NotFound)
    }
}

impl From<TextError> for LoadError {
    fn from(error: TextError) -> Self {
        match error {
            TextError::Io(error) => Self::Read(error),
            TextError::Refused(cause) => Self::Refused(cause),
        }
    }
}

fn too_large() -> LoadError {
    LoadError::Refused(format!("it is larger than the limit of {} GB", LIST_BYTES >> 30))
}

/// How far a load has come, for another thread to show.
#[derive(Default)]
pub struct Progress {
    lines: AtomicU64,
}

impl Progress {
    fn set_lines(&self, lines: u64) {
        self.lines.store(lines, Ordering::Relaxed);
    }

    pub fn lines(&self) -> u64 {
        self.lines.load(Ordering::Relaxed)
    }
}

/// 128 bits that follow from the operating system's randomness.
pub fn random_secret() -> [u64; 2] {
    [0, 1].map(|half| RandomState::new().hash_one(half))
}

/// Describes the loss, if so many entries are gone that the file is more likely broken than edited.
pub fn shrinkage(before: u64, after: u64) -> Option<String> {
    (after * 2 < before).then(|| {
        format!("it has lost over half its entries, from {} to {}", grouped(before), grouped(after))
    })
}

#[cfg(test)]
mod tests;
