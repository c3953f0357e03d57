//! The patterns of one scope, compiled.
//!
//! A pattern is tried only on addresses that hold a piece of text that it needs. Expressions that
//! need the same piece, or none, are tried together in sets.

use std::collections::HashMap;

use wildmatch::WildMatch;

use super::PatternsError;
use super::expression::{self, Compiler, Expression};
use super::prefilter::{self, Needs, Prefilter, Windows};
use super::set::{ExpressionSet, Places};
use crate::budget::{Budget, Exhausted};
use crate::rule::{Kind, Rule};

/// Later copies of one pattern without conditions can neither win nor be shown to lose.
const COPIES: usize = 20;
/// This many are quicker to try one by one than as a set.
const FEW_EXPRESSIONS: usize = 4;
/// Steps, each a byte of the address against a part of the pattern, in about a millisecond.
const QUICK_STEPS: usize = 150_000;
/// One match that takes more could overrun the full budget by seconds.
const MAX_STEPS: usize = 300_000_000;
/// The clock is read about once for this many steps.
const STEPS_PER_CHECK: usize = 10_000;

pub struct Matcher {
    /// Gives positions among the tests.
    pub(super) prefilter: Prefilter,
    pub(super) tests: Vec<Test>,
    pub bytes: usize,
}

/// How to try what the prefilter has let through. A `position` is among the rules.
pub(super) enum Test {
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

impl Matcher {
    /// Fails as soon as it has grown past `bytes_left`.
    pub fn compile(rules: &[Rule], bytes_left: usize) -> Result<Self, PatternsError> {
        let compiler = Compiler::new();
        let mut bytes = size_of::<Self>();
        let mut copies = HashMap::<&str, usize>::new();
        let mut singles = Vec::new();
        let mut needs = Vec::new();
        for (position, Rule { kind, key, conditions, .. }) in rules.iter().enumerate() {
            let copy = copies.entry(key).or_default();
            *copy += usize::from(conditions.is_none());
            if *copy > COPIES {
                continue;
            }
            if *kind == Kind::Glob {
                let fixed = key.bytes().filter(|byte| !matches!(byte, b'*' | b'?'));
                singles.push(Test::Glob { position, bytes_needed: byte_mask(fixed) });
                needs.push(Needs::Glob(key));
                continue;
            }
            let syntax = expression::parse(key).map_err(PatternsError::Unusable)?;
            let expression = compiler.compile(&syntax).map_err(PatternsError::Unusable)?;
            bytes += expression.bytes();
            if bytes > bytes_left {
                return Err(PatternsError::TooLarge);
            }
            singles.push(Test::Expression { position, expression: Box::new(expression) });
            needs.push(Needs::of_expression(&syntax));
        }

        let windows = prefilter::choose_windows(&needs);
        let tests = gather_into_sets(singles.into_iter().zip(windows));
        let (tests, windows): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
        let prefilter = Prefilter::new(&windows).map_err(PatternsError::Unusable)?;
        bytes += prefilter.bytes();
        Ok(Self { prefilter, tests, bytes })
    }

    /// `rules` are those that it was compiled from.
    pub fn collect_matches(
        &self,
        rules: &[Rule],
        text: &str,
        meter: &mut Meter<'_>,
        found: &mut Vec<usize>,
    ) -> Result<(), Exhausted> {
        let bytes_present = byte_mask(text.bytes());
        meter.charge(text.len() * prefilter::STEPS_PER_BYTE)?;
        for candidate in self.prefilter.candidates(text) {
            meter.charge(1)?;
            match &self.tests[candidate] {
                Test::Glob { position, bytes_needed } if bytes_needed & !bytes_present == 0 => {
                    let is_match = meter.run_glob(&rules[*position].key, text)?;
                    found.extend(is_match.then_some(*position));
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
pub struct Meter<'a> {
    budget: &'a Budget,
    unchecked_steps: usize,
}

impl<'a> Meter<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, unchecked_steps: 0 }
    }

    pub fn run_glob(&mut self, glob: &str, text: &str) -> Result<bool, Exhausted> {
        self.charge(glob.len() * text.len())?;
        Ok(WildMatch::new(glob).matches(text))
    }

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
