//! The `[log]` table.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use tracing::Level;

use super::choice::one_of;
use super::invalid::InvalidKey;
use super::mode::parse_mode;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawLog {
    #[serde(deserialize_with = "log_format")]
    format: Option<LogFormat>,
    #[serde(deserialize_with = "log_level")]
    level: Option<Level>,
    file: Option<PathBuf>,
    file_mode: Option<String>,
    accepted: Option<bool>,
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
    pub verdicts: VerdictLog,
    /// Whether mail that matched nothing gets a line.
    pub has_accepted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VerdictLog {
    Stderr,
    Stdout,
    File(LogFile),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFile {
    pub path: PathBuf,
    /// `None` leaves an existing file as it is, and keeps a new one private.
    pub mode: Option<u32>,
}

pub fn validate(raw: RawLog, folder: &Path) -> Result<LogSettings, InvalidKey> {
    let mode = raw.file_mode.map(|text| parse_mode("log.file_mode", &text)).transpose()?;
    Ok(LogSettings {
        format: raw.format.unwrap_or(LogFormat::Text),
        level: raw.level.unwrap_or(Level::INFO),
        verdicts: match raw.file {
            None => VerdictLog::Stderr,
            Some(file) if file.as_os_str() == "-" => VerdictLog::Stdout,
            Some(file) => VerdictLog::File(LogFile { path: folder.join(file), mode }),
        },
        has_accepted: raw.accepted.unwrap_or(true),
    })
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
