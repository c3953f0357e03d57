//! The `[listen]` table.

use std::path::Path;

use serde::Deserialize;

use super::endpoint::Endpoint;
use super::invalid::InvalidKey;
use super::mode::parse_mode;

const DEFAULT_MILTER: &str = "inet:127.0.0.1:8895";
const OFF: &str = "off";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawListen {
    pub milter: Option<String>,
    pub policy: Option<String>,
    pub metrics: Option<String>,
    pub socket_mode: Option<String>,
}

/// `None` means that the service is off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listen {
    pub milter: Option<Endpoint>,
    pub policy: Option<Endpoint>,
    pub metrics: Option<Endpoint>,
    pub socket_mode: u32,
}

pub fn validate(raw: &RawListen, folder: &Path) -> Result<Listen, InvalidKey> {
    let milter = raw.milter.as_deref().unwrap_or(DEFAULT_MILTER);
    let policy = raw.policy.as_deref().unwrap_or(OFF);
    let metrics = raw.metrics.as_deref().unwrap_or(OFF);
    Ok(Listen {
        milter: endpoint("listen.milter", milter, folder)?,
        policy: endpoint("listen.policy", policy, folder)?,
        metrics: endpoint("listen.metrics", metrics, folder)?,
        socket_mode: parse_mode(
            "listen.socket_mode",
            raw.socket_mode.as_deref().unwrap_or("0660"),
        )?,
    })
}

fn endpoint(key: &str, text: &str, folder: &Path) -> Result<Option<Endpoint>, InvalidKey> {
    if text.eq_ignore_ascii_case(OFF) {
        return Ok(None);
    }
    match Endpoint::parse(text, folder) {
        Ok(endpoint) => Ok(Some(endpoint)),
        Err(error) => Err(InvalidKey::new(key, error)),
    }
}
