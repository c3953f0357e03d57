//! Regular expressions, run so that their time and memory are known beforehand.
//!
//! The `regex` crate would keep a cache of up to 2 MB for each expression on each thread. Its
//! engines are used directly instead: a match takes at most one step for each state and byte.

use parking_lot::Mutex;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::{Input, MatchKind, PatternSet};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir};

use crate::limits;

/// A set of this size matches an ordinary address quickly even with nothing in its cache.
const SET_STATES: usize = 2000;
const MAX_CACHE_BYTES: usize = 2 << 20;
/// A longer address would only push out of a cache what ordinary mail needs.
const MAX_CACHED_TEXT: usize = 128;

/// Reads a key of the form `/expression/`.
pub fn parse(key: &str) -> Result<Hir, String> {
    let source = key.get(1..key.len().saturating_sub(1)).unwrap_or(key);
    // As in Postfix, classes are ASCII, which also keeps them small, unless the text is not.
    let mut parser =
        ParserBuilder::new().case_insensitive(true).unicode(!key.is_ascii()).utf8(false).build();
    parser.parse(source).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })
}

/// The first and last code of each range in the class.
pub fn ranges(class: &Class) -> Vec<(u32, u32)> {
    match class {
        Class::Unicode(class) => class.iter().map(|r| (r.start().into(), r.end().into())).collect(),
        Class::Bytes(class) => class.iter().map(|r| (r.start().into(), r.end().into())).collect(),
    }
}

pub struct Compiler(thompson::Compiler);

impl Compiler {
    pub fn new() -> Self {
        let config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(limits::COMPILED_EXPRESSION_BYTES));
        let mut compiler = thompson::Compiler::new();
        compiler.configure(config);
        Self(compiler)
    }

    fn build(&self, syntaxes: &[&Hir]) -> Result<NFA, String> {
        self.0.build_many_from_hir(syntaxes).map_err(|error| match error.size_limit() {
            Some(limit) => format!("it compiles to more than the size limit of {} MB", limit >> 20),
            None => error.to_string(),
        })
    }

    pub fn compile(&self, syntax: &Hir) -> Result<Expression, String> {
        let engine = PikeVM::new_from_nfa(self.build(&[syntax])?);
        let engine = engine.map_err(|error| error.to_string())?;
        Ok(Expression { engine, min_len: syntax.properties().minimum_len().unwrap_or(usize::MAX) })
    }

    /// Compiles expressions, each with its position, again as sets.
    pub fn compile_sets<'k>(
        &self,
        mut expressions: Vec<(usize, Box<Expression>)>,
        key_at: impl Fn(usize) -> &'k str,
        cache_bytes_per_state: usize,
    ) -> Result<Vec<ExpressionSet>, String> {
        // Those that need a long address go together, so that most mail skips their sets.
        expressions.sort_by_key(|(_, expression)| expression.min_len);
        let mut sets = Vec::new();
        let mut rest = &expressions[..];
        while let Some((_, shortest)) = rest.first() {
            let mut states = 0;
            let fitting = rest.iter().take_while(|(_, expression)| {
                states += expression.states();
                states <= SET_STATES
            });
            let members;
            (members, rest) = rest.split_at(fitting.count().max(1));

            let positions: Vec<_> = members.iter().map(|&(position, _)| position).collect();
            let syntaxes = positions.iter().map(|&position| parse(key_at(position)));
            let syntaxes = syntaxes.collect::<Result<Vec<_>, _>>()?;
            let nfa = self.build(&syntaxes.iter().collect::<Vec<_>>())?;
            let cache_bytes = (cache_bytes_per_state * nfa.states().len()).min(MAX_CACHE_BYTES);
            sets.push(ExpressionSet::new(nfa, positions, shortest.min_len, cache_bytes)?);
        }
        Ok(sets)
    }
}

/// One expression, for the few addresses that the prefilter lets through.
pub struct Expression {
    engine: PikeVM,
    /// No shorter text matches.
    pub min_len: usize,
}

impl Expression {
    pub fn states(&self) -> usize {
        self.engine.get_nfa().states().len()
    }

    pub fn bytes(&self) -> usize {
        self.engine.get_nfa().memory_usage()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.engine.is_match(&mut self.engine.create_cache(), text)
    }
}

/// Expressions that are tried together.
pub struct ExpressionSet {
    /// No shorter text matches.
    pub min_len: usize,
    positions: Vec<usize>,
    /// Builds itself as addresses come. `None` if the cache is too small to be of use.
    fast: Option<(DFA, Mutex<Cache>)>,
    steady: PikeVM,
}

impl ExpressionSet {
    fn new(
        nfa: NFA,
        positions: Vec<usize>,
        min_len: usize,
        cache_bytes: usize,
    ) -> Result<Self, String> {
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(cache_bytes)
            .unicode_word_boundary(true);
        let fast = DFA::builder().configure(config).build_from_nfa(nfa.clone()).ok().map(|dfa| {
            let cache = Mutex::new(dfa.create_cache());
            (dfa, cache)
        });
        let config = PikeVM::config().match_kind(MatchKind::All);
        let steady = PikeVM::builder().configure(config).build_from_nfa(nfa);
        Ok(Self { min_len, positions, fast, steady: steady.map_err(|error| error.to_string())? })
    }

    pub fn states(&self) -> usize {
        self.steady.get_nfa().states().len()
    }

    pub fn collect_matches(&self, text: &str, found: &mut Vec<usize>) {
        let input = Input::new(text);
        let mut matched = PatternSet::new(self.positions.len());
        if !self.try_fast(&input, &mut matched) {
            let cache = &mut self.steady.create_cache();
            self.steady.which_overlapping_matches(cache, &input, &mut matched);
        }
        found.extend(matched.iter().map(|member| self.positions[member]));
    }

    /// Returns false if another thread has the cache, or the text has a word boundary beside a
    /// character that is not ASCII.
    fn try_fast(&self, input: &Input<'_>, matched: &mut PatternSet) -> bool {
        let Some((dfa, cache)) = &self.fast else { return false };
        let cache = cache.try_lock().filter(|_| input.haystack().len() <= MAX_CACHED_TEXT);
        cache.is_some_and(|mut cache| {
            dfa.try_which_overlapping_matches(&mut cache, input, matched).is_ok()
        })
    }
}
