//! The `[redis]` table. Nothing here prints a secret.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use serde::Deserialize;

use super::invalid::InvalidKey;
use crate::parse::decode;

/// Where systemd puts the service's credentials, for commands run outside it.
const SERVICE_CREDENTIALS: &str = "/run/credentials/bloomgate.service";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawRedis {
    url: Option<String>,
    cluster: Option<Vec<String>>,
    sentinels: Option<Vec<String>>,
    master: Option<String>,
    username: Option<String>,
    password: Option<String>,
    password_file: Option<PathBuf>,
    password_credential: Option<String>,
    sentinel_password_file: Option<PathBuf>,
    sentinel_password_credential: Option<String>,
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    prefix: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Topology {
    Single(String),
    Cluster(Vec<String>),
    Sentinel { sentinels: Vec<String>, master: String },
}

#[derive(Clone, PartialEq, Eq)]
pub enum Password {
    Inline(String),
    File(PathBuf),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Redis {
    pub topology: Topology,
    pub username: Option<String>,
    pub password: Option<Password>,
    pub sentinel_password: Option<Password>,
    pub ca_file: Option<PathBuf>,
    /// This host's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub prefix: String,
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {path}: {error}")]
pub struct UnreadablePassword {
    path: PathBuf,
    error: Arc<io::Error>,
}

impl Password {
    /// Reads a file each time, so that a new password needs no restart.
    pub fn reveal(&self) -> Result<String, UnreadablePassword> {
        match self {
            Self::Inline(secret) => Ok(secret.clone()),
            Self::File(path) => match decode::read_to_string(path) {
                Ok(text) => Ok(text.trim_end_matches(['\r', '\n']).into()),
                Err(error) => Err(UnreadablePassword { path: path.clone(), error: error.into() }),
            },
        }
    }
}

/// Blanks the user, password and query of any URL in the text.
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let (user, rest) = match rest.rsplit_once('@') {
        Some((_, after_user)) => ("…@", after_user),
        None => ("", rest),
    };
    match rest.split_once('?') {
        Some((server, _)) => format!("{scheme}://{user}{server}?…"),
        None => format!("{scheme}://{user}{rest}"),
    }
}

pub fn validate(raw: RawRedis, folder: &Path) -> Result<Redis, InvalidKey> {
    let topology = match (raw.url, raw.cluster, raw.sentinels, raw.master) {
        (url, None, None, None) => Topology::Single(url.unwrap_or("redis://127.0.0.1:6379".into())),
        (None, Some(nodes), None, None) if !nodes.is_empty() => Topology::Cluster(nodes),
        (None, None, Some(sentinels), Some(master)) if !sentinels.is_empty() => {
            Topology::Sentinel { sentinels, master }
        }
        _ => {
            let cause = "give one of `url`, `cluster`, or `sentinels` with `master`";
            return Err(InvalidKey::new("redis", cause));
        }
    };
    let identity = match (raw.cert_file, raw.key_file) {
        (Some(certificate), Some(key)) => Some((folder.join(certificate), folder.join(key))),
        (None, None) => None,
        _ => {
            let cause = "`cert_file` and `key_file` go together";
            return Err(InvalidKey::new("redis.cert_file", cause));
        }
    };
    Ok(Redis {
        topology,
        username: raw.username,
        password: password(
            "redis.password",
            raw.password,
            raw.password_file.map(|file| folder.join(file)),
            raw.password_credential,
        )?,
        sentinel_password: password(
            "redis.sentinel_password",
            None,
            raw.sentinel_password_file.map(|file| folder.join(file)),
            raw.sentinel_password_credential,
        )?,
        ca_file: raw.ca_file.map(|file| folder.join(file)),
        identity,
        prefix: raw.prefix.unwrap_or("bloomgate".into()),
    })
}

fn password(
    key: &str,
    inline: Option<String>,
    file: Option<PathBuf>,
    credential: Option<String>,
) -> Result<Option<Password>, InvalidKey> {
    match (inline, file, credential) {
        (None, None, None) => Ok(None),
        (Some(text), None, None) => Ok(Some(Password::Inline(text))),
        (None, Some(file), None) => Ok(Some(Password::File(file))),
        (None, None, Some(name)) => {
            let folder =
                std::env::var_os("CREDENTIALS_DIRECTORY").unwrap_or(SERVICE_CREDENTIALS.into());
            Ok(Some(Password::File(Path::new(&folder).join(name))))
        }
        _ => Err(InvalidKey::new(key, "it is given in more than one way")),
    }
}
