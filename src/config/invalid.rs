//! Why settings are refused. Each message names the file, the key and the cause.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "{}: cannot be read: {error}; name a configuration with -c FILE, or a list with --list FILE",
        path.display()
    )]
    NotFound { path: PathBuf, error: io::Error },
    #[error("{}: cannot be read: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    /// Bad TOML, an unknown key, or a value of the wrong type.
    #[error("{}:{line}: {key}: {cause}", path.display())]
    Malformed { path: PathBuf, line: usize, key: String, cause: String },
    /// A value that is well formed, but cannot work.
    #[error("{origin}: {key}: {cause}")]
    Invalid { origin: String, key: String, cause: String },
    #[error("{origin}: no list is named \"{name}\"; there are: {}", known.join(", "))]
    NoSuchList { origin: String, name: String, known: Vec<String> },
}

/// What is wrong with one key, before it is known where the settings came from.
pub struct InvalidKey {
    pub key: String,
    pub cause: String,
}

impl InvalidKey {
    pub fn new(key: &str, cause: impl Display) -> Self {
        Self { key: key.into(), cause: cause.to_string() }
    }

    pub fn in_origin(self, origin: &str) -> ConfigError {
        ConfigError::Invalid { origin: origin.into(), key: self.key, cause: self.cause }
    }
}
