//! Globs and regular expressions, which no Bloom filter can hold.
//!
//! A pattern is tried only on addresses that hold a piece of text that it needs. Expressions
//! that need no telling text share a few automata instead. Matching never fails, but gives up
//! when its budget is exhausted.

pub(super) mod expression;
mod prefilter;
mod reach;

use std::collections::HashMap;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::{Kind, Rule};
use crate::address::Address;
use crate::budget::{Budget, Exhausted};
use crate::limits;
use crate::text::grouped;
use expression::{Compiler, Expression, ExpressionSet};
use prefilter::{Needs, Prefilter};
pub use reach::can_match_address;

/// Later copies of one pattern can neither win nor be shown to lose.
const COPIES: usize = 20;
/// Steps, each a byte of the address against a part of the pattern, in about a millisecond.
const QUICK_STEPS: usize = 150_000;
/// One match that takes more could overrun the full budget by seconds.
const MAX_STEPS: usize = 300_000_000;
/// The clock is read about once for this many steps.
const STEPS_PER_CHECK: usize = 10_000;

/// A list's patterns, in file order.
#[derive(Default)]
pub struct Patterns {
    rules: Vec<Rule>,
    matcher: Arc<Matcher>,
}

/// Knows patterns by their positions among the rules.
#[derive(Default)]
struct Matcher {
    prefilter: Prefilter,
    /// One for each rule.
    tests: Vec<Test>,
    sets: Vec<ExpressionSet>,
}

/// How to try a pattern that the prefilter has let through.
enum Test {
    /// With the [`byte_mask`] of its fixed text, which rules out most addresses at once.
    Glob(u64),
    Expression(Box<Expression>),
    /// It is in a set, or is a late copy.
    None,
}

impl Patterns {
    /// Compiling is skipped if `previous` has the same patterns, on whatever lines.
    pub fn compile(rules: Vec<Rule>, previous: Option<&Self>) -> Result<Self, String> {
        let is_same = |previous: &&Self| previous.keys().eq(rules.iter().map(|rule| &rule.key));
        let matcher = match previous.filter(is_same) {
            Some(previous) => previous.matcher.clone(),
            None => Arc::new(Matcher::compile(&rules)?),
        };
        Ok(Self { rules, matcher })
    }

    fn keys(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().map(|rule| &rule.key)
    }

    pub fn check_counts(globs: usize, expressions: usize) -> Result<(), String> {
        for (count, limit, what) in [
            (globs, limits::GLOBS, "globs"),
            (expressions, limits::EXPRESSIONS, "regular expressions"),
        ] {
            if count > limit {
                let limit = grouped(limit as u64);
                return Err(format!("it has more than the limit of {limit} {what}"));
            }
        }
        Ok(())
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The positions of the rules that match, in file order.
    pub fn matching(&self, address: &Address, budget: &Budget) -> Result<Vec<usize>, Exhausted> {
        let mut found = Vec::new();
        let mut meter = Meter { budget, unchecked_steps: 0 };
        for spelling in address.spellings() {
            self.collect_matches(&spelling, &mut meter, &mut found)?;
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    fn collect_matches(
        &self,
        text: &str,
        meter: &mut Meter<'_>,
        found: &mut Vec<usize>,
    ) -> Result<(), Exhausted> {
        let bytes_present = byte_mask(text.bytes());
        meter.charge(text.len() * prefilter::STEPS_PER_BYTE)?;
        for position in self.matcher.prefilter.candidates(text) {
            meter.charge(1)?;
            let is_match = match &self.matcher.tests[position] {
                Test::Glob(bytes_needed) if bytes_needed & !bytes_present == 0 => {
                    let glob = &self.rules[position].key;
                    meter.charge(glob.len() * text.len())?;
                    WildMatch::new(glob).matches(text)
                }
                Test::Expression(expression) => {
                    meter.charge(expression.states() * text.len())?;
                    expression.matches(text)
                }
                Test::Glob(_) | Test::None => false,
            };
            if is_match {
                found.push(position);
            }
        }
        for set in &self.matcher.sets {
            meter.charge(set.states() * text.len())?;
            set.collect_matches(text, found);
        }
        Ok(())
    }
}

/// Keeps a run of steps within a budget.
struct Meter<'a> {
    budget: &'a Budget,
    unchecked_steps: usize,
}

impl Meter<'_> {
    /// Call before work that takes at most this many steps.
    fn charge(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.unchecked_steps += steps;
        if self.unchecked_steps < STEPS_PER_CHECK {
            return Ok(());
        }
        self.unchecked_steps = 0;
        match steps {
            ..=QUICK_STEPS => self.budget.check(),
            _ if steps <= MAX_STEPS => self.budget.before_long_step(),
            _ => Err(Exhausted),
        }
    }
}

impl Matcher {
    fn compile(rules: &[Rule]) -> Result<Self, String> {
        let globs = rules.iter().filter(|rule| rule.kind == Kind::Glob).count();
        Patterns::check_counts(globs, rules.len() - globs)?;
        let mut bytes = 0;
        let mut add_bytes = |more: usize| {
            bytes += more;
            if bytes <= limits::PATTERNS_BYTES {
                return Ok(());
            }
            let megabytes = limits::PATTERNS_BYTES >> 20;
            Err(format!("its patterns take more than the limit of {megabytes} MB"))
        };
        add_bytes(rules.iter().map(|rule| size_of_val(rule) + rule.key.len()).sum())?;

        let compiler = Compiler::new();
        let mut copies = HashMap::<&str, usize>::new();
        let mut tests = Vec::with_capacity(rules.len());
        let mut needs = Vec::new();
        let mut unfiltered = Vec::new();
        for (position, Rule { kind, key, .. }) in rules.iter().enumerate() {
            let copy = copies.entry(key).or_default();
            *copy += 1;
            let test = if *copy > COPIES {
                Test::None
            } else if *kind == Kind::Glob {
                needs.push((position, Needs::Glob(key)));
                Test::Glob(byte_mask(key.bytes().filter(|byte| !matches!(byte, b'*' | b'?'))))
            } else {
                let syntax = expression::parse(key)?;
                let expression = compiler.compile(&syntax)?;
                add_bytes(expression.bytes())?;
                if let Some(texts) = Needs::of_expression(&syntax) {
                    needs.push((position, texts));
                    Test::Expression(Box::new(expression))
                } else {
                    unfiltered.push((position, expression.states()));
                    Test::None
                }
            };
            tests.push(test);
        }
        let prefilter = Prefilter::new(&needs)?;
        add_bytes(prefilter.bytes())?;
        let sets = compiler.compile_sets(&unfiltered, |position| &rules[position].key)?;
        Ok(Self { prefilter, tests, sets })
    }
}

/// One bit for each letter, digit and mark that occurs.
fn byte_mask(bytes: impl Iterator<Item = u8>) -> u64 {
    // Letters are moved to where no digit or mark lies.
    let bit = |byte: u8| if byte.is_ascii_lowercase() { byte - b'a' + 1 } else { byte % 64 };
    bytes.fold(0, |mask, byte| mask | 1 << bit(byte))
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
