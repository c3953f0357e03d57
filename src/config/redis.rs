//! The `[redis]` table. Nothing here prints a secret.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Fault, fault, raw};

/// Where systemd puts the service's credentials, for commands run outside it.
const SERVICE_CREDENTIALS: &str = "/run/credentials/bloomgate.service";

#[derive(Clone, PartialEq, Eq)]
pub enum Topology {
    Single(String),
    Cluster(Vec<String>),
    Sentinel { sentinels: Vec<String>, master: String },
}

#[derive(Clone, PartialEq, Eq)]
pub enum Secret {
    Inline(String),
    File(PathBuf),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Redis {
    pub topology: Topology,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub sentinel_password: Option<Secret>,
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

impl Secret {
    pub fn reveal(&self) -> Result<String, String> {
        match self {
            Self::Inline(secret) => Ok(secret.clone()),
            Self::File(path) => {
                let bytes = std::fs::read(path)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                Ok(encoding_rs::UTF_8.decode(&bytes).0.trim_end_matches(['\r', '\n']).into())
            }
        }
    }
}

/// Blanks the user and password of any URL in the text.
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let rest = rest.rsplit_once('@').map_or(rest.into(), |(_, host)| format!("…@{host}"));
    let rest = rest.split_once('?').map_or(rest.clone(), |(place, _)| format!("{place}?…"));
    format!("{scheme}://{rest}")
}

pub(super) fn validate(raw: raw::Redis, folder: &Path) -> Result<Redis, Fault> {
    let topology = match (raw.url, raw.cluster, raw.sentinels, raw.master) {
        (url, None, None, None) => Topology::Single(url.unwrap_or("redis://127.0.0.1:6379".into())),
        (None, Some(nodes), None, None) if !nodes.is_empty() => Topology::Cluster(nodes),
        (None, None, Some(sentinels), Some(master)) if !sentinels.is_empty() => {
            Topology::Sentinel { sentinels, master }
        }
        _ => {
            return Err(fault(
                "redis",
                "give one of `url`, `cluster`, or `sentinels` with `master`",
            ));
        }
    };
    let secret =
        |key: &str, inline: Option<String>, file: Option<PathBuf>, credential: Option<String>| {
            let credentials =
                std::env::var_os("CREDENTIALS_DIRECTORY").unwrap_or(SERVICE_CREDENTIALS.into());
            let given = [
                inline.map(Secret::Inline),
                file.map(|file| Secret::File(folder.join(file))),
                credential.map(|name| Secret::File(Path::new(&credentials).join(name))),
            ];
            let mut given = given.into_iter().flatten();
            match (given.next(), given.next()) {
                (secret, None) => Ok(secret),
                _ => Err(fault(key, "it is given in more than one way")),
            }
        };
    if raw.cert_file.is_some() != raw.key_file.is_some() {
        return Err(fault("redis.cert_file", "`cert_file` and `key_file` go together"));
    }
    Ok(Redis {
        topology,
        username: raw.username,
        password: secret(
            "redis.password",
            raw.password,
            raw.password_file,
            raw.password_credential,
        )?,
        sentinel_password: secret(
            "redis.sentinel_password",
            None,
            raw.sentinel_password_file,
            raw.sentinel_password_credential,
        )?,
        ca_file: raw.ca_file.map(|file| folder.join(file)),
        identity: raw
            .cert_file
            .zip(raw.key_file)
            .map(|(cert, key)| (folder.join(cert), folder.join(key))),
        prefix: raw.prefix.unwrap_or("bloomgate".into()),
    })
}
