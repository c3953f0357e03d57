//! Takes some entries out of a line that holds several, and leaves the rest as it was typed.
//!
//! It tries the few stretches of text that the entry could fill, and takes the first whose removal
//! the parser confirms.

use std::ops::Range;

use super::line_entries::{Key, LineEntries};
use crate::parse::Parser;
use crate::rule::ScopedKey;

/// A name in quotes may hold this many commas.
const COMMAS_IN_A_NAME: usize = 3;

/// The lines that hold the remaining entries, or `None` if there is no such cut. There are several
/// where keys keep different recipients.
pub fn without(
    parser: &mut Parser<'_>,
    text: &[u8],
    entries: &LineEntries,
    is_removed: impl Fn(ScopedKey<'_>) -> bool,
) -> Option<Vec<Vec<u8>>> {
    // For each key, whether it goes in each of its scopes.
    let losses: Vec<Vec<bool>> = entries
        .keys
        .iter()
        .map(|key| key.within(&entries.scopes).map(&is_removed).collect())
        .collect();
    let mut lines = Vec::new();
    for (index, loss) in losses.iter().enumerate() {
        if !loss.contains(&false) || losses[..index].contains(loss) {
            continue;
        }
        let mut line = ShrinkingLine { parser, text: text.to_vec(), entries: entries.clone() };
        for (key, _) in entries.keys.iter().zip(&losses).filter(|(_, own)| *own != loss) {
            line.cut(key, |entries| &mut entries.keys)?;
        }
        for (scope, _) in entries.scopes.iter().zip(loss).filter(|(_, is_lost)| **is_lost) {
            line.cut(scope, |entries| &mut entries.scopes)?;
        }
        lines.push(line.text);
    }
    Some(lines)
}

struct ShrinkingLine<'a, 'p> {
    parser: &'a mut Parser<'p>,
    text: Vec<u8>,
    entries: LineEntries,
}

impl ShrinkingLine<'_, '_> {
    /// Removes the first mention of `key` among the line's keys or its scopes.
    fn cut(&mut self, key: &Key, among: fn(&mut LineEntries) -> &mut Vec<Key>) -> Option<()> {
        let keys = among(&mut self.entries);
        keys.remove(keys.iter().position(|own| own == key)?);
        for word in words(&self.text) {
            let parsed = self.parser.parse_value(&self.text[word.clone()]);
            if !parsed.entries().any(|(_, text)| text == key.text) {
                continue;
            }
            for stretch in stretches(&self.text, word) {
                let shorter = [&self.text[..stretch.start], &self.text[stretch.end..]].concat();
                if LineEntries::read(self.parser, &shorter).as_ref() == Some(&self.entries) {
                    self.text = shorter;
                    return Some(());
                }
            }
        }
        None
    }
}

fn is_comma(byte: u8) -> bool {
    matches!(byte, b',' | b';')
}

fn is_separator(byte: u8) -> bool {
    is_comma(byte) || byte.is_ascii_whitespace()
}

/// Where a key or a recipient could stand.
fn words(text: &[u8]) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    let mut start = 0;
    for word in text.split(|&byte| is_separator(byte) || matches!(byte, b'<' | b'>')) {
        let is_first_recipient = word.get(..3).is_some_and(|it| it.eq_ignore_ascii_case(b"to="));
        let name_len = if is_first_recipient { 3 } else { 0 };
        if word.len() > name_len {
            words.push(start + name_len..start + word.len());
        }
        start += word.len() + 1;
    }
    words
}

/// The word with any name, brackets and note, and the separator on one side. The best comes first.
fn stretches(text: &[u8], word: Range<usize>) -> Vec<Range<usize>> {
    let has_brackets = text[..word.start].ends_with(b"<");
    let mut starts = if has_brackets { name_starts(&text[..word.start]) } else { Vec::new() };
    starts.push(word.start - usize::from(has_brackets));
    let end = after_note(text, word.end + usize::from(text[word.end..].starts_with(b">")));
    let following = text[end..].iter().take_while(|&&byte| is_separator(byte)).count();
    let is_followed = text[end..end + following].iter().any(|&byte| is_comma(byte));

    let mut stretches = Vec::new();
    for start in starts {
        let preceding = text[..start].iter().rev().take_while(|&&byte| is_separator(byte)).count();
        let mut both = [start - preceding..end, start..end + following];
        if is_followed {
            both.reverse();
        }
        stretches.extend(both);
    }
    stretches
}

/// Where a name that ends with this text could start, the nearest first.
fn name_starts(before: &[u8]) -> Vec<usize> {
    let after_commas = (1..=before.len()).rev().filter(|&at| is_comma(before[at - 1]));
    let starts = after_commas.chain([0]).take(COMMAS_IN_A_NAME + 1);
    starts.map(|at| before.len() - before[at..].trim_ascii_start().len()).collect()
}

/// Steps over a note in parentheses, as in `bob@spam.example (Bob)`.
fn after_note(text: &[u8], at: usize) -> usize {
    let has_note = text[at..].trim_ascii_start().starts_with(b"(");
    match text[at..].iter().position(|&byte| byte == b')') {
        Some(close) if has_note => at + close + 1,
        _ => at,
    }
}
