//! Why the daemon cannot start, or cannot take new settings.

use std::fmt::Display;
use std::io;

use crate::config::{Config, ConfigError};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Starting again will not help.
    #[error("{0}")]
    Config(#[from] ConfigError),
    /// A temporary error.
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl StartError {
    pub(super) fn config(config: &Config, key: &str, cause: impl Display) -> Self {
        Self::Config(config.invalid(key, cause))
    }

    /// The same message, for a temporary error: systemd then starts the daemon again.
    pub(super) fn into_transient(self) -> Self {
        io::Error::other(self.to_string()).into()
    }
}
