//! Prints the judge's trace: each address, each list, and the rules that won and lost.

use std::fmt::Write;

use super::line::push_place;
use crate::blocklist::{Details, rank};
use crate::judge::{Message, Standing, TraceStep};
use crate::rule::{ANY_LOCAL, Rule};
use crate::text::{Printable, counted};
use crate::verdict::{Decision, Origin};

fn push_line(out: &mut String, indent: usize, text: &str) {
    let _ = writeln!(out, "{:indent$}{}", "", Printable(text));
}

pub fn push(out: &mut String, message: &Message, decision: &Decision, trace: &[TraceStep]) {
    if let Some(reply) = decision.reply() {
        push_line(out, 2, &format!("reply: {}", reply.as_str()));
    }
    for number in 0..message.subjects().len() {
        // An address is shown once for all the places in which it has the same result.
        let mut walks = Vec::<(Vec<Origin>, Vec<&TraceStep>)>::new();
        for origin in message.subjects()[number].origins() {
            let steps: Vec<_> = trace
                .iter()
                .filter(|step| step.subject == number && step.origin == origin)
                .collect();
            match walks.iter_mut().find(|(_, other)| have_same_results(other, &steps)) {
                Some((origins, _)) => origins.push(origin),
                None => walks.push((vec![origin], steps)),
            }
        }
        for (origins, steps) in walks {
            push_address(out, message, number, &origins);
            for step in steps {
                push_step(out, step);
            }
        }
    }
    if message.subjects().is_empty() && decision.reason.is_none() {
        push_line(out, 2, "the mail names no sender in a header that is checked");
    }
}

fn have_same_results(one: &[&TraceStep], other: &[&TraceStep]) -> bool {
    let has_no_rule = |step: &TraceStep| step.finding.rules.as_ref().is_ok_and(Vec::is_empty);
    one.iter().zip(other).all(|(one, other)| one.standing == other.standing || has_no_rule(one))
}

fn push_address(out: &mut String, message: &Message, number: usize, origins: &[Origin]) {
    let address = &message.subjects()[number].address;
    let mut originals = message.subjects().iter().flat_map(|outer| outer.address.originals());
    let unwrapped = if originals.any(|inner| inner == *address) { ", from inside SRS" } else { "" };
    let origins: Vec<_> = origins.iter().map(|origin| origin.name()).collect();
    let meaning = if address.local() == ANY_LOCAL { ", standing for any sender there" } else { "" };
    push_line(out, 2, &format!("{}{unwrapped}: {address}{meaning}", origins.join(" and ")));
    if address.domain().is_empty() && !address.is_null() {
        push_line(out, 4, &format!("this has no @; to try a domain, check anyone@{address}"));
    }
}

fn push_step(out: &mut String, step: &TraceStep) {
    let name = &step.list.name;
    let details = step.finding.details.as_deref().cloned().unwrap_or_default();
    let rules = match &step.finding.rules {
        Ok(rules) => rules,
        Err(error) => {
            push_line(out, 4, &format!("list {name}: cannot answer: {error}"));
            return;
        }
    };
    let no_match = if rules.is_empty() && details.too_wide.is_empty() { "no match; " } else { "" };
    push_line(out, 4, &format!("list {name}: {no_match}{}", tried(&details, rules)));

    let mut push_rule = |rule: &Rule, result: &str| {
        let mut place = String::new();
        push_place(&mut place, &step.list, rule.line);
        push_line(out, 6, &format!("{place}: {} {}: {result}", rule.key, rule.action.name()));
    };
    if let Some((winner, losers)) = rules.split_first() {
        push_rule(winner, &describe(&step.standing));
        for rule in losers {
            let is_by_order =
                rule.key == winner.key || (rule.kind.is_pattern() && rank(rule) == rank(winner));
            let why = if is_by_order { "comes first" } else { "is more specific" };
            push_rule(rule, &format!("loses to line {}, which {why}", winner.line));
        }
    }
    for rule in &details.too_wide {
        let why = "a feed cannot block a protected domain or a public suffix whole";
        push_rule(rule, &format!("does not count, since {why}"));
    }
}

fn tried(details: &Details, rules: &[Rule]) -> String {
    let mut tried = Vec::new();
    for (key, is_hit) in &details.keys {
        let is_listed = rules.iter().chain(&details.too_wide).any(|rule| rule.key == *key);
        let remark = if *is_hit && !is_listed { " (false positive)" } else { "" };
        tried.push(format!("{key}{remark}"));
    }
    if details.patterns > 0 {
        tried.push(counted(details.patterns as u64, "pattern", "patterns"));
    }
    if tried.is_empty() {
        return "it has no entry of a kind that could match".into();
    }
    format!("tried {}", tried.join(", "))
}

fn describe(standing: &Standing) -> String {
    let why_not = match standing {
        Standing::Decides | Standing::NoMatch => return "wins".into(),
        Standing::PassesOn => return "wins, and passes on to the next list".into(),
        Standing::OnlyLogged => return "wins, but is only logged".into(),
        Standing::ExemptRecipient => "the recipient is exempt",
        Standing::OtherRecipients => "the list is for other recipients (see --recipient)",
        Standing::HeaderNotChecked => "the list does not check this header",
        Standing::DecidedBy(list) => &format!("list {list} decided first"),
    };
    format!("does not count, since {why_not}")
}
