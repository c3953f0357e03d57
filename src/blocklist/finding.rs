//! What a list is asked, and what it says.

use std::sync::Arc;

use crate::rule::{Protected, Rule, Sender};
use crate::store::StoreError;
use crate::verdict::FilterOutcome;

/// The rules that lost are listed up to this many.
pub(super) const RULES_EXPLAINED: usize = 20;

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub sender: Sender<'a>,
    /// `None` asks the entries that are for everyone.
    pub scope: Option<&'a str>,
    pub protected: &'a Protected,
    pub depth: Depth,
}

/// How much a look-up is to find out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Enough for a verdict.
    Verdict,
    /// Also the rules that lose, and the keys that were tried.
    Explanation,
}

impl Depth {
    /// How many rules without conditions are wanted.
    pub(super) fn rules(self) -> usize {
        match self {
            Self::Verdict => 1,
            Self::Explanation => RULES_EXPLAINED,
        }
    }
}

/// What one list says about one sender.
#[derive(Clone, Debug)]
pub struct Finding {
    pub version: Arc<str>,
    pub filter: FilterOutcome,
    /// The rules that match, in order of precedence, whether their conditions hold or not.
    pub rules: Result<Vec<Rule>, StoreError>,
    pub details: Option<Box<Details>>,
}

/// What only [`Depth::Explanation`] finds out.
#[derive(Clone, Debug, Default)]
pub struct Details {
    pub keys: Vec<TriedKey>,
    pub patterns: usize,
    /// A feed's rules that match, but cover a protected domain or a public suffix.
    pub too_wide: Vec<Rule>,
    /// Rules that match for particular recipients, whoever those are. `None` if the list may have
    /// some, and cannot name them.
    pub scoped: Option<Vec<Rule>>,
}

#[derive(Clone, Debug)]
pub struct TriedKey {
    pub key: String,
    pub scope: Option<Arc<str>>,
    /// The filter let it through.
    pub is_hit: bool,
}

impl Finding {
    /// Adds what the same version has found in another scope. Only the wanted rules are taken.
    pub fn merge(&mut self, other: &Self, is_wanted: impl Fn(&Rule) -> bool) {
        self.filter = self.filter.max(other.filter);
        match (&mut self.rules, &other.rules) {
            (Ok(rules), Ok(more)) => {
                rules.extend(more.iter().filter(|rule| is_wanted(rule)).cloned());
                rules.sort_by_key(Rule::precedence);
            }
            (Ok(_), Err(error)) => self.rules = Err(error.clone()),
            (Err(_), _) => {}
        }
        if let (Some(details), Some(more)) = (&mut self.details, &other.details) {
            details.keys.extend_from_slice(&more.keys);
            details.patterns += more.patterns;
        }
    }

    pub fn empty(version: Arc<str>) -> Self {
        Self { version, filter: FilterOutcome::Miss, rules: Ok(Vec::new()), details: None }
    }

    pub fn held_bytes(&self) -> usize {
        let rules = self.rules.iter().flatten();
        let reply_bytes = |rule: &Rule| rule.reply.as_ref().map_or(0, |reply| reply.as_str().len());
        size_of::<Self>() + rules.map(|rule| rule.held_bytes() + reply_bytes(rule)).sum::<usize>()
    }
}
