//! What an entry's hits are counted under.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::parse::Parsed;
use crate::rule::{Action, Conditions, Rule, ScopedKey};

/// It stays the same when the entry moves, is spelled anew, or gets another expiry, reply or kind
/// of block. It is saved, so its hashing must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EntryId(u64);

impl EntryId {
    pub fn of_rule(rule: &Rule) -> Self {
        Self::new(rule.scoped_key(), rule.action, rule.conditions.as_deref())
    }

    /// `key` is one of the line's.
    pub fn on_line(parsed: &Parsed, key: ScopedKey<'_>) -> Self {
        Self::new(key, parsed.wording.action, parsed.conditions.as_deref())
    }

    fn new(key: ScopedKey<'_>, action: Action, conditions: Option<&Conditions>) -> Self {
        let lasting = conditions.map(|all| Conditions { until: None, ..all.clone() }.to_string());
        let seed = xxh3_64(lasting.unwrap_or_default().as_bytes()) ^ u64::from(action.blocks());
        Self(xxh3_64_with_seed(key.stored(&mut Vec::new()), seed))
    }
}
