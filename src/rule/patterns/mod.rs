//! Globs and regular expressions, which no Bloom filter can hold.
//!
//! A pattern is tried only on addresses that hold a piece of text that it needs. Expressions that
//! need the same piece, or none, are tried together in sets. Matching never fails, but
//! gives up when its budget is exhausted.

pub(super) mod expression;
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
use expression::{Compiler, Expression};
use prefilter::{Needs, Prefilter, Windows};
pub use reach::can_match_address;
use set::{ExpressionSet, Places};

/// Later copies of one pattern can neither win nor be shown to lose.
const COPIES: usize = 20;
/// This many are quicker to try one by one than as a set.
const FEW_EXPRESSIONS: usize = 4;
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

#[derive(Default)]
struct Matcher {
    /// Gives positions among the tests.
    prefilter: Prefilter,
    tests: Vec<Test>,
}

/// How to try what the prefilter has let through. A `position` is among the rules.
enum Test {
    /// The [`byte_mask`] of its fixed text rules out most addresses at once.
    Glob {
        position: usize,
        bytes_needed: u64,
    },
    Expression {
        position: usize,
        expression: Box<Expression>,
    },
    Set(Box<ExpressionSet>),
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
        for candidate in self.matcher.prefilter.candidates(text) {
            meter.charge(1)?;
            match &self.matcher.tests[candidate] {
                Test::Glob { position, bytes_needed } if bytes_needed & !bytes_present == 0 => {
                    let glob = &self.rules[*position].key;
                    meter.charge(glob.len() * text.len())?;
                    if WildMatch::new(glob).matches(text) {
                        found.push(*position);
                    }
                }
                Test::Expression { position, expression } if meter.run(expression, text)? => {
                    found.push(*position);
                }
                Test::Set(set) if text.len() >= set.min_len => {
                    meter.charge(set.steps_per_byte() * text.len())?;
                    for member in set.matching(text) {
                        let is_confirmed = match &member.to_confirm {
                            Some(expression) => meter.run(expression, text)?,
                            None => true,
                        };
                        if is_confirmed {
                            found.push(member.position);
                        }
                    }
                }
                _ => {}
            }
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
    fn run(&mut self, expression: &Expression, text: &str) -> Result<bool, Exhausted> {
        if text.len() < expression.min_len {
            return Ok(false);
        }
        self.charge(expression.states() * text.len())?;
        Ok(expression.matches(text))
    }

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
        let mut singles = Vec::new();
        let mut needs = Vec::new();
        for (position, Rule { kind, key, .. }) in rules.iter().enumerate() {
            let copy = copies.entry(key).or_default();
            *copy += 1;
            if *copy > COPIES {
                continue;
            }
            if *kind == Kind::Glob {
                let fixed = key.bytes().filter(|byte| !matches!(byte, b'*' | b'?'));
                singles.push(Test::Glob { position, bytes_needed: byte_mask(fixed) });
                needs.push(Needs::Glob(key));
            } else {
                let syntax = expression::parse(key)?;
                let expression = Box::new(compiler.compile(&syntax)?);
                add_bytes(expression.bytes())?;
                singles.push(Test::Expression { position, expression });
                needs.push(Needs::of_expression(&syntax));
            }
        }

        let windows = prefilter::choose_windows(&needs);
        let tests = gather_into_sets(singles.into_iter().zip(windows));
        let (tests, windows): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
        let prefilter = Prefilter::new(&windows)?;
        add_bytes(prefilter.bytes())?;
        Ok(Self { prefilter, tests })
    }
}

/// Replaces each crowd of expressions that have the same windows with sets.
fn gather_into_sets<'a>(
    singles: impl Iterator<Item = (Test, Windows<'a>)>,
) -> Vec<(Test, Windows<'a>)> {
    let mut tests = Vec::new();
    let mut by_windows = HashMap::<Windows<'a>, Vec<_>>::new();
    for (test, windows) in singles {
        match test {
            Test::Expression { position, expression } => {
                by_windows.entry(windows).or_default().push((position, expression));
            }
            other => tests.push((other, windows)),
        }
    }
    for (windows, mut members) in by_windows {
        let is_crowd = members.len() > FEW_EXPRESSIONS;
        // Those that need a long address go together, so that most mail skips their sets.
        members.sort_by_key(|(_, expression)| expression.min_len);
        let mut sets = Vec::<ExpressionSet>::new();
        for (position, expression) in members {
            let Some(places) = is_crowd.then(|| Places::of(expression.nfa())).flatten() else {
                tests.push((Test::Expression { position, expression }, windows.clone()));
                continue;
            };
            let mut set = sets.pop_if(|set| !set.is_full()).unwrap_or_else(ExpressionSet::new);
            set.add(position, expression, places);
            sets.push(set);
        }
        tests.extend(sets.into_iter().map(|set| (Test::Set(Box::new(set)), windows.clone())));
    }
    tests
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
