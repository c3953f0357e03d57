//! Globs and regular expressions, which no filter can hold.

use std::collections::HashMap;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use regex::bytes::{RegexSet, RegexSetBuilder};
use wildmatch::WildMatch;

use super::{Kind, Rule};
use crate::address::Address;
use crate::budget::{Budget, Exhausted};
use crate::limits;
use crate::text::grouped;

/// Expressions compiled together. One huge set would outgrow its automaton's cache.
const SET_SIZE: usize = 500;

/// A list's patterns, in file order.
#[derive(Default)]
pub struct Patterns {
    rules: Vec<Rule>,
    matcher: Arc<Matcher>,
}

/// Knows patterns by their positions among the rules.
#[derive(Default)]
struct Matcher {
    /// Finds one literal piece of each glob, so that only a few globs are tried.
    pieces: Option<AhoCorasick>,
    globs_by_piece: Vec<Vec<(usize, WildMatch)>>,
    globs_without_piece: Vec<(usize, WildMatch)>,
    expressions: Vec<(Vec<usize>, RegexSet)>,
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
                return Err(format!(
                    "it has more than the limit of {} {what}",
                    grouped(limit as u64)
                ));
            }
        }
        Ok(())
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The positions of the rules that match, in file order.
    pub fn matching(&self, address: &Address, budget: &Budget) -> Result<Vec<usize>, Exhausted> {
        budget.check()?;
        let mut found = Vec::new();
        if !self.rules.is_empty() {
            for spelling in address.spellings() {
                self.matcher.collect_matches(&spelling, &mut found);
            }
            found.sort_unstable();
            found.dedup();
        }
        Ok(found)
    }
}

impl Matcher {
    fn compile(rules: &[Rule]) -> Result<Self, String> {
        let (globs, expressions): (Vec<_>, Vec<_>) =
            (0..rules.len()).partition(|&index| rules[index].kind == Kind::Glob);
        Patterns::check_counts(globs.len(), expressions.len())?;
        let mut matcher = Self::default();
        matcher.add_globs(rules, &globs)?;
        for set in expressions.chunks(SET_SIZE) {
            let keys = set.iter().map(|&index| rules[index].key.as_str());
            let share = limits::COMPILED_EXPRESSIONS_BYTES / expressions.len() * set.len();
            let compiled = compile_set(keys, share).map_err(|_| {
                let megabytes = limits::COMPILED_EXPRESSIONS_BYTES >> 20;
                format!("its regular expressions compile to more than the limit of {megabytes} MB")
            })?;
            matcher.expressions.push((set.to_vec(), compiled));
        }
        Ok(matcher)
    }

    fn add_globs(&mut self, rules: &[Rule], globs: &[usize]) -> Result<(), String> {
        let pieces_of = |index: usize| rules[index].key.split(['*', '?']).filter(|p| !p.is_empty());
        let mut uses = HashMap::<&str, usize>::new();
        for piece in globs.iter().flat_map(|&index| pieces_of(index)) {
            *uses.entry(piece).or_default() += 1;
        }
        let mut by_piece = HashMap::<&str, Vec<_>>::new();
        for &index in globs {
            let glob = (index, WildMatch::new(&rules[index].key));
            let rarest = pieces_of(index).min_by_key(|p| (uses[p], usize::MAX - p.len()));
            match rarest {
                Some(piece) => by_piece.entry(piece).or_default().push(glob),
                None => self.globs_without_piece.push(glob),
            }
        }
        let (pieces, globs): (Vec<_>, _) = by_piece.into_iter().unzip();
        self.globs_by_piece = globs;
        if !pieces.is_empty() {
            self.pieces = Some(AhoCorasick::new(pieces).map_err(|error| error.to_string())?);
        }
        Ok(())
    }

    fn collect_matches(&self, text: &str, found: &mut Vec<usize>) {
        let pieces = self.pieces.iter().flat_map(|p| p.find_overlapping_iter(text));
        let mut pieces: Vec<_> = pieces.map(|piece| piece.pattern().as_usize()).collect();
        pieces.sort_unstable();
        pieces.dedup();
        let globs = pieces.iter().flat_map(|&piece| &self.globs_by_piece[piece]);
        for (index, glob) in globs.chain(&self.globs_without_piece) {
            found.extend(glob.matches(text).then_some(index));
        }
        for (indexes, set) in &self.expressions {
            if set.is_match(text.as_bytes()) {
                found.extend(set.matches(text.as_bytes()).iter().map(|at| indexes[at]));
            }
        }
    }
}

/// Compiles keys of the form `/expression/`.
fn compile_set<'a>(
    keys: impl Iterator<Item = &'a str>,
    size_limit: usize,
) -> Result<RegexSet, regex::Error> {
    // As in Postfix, classes are ASCII, which also keeps them small, unless the text is not.
    let sources = keys.map(|key| {
        let source = key.get(1..key.len().saturating_sub(1)).unwrap_or(key);
        format!("{}{source}", if key.is_ascii() { "(?-u)" } else { "" })
    });
    RegexSetBuilder::new(sources).case_insensitive(true).size_limit(size_limit).build()
}

/// Says why `/expression/` cannot be used, if it cannot.
pub fn check_expression(key: &str) -> Result<(), String> {
    match compile_set([key].into_iter(), limits::COMPILED_EXPRESSION_BYTES) {
        Ok(_) => Ok(()),
        Err(error) => {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default();
            Err(cause.trim_start_matches("error: ").trim_end_matches('.').into())
        }
    }
}

/// True if one pattern matches any of the texts.
pub fn pattern_matches(kind: Kind, key: &str, mut texts: impl Iterator<Item = String>) -> bool {
    if kind == Kind::Glob {
        let glob = WildMatch::new(key);
        return texts.any(|text| glob.matches(&text));
    }
    let set = compile_set([key].into_iter(), limits::COMPILED_EXPRESSION_BYTES);
    set.is_ok_and(|set| texts.any(|text| set.is_match(text.as_bytes())))
}

/// True for a glob such as `order-*@shop.example`, which ranks before that domain's own entries.
pub fn has_literal_domain(glob: &str) -> bool {
    glob.rsplit_once('@').is_some_and(|(_, domain)| !domain.contains(['*', '?']))
}
