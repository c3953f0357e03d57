//! The `[log]` table.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use tracing::Level;

use super::choice::one_of;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawLog {
    #[serde(deserialize_with = "log_format")]
    format: Option<LogFormat>,
    #[serde(deserialize_with = "log_level")]
    level: Option<Level>,
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSettings {
    pub format: LogFormat,
    /// Of the daemon's own messages.
    pub level: Level,
    /// Where verdicts go. `None` means standard error.
    pub file: Option<PathBuf>,
}

pub fn with_defaults(raw: RawLog, folder: &Path) -> LogSettings {
    LogSettings {
        format: raw.format.unwrap_or(LogFormat::Text),
        level: raw.level.unwrap_or(Level::INFO),
        file: raw.file.map(|file| folder.join(file)),
    }
}

fn log_format<'de, D: Deserializer<'de>>(input: D) -> Result<Option<LogFormat>, D::Error> {
    one_of(input, &[("text", LogFormat::Text), ("json", LogFormat::Json)])
}

fn log_level<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Level>, D::Error> {
    let levels = [
        ("error", Level::ERROR),
        ("warn", Level::WARN),
        ("warning", Level::WARN),
        ("info", Level::INFO),
        ("debug", Level::DEBUG),
    ];
    one_of(input, &levels)
}
