//! Reads the configuration file as written. An error never quotes a line, which may hold a secret.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::dns::RawDns;
use super::invalid::ConfigError;
use super::listen::RawListen;
use super::lists::RawList;
use super::log::RawLog;
use super::matching::RawMatching;
use super::redis::{RawRedis, without_credentials};
use crate::parse::decode;
use crate::text::shortened;

pub const DEFAULT_PATH: &str = "/etc/bloomgate/bloomgate.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawConfig {
    pub state_dir: Option<PathBuf>,
    pub listen: RawListen,
    pub filter: RawFilter,
    #[serde(rename = "match")]
    pub matching: RawMatching,
    pub log: RawLog,
    pub dns: RawDns,
    pub redis: Option<RawRedis>,
    pub list: Vec<RawList>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawFilter {
    pub false_positive_rate: Option<f64>,
}

impl RawConfig {
    /// The settings that `--list` stands for. Files with the same stem get numbered names.
    pub fn of_lists(paths: &[PathBuf]) -> Self {
        let mut config = Self::default();
        for (index, path) in paths.iter().enumerate() {
            let mut list = RawList { path: Some(path.clone()), ..RawList::default() };
            let stem = path.file_stem();
            let number = paths[..=index].iter().filter(|other| other.file_stem() == stem).count();
            if number > 1 {
                list.name = Some(format!("{}-{number}", stem.unwrap_or_default().display()));
            }
            config.list.push(list);
        }
        config
    }
}

pub fn read(path: &Path) -> Result<RawConfig, ConfigError> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| malformed(path, &text, &error))
}

/// Reads `state_dir` alone, whatever is wrong with the other lines.
pub fn read_state_dir(path: &Path) -> Result<Option<PathBuf>, ConfigError> {
    let text = read_text(path)?;
    let (table, _errors) = toml::de::DeTable::parse_recoverable(&text);
    let Some(value) = table.get_ref().get("state_dir") else { return Ok(None) };
    Ok(value.get_ref().as_str().map(PathBuf::from))
}

fn read_text(path: &Path) -> Result<String, ConfigError> {
    decode::read_to_string(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => ConfigError::NotFound { path: path.into(), error },
        _ => ConfigError::Unreadable { path: path.into(), error },
    })
}

/// Finds the line and the key, and explains the mistakes that TOML's own message does not.
fn malformed(path: &Path, text: &str, error: &toml::de::Error) -> ConfigError {
    let offset = error.span().map_or(0, |span| span.start);
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |end| end + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    let key = line.trim().split(['=', ':', ' ', '\t']).next().unwrap_or_default();
    let message = error.message();
    let cause = if text.contains('\0') {
        "the file holds NUL bytes, as UTF-16 without a BOM does; save it as UTF-8".into()
    } else if line.contains(['“', '”', '‘', '’']) {
        "a typographic quote stands where a plain one is needed".into()
    } else if line.contains('\u{a0}') {
        "a non-breaking space stands where a plain one is needed".into()
    } else if key == "[list]" {
        "each list starts with [[list]], in double brackets".into()
    } else if key == "password" && message.starts_with("invalid type") {
        "it must be a string in quotes".into()
    } else {
        without_credentials(message)
    };
    ConfigError::Malformed {
        path: path.into(),
        line: before.matches('\n').count() + 1,
        key: shortened(key, 40).into(),
        cause,
    }
}
