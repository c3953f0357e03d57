//! The words on one side of an `@` that belong to its address.

use super::lexer::Token;
use super::spelling::is_domain_byte;

#[derive(Clone, Copy)]
enum Direction {
    Leftwards,
    Rightwards,
}

pub struct Side<'a> {
    /// Nearest to the `@` first.
    pub words: Vec<&'a str>,
    /// How many of them belong beyond doubt: "Mr. eve@" may or may not be `mr.eve@`.
    pub certain: usize,
    /// White space stands between the `@` and the first word.
    pub is_spaced: bool,
}

impl<'a> Side<'a> {
    /// The words that end just before the token at `at`.
    pub fn before(tokens: &'a [Token], at: usize) -> Self {
        Self::read(tokens[..at].iter().rev(), Direction::Leftwards)
    }

    /// The words that start just after the token at `at`.
    pub fn after(tokens: &'a [Token], at: usize) -> Self {
        Self::read(tokens[at + 1..].iter(), Direction::Rightwards)
    }

    /// White space ends the address, unless a dot beside it joins the words.
    fn read(tokens: impl Iterator<Item = &'a Token>, direction: Direction) -> Self {
        let mut words = Vec::<&str>::new();
        let mut first_doubtful = None;
        let mut is_spaced = false;
        let mut after_space = false;
        for token in tokens {
            if token.is_gap() {
                after_space |= *token == Token::Space;
                continue;
            }
            let Some(word) = token.text() else { break };
            if let Some(&last) = words.last() {
                let (left, right) = match direction {
                    Direction::Leftwards => (word, last),
                    Direction::Rightwards => (last, word),
                };
                let is_dotted = left.ends_with('.') || right.starts_with('.');
                if after_space && !is_dotted {
                    break;
                }
                if first_doubtful.is_none() && (after_space || !is_dotted) {
                    first_doubtful = Some(words.len());
                }
            } else {
                is_spaced = after_space;
            }
            words.push(word);
            after_space = false;
        }
        let certain = first_doubtful.unwrap_or(words.len());
        Self { words, certain, is_spaced }
    }

    pub fn local(&self) -> String {
        local_of(&self.words)
    }

    pub fn certain_local(&self) -> String {
        local_of(&self.words[..self.certain])
    }

    pub fn domain(&self) -> String {
        domain_of(&self.words)
    }

    pub fn certain_domain(&self) -> String {
        domain_of(&self.words[..self.certain])
    }
}

fn local_of(words: &[&str]) -> String {
    words.iter().rev().copied().collect()
}

/// Leaves out punctuation that clings to the end.
fn domain_of(words: &[&str]) -> String {
    let mut domain = words.concat();
    if !domain.starts_with('[') {
        let last = domain.bytes().rposition(is_domain_byte);
        domain.truncate(last.map_or(0, |last| last + 1));
    }
    domain
}
