//! The `[dns]` table.

use std::net::{IpAddr, SocketAddr};

use serde::Deserialize;

use super::invalid::InvalidKey;

const PORT: u16 = 53;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawDns {
    servers: Option<Vec<String>>,
}

/// The resolvers to ask for signers' keys. Empty means the system's.
pub fn validate(raw: &RawDns) -> Result<Vec<SocketAddr>, InvalidKey> {
    match &raw.servers {
        None => Ok(Vec::new()),
        Some(servers) if servers.is_empty() => Err(InvalidKey::new(
            "dns.servers",
            "it is empty; leave it out for the system's resolvers",
        )),
        Some(servers) => servers.iter().map(|text| server(text.trim())).collect(),
    }
}

fn server(text: &str) -> Result<SocketAddr, InvalidKey> {
    let without_port = || text.parse().map(|address: IpAddr| (address, PORT).into());
    text.parse().or_else(|_| without_port()).map_err(|_| {
        let cause = format!("\"{text}\" is not an IP address such as 127.0.0.1:53 or [::1]:53");
        InvalidKey::new("dns.servers", cause)
    })
}
