//! Reads a verdict line back, in either format, with or without the journal's prefix.

use std::borrow::Cow;

use serde::Deserialize;

use crate::text::fields;
use crate::verdict::Record;

/// The daemon's own text in a line from a log file, from syslog or from `journalctl`.
pub fn payload(line: &str) -> Option<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct JournalEntry {
        #[serde(rename = "MESSAGE")]
        message: String,
    }
    let is_ours = |text: &str| text.starts_with("time=") || text.starts_with("{\"time\"");
    let line = line.trim();
    if is_ours(line) {
        return Some(line.into());
    }
    if line.starts_with('{') {
        return match serde_json::from_str::<JournalEntry>(line) {
            Ok(entry) => Some(entry.message.into()),
            Err(_) => Some(line.into()),
        };
    }
    // Text from a list is always in quotes, so it cannot pass for the end of a prefix.
    let (prefix, rest) = line.split_once("]: ")?;
    if is_ours(rest) && !prefix.contains('"') { Some(rest.into()) } else { None }
}

/// `None` if the text is not a verdict of the daemon's.
pub fn record(payload: &str) -> Option<Record<'_>> {
    let record: Record<'_> = if payload.starts_with('{') {
        serde_json::from_str(payload).ok()?
    } else {
        fields::read_text(payload)?
    };
    // `check --json` writes records too, but without a time.
    if record.time.is_some() { Some(record) } else { None }
}

/// Splits a field at the commas outside quotes.
pub fn split_addresses(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    })
}
