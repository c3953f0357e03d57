//! Reads a verdict line back, in either format, with or without the journal's prefix.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;

use crate::verdict::Verdict;

#[derive(Debug, Default, Deserialize)]
pub struct Record<'a> {
    pub time: Timestamp,
    pub verdict: Verdict,
    #[serde(borrow, default)]
    pub sender: Cow<'a, str>,
    #[serde(borrow, default)]
    pub from: Cow<'a, str>,
    #[serde(borrow, default)]
    pub recipient: Cow<'a, str>,
    #[serde(borrow, default)]
    pub matched: Cow<'a, str>,
    #[serde(borrow, default)]
    pub list: Cow<'a, str>,
    #[serde(borrow, default)]
    pub rule: Cow<'a, str>,
    #[serde(default)]
    pub dry_run: bool,
}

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
        let entry = serde_json::from_str::<JournalEntry>(line);
        return Some(entry.map_or(line.into(), |entry| entry.message.into()));
    }
    // Text from a list is always in quotes, so it cannot pass for the end of a prefix.
    let (prefix, rest) = line.split_once("]: ")?;
    (!prefix.contains('"') && is_ours(rest)).then_some(rest.into())
}

impl<'a> Record<'a> {
    pub fn parse(payload: &'a str) -> Option<Self> {
        if payload.starts_with('{') {
            return serde_json::from_str(payload).ok();
        }
        let (mut record, mut rest, mut required) = (Self::default(), payload, 0);
        while !rest.is_empty() {
            let (name, after) = rest.split_once('=')?;
            let value;
            (value, rest) = split_value(after)?;
            required += usize::from(matches!(name, "time" | "verdict"));
            match name {
                "time" => record.time = value.parse().ok()?,
                "verdict" => {
                    record.verdict =
                        Verdict::ALL.into_iter().find(|verdict| verdict.name() == value)?
                }
                "sender" => record.sender = value,
                "from" => record.from = value,
                "recipient" => record.recipient = value,
                "matched" => record.matched = value,
                "list" => record.list = value,
                "rule" => record.rule = value,
                "dry_run" => record.dry_run = value == "true",
                _ => {}
            }
        }
        (required == 2).then_some(record)
    }
}

fn split_value(text: &str) -> Option<(Cow<'_, str>, &str)> {
    if !text.starts_with('"') {
        let (value, rest) = text.split_once(' ').unwrap_or((text, ""));
        return Some((value.into(), rest));
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let value = values.next()?.ok()?;
    Some((value.into(), text[values.byte_offset()..].trim_start()))
}
