//! What must hold for an entry to count: `until=`, `client=` and `signed=`.
//!
//! `to=` is not among them, since it is part of the entry's key; see [`super::scope`].

use std::fmt::{self, Display};
use std::net::IpAddr;

use ipnet::IpNet;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::keys::domain_key_covers;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// An empty list sets no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// The first moment at which the entry no longer counts, in whole microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clients: Vec<IpNet>,
    /// The keys of domain entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signers: Vec<String>,
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.until.is_none() && self.clients.is_empty() && self.signers.is_empty()
    }

    pub fn has_lapsed(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    pub fn admits_client(&self, client: &str) -> bool {
        self.clients.is_empty() || is_client_in(client, &self.clients)
    }

    pub fn names_signer(&self, domain: &str) -> bool {
        self.signers.iter().any(|key| domain_key_covers(key, domain))
    }
}

/// As a line would have them.
impl Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::new();
        if let Some(until) = self.until {
            words.push(format!("until={}", Expiry(until)));
        }
        if !self.clients.is_empty() {
            let networks: Vec<_> = self.clients.iter().map(network_text).collect();
            words.push(format!("client={}", networks.join(",")));
        }
        if !self.signers.is_empty() {
            words.push(format!("signed={}", self.signers.join(",")));
        }
        f.write_str(&words.join(" "))
    }
}

/// The value of `until=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expiry(pub Timestamp);

impl Expiry {
    /// Reads a day, which lasts to its end in UTC, or an RFC 3339 time.
    pub fn parse(text: &str) -> Option<Self> {
        // jiff also reads forms whose meaning a reader could mistake, such as 20270301.
        let [_, _, _, _, b'-', _, _, b'-', _, _, time @ ..] = text.as_bytes() else { return None };
        let end = if time.is_empty() {
            let start = Offset::UTC.to_timestamp(text.parse::<Date>().ok()?.into());
            // 9999-12-31 is a common way to say "never", and ends after the last timestamp.
            let last = Timestamp::from_second(Timestamp::MAX.as_second());
            start.and_then(|start| start.checked_add(DAY)).or(last).ok()?
        } else {
            text.parse().ok()?
        };
        Timestamp::from_microsecond(end.as_microsecond()).ok().map(Self)
    }
}

impl Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = Offset::UTC.to_datetime(self.0);
        match end.date().yesterday() {
            Ok(last_day) if end.time() == Time::midnight() => last_day.fmt(f),
            _ => self.0.fmt(f),
        }
    }
}

/// Reads an address or a network, also with Postfix's brackets round the address.
pub fn parse_network(text: &str) -> Option<IpNet> {
    let (address, prefix) = match text.trim().split_once('/') {
        Some((address, prefix)) => (address, Some(prefix)),
        None => (text.trim(), None),
    };
    let inner = address.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let written: IpAddr = inner.unwrap_or(address).parse().ok()?;
    let address = written.to_canonical();
    let Some(prefix) = prefix else { return Some(address.into()) };
    // Clients are compared in canonical form, so ::ffff:192.0.2.0/120 must become 192.0.2.0/24.
    let mapping_bits = if address == written { 0 } else { 96 };
    let prefix = prefix.parse::<u8>().ok()?.checked_sub(mapping_bits)?;
    Some(IpNet::new(address, prefix).ok()?.trunc())
}

/// A client that is no IP address is in no network.
pub fn is_client_in(client: &str, networks: &[IpNet]) -> bool {
    let Ok(client) = client.parse::<IpAddr>() else { return false };
    networks.iter().any(|network| network.contains(&client.to_canonical()))
}

fn network_text(network: &IpNet) -> String {
    if network.prefix_len() == network.max_prefix_len() {
        network.addr().to_string()
    } else {
        network.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_lasts_to_its_end_in_utc() {
        let until = Expiry::parse("2027-03-01").map(|expiry| expiry.0);
        let conditions = Conditions { until, ..Conditions::default() };
        assert!(!conditions.has_lapsed("2027-03-01T23:59:59.999Z".parse().unwrap()));
        assert!(conditions.has_lapsed("2027-03-02T00:00:00Z".parse().unwrap()));
        assert_eq!(conditions.to_string(), "until=2027-03-01");
    }

    #[test]
    fn only_a_day_or_a_time_with_its_offset_is_an_expiry() {
        let shown = |text| Expiry::parse(text).map(|expiry| expiry.to_string());
        assert_eq!(shown("2027-03-01T10:00:00+02:00").unwrap(), "2027-03-01T08:00:00Z");
        assert!(shown("9999-12-31").unwrap().starts_with("9999-12-30T"));
        for text in ["2027-02-30", "20270301", "01-03-2027", "2027-3-1", "2027-03-01T10:00", "30d"]
        {
            assert_eq!(shown(text), None, "{text}");
        }
    }

    #[test]
    fn networks_are_read_in_canonical_form() {
        for (text, expected) in [
            ("192.0.2.9/24", Some("192.0.2.0/24")),
            ("[2001:DB8::]/32", Some("2001:db8::/32")),
            ("::ffff:192.0.2.0/120", Some("192.0.2.0/24")),
            ("::ffff:192.0.2.1", Some("192.0.2.1")),
            ("192.0.2.0/33", None),
            ("192.0.2", None),
            ("192.0.2.0/", None),
        ] {
            assert_eq!(parse_network(text).as_ref().map(network_text).as_deref(), expected);
        }
    }
}
