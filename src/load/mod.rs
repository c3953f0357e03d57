//! Builds versions of a list from its file, compares them, and saves them.

pub mod admit;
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

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::io::{Errno, retry_on_intr};
use rustix::rand::{GetRandomFlags, getrandom};

pub use admit::shrinkage;
pub use complaints::{Complaint, Complaints, overruled};
pub use loader::{Loader, Workspace};
pub use spill::Spill;
pub use stamp::Stamp;
pub use state::{Commit, Saved, StateFolder, content_id, list_folder, remove_former_folders};
pub use version::Version;

use crate::limits::LIST_BYTES;
use crate::parse::TextError;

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
        let hint = if self.is_out_of_descriptors() {
            "; each list keeps a file open, so raise the limit (LimitNOFILE= or `ulimit -n`)"
        } else if is_hidden {
            "; the systemd unit hides /home, /root and /tmp"
        } else {
            ""
        };
        format!("{}: {self}{hint}", path.display())
    }

    fn is_out_of_descriptors(&self) -> bool {
        match self {
            Self::Read(error) | Self::State(error) => {
                Errno::from_io_error(error) == Some(Errno::MFILE)
            }
            Self::Refused(_) => false,
        }
    }

    /// True if the same file may load at a later try, as after a full disk.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Refused(_)) && !self.is_missing()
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

/// 128 random bits from the operating system.
pub fn random_secret() -> [u64; 2] {
    let mut secret = [0; 2];
    // A request of up to 256 bytes is always filled whole.
    retry_on_intr(|| getrandom(bytemuck::bytes_of_mut(&mut secret), GetRandomFlags::empty()))
        .expect("Linux has had getrandom since 3.17");
    secret
}

#[cfg(test)]
mod tests;
