//! Socket addresses, in the spellings of Postfix and Sendmail.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Inet(SocketAddr),
    Unix(PathBuf),
}

impl Endpoint {
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        let (loopback, place) = match scheme.to_ascii_lowercase().as_str() {
            "unix" | "local" if !rest.is_empty() => return Ok(Self::Unix(folder.join(rest))),
            "inet" => ("127.0.0.1", rest),
            "inet6" => ("::1", rest),
            _ => ("", text.trim()),
        };
        let (host, port) = match (place.split_once('@'), place.rsplit_once(':')) {
            (Some((port, host)), _) | (_, Some((host, port))) => (host, port),
            _ => (loopback, place),
        };
        let (host, port) = match (host.trim_matches(['[', ']']), port.parse::<u16>()) {
            (host, Ok(port)) if !host.is_empty() => (host, port),
            _ => {
                return Err(format!(
                    "\"{text}\" is not inet:HOST:PORT, inet:PORT@HOST or unix:PATH"
                ));
            }
        };
        let addresses = (host, port)
            .to_socket_addrs()
            .map_err(|error| format!("cannot resolve \"{host}\": {error}"))?;
        // For "localhost", an MTA told inet: tries IPv4.
        let address = addresses.min_by_key(|address| address.is_ipv6() != (loopback == "::1"));
        address.map(Self::Inet).ok_or_else(|| format!("\"{host}\" has no address"))
    }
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

    fn parse(text: &str) -> Result<String, String> {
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
            assert!(parse(text).unwrap_err().contains("inet:HOST:PORT"), "{text}");
        }
    }
}
