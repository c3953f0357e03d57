//! Made-up senders that an entry matches, to find out which other entries it meets.

use regex_syntax::hir::{Hir, HirKind};

use super::Kind;
use super::patterns::expression::{self, ranges};
use super::patterns::pattern_matches;
use crate::address::Address;
use crate::limits::ADDRESS_BYTES;

/// Names that no list is likely to hold.
pub const ANY_LOCAL: &str = "qzvkw";
pub(super) const ANY_LABEL: &str = "jxqzw";

/// How the choices in a pattern are made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SampleChoice {
    First,
    Last,
}

impl SampleChoice {
    /// Characters to fill in, the best first.
    fn characters(self) -> &'static str {
        match self {
            Self::First => "q7.@",
            Self::Last => "z3.@",
        }
    }
}

/// Senders that no narrower entry is likely to name. A pattern gives two that differ where it
/// leaves a choice, or fewer if none can be made up.
pub fn sample_senders(kind: Kind, key: &str) -> Vec<String> {
    let sender = match kind {
        Kind::TaggedAddress | Kind::Address | Kind::Null => key.into(),
        Kind::ExactDomain => format!("{ANY_LOCAL}{key}"),
        Kind::Domain => format!("{ANY_LOCAL}@{key}"),
        Kind::Subdomains => format!("{ANY_LOCAL}@{ANY_LABEL}{key}"),
        Kind::TaggedLocal | Kind::Local => format!("{key}{ANY_LABEL}.invalid"),
        Kind::Login => return Vec::new(),
        Kind::Glob | Kind::Expression => {
            let choices = [SampleChoice::First, SampleChoice::Last].into_iter();
            return choices.filter_map(|choice| pattern_sample(kind, key, choice)).collect();
        }
    };
    vec![sender]
}

fn pattern_sample(kind: Kind, key: &str, choice: SampleChoice) -> Option<String> {
    let mut text = String::new();
    if kind == Kind::Glob {
        let filler = &choice.characters()[..1];
        text = key.replace('*', &format!("{filler}xj")).replace('?', filler);
    } else {
        push_sample(&expression::parse(key).ok()?, choice, &mut text);
    }
    // A pattern need not cover the whole address, and what it does cover is tried as a domain first.
    let starts = ["", ANY_LOCAL, &format!("{ANY_LOCAL}@"), &format!("{ANY_LOCAL}@{ANY_LABEL}")];
    let ends = ["", ANY_LABEL, &format!("@{ANY_LABEL}.invalid")];
    let senders = ends.iter().flat_map(|end| starts.map(|start| format!("{start}{text}{end}")));
    senders
        .filter(|sender| is_whole_address(sender))
        .find(|sender| pattern_matches(kind, key, std::iter::once(sender.clone())))
}

/// True if patterns would see the sender as it is written here.
fn is_whole_address(sender: &str) -> bool {
    let address = Address::from_envelope(sender);
    let has_domain = address.domain().split('.').all(|label| !label.is_empty());
    has_domain && !address.local().is_empty() && address.spellings().iter().any(|own| own == sender)
}

fn push_sample(expression: &Hir, choice: SampleChoice, out: &mut String) {
    match expression.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => out.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => {
            let ranges = ranges(class);
            let holds =
                |c: &char| ranges.iter().any(|&(from, to)| (from..=to).contains(&u32::from(*c)));
            // Lower case comes after upper case.
            let last = || char::from_u32(ranges.last()?.1);
            out.extend(choice.characters().chars().find(holds).or_else(last));
        }
        HirKind::Repetition(repeat) => {
            let extra = if choice == SampleChoice::First { 0 } else { 2 };
            let rounds = repeat.min.saturating_add(extra).min(repeat.max.unwrap_or(u32::MAX));
            for _ in 0..rounds {
                if out.len() > ADDRESS_BYTES {
                    break;
                }
                push_sample(&repeat.sub, choice, out);
            }
        }
        HirKind::Capture(group) => push_sample(&group.sub, choice, out),
        HirKind::Concat(parts) => parts.iter().for_each(|part| push_sample(part, choice, out)),
        HirKind::Alternation(choices) => {
            let index = if choice == SampleChoice::First { 0 } else { choices.len() - 1 };
            push_sample(&choices[index], choice, out);
        }
    }
}
