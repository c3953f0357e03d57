//! Why a list could not be published or followed.

use std::io;

use crate::rule::PatternsError;
use crate::store::redis::RedisFailure;

#[derive(Debug, thiserror::Error)]
pub enum FleetError {
    #[error("{0}")]
    Redis(#[from] RedisFailure),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("Redis has no {pointer_key}; is the list published?")]
    NotPublished { pointer_key: String },
    #[error("the list was published in a format that this release does not know")]
    UnknownFormat,
    #[error("{0}")]
    Patterns(PatternsError),
    #[error("the list has no file yet")]
    NoFile,
    #[error("Redis lost part of the list while it was being published")]
    DraftLost,
    #[error("the list has too many lines for Redis")]
    TooManyLines,
    #[error("the list has just been replaced twice, and slow followers need time to catch up")]
    TooManyBases,
    #[error("another publisher has put a different version in Redis since")]
    Superseded,
}
