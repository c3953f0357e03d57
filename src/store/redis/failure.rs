//! Why Redis gave no usable answer. No text here holds a password.

use std::path::PathBuf;

use redis::RedisError;

use crate::config::{UnreadablePassword, without_credentials};

#[derive(Clone, Debug, thiserror::Error)]
pub enum RedisFailure {
    #[error("a URL is not of the form redis://HOST:PORT, rediss://HOST:PORT or unix:///PATH")]
    BadUrl,
    #[error("certificates are always verified; name your own authority with `ca_file`")]
    InsecureTls,
    #[error("{0}")]
    UnreadablePassword(UnreadablePassword),
    #[error("cannot read {path}: {cause}")]
    UnreadableCertificate { path: PathBuf, cause: String },
    #[error("Redis is not connected")]
    NotConnected,
    #[error("Redis does not answer")]
    TimedOut,
    /// What the server or the client library said.
    #[error("Redis: {0}")]
    Reported(String),
    #[error("Redis has lost the list's data; it was flushed, evicted or replaced")]
    DataLost,
    #[error("the list's data in Redis fails its checksum")]
    Damaged,
    #[error(
        "Redis holds only an older version than this host has served, as after a restore; \
         publish the list again"
    )]
    SteppedBack,
}

impl From<RedisError> for RedisFailure {
    fn from(error: RedisError) -> Self {
        Self::Reported(without_credentials(&error.to_string()))
    }
}
