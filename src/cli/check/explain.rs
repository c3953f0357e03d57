//! Prints the judge's trace: each address, each list, and the rules that won and lost.

use std::fmt::Write;

use super::line::{push_place, push_rule};
use crate::blocklist::{Details, TriedKey};
use crate::judge::{Holding, Message, Standing, TraceStep, Unmet};
use crate::rule::{ANY_LOCAL, Rule};
use crate::text::{Printable, counted};
use crate::verdict::{Decision, Origin, Reason};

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
                push_step(out, message, step);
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
    if origins == [Origin::Login] {
        return push_line(out, 2, &format!("login: {}", message.login()));
    }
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

fn push_step(out: &mut String, message: &Message, step: &TraceStep) {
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

    let mut push_result = |rule: &Rule, result: &str| {
        let mut entry = String::new();
        push_place(&mut entry, &step.list, rule.line);
        entry.push_str(": ");
        push_rule(&mut entry, rule);
        push_line(out, 6, &format!("{entry} {}: {result}", rule.action.name()));
    };
    let mut winner = None;
    for (rule, holding) in rules.iter().zip(&step.holdings) {
        let result = match (holding, winner) {
            (Holding::Fails(unmet), _) => {
                format!("does not count, since {}", why_not(unmet, message))
            }
            (_, Some(winner)) => why_it_loses(rule, winner),
            (Holding::Holds, None) => describe(&step.standing),
            (Holding::Unknown(cause), None) => {
                format!("would win, but cannot be verified: {cause}")
            }
            (Holding::AwaitsSignatures, None) => {
                "cannot change the verdict, so it is not verified".into()
            }
        };
        if !matches!(holding, Holding::Fails(_)) {
            winner.get_or_insert(rule);
        }
        push_result(rule, &result);
    }
    for rule in &details.too_wide {
        let why = "a feed cannot block a protected domain or a public suffix whole";
        push_result(rule, &format!("does not count, since {why}"));
    }
    let Some(scoped) = &details.scoped else {
        return push_line(out, 6, "entries for other recipients cannot be shown (see --recipient)");
    };
    let is_shown =
        |rule: &Rule| rules.iter().any(|own| (own.line, &own.key) == (rule.line, &rule.key));
    for rule in scoped.iter().filter(|rule| !is_shown(rule)) {
        push_result(rule, "does not count, since it is for another recipient (see --recipient)");
    }
}

fn why_not(unmet: &Unmet, message: &Message) -> String {
    match unmet {
        Unmet::Lapsed => "it has lapsed".into(),
        Unmet::OtherClient if message.client.is_empty() => {
            "no client is given (see --client)".into()
        }
        Unmet::OtherClient => format!("it is not for the client {}", message.client),
        Unmet::Unsigned(cause) => cause.to_string(),
    }
}

fn why_it_loses(rule: &Rule, winner: &Rule) -> String {
    let why = if rule.precedence().recipients != winner.precedence().recipients {
        "names the recipient more closely"
    } else if rule.precedence() != winner.precedence() {
        "is more specific"
    } else if rule.scope != winner.scope {
        "names the recipient more closely"
    } else if rule.conditions.is_none() && winner.conditions.is_some() && rule.key == winner.key {
        "has conditions"
    } else {
        "comes first"
    };
    format!("loses to line {}, which {why}", winner.line)
}

fn tried(details: &Details, rules: &[Rule]) -> String {
    let mut tried = Vec::new();
    for TriedKey { key, scope, is_hit } in &details.keys {
        let mut found = rules.iter().chain(&details.too_wide);
        let is_listed = found.any(|rule| rule.key == *key && rule.scope == *scope);
        let remark = if *is_hit && !is_listed { " (false positive)" } else { "" };
        let scope = scope.as_ref().map(|scope| format!(" to={scope}")).unwrap_or_default();
        tried.push(format!("{key}{scope}{remark}"));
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
        Standing::Exempt(Reason::ExemptRecipient) => "the recipient is exempt",
        Standing::Exempt(reason) => &format!("the mail is exempt ({})", reason.describe()),
        Standing::OtherRecipients => "the list is for other recipients (see --recipient)",
        Standing::HeaderNotChecked => "the list does not check this header",
        Standing::DecidedBy(list) => &format!("list {list} decided first"),
    };
    format!("does not count, since {why_not}")
}
