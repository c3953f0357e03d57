//! Which verdicts `--sender`, `--recipient` and `--since` ask for.

use jiff::{Span, Timestamp, Zoned, civil};
use wildmatch::WildMatch;

use crate::address::Address;
use crate::config::parse_key_set;
use crate::rule::KeySet;
use crate::verdict::Record;

/// A verdict must meet each condition that is set.
pub struct Selection {
    pub sender: Option<AddressQuery>,
    pub recipient: Option<AddressQuery>,
    pub since: Option<Timestamp>,
}

impl Selection {
    pub fn includes(&self, record: &Record<'_>) -> bool {
        if let Some(since) = self.since
            && record.time.is_none_or(|time| time < since)
        {
            return false;
        }
        if let Some(sender) = &self.sender
            && !sender.is_in(&record.sender)
            && !sender.is_in(&record.from)
        {
            return false;
        }
        match &self.recipient {
            Some(recipient) => recipient.is_in(&record.recipient),
            None => true,
        }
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
            // The whole is tried too, since a quoted local part may hold a comma.
            Self::Entry(keys) => {
                addresses.split(',').any(|raw| is_listed(keys, raw)) || is_listed(keys, addresses)
            }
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
