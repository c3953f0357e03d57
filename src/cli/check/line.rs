//! A verdict on one line, as text or JSON.

use std::fmt::Write;

use super::Checker;
use crate::config::List;
use crate::text::{Printable, is_bare, push_quoted};
use crate::verdict::{Decision, Origin};

/// `file:line`, or just the line of a list from Redis.
pub fn push_place(out: &mut String, list: &List, line: u64) {
    match list.file() {
        Some(file) => {
            push_printable(out, &file.path.to_string_lossy());
            out.push(':');
        }
        None => out.push_str("line "),
    }
    let _ = write!(out, "{line}");
}

pub fn push(out: &mut String, checker: &Checker<'_>, address: &str, decision: &Decision) {
    let list = decision.list().and_then(|name| checker.config.list(name).ok()).map(|list| &**list);
    if checker.json {
        push_json(out, address, decision, list);
    } else {
        push_text(out, address, decision, list);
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

fn push_text(out: &mut String, address: &str, decision: &Decision, list: Option<&List>) {
    push_printable(out, if address.is_empty() { "<>" } else { address });
    out.extend([": ", decision.verdict.name()]);
    if let Some((matched, list)) = decision.matched.as_ref().zip(list) {
        let rule = &matched.rule;
        out.push_str(" (");
        if matched.dry_run {
            out.push_str("dry run: ");
        }
        if rule.action.name() != decision.verdict.name() {
            out.extend([rule.action.name(), " by "]);
        }
        if matched.origin != Origin::Envelope {
            out.extend([matched.origin.name(), " header, "]);
        }
        out.push_str("list ");
        push_printable(out, &list.name);
        out.push_str(", ");
        push_place(out, list, rule.line);
        out.push_str(", rule ");
        push_printable(out, &rule.key);
        out.push(')');
    }
    if let Some(reason) = &decision.reason {
        let _ = write!(out, " ({})", Printable(&reason.describe()));
    }
}

fn push_json(out: &mut String, address: &str, decision: &Decision, list: Option<&List>) {
    fn member(out: &mut String, name: &str, value: &str) {
        out.extend([",\"", name, "\":"]);
        push_quoted(out, value);
    }
    out.push_str("{\"address\":");
    push_quoted(out, address);
    member(out, "verdict", decision.verdict.name());
    member(out, "filter", decision.filter.name());
    if let Some(matched) = &decision.matched {
        member(out, "matched", matched.origin.name());
        member(out, "list", &matched.list);
        if let Some(file) = list.and_then(List::file) {
            member(out, "file", &file.path.to_string_lossy());
        }
        member(out, "version", &matched.version);
        let _ = write!(out, ",\"line\":{}", matched.rule.line);
        member(out, "rule", &matched.rule.key);
        member(out, "action", matched.rule.action.name());
        out.push_str(if matched.dry_run { ",\"dry_run\":true" } else { "" });
    }
    if let Some(reply) = decision.reply() {
        member(out, "reply", reply.as_str());
    }
    if let Some(reason) = &decision.reason {
        member(out, "reason", &reason.describe());
    }
    out.push('}');
}
