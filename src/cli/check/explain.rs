//! The working behind a verdict: each address, each list, and the rules that won and lost.

use std::fmt::Write;

use pollster::block_on;

use super::line::push_place;
use crate::address::Address;
use crate::blocklist::Explanation;
use crate::config::List;
use crate::judge::{Message, Snapshot, Subject};
use crate::rule::{Action, Rule};
use crate::text::{Printable, counted};
use crate::verdict::{Decision, Origin};

fn push_line(out: &mut String, indent: usize, text: &str) {
    let _ = writeln!(out, "{:indent$}{}", "", Printable(text));
}

pub fn push(out: &mut String, judge: &Snapshot, message: &Message, decision: &Decision) {
    if let Some(reply) = decision.reply() {
        push_line(out, 2, &format!("reply: {}", reply.as_str()));
    }
    let recipient = message.recipients().first().map(|recipient| &recipient.address);
    let is_wrapped = |address| {
        message
            .subjects()
            .iter()
            .any(|outer| outer.address.originals().any(|inner| inner == address))
    };
    for subject in message.subjects() {
        let origins: Vec<_> = subject.origins().map(Origin::name).collect();
        let unwrapped = if is_wrapped(subject.address.clone()) { ", from inside SRS" } else { "" };
        push_line(out, 2, &format!("{}{unwrapped}: {}", origins.join(" and "), subject.address));
        if subject.address.domain().is_empty() && !subject.address.is_null() {
            push_line(
                out,
                4,
                &format!("this has no @; to try a domain, check anyone@{}", subject.address),
            );
        }
        push_lists(out, judge, subject, recipient);
    }
    if message.subjects().is_empty() && decision.reason.is_none() {
        push_line(out, 2, "the mail names no sender in a header that is checked");
    }
}

fn push_lists(out: &mut String, judge: &Snapshot, subject: &Subject, recipient: Option<&Address>) {
    let mut decided_by = None;
    for (list, blocklist) in &judge.lists {
        let explanation =
            match block_on(blocklist.explain(&subject.address, &judge.matching.protected)) {
                Ok(explanation) => explanation,
                Err(error) => {
                    push_line(out, 4, &format!("list {}: cannot answer: {error}", list.name));
                    continue;
                }
            };
        let mut tried: Vec<_> = explanation
            .probes
            .iter()
            .map(|(key, is_hit)| {
                let is_listed = explanation
                    .rules
                    .iter()
                    .chain(&explanation.shielded)
                    .any(|rule| rule.key == *key);
                format!("{key}{}", if *is_hit && !is_listed { " (false positive)" } else { "" })
            })
            .collect();
        let patterns = blocklist.patterns.rules().len() as u64;
        tried.extend((patterns > 0).then(|| counted(patterns, "pattern", "patterns")));
        let tried = if tried.is_empty() {
            "it has no entry of a kind that could match".into()
        } else {
            format!("tried {}", tried.join(", "))
        };
        let is_silent = explanation.rules.is_empty() && explanation.shielded.is_empty();
        push_line(
            out,
            4,
            &format!("list {}: {}{tried}", list.name, if is_silent { "no match; " } else { "" }),
        );

        let excuse = if recipient
            .is_some_and(|recipient| judge.matching.exempt_recipients.matches(recipient))
        {
            Some("the recipient is exempt".into())
        } else if !list.applies_to(recipient) {
            Some("the list is for other recipients (see --recipient)".into())
        } else if !subject.origins().any(|origin| list.checks(origin)) {
            Some("the list does not check this header".into())
        } else {
            decided_by.map(|earlier| format!("list {earlier} decided first"))
        };
        let decides =
            |rule: &Rule| !list.dry_run && !matches!(rule.action, Action::Warn | Action::Dunno);
        if excuse.is_none() && explanation.rules.first().is_some_and(decides) {
            decided_by = Some(&list.name);
        }
        push_rules(out, list, &explanation, excuse);
    }
}

fn push_rules(out: &mut String, list: &List, explanation: &Explanation, excuse: Option<String>) {
    let mut push_rule = |rule: &Rule, fate: &str| {
        let mut place = String::new();
        push_place(&mut place, list, rule.line);
        push_line(out, 6, &format!("{place}: {} {}: {fate}", rule.key, rule.action.name()));
    };
    if let Some((winner, losers)) = explanation.rules.split_first() {
        let fate = match excuse {
            Some(excuse) => format!("does not count, since {excuse}"),
            None if winner.action == Action::Dunno => "wins, and passes on to the next list".into(),
            None if list.dry_run || winner.action == Action::Warn => {
                "wins, but is only logged".into()
            }
            None => "wins".into(),
        };
        push_rule(winner, &fate);
        for rule in losers {
            let why = if rule.key == winner.key || winner.kind.is_pattern() {
                "comes first"
            } else {
                "is more specific"
            };
            push_rule(rule, &format!("loses to line {}, which {why}", winner.line));
        }
    }
    for rule in &explanation.shielded {
        push_rule(
            rule,
            "does not count, since a feed cannot block a protected domain or a public suffix whole",
        );
    }
}
