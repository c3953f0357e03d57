//! Globs and regular expressions, which no Bloom filter can hold.
//!
//! Each scope has its own, so one mailbox's patterns cost the others nothing. Matching never
//! fails, but gives up when its budget is exhausted.

pub(super) mod expression;
mod matcher;
mod prefilter;
mod reach;
mod set;

use std::collections::HashMap;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::{Kind, Rule};
use crate::address::Address;
use crate::budget::{Budget, Exhausted};
use crate::limits;
use crate::text::grouped;
use expression::Compiler;
use matcher::{Matcher, Meter};
pub use reach::can_match_address;

/// This many are as quick to try one by one, and a matcher for each mailbox would be large.
const FEW_GLOBS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternsError {
    #[error("it has more than the limit of {} globs", grouped(limits::GLOBS as u64))]
    TooManyGlobs,
    #[error("it has more than the limit of {} regular expressions", grouped(limits::EXPRESSIONS as u64))]
    TooManyExpressions,
    #[error("its patterns take more than the limit of {} MB", limits::PATTERNS_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Unusable(String),
}

/// A list's patterns.
#[derive(Default)]
pub struct Patterns {
    /// Sorted by scope. Those of one scope are in the order in which they are tried.
    rules: Vec<Rule>,
    /// By the position of a scope's first rule. A scope with a few globs has none.
    matchers: HashMap<usize, Arc<Matcher>>,
}

/// The patterns of one scope.
pub struct ScopePatterns<'a> {
    pub rules: &'a [Rule],
    matcher: Option<&'a Arc<Matcher>>,
}

impl Patterns {
    /// `rules` are in file order. A scope for which `previous` has the same patterns, on whatever
    /// lines, is not compiled again.
    pub fn compile(mut rules: Vec<Rule>, previous: Option<&Self>) -> Result<Self, PatternsError> {
        let count = |kind| {
            let written = rules.iter().filter(|rule| !rule.scoped_key().is_stand_in());
            written.filter(|rule| rule.kind == kind).count()
        };
        Self::check_counts(count(Kind::Glob), count(Kind::Expression))?;
        let mut bytes_left = limits::PATTERNS_BYTES;
        let spend =
            |bytes_left: usize, bytes| bytes_left.checked_sub(bytes).ok_or(PatternsError::TooLarge);
        bytes_left = spend(bytes_left, rules.iter().map(Rule::held_bytes).sum())?;

        rules.sort_by(|one, other| one.scope.cmp(&other.scope));
        let mut matchers = HashMap::new();
        let mut start = 0;
        for own in rules.chunk_by_mut(|one, other| one.scope == other.scope) {
            put_conditions_first(own);
            if own.len() > FEW_GLOBS || own.iter().any(|rule| rule.kind == Kind::Expression) {
                let known = previous.and_then(|previous| previous.matcher_for(own));
                let matcher = match known {
                    Some(known) => known.clone(),
                    None => Arc::new(Matcher::compile(own, bytes_left)?),
                };
                bytes_left = spend(bytes_left, matcher.bytes)?;
                matchers.insert(start, matcher);
            }
            start += own.len();
        }
        Ok(Self { rules, matchers })
    }

    /// The matcher that these rules of one scope would compile to, if it is here.
    fn matcher_for(&self, rules: &[Rule]) -> Option<&Arc<Matcher>> {
        fn compiled_part(rule: &Rule) -> (&str, bool) {
            (&rule.key, rule.conditions.is_some())
        }
        let own = self.of_scope(rules[0].scope.as_deref());
        let is_same = own.rules.iter().map(compiled_part).eq(rules.iter().map(compiled_part));
        own.matcher.filter(|_| is_same)
    }

    pub fn check_counts(globs: usize, expressions: usize) -> Result<(), PatternsError> {
        if globs > limits::GLOBS {
            Err(PatternsError::TooManyGlobs)
        } else if expressions > limits::EXPRESSIONS {
            Err(PatternsError::TooManyExpressions)
        } else {
            Ok(())
        }
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// `None` gives those for everyone.
    pub fn of_scope(&self, scope: Option<&str>) -> ScopePatterns<'_> {
        let start = self.rules.partition_point(|rule| rule.scope.as_deref() < scope);
        let len = self.rules[start..].partition_point(|rule| rule.scope.as_deref() == scope);
        let matcher = if len == 0 { None } else { self.matchers.get(&start) };
        ScopePatterns { rules: &self.rules[start..start + len], matcher }
    }
}

impl ScopePatterns<'_> {
    /// The positions of the rules that match, in order.
    pub fn matching(&self, address: &Address, budget: &Budget) -> Result<Vec<usize>, Exhausted> {
        let mut found = Vec::new();
        let mut meter = Meter::new(budget);
        for spelling in address.spellings() {
            if let Some(matcher) = self.matcher {
                matcher.collect_matches(self.rules, &spelling, &mut meter, &mut found)?;
                continue;
            }
            for (position, glob) in self.rules.iter().enumerate() {
                if meter.run_glob(&glob.key, &spelling)? {
                    found.push(position);
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

/// Moves each pattern that has conditions before the first equal one that has none.
fn put_conditions_first(rules: &mut [Rule]) {
    if rules.iter().all(|rule| rule.conditions.is_none()) {
        return;
    }
    let mut first_unconditional = HashMap::new();
    let mut places = Vec::new();
    for (position, rule) in rules.iter().enumerate() {
        if rule.conditions.is_none() {
            first_unconditional.entry(&rule.key).or_insert(position);
            places.push((position, true));
        } else {
            places.push((*first_unconditional.get(&rule.key).unwrap_or(&position), false));
        }
    }
    let mut placed: Vec<_> = places.into_iter().zip(rules.iter().cloned()).collect();
    placed.sort_by_key(|(place, _)| *place);
    for (rule, (_, moved)) in rules.iter_mut().zip(placed) {
        *rule = moved;
    }
}

/// Says why `/expression/` cannot be used, if it cannot.
pub fn check_expression(key: &str) -> Result<(), String> {
    Compiler::new().compile(&expression::parse(key)?).map(drop)
}

/// True if one pattern matches any of the texts.
pub fn pattern_matches(kind: Kind, key: &str, mut texts: impl Iterator<Item = String>) -> bool {
    if kind == Kind::Glob {
        let glob = WildMatch::new(key);
        return texts.any(|text| glob.matches(&text));
    }
    let expression = expression::parse(key).and_then(|syntax| Compiler::new().compile(&syntax));
    expression.is_ok_and(|expression| texts.any(|text| expression.matches(&text)))
}

/// True for a glob such as `order-*@shop.example`, which ranks before that domain's own entries.
pub fn has_literal_domain(glob: &str) -> bool {
    glob.rsplit_once('@').is_some_and(|(_, domain)| !domain.contains(['*', '?']))
}

#[cfg(test)]
mod tests;
