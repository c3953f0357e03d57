//! The `[match]` table.

use std::sync::Arc;

use ipnet::IpNet;
use serde::Deserialize;

use super::choice;
use super::invalid::InvalidKey;
use super::key_set::parse_key_set;
use super::networks::Networks;
use crate::address::Address;
use crate::rule::{KeySet, Protected, parse_network};
use crate::verdict::Origin;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawMatching {
    #[serde(deserialize_with = "choice::headers")]
    pub headers: Option<Vec<Origin>>,
    pub exempt_recipients: Option<Vec<String>>,
    pub exempt_authenticated: Option<bool>,
    pub exempt_local: Option<bool>,
    pub exempt_clients: Vec<String>,
    pub protect: Vec<String>,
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

pub fn validate(raw: &RawMatching) -> Result<Matching, InvalidKey> {
    let mut clients = Vec::new();
    for text in &raw.exempt_clients {
        clients.push(client_network(text)?);
    }
    let mut protected = Vec::new();
    for text in &raw.protect {
        protected.push(protected_domain(text)?);
    }
    let default_recipients = ["postmaster@".into(), "abuse@".into()];
    let recipients = raw.exempt_recipients.as_deref().unwrap_or(&default_recipients);
    let exempt_recipients = parse_key_set(recipients)
        .map_err(|error| InvalidKey::new("match.exempt_recipients", error))?;
    Ok(Matching {
        exempt_recipients,
        exempt_authenticated: raw.exempt_authenticated.unwrap_or(true),
        exempt_local: raw.exempt_local.unwrap_or(true),
        exempt_clients: Networks::new(clients),
        protected: Arc::new(Protected::new(protected)),
    })
}

fn client_network(text: &str) -> Result<IpNet, InvalidKey> {
    parse_network(text).ok_or_else(|| {
        let cause = format!("\"{text}\" is not a network such as 192.0.2.0/24");
        InvalidKey::new("match.exempt_clients", cause)
    })
}

/// The domain in canonical form.
fn protected_domain(text: &str) -> Result<String, InvalidKey> {
    let domain = text.trim_start_matches(['@', '.', '*']);
    let address = Address::from_envelope(&format!("x@{domain}"));
    if address.local() != "x" || !address.domain().contains('.') || text.contains([' ', ',', ':']) {
        return Err(InvalidKey::new("match.protect", format!("\"{text}\" is not a domain")));
    }
    Ok(address.domain().into())
}
