//! Addresses, domains and local parts in a setting, written like a list's entries.

use crate::parse::{Dialect, Options, Parser};
use crate::rule::{KeySet, Kind};

#[derive(Debug, thiserror::Error)]
#[error("\"{0}\" is not an address, a domain or a local part such as \"postmaster@\"")]
pub struct NotAKey(String);

/// Refuses patterns, logins, conditions, actions, and whatever would get a warning in a list.
pub fn parse_key_set(entries: &[String]) -> Result<KeySet, NotAKey> {
    let options = Options::default();
    let mut parser = Parser::trusting(&options, Dialect::Cells);
    let mut set = KeySet::default();
    for entry in entries {
        let parsed = parser.parse_value(entry.as_bytes());
        let is_bare = !parsed.has_action && parsed.always_counts() && parsed.problems.is_empty();
        if !is_bare || parsed.entries().len() == 0 {
            return Err(NotAKey(entry.clone()));
        }
        for (kind, key) in parsed.entries() {
            if kind.is_pattern() || kind == Kind::Login {
                return Err(NotAKey(entry.clone()));
            }
            set.insert(kind, key);
        }
    }
    Ok(set)
}
