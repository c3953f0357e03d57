//! Why a list's file gave no version, and whether another try could help.

use std::path::Path;
use std::{fmt, io};

use rustix::io::Errno;

use crate::limits::LIST_BYTES;
use crate::parse::TextError;
use crate::rule::PatternsError;
use crate::store::disk::BuildError;
use crate::text::grouped;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot be read: {0}")]
    Read(io::Error),
    #[error("refused: {0}")]
    Refused(Refusal),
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

impl From<Refusal> for LoadError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<TextError> for LoadError {
    fn from(error: TextError) -> Self {
        match error {
            TextError::Io(error) => Self::Read(error),
            TextError::Refused(cause) => Refusal::NotAList(cause).into(),
        }
    }
}

impl From<BuildError> for LoadError {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Read(error) => Self::Read(error),
            BuildError::State(error) => Self::State(error),
            BuildError::TooLarge => Refusal::TooLarge.into(),
            BuildError::TooManyPatterns(cause) => Refusal::Patterns(cause).into(),
        }
    }
}

/// What is wrong with the file's content. The same content is always refused again.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it is larger than the limit of {} GB", LIST_BYTES >> 30)]
    TooLarge,
    /// The parser's reason why no line of it can be read.
    #[error("{0}")]
    NotAList(String),
    /// The limit that its globs and expressions pass.
    #[error("{0}")]
    Patterns(PatternsError),
    #[error("{0}")]
    NotUnderstood(BadLines),
    #[error("{0}")]
    Shrunk(Loss),
    /// As [`Self::Shrunk`], for a reader who has not just run `update`.
    #[error("{0}; if that is right, use `bloomgate update --force`")]
    NeedsApproval(Loss),
    #[error("it holds no entries")]
    Empty,
}

/// Most of a file's lines are not understood.
#[derive(Clone, Debug)]
pub struct BadLines {
    pub bad: u64,
    pub total: u64,
    pub likely_cause: Option<String>,
    /// The number of the first, and what is wrong with it.
    pub first: Option<(u64, String)>,
}

impl fmt::Display for BadLines {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} of its {} lines are not understood",
            grouped(self.bad),
            grouped(self.total)
        )?;
        if let Some(likely_cause) = &self.likely_cause {
            write!(out, "; {likely_cause}")?;
        }
        if let Some((line, cause)) = &self.first {
            write!(out, " (line {line}: {cause})")?;
        }
        Ok(())
    }
}

/// So many entries are gone that the file is more likely broken than edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    before: u64,
    after: u64,
}

impl Loss {
    /// Returns `None` if at least half of the entries are left.
    pub fn between(before: u64, after: u64) -> Option<Self> {
        if after * 2 < before { Some(Self { before, after }) } else { None }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = grouped(self.before);
        let after = grouped(self.after);
        write!(out, "it has lost over half its entries, from {before} to {after}")
    }
}
