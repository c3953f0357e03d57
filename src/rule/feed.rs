//! What a feed, which is a list that somebody else writes, may not do.
//!
//! It may not allow a sender, choose an action or a reply, name this site's users or clients, or
//! block far more than it names. These guards catch accidents, not malice.

use super::patterns::pattern_matches;
use super::sample::{ANY_LABEL, ANY_LOCAL};
use super::suffix::is_public_suffix;
use super::{Action, Kind};
use crate::address::{Address, NULL_SENDER};

/// What an entry covers that a feed may not block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overreach {
    PublicSuffix,
    NullSender,
    LocalPart,
    Login,
}

/// True if a feed's `[[list]]` may have this action.
pub fn may_have_action(action: Action) -> bool {
    action != Action::Allow
}

/// What a feed's entry does, given what its line says and the list's own action.
pub fn action(written: Action, of_list: Action) -> Action {
    match written {
        Action::Allow => Action::Dunno,
        Action::Warn | Action::Dunno => written,
        _ => of_list,
    }
}

/// True if an entry counts towards the feed's size. A feed whose entries all turn into `DUNNO`
/// has lost them, as far as the guard against shrinking goes.
pub fn counts(action: Action) -> bool {
    action != Action::Dunno
}

/// Why a feed's entry must be left out, if it must.
pub fn overreach(kind: Kind, key: &str, action: Action) -> Option<Overreach> {
    match kind {
        Kind::Login => Some(Overreach::Login),
        _ if action == Action::Dunno => None,
        Kind::Null => Some(Overreach::NullSender),
        Kind::Local | Kind::TaggedLocal => Some(Overreach::LocalPart),
        Kind::Domain | Kind::Subdomains => {
            let domain = key.trim_start_matches('.');
            let is_suffix = !domain.contains('.') || is_public_suffix(domain);
            is_suffix.then_some(Overreach::PublicSuffix)
        }
        Kind::Glob | Kind::Expression => pattern_overreach(kind, key),
        Kind::Address | Kind::TaggedAddress | Kind::ExactDomain => None,
    }
}

/// Tries the pattern on made-up senders, whose names come from its own words.
fn pattern_overreach(kind: Kind, key: &str) -> Option<Overreach> {
    let matches = |senders: &[String]| pattern_matches(kind, key, senders.iter().cloned());
    let plain = key.replace(['\\', '[', ']'], "").to_lowercase();
    let suffixes = words(&plain).filter(|word| is_public_suffix(word)).chain(["com", "net", "org"]);
    let strangers: Vec<_> = suffixes.map(|suffix| stranger_under(suffix).to_string()).collect();
    let null = [NULL_SENDER.to_string()];
    let before_at = plain.rsplit_once('@').map_or("", |(before, _)| before);
    let namesakes = |ending: &str| -> Vec<String> {
        words(before_at).map(|local| format!("{local}{ending}@{ANY_LABEL}.com")).collect()
    };
    // Each try compiles the pattern, and nearly every pattern passes.
    if !matches(&[&strangers[..], &null, &namesakes("")].concat()) {
        None
    } else if matches(&strangers) {
        Some(Overreach::PublicSuffix)
    } else if matches(&null) {
        Some(Overreach::NullSender)
    } else {
        // `noreply@*.*` spells a bare local part, and `casino*@*` does not.
        (!matches(&namesakes(ANY_LOCAL))).then_some(Overreach::LocalPart)
    }
}

fn words(pattern: &str) -> impl Iterator<Item = &str> {
    let words = pattern.split(|c: char| !c.is_ascii_alphanumeric() && !".-_".contains(c));
    words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty())
}

fn stranger_under(suffix: &str) -> Address {
    Address::new(ANY_LOCAL, &format!("{ANY_LABEL}.{suffix}"))
}

/// A made-up sender who shares nothing with this one but the public suffix. A feed's pattern
/// that matches both does not count.
pub fn stranger_beside(address: &Address) -> Address {
    let mut domains = address.domain_and_parents();
    let suffix = domains.find(|domain| !domain.contains('.') || is_public_suffix(domain));
    stranger_under(suffix.unwrap_or("invalid"))
}
