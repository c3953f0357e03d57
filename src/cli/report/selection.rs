//! Which verdicts the options of `report` ask for.

use ipnet::IpNet;
use jiff::{Span, Timestamp, Zoned, civil};
use wildmatch::WildMatch;

use super::line::split_addresses;
use crate::address::Address;
use crate::config::parse_key_set;
use crate::rule::{KeySet, is_client_in};
use crate::verdict::{Record, Verdict};

/// A verdict must meet each condition that is set.
pub struct Selection {
    pub sender: Option<AddressQuery>,
    pub recipient: Option<AddressQuery>,
    pub since: Option<Timestamp>,
    pub reference: Option<String>,
    pub queue_id: Option<String>,
    pub client: Option<IpNet>,
    /// None means any.
    pub verdicts: Vec<Verdict>,
}

impl Selection {
    /// True if it asks for particular mail, and not just for a time.
    pub fn is_search(&self) -> bool {
        self.sender.is_some()
            || self.recipient.is_some()
            || self.reference.is_some()
            || self.queue_id.is_some()
            || self.client.is_some()
            || !self.verdicts.is_empty()
    }

    pub fn includes(&self, record: &Record<'_>) -> bool {
        let is_sender = |it: &AddressQuery| it.is_in(&record.sender) || it.is_in(&record.from);
        self.since.is_none_or(|since| record.time.is_some_and(|time| time >= since))
            && self.reference.as_ref().is_none_or(|reference| record.reference == *reference)
            && self.queue_id.as_ref().is_none_or(|id| record.queue_id == *id)
            && (self.verdicts.is_empty() || self.verdicts.contains(&record.verdict))
            && self.client.is_none_or(|network| is_client_in(&record.client, &[network]))
            && self.sender.as_ref().is_none_or(is_sender)
            && self.recipient.as_ref().is_none_or(|it| it.is_in(&record.recipient))
    }
}

/// An entry as in a list, or else a glob for any part of an address.
pub enum AddressQuery {
    Entry(KeySet),
    Glob(WildMatch),
}

impl AddressQuery {
    pub fn new(text: &str) -> Self {
        if text.contains(['@', '.', '<'])
            && let Ok(keys) = parse_key_set(&[text.into()])
        {
            return Self::Entry(keys);
        }
        Self::Glob(WildMatch::new_case_insensitive(&format!("*{text}*")))
    }

    /// `addresses` are separated by commas.
    fn is_in(&self, addresses: &str) -> bool {
        match self {
            Self::Glob(glob) => glob.matches(addresses),
            Self::Entry(keys) => split_addresses(addresses).any(|raw| is_listed(keys, raw)),
        }
    }
}

fn is_listed(keys: &KeySet, raw: &str) -> bool {
    if raw.is_empty() {
        return false;
    }
    let address = Address::from_envelope(raw);
    keys.matches(&address) || address.originals().any(|original| keys.matches(&original))
}

#[derive(Debug, thiserror::Error)]
#[error("write a span such as 90m or 2d, or a time such as \"2027-01-02 09:30\"")]
pub struct NotATime;

/// A time without a zone is local, and a span counts back from now.
pub fn parse_since(text: &str) -> Result<Timestamp, NotATime> {
    if let Ok(time) = text.parse::<Timestamp>() {
        return Ok(time);
    }
    match local_time(text) {
        Ok(time) => Ok(time.timestamp()),
        Err(_) => Err(NotATime),
    }
}

fn local_time(text: &str) -> Result<Zoned, jiff::Error> {
    let now = Zoned::now();
    match text {
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday()?.start_of_day(),
        _ => match text.parse::<civil::DateTime>() {
            Ok(time) => time.to_zoned(now.time_zone().clone()),
            Err(_) => now.checked_sub(text.parse::<Span>()?.abs()),
        },
    }
}
