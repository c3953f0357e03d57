//! A verdict as data: what the log and `check --json` write, and `report` reads.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::{Deserialize, Serialize, Serializer};

use super::{Decision, Verdict};

/// docs/monitoring.md describes the fields. An empty one is left out.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record<'a> {
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "to_milliseconds")]
    pub time: Option<Timestamp>,
    /// What `check` was asked about.
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub address: Cow<'a, str>,
    pub verdict: Verdict,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub sender: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub from: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub recipient: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_recipients: Option<u64>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub discarded: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub client: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub login: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub queue_id: Cow<'a, str>,
    #[serde(borrow, default, rename = "ref", skip_serializing_if = "str::is_empty")]
    pub reference: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub filter: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub matched: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub list: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub file: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub version: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub rule: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub conditions: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub action: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub dry_run: bool,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub dry_run_list: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dry_run_line: Option<u64>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub dry_run_rule: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub dry_run_lists: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub reply: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "str::is_empty")]
    pub reason: Cow<'a, str>,
}

impl<'a> Record<'a> {
    /// All that the decision says. The caller adds what it knows of the message.
    pub fn of(decision: &'a Decision) -> Self {
        let mut record = Self {
            verdict: decision.verdict,
            filter: decision.filter.name().into(),
            ..Self::default()
        };
        if let Some(matched) = &decision.matched {
            record.matched = matched.origin.name().into();
            record.list = Cow::Borrowed(&matched.list);
            record.version = Cow::Borrowed(&matched.version);
            record.line = Some(matched.rule.line);
            record.rule = Cow::Borrowed(&matched.rule.key);
            record.conditions = matched.rule.conditions_text().into();
            record.action = matched.rule.action.name().into();
            record.dry_run = matched.dry_run;
        }
        if let Some(dry_run) = decision.other_matches.iter().find(|other| other.dry_run) {
            record.dry_run_list = Cow::Borrowed(&dry_run.list);
            record.dry_run_line = Some(dry_run.rule.line);
            record.dry_run_rule = Cow::Borrowed(&dry_run.rule.key);
            record.dry_run_lists = dry_run_lists(decision).into();
        }
        if let Some(reason) = &decision.reason {
            record.reason = reason.describe();
        }
        record
    }
}

/// Empty unless several lists have such a match.
fn dry_run_lists(decision: &Decision) -> String {
    let dry_runs = decision.matches().filter(|matched| matched.dry_run);
    let mut names: Vec<_> = dry_runs.map(|matched| &*matched.list).collect();
    names.sort_unstable();
    names.dedup();
    if names.len() > 1 { names.join(",") } else { String::new() }
}

fn is_false(value: &bool) -> bool {
    !value
}

fn to_milliseconds<S: Serializer>(time: &Option<Timestamp>, out: S) -> Result<S::Ok, S::Error> {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
    out.serialize_str(&PRINTER.timestamp_to_string(&time.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fields;

    #[test]
    fn a_record_is_read_back_from_either_form() {
        let record = Record {
            time: "2027-01-02T10:15:04.2Z".parse().ok(),
            verdict: Verdict::Hold,
            sender: "\"a b\"=\\\n\u{202e}é@x.test".into(),
            list: "local".into(),
            line: Some(7),
            dry_run: true,
            ..Record::default()
        };
        let mut text = Vec::new();
        fields::push_text(&mut text, &record);
        let text = String::from_utf8(text).unwrap();
        let sender = r#""\"a b\"=\\\n\u202eé@x.test""#;
        let expected = format!(
            "time=2027-01-02T10:15:04.200Z verdict=hold sender={sender} list=local line=7 dry_run=true"
        );
        assert_eq!(text, expected);
        assert_eq!(fields::read_text::<Record<'_>>(&text).as_ref(), Some(&record));

        let mut json = Vec::new();
        fields::push_json(&mut json, &record);
        assert_eq!(serde_json::from_slice::<Record<'_>>(&json).unwrap(), record);
    }
}
