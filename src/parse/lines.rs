//! Cuts text into logical lines: a line with its continuations.
//!
//! Text cut between two logical lines reads the same in pieces as whole, given each piece's
//! [`Context`]. Incremental reloads rest on that.

use bytemuck::{Pod, Zeroable};

use super::cells::{self, Cell, Skip};
use super::continuation::Continuation;
use super::decode::readable;
use super::options::Dialect;
use super::quotes::is_blank_or_comment;
use crate::limits::LINE_BYTES;

/// What one line passes on to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Context {
    /// How many `if` blocks are open.
    depth: u16,
    /// 1 in the middle of a line that is past the limit.
    overlong: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    TooLong,
    /// An `if` or `endif`.
    Directive,
    /// Inside an `if` block.
    Conditional,
    /// A CSV row or JSON element that gave no value.
    Skipped(Skip),
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub start: usize,
    /// Without the last line end. Continuations keep theirs, and any comments between.
    pub text: &'a [u8],
    pub continued: bool,
    pub flaw: Option<Flaw>,
}

pub struct Lines<'a> {
    text: &'a [u8],
    at: usize,
    dialect: Dialect,
    context: Context,
}

impl<'a> Lines<'a> {
    /// No line is decided by bytes further than this from its start.
    pub const LOOKAHEAD: usize = LINE_BYTES + 1;

    pub fn new(text: &'a [u8], dialect: Dialect, context: Context) -> Self {
        Self { text, at: 0, dialect, context }
    }

    /// True if no part of `text` can continue a line before it.
    pub fn surely_starts_anew(text: &[u8], dialect: Dialect) -> bool {
        if !dialect.spans_lines() {
            return true;
        }
        let mut lines = text[..text.len().min(LINE_BYTES)].split(|&byte| byte == b'\n');
        let content = lines.find(|line| !is_blank_or_comment(line));
        content.is_some_and(|line| !may_lead_to_continuation(line[0]))
    }

    /// Where the next line starts.
    pub fn position(&self) -> usize {
        self.at
    }

    pub fn context(&self) -> Context {
        self.context
    }

    /// Where the physical line at `start` ends, if it does so by `limit`.
    #[inline]
    fn end_of(&self, start: usize, limit: usize) -> Option<usize> {
        let span = &self.text[start..self.text.len().min(limit + 1)];
        let end = match self.dialect {
            Dialect::Cells => memchr::memchr2(b'\n', cells::SEPARATOR, span),
            _ => memchr::memchr(b'\n', span),
        };
        let at_text_end = || (self.text.len() <= limit).then_some(self.text.len());
        end.map(|end| start + end).or_else(at_text_end)
    }

    /// Where the last line that continues `start..end` ends.
    fn end_of_continuations(&self, start: usize, mut end: usize) -> usize {
        let head = &self.text[start..end];
        let limit = start + LINE_BYTES;
        let mut next = end + 1;
        // Worked out at the first indented line, since few lines have one.
        let mut continuation = None;
        while next <= limit && self.text.get(next).is_some_and(|&b| may_lead_to_continuation(b)) {
            let Some(line_end) = self.end_of(next, limit) else { break };
            let line = &self.text[next..line_end];
            next = line_end + 1;
            if is_blank_or_comment(line) {
                continue;
            }
            if indent(line) <= indent(head) || directive(line).is_some() {
                break;
            }
            let allowed =
                continuation.unwrap_or_else(|| Continuation::after(&readable(head), self.dialect));
            continuation = allowed.take(&readable(line));
            if continuation.is_none() {
                break;
            }
            end = line_end;
        }
        end
    }

    fn overlong_piece(&mut self, end: Option<usize>) -> Line<'a> {
        let start = self.at;
        let is_first = self.context.overlong == 0;
        self.context.overlong = end.is_none().into();
        self.at = end.map_or(start + Self::LOOKAHEAD, |end| end + 1).min(self.text.len());
        Line {
            start,
            text: if is_first { &self.text[start..self.at] } else { b"" },
            continued: false,
            flaw: is_first.then_some(Flaw::TooLong),
        }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        let start = self.at;
        if start >= self.text.len() {
            return None;
        }
        let head_end = match self.end_of(start, start + LINE_BYTES) {
            Some(end) if self.context.overlong == 0 => end,
            end => return Some(self.overlong_piece(end)),
        };
        let mut text = &self.text[start..head_end];
        let mut end = head_end;
        let mut flaw = None;
        if self.dialect == Dialect::Cells {
            if let Cell::Skipped(skip, shown) = Cell::from_stored(text) {
                text = shown;
                flaw = Some(Flaw::Skipped(skip));
            }
        } else if self.dialect.spans_lines() {
            if let Some(change) = directive(text) {
                self.context.depth = self.context.depth.saturating_add_signed(change);
                flaw = Some(Flaw::Directive);
            } else if !is_blank_or_comment(text) {
                flaw = (self.context.depth > 0).then_some(Flaw::Conditional);
                if self.text.get(end + 1).is_some_and(|&b| may_lead_to_continuation(b)) {
                    end = self.end_of_continuations(start, end);
                    text = &self.text[start..end];
                }
            }
        }
        self.at = (end + 1).min(self.text.len());
        Some(Line { start, text, continued: end != head_end, flaw })
    }
}

/// The column where the line's text starts, with a tab stop every eight.
fn indent(line: &[u8]) -> usize {
    let mut column = 0;
    for byte in line {
        match byte {
            b' ' => column += 1,
            b'\t' => column += 8 - column % 8,
            _ => break,
        }
    }
    column
}

#[inline]
fn may_lead_to_continuation(first: u8) -> bool {
    matches!(first, b' ' | b'\t' | b'\r' | b'\n' | b'#')
}

/// 1 for the `if` of Postfix or SpamAssassin, and -1 for its `endif`.
#[inline]
fn directive(line: &[u8]) -> Option<i16> {
    let line = line.trim_ascii_start();
    let (opening, rest) = line.split_first_chunk::<2>()?;
    match &opening.map(|byte| byte | 0x20) {
        b"if" => {
            let condition = rest.trim_ascii_start();
            let is_spaced = condition.len() < rest.len();
            let is_mark = |&b: &u8| b"/!".contains(&b) || (is_spaced && b"|~%;,@(:=^".contains(&b));
            let is_test = ["plugin", "can(", "has(", "version", "perl_"]
                .iter()
                .any(|test| condition.starts_with(test.as_bytes()));
            (condition.first().is_some_and(is_mark)
                || (is_test && (is_spaced || rest.starts_with(b"plugin "))))
            .then_some(1)
        }
        b"en" => {
            let word = line.split(u8::is_ascii_whitespace).next()?;
            word.eq_ignore_ascii_case(b"endif").then_some(-1)
        }
        _ => None,
    }
}
