//! How a command ends, and how it tells the user.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::config::ConfigError;
use crate::daemon::control::ControlError;
use crate::fleet::FleetError;
use crate::load::replace::ReplaceError;
use crate::text::Printable;

/// Why a command could not do its job.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Message(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{0}")]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Control(#[from] ControlError),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Fleet(#[from] FleetError),
    #[error("{0}")]
    Replace(#[from] ReplaceError),
}

/// True if all is well; false for a refusal or a finding.
pub type CommandResult = Result<bool, Failure>;

/// Writes a line for the user that is no part of the command's output.
pub fn note(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "bloomgate: {}", Printable(text.as_ref()));
}

pub fn file_error(path: &Path, cause: impl Display) -> Failure {
    Failure::File { path: path.into(), cause: cause.to_string() }
}
