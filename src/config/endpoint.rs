//! Socket addresses, in the spellings of Postfix and Sendmail.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::{fmt, io};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Inet(SocketAddr),
    Unix(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("\"{0}\" is not inet:HOST:PORT, inet:PORT@HOST or unix:PATH")]
    Malformed(String),
    #[error("cannot resolve \"{host}\": {error}")]
    Unresolved { host: String, error: io::Error },
    #[error("\"{0}\" has no address")]
    NoAddress(String),
}

const LOOPBACK_V4: &str = "127.0.0.1";
const LOOPBACK_V6: &str = "::1";

impl Endpoint {
    /// A relative path starts at `folder`. A host's name is resolved here, once.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, EndpointError> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let host_and_port = match scheme.as_str() {
            "unix" | "local" if !rest.is_empty() => return Ok(Self::Unix(folder.join(rest))),
            "inet" => split_host_and_port(rest, LOOPBACK_V4),
            "inet6" => split_host_and_port(rest, LOOPBACK_V6),
            _ => split_host_and_port(text.trim(), ""),
        };
        let Some((host, port)) = host_and_port else {
            return Err(EndpointError::Malformed(text.into()));
        };
        let addresses = (host, port)
            .to_socket_addrs()
            .map_err(|error| EndpointError::Unresolved { host: host.into(), error })?;
        // The scheme's family comes first: for "localhost", an MTA told inet: tries IPv4.
        let wants_ipv6 = scheme == "inet6";
        match addresses.min_by_key(|address| address.is_ipv6() != wants_ipv6) {
            Some(address) => Ok(Self::Inet(address)),
            None => Err(EndpointError::NoAddress(host.into())),
        }
    }
}

/// Reads `PORT@HOST`, `HOST:PORT`, or a port alone if there is a default host.
fn split_host_and_port<'a>(text: &'a str, default_host: &'a str) -> Option<(&'a str, u16)> {
    let (host, port) = match text.split_once('@') {
        Some((port, host)) => (host, port),
        None => text.rsplit_once(':').unwrap_or((default_host, text)),
    };
    let host = host.trim_matches(['[', ']']);
    if host.is_empty() {
        return None;
    }
    Some((host, port.parse().ok()?))
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inet(address) => write!(f, "inet:{address}"),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String, EndpointError> {
        Endpoint::parse(text, "/etc/gate".as_ref()).map(|endpoint| endpoint.to_string())
    }

    #[test]
    fn both_mtas_spellings_are_read() {
        for text in [
            "inet:127.0.0.1:25",
            "INET:25@127.0.0.1",
            "inet:25@[127.0.0.1]",
            "inet:25",
            "127.0.0.1:25",
        ] {
            assert_eq!(parse(text).unwrap(), "inet:127.0.0.1:25");
        }
        for text in ["inet:[::1]:25", "inet6:25@::1", "inet6:25"] {
            assert_eq!(parse(text).unwrap(), "inet:[::1]:25");
        }
        assert_eq!(parse("local:m.sock").unwrap(), "unix:/etc/gate/m.sock");
        for text in ["", "25", "inet:", "unix:", "inet::25", "inet:127.0.0.1:99999", "/run/m.sock"]
        {
            assert!(parse(text).unwrap_err().to_string().contains("inet:HOST:PORT"), "{text}");
        }
    }
}
