//! The whole configuration, with every default filled in and every relative path joined to its
//! folder.

use std::fmt::Display;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::dns;
use super::file::RawConfig;
use super::invalid::{ConfigError, InvalidKey};
use super::listen::{self, Listen};
use super::lists::{self, ListDefaults, ListSettings};
use super::log::{self, LogSettings};
use super::matching::{self, Matching};
use super::redis::{self, Redis};
use crate::verdict::Origin;

#[derive(Clone, Debug)]
pub struct Config {
    /// What to call these settings in a message.
    pub origin: String,
    /// Differs whenever a setting that verdicts depend on does.
    pub settings_id: String,
    pub state_dir: PathBuf,
    pub listen: Listen,
    pub log: LogSettings,
    pub matching: Arc<Matching>,
    /// Empty for the system's.
    pub dns_servers: Vec<SocketAddr>,
    pub redis: Option<Arc<Redis>>,
    pub lists: Vec<Arc<ListSettings>>,
}

impl Config {
    pub fn list(&self, name: &str) -> Result<&Arc<ListSettings>, ConfigError> {
        match self.lists.iter().find(|list| *list.name == *name) {
            Some(list) => Ok(list),
            None => Err(ConfigError::NoSuchList {
                origin: self.origin.clone(),
                name: name.into(),
                known: self.lists.iter().map(|list| list.name.to_string()).collect(),
            }),
        }
    }

    /// The error for a setting that fails only once it is used.
    pub fn invalid(&self, key: &str, cause: impl Display) -> ConfigError {
        InvalidKey::new(key, cause).in_origin(&self.origin)
    }
}

/// Relative paths start at `folder`.
pub fn validate(
    raw: RawConfig,
    folder: &Path,
    state_dir: PathBuf,
    origin: &str,
) -> Result<Config, InvalidKey> {
    let false_positive_rate = raw.filter.false_positive_rate.unwrap_or(0.001);
    if !(1e-12..1.0).contains(&false_positive_rate) {
        let cause = format!("{false_positive_rate} is not between 1e-12 and 1");
        return Err(InvalidKey::new("filter.false_positive_rate", cause));
    }
    let judging = format!("{:?}", (&raw.matching, &raw.dns, &raw.list));
    let matching = matching::validate(&raw.matching)?;
    let listen = listen::validate(&raw.listen, folder)?;
    let defaults = ListDefaults {
        folder,
        false_positive_rate,
        headers: raw.matching.headers.unwrap_or(vec![Origin::From]),
        protected: &matching.protected,
        has_redis: raw.redis.is_some(),
    };
    let lists = lists::validate(&raw.list, &defaults)?;
    let redis = match raw.redis {
        Some(raw) => Some(Arc::new(redis::validate(raw, folder)?)),
        None => None,
    };
    Ok(Config {
        origin: origin.into(),
        settings_id: format!("{:016x}", xxh3_64(judging.as_bytes())),
        state_dir,
        listen,
        log: log::validate(raw.log, folder)?,
        matching: Arc::new(matching),
        dns_servers: dns::validate(&raw.dns)?,
        redis,
        lists,
    })
}
