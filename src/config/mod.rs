//! Settings, from a TOML file or from flags, validated once.

mod choice;
mod endpoint;
mod lists;
mod networks;
mod raw;
mod redis;
mod state_dir;

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ipnet::IpNet;
use tracing::Level;

pub use endpoint::Endpoint;
pub use lists::{List, ListFile, Source};
pub use networks::Networks;
pub use redis::{Redis, Secret, Topology, without_credentials};

use crate::address::Address;
use crate::rule::{KeySet, Protected};
use crate::verdict::Origin;

pub const DEFAULT_PATH: &str = "/etc/bloomgate/bloomgate.toml";

/// Names the file, the key and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// What is wrong with one key.
struct Fault {
    key: String,
    cause: String,
}

fn fault(key: &str, cause: impl Into<String>) -> Fault {
    Fault { key: key.into(), cause: cause.into() }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listen {
    pub milter: Option<Endpoint>,
    pub policy: Option<Endpoint>,
    pub metrics: Option<Endpoint>,
    pub socket_mode: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    pub format: LogFormat,
    /// Of the daemon's own messages.
    pub level: Level,
    pub file: Option<PathBuf>,
}

/// Whose mail is not judged, and whom no feed may block wholesale.
#[derive(Debug)]
pub struct Matching {
    pub exempt_recipients: KeySet,
    pub exempt_authenticated: bool,
    pub exempt_local: bool,
    pub exempt_clients: Networks,
    pub protected: Arc<Protected>,
}

#[derive(Clone, Debug)]
pub struct Config {
    /// What to call these settings in a message.
    pub origin: String,
    pub state_dir: PathBuf,
    pub listen: Listen,
    pub log: Log,
    pub matching: Arc<Matching>,
    pub redis: Option<Arc<Redis>>,
    pub lists: Vec<Arc<List>>,
}

/// Where settings come from. Lists, if there are any, stand in for the file.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub file: Option<PathBuf>,
    pub lists: Vec<PathBuf>,
    pub listen: Option<String>,
    pub state_dir: Option<PathBuf>,
}

impl Setup {
    pub fn config_file(&self) -> Option<&Path> {
        self.lists.is_empty().then(|| self.file.as_deref().unwrap_or(DEFAULT_PATH.as_ref()))
    }

    /// Where the daemon keeps its state. It can be found even while the rest of the file is wrong.
    pub fn find_state_dir(&self) -> Result<PathBuf, ConfigError> {
        let file = self.config_file().filter(|_| self.state_dir.is_none());
        Ok(self.state_dir_given(file.map(raw::read_state_dir).transpose()?.flatten().as_deref()))
    }

    fn state_dir_given(&self, setting: Option<&Path>) -> PathBuf {
        let folder = self.config_file().and_then(Path::parent).unwrap_or("".as_ref());
        let given = self.state_dir.clone().or(setting.map(|setting| folder.join(setting)));
        given.unwrap_or_else(|| state_dir::default_for(self))
    }

    pub fn load(&self) -> Result<Config, ConfigError> {
        let (mut raw, origin, folder) = match self.config_file() {
            Some(path) => (raw::read(path)?, path.display().to_string(), path.parent()),
            None => (raw::Config::of_lists(&self.lists), "command line".into(), None),
        };
        let folder = folder.unwrap_or("".as_ref());
        raw.listen.milter = self.listen.clone().or(raw.listen.milter);
        let state_dir = self.state_dir_given(raw.state_dir.as_deref());
        let named = |Fault { key, cause }| ConfigError(format!("{origin}: {key}: {cause}"));
        validate(raw, folder, state_dir, origin.clone()).map_err(named)
    }
}

/// Addresses, domains and local parts, written like a list's entries.
pub fn key_set(entries: &[String]) -> Option<KeySet> {
    lists::key_set("", entries).ok()
}

impl Config {
    pub fn list(&self, name: &str) -> Result<&Arc<List>, ConfigError> {
        self.lists.iter().find(|list| *list.name == *name).ok_or_else(|| {
            let names: Vec<_> = self.lists.iter().map(|list| &*list.name).collect();
            ConfigError(format!(
                "{}: no list is named \"{name}\"; there are: {}",
                self.origin,
                names.join(", ")
            ))
        })
    }
}

fn validate(
    raw: raw::Config,
    folder: &Path,
    state_dir: PathBuf,
    origin: String,
) -> Result<Config, Fault> {
    let rate = raw.filter.false_positive_rate.unwrap_or(0.001);
    if !(1e-12..1.0).contains(&rate) {
        return Err(fault(
            "filter.false_positive_rate",
            format!("{rate} is not between 1e-12 and 1"),
        ));
    }
    let matching = matching(&raw.matching)?;
    let defaults = lists::Defaults {
        folder,
        rate,
        headers: raw.matching.headers.unwrap_or(vec![Origin::From]),
        protected: &matching.protected,
        has_redis: raw.redis.is_some(),
    };
    Ok(Config {
        origin,
        state_dir,
        listen: listen(&raw.listen, folder)?,
        log: Log {
            format: raw.log.format.unwrap_or(LogFormat::Text),
            level: raw.log.level.unwrap_or(Level::INFO),
            file: raw.log.file.map(|file| folder.join(file)),
        },
        lists: lists::validate(raw.list, &defaults)?,
        redis: raw.redis.map(|raw| redis::validate(raw, folder)).transpose()?.map(Arc::new),
        matching: Arc::new(matching),
    })
}

fn listen(raw: &raw::Listen, folder: &Path) -> Result<Listen, Fault> {
    let endpoint = |key: &str, text: Option<&str>| {
        let text = text.filter(|text| !text.eq_ignore_ascii_case("off"));
        text.map(|text| Endpoint::parse(text, folder).map_err(|cause| fault(key, cause)))
            .transpose()
    };
    let mode = raw.socket_mode.as_deref().unwrap_or("0660");
    let listen = Listen {
        milter: endpoint("listen.milter", raw.milter.as_deref().or(Some("inet:127.0.0.1:8895")))?,
        policy: endpoint("listen.policy", raw.policy.as_deref())?,
        metrics: endpoint("listen.metrics", raw.metrics.as_deref())?,
        socket_mode: u32::from_str_radix(mode, 8).ok().filter(|&mode| mode <= 0o777).ok_or_else(
            || fault("listen.socket_mode", format!("\"{mode}\" is not a mode such as \"0660\"")),
        )?,
    };
    Ok(listen)
}

fn matching(raw: &raw::Matching) -> Result<Matching, Fault> {
    let usual = ["postmaster@".into(), "abuse@".into()];
    let network = |text: &String| {
        let network =
            text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| {
            fault(
                "match.exempt_clients",
                format!("\"{text}\" is not a network such as 192.0.2.0/24"),
            )
        })
    };
    let domain = |text: &String| {
        let address =
            Address::from_envelope(&format!("x@{}", text.trim_start_matches(['@', '.', '*'])));
        let is_domain = address.local() == "x"
            && address.domain().contains('.')
            && !text.contains([' ', ',', ':']);
        let domain = is_domain.then(|| address.domain().to_string());
        domain.ok_or_else(|| fault("match.protect", format!("\"{text}\" is not a domain")))
    };
    let clients = raw.exempt_clients.iter().map(network).collect::<Result<_, _>>()?;
    let protected: Vec<_> = raw.protect.iter().map(domain).collect::<Result<_, _>>()?;
    Ok(Matching {
        exempt_recipients: lists::key_set(
            "match.exempt_recipients",
            raw.exempt_recipients.as_deref().unwrap_or(&usual),
        )?,
        exempt_authenticated: raw.exempt_authenticated.unwrap_or(true),
        exempt_local: raw.exempt_local.unwrap_or(true),
        exempt_clients: Networks::new(clients),
        protected: Arc::new(Protected::new(protected)),
    })
}
