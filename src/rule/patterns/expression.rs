//! Regular expressions, run so that their time and memory are known beforehand.
//!
//! The `regex` crate would keep a cache of up to 2 MB for each expression on each thread. Its
//! engine is used directly instead: a match takes at most one step for each state and byte.

use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir};

use crate::limits;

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

    pub fn compile(&self, syntax: &Hir) -> Result<Expression, String> {
        let nfa = self.0.build_from_hir(syntax).map_err(|error| match error.size_limit() {
            Some(limit) => format!("it compiles to more than the size limit of {} MB", limit >> 20),
            None => error.to_string(),
        })?;
        let engine = PikeVM::new_from_nfa(nfa);
        let engine = engine.map_err(|error| error.to_string())?;
        Ok(Expression { engine, min_len: syntax.properties().minimum_len().unwrap_or(usize::MAX) })
    }
}

/// One expression, for the few addresses that the prefilter lets through.
pub struct Expression {
    engine: PikeVM,
    /// No shorter text matches.
    pub min_len: usize,
}

impl Expression {
    pub fn nfa(&self) -> &NFA {
        self.engine.get_nfa()
    }

    pub fn states(&self) -> usize {
        self.nfa().states().len()
    }

    pub fn bytes(&self) -> usize {
        self.nfa().memory_usage()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.engine.is_match(&mut self.engine.create_cache(), text)
    }
}
