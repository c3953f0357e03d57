//! Finds, in one pass over an address, the few patterns that could match it.
//!
//! Each pattern is known by a short window of the fixed text that it needs, chosen to be rare.
//! Windows keep the automaton small however long the patterns are.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex_syntax::hir::{Hir, HirKind};
use xxhash_rust::xxh3::xxh3_64;

use super::expression::ranges;

const WINDOW: usize = 8;
/// So many windows can end at one byte.
pub const STEPS_PER_BYTE: usize = WINDOW;

/// An address that matches a pattern holds one of these. Empty if it need hold none.
pub type Windows<'a> = Vec<&'a [u8]>;

/// Texts of which an address must hold one.
type AnyOf = Vec<Vec<u8>>;

/// What an address must hold to match a pattern. Any one part would do as a filter.
pub enum Needs<'a> {
    /// Each text between its wildcards.
    Glob(&'a str),
    Expression(Vec<AnyOf>),
}

impl<'a> Needs<'a> {
    pub fn of_expression(syntax: &Hir) -> Self {
        Self::Expression(needs_of(syntax))
    }

    fn parts(&self) -> Vec<Vec<&[u8]>> {
        match self {
            Self::Glob(glob) => {
                let texts = glob.split(['*', '?']).filter(|text| !text.is_empty());
                texts.map(|text| vec![text.as_bytes()]).collect()
            }
            Self::Expression(parts) => {
                parts.iter().map(|texts| texts.iter().map(Vec::as_slice).collect()).collect()
            }
        }
    }
}

fn needs_of(syntax: &Hir) -> Vec<AnyOf> {
    match syntax.kind() {
        HirKind::Capture(group) => needs_of(&group.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => needs_of(&repetition.sub),
        HirKind::Concat(pieces) => needs_of_sequence(pieces),
        HirKind::Literal(_) => needs_of_sequence(std::slice::from_ref(syntax)),
        HirKind::Alternation(branches) => {
            let shortest = |texts: &AnyOf| texts.iter().map(Vec::len).min();
            let best = |branch| needs_of(branch).into_iter().max_by_key(shortest);
            let of_each: Option<Vec<_>> = branches.iter().map(best).collect();
            of_each.map(|of_each| of_each.concat()).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn needs_of_sequence(pieces: &[Hir]) -> Vec<AnyOf> {
    let mut needs = Vec::new();
    let mut runs = vec![Vec::new()];
    for piece in pieces {
        match (fixed_text(piece), runs.last_mut()) {
            (Some(text), Some(run)) => run.extend(text),
            _ => {
                needs.extend(needs_of(piece));
                runs.push(Vec::new());
            }
        }
    }
    needs.extend(runs.into_iter().filter(|run| !run.is_empty()).map(|run| vec![run]));
    needs
}

/// The only text that the piece can match in an address, which has no ASCII capitals.
fn fixed_text(piece: &Hir) -> Option<Vec<u8>> {
    let members: Vec<u32> = match piece.kind() {
        HirKind::Literal(literal) => return Some(literal.0.to_vec()),
        HirKind::Class(class) => {
            ranges(class).into_iter().flat_map(|(first, last)| first..=last).take(3).collect()
        }
        _ => return None,
    };
    let [capital, small] = members[..] else { return None };
    let small = u8::try_from(small).ok().filter(u8::is_ascii_lowercase)?;
    (capital == u32::from(small.to_ascii_uppercase())).then(|| vec![small])
}

/// Roughly how often each window occurs among a list's patterns.
struct Frequencies(Vec<u16>);

impl Frequencies {
    fn of(patterns: &[Needs<'_>]) -> Self {
        let mut frequencies = Self(vec![0; (patterns.len() * 64).next_power_of_two().min(1 << 22)]);
        for needs in patterns {
            for window in needs.parts().into_iter().flatten().flat_map(windows) {
                let slot = frequencies.slot(window);
                frequencies.0[slot] = frequencies.0[slot].saturating_add(1);
            }
        }
        frequencies
    }

    fn slot(&self, window: &[u8]) -> usize {
        xxh3_64(window) as usize % self.0.len()
    }

    /// Grows with the patterns that share the window, and with the addresses that hold it.
    fn cost(&self, window: &[u8]) -> u64 {
        u64::from(self.0[self.slot(window)]) << (2 * (WINDOW - window.len()))
    }

    /// The rarest window of each text, in the part for which those are rarest.
    fn choose<'a>(&self, parts: Vec<Vec<&'a [u8]>>) -> Option<Vec<&'a [u8]>> {
        let rarest = |text| windows(text).min_by_key(|window| self.cost(window));
        let parts = parts.into_iter().map(|texts| texts.into_iter().filter_map(rarest).collect());
        parts.min_by_key(|chosen: &Vec<_>| {
            chosen.iter().map(|window| self.cost(window)).sum::<u64>()
        })
    }
}

/// The windows by which each pattern is best known.
pub fn choose_windows<'a>(patterns: &'a [Needs<'_>]) -> Vec<Windows<'a>> {
    let frequencies = Frequencies::of(patterns);
    let choose = |needs: &'a Needs<'_>| {
        let mut chosen = frequencies.choose(needs.parts()).unwrap_or_default();
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    };
    patterns.iter().map(choose).collect()
}

fn windows(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.windows(WINDOW.min(text.len()))
}

#[derive(Default)]
pub struct Prefilter {
    windows: Option<AhoCorasick>,
    /// For each window, the positions of the patterns that are known by it.
    patterns: Vec<Vec<u32>>,
    /// Those with no fixed text at all.
    always: Vec<u32>,
}

impl Prefilter {
    pub fn new(patterns: &[Windows<'_>]) -> Result<Self, String> {
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let mut by_window = HashMap::<&[u8], Vec<u32>>::new();
        let mut always = Vec::new();
        for (position, windows) in (0..).zip(patterns) {
            if windows.is_empty() {
                always.push(position);
            }
            for window in windows {
                by_window.entry(window).or_default().push(position);
            }
        }
        let (windows, patterns): (Vec<_>, _) = by_window.into_iter().unzip();
        let kind = Some(AhoCorasickKind::ContiguousNFA);
        let windows = AhoCorasick::builder().kind(kind).dense_depth(2).build(windows);
        Ok(Self { windows: Some(windows.map_err(|error| error.to_string())?), patterns, always })
    }

    pub fn bytes(&self) -> usize {
        let positions =
            self.patterns.iter().map(|patterns| size_of_val(patterns) + 4 * patterns.len());
        self.windows.as_ref().map_or(0, AhoCorasick::memory_usage) + positions.sum::<usize>()
    }

    /// The positions of the patterns that may match. An expression with alternatives may come
    /// once for each.
    pub fn candidates(&self, text: &str) -> impl Iterator<Item = usize> {
        let found = self.windows.iter().flat_map(|windows| windows.find_overlapping_iter(text));
        let mut found: Vec<_> = found.map(|window| window.pattern()).collect();
        found.sort_unstable();
        found.dedup();
        let known = found.into_iter().flat_map(|window| &self.patterns[window]);
        known.chain(&self.always).map(|&position| position as usize)
    }
}
