//! The configuration file as written.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use tracing::Level;

use super::lists::raw::List;
use super::{ConfigError, LogFormat, choice, without_credentials};
use crate::text::shortened;
use crate::verdict::Origin;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub state_dir: Option<PathBuf>,
    pub listen: Listen,
    pub filter: Filter,
    #[serde(rename = "match")]
    pub matching: Matching,
    pub log: Log,
    pub redis: Option<Redis>,
    pub list: Vec<List>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listen {
    pub milter: Option<String>,
    pub policy: Option<String>,
    pub metrics: Option<String>,
    pub socket_mode: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    pub false_positive_rate: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Matching {
    #[serde(deserialize_with = "choice::headers")]
    pub headers: Option<Vec<Origin>>,
    pub exempt_recipients: Option<Vec<String>>,
    pub exempt_authenticated: Option<bool>,
    pub exempt_local: Option<bool>,
    pub exempt_clients: Vec<String>,
    pub protect: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    #[serde(deserialize_with = "choice::log_format")]
    pub format: Option<LogFormat>,
    #[serde(deserialize_with = "choice::log_level")]
    pub level: Option<Level>,
    pub file: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redis {
    pub url: Option<String>,
    pub cluster: Option<Vec<String>>,
    pub sentinels: Option<Vec<String>>,
    pub master: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub password_file: Option<PathBuf>,
    pub password_credential: Option<String>,
    pub sentinel_password_file: Option<PathBuf>,
    pub sentinel_password_credential: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub prefix: Option<String>,
}

impl Config {
    pub fn of_lists(paths: &[PathBuf]) -> Self {
        let list = |(index, path): (usize, &PathBuf)| {
            let namesakes =
                paths[..index].iter().filter(|other| other.file_stem() == path.file_stem());
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            List {
                name: Some(namesakes.count())
                    .filter(|&count| count > 0)
                    .map(|count| format!("{stem}-{}", count + 1)),
                path: Some(path.clone()),
                ..List::default()
            }
        };
        Self { list: paths.iter().enumerate().map(list).collect(), ..Self::default() }
    }
}

pub fn read(path: &Path) -> Result<Config, ConfigError> {
    let text = read_text(path)?;
    toml::from_str(&text)
        .map_err(|error| ConfigError(format!("{}:{}", path.display(), explain(&error, &text))))
}

pub fn read_state_dir(path: &Path) -> Result<Option<PathBuf>, ConfigError> {
    let text = read_text(path)?;
    let (table, _errors) = toml::de::DeTable::parse_recoverable(&text);
    Ok(table
        .get_ref()
        .get("state_dir")
        .and_then(|value| value.get_ref().as_str())
        .map(PathBuf::from))
}

fn read_text(path: &Path) -> Result<String, ConfigError> {
    let bytes = std::fs::read(path).map_err(|error| {
        let hint = match error.kind() {
            std::io::ErrorKind::NotFound => {
                "; name a configuration with -c FILE, or a list with --list FILE"
            }
            _ => "",
        };
        ConfigError(format!("{}: cannot be read: {error}{hint}", path.display()))
    })?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

/// `line: key: cause`. The line's value is left out, since it may be a secret.
fn explain(error: &toml::de::Error, text: &str) -> String {
    let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
    let line =
        text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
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
    format!("{}: {}: {cause}", before.matches('\n').count() + 1, shortened(key, 40))
}
