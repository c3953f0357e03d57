//! A verdict on one line, as text or JSON.

use std::fmt::Write;
use std::sync::Arc;

use super::checker::{Checker, OutputFormat};
use crate::address::{NULL_SENDER, Recipient};
use crate::cli::terminal::{push_painted, style_of};
use crate::config::{Config, ListSettings};
use crate::rule::{Reply, Rule};
use crate::text::{Printable, fields, is_bare, lossy_text};
use crate::verdict::{Decision, Origin, Record};

/// `file:line`, or just the line of a list from Redis.
pub fn push_place(out: &mut String, list: &ListSettings, line: u64) {
    match list.file() {
        Some(file) => {
            push_printable(out, &file.path.to_string_lossy());
            out.push(':');
        }
        None => out.push_str("line "),
    }
    let _ = write!(out, "{line}");
}

/// The key, and any conditions.
pub fn push_rule(out: &mut String, rule: &Rule) {
    push_printable(out, &rule.key);
    let conditions = rule.conditions_text();
    if !conditions.is_empty() {
        out.push(' ');
        push_printable(out, &conditions);
    }
}

/// The verdict in plain words, for a note.
pub fn describe(config: &Config, decision: &Decision) -> String {
    let mut text = String::from(decision.verdict.name());
    push_causes(&mut text, decision, list_of(config, decision));
    text
}

fn list_of<'a>(config: &'a Config, decision: &Decision) -> Option<&'a ListSettings> {
    config.list(decision.list()?).ok().map(Arc::as_ref)
}

pub fn push(out: &mut String, checker: &Checker<'_>, address: &str, decision: &Decision) {
    let list = list_of(checker.config, decision);
    let address = if address.is_empty() { NULL_SENDER } else { address };
    let recipient = checker.recipient.as_ref();
    match checker.format {
        OutputFormat::Text => {
            push_printable(out, address);
            if let Some(recipient) = recipient.filter(|_| checker.names_recipient) {
                out.push_str(" to ");
                push_printable(out, &recipient.text());
            }
            out.push_str(": ");
            push_painted(out, style_of(decision.verdict), decision.verdict.name());
            push_causes(out, decision, list);
        }
        OutputFormat::Json => push_json(out, address, recipient, decision, list),
    }
    out.push('\n');
}

fn push_printable(out: &mut String, text: &str) {
    if is_bare(text) {
        out.push_str(text);
    } else {
        let _ = write!(out, "{}", Printable(text));
    }
}

fn push_causes(out: &mut String, decision: &Decision, list: Option<&ListSettings>) {
    if let Some(matched) = &decision.matched
        && let Some(list) = list
    {
        let rule = &matched.rule;
        out.push_str(" (");
        if matched.dry_run {
            out.push_str("dry run: ");
        }
        if rule.action.name() != decision.verdict.name() {
            out.extend([rule.action.name(), " by "]);
        }
        if Origin::HEADERS.contains(&matched.origin) {
            out.extend([matched.origin.name(), " header, "]);
        }
        out.push_str("list ");
        push_printable(out, &list.name);
        out.push_str(", ");
        push_place(out, list, rule.line);
        out.push_str(", rule ");
        push_rule(out, rule);
        out.push(')');
    }
    if let Some(reason) = &decision.reason {
        let _ = write!(out, " ({})", Printable(&reason.describe()));
    }
}

fn push_json(
    out: &mut String,
    address: &str,
    recipient: Option<&Recipient>,
    decision: &Decision,
    list: Option<&ListSettings>,
) {
    let reply = decision.reply();
    let file = match list.and_then(ListSettings::file) {
        Some(file) => file.path.to_string_lossy(),
        None => "".into(),
    };
    let record = Record {
        address: address.into(),
        recipient: recipient.map(Recipient::text).unwrap_or_default(),
        file,
        reply: reply.as_ref().map_or("", Reply::as_str).into(),
        ..Record::of(decision)
    };
    let mut json = Vec::with_capacity(128);
    fields::push_json(&mut json, &record);
    out.push_str(&lossy_text(&json));
}
