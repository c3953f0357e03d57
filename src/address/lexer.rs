//! Cuts text into RFC 5322's tokens, in linear time. Any text will do: a quote or a comment that is
//! never closed hides nothing.

use super::encoded;
use super::spelling::is_atom_byte;

#[derive(Debug, PartialEq)]
pub enum Token {
    /// An atom or a domain literal, with backslashes resolved.
    Word(String),
    Quoted(String),
    At,
    Space,
    Comment,
    /// A bracket, comma, colon, or a quote that is never closed.
    Break(char),
}

impl Token {
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::Space | Self::Comment)
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Word(text) | Self::Quoted(text) => Some(text),
            _ => None,
        }
    }
}

/// Where the text comes from. Only a header is shown to a reader, and has encoded words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextKind {
    Envelope,
    Header,
}

pub fn tokens(text: &str, kind: TextKind) -> Vec<Token> {
    let mut lexer =
        Lexer { text, at: 0, kind, unclosed_comments: Vec::new(), quotes_can_close: true };
    let mut tokens = Vec::new();
    let mut after_at = false;
    while let Some(token) = lexer.next(after_at) {
        if !token.is_gap() {
            after_at = token == Token::At;
        }
        tokens.push(token);
    }
    tokens
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    kind: TextKind,
    /// What failed searches learnt, so that none is repeated.
    unclosed_comments: Vec<usize>,
    quotes_can_close: bool,
}

impl Lexer<'_> {
    fn next(&mut self, after_at: bool) -> Option<Token> {
        let rest = &self.text[self.at..];
        let first = rest.chars().next()?;
        let is_header = self.kind == TextKind::Header;
        let enclosed = match first {
            '"' => self.quoted(),
            '(' => self.comment(),
            '[' if after_at => literal(rest),
            '=' if is_header => encoded_word(rest),
            _ if is_header && starts_with_stray_mark(rest) => {
                Some((Token::Comment, first.len_utf8()))
            }
            _ => None,
        };
        let (token, len) = enclosed.unwrap_or_else(|| match first {
            '@' => (Token::At, 1),
            _ if is_space(first) => (Token::Space, first.len_utf8()),
            _ if first == '\\' || is_word_char(first) => word(rest, self.kind),
            _ => (Token::Break(first), 1),
        });
        self.at += len;
        Some(token)
    }

    fn quoted(&mut self) -> Option<(Token, usize)> {
        if !self.quotes_can_close {
            return None;
        }
        let mut content = String::new();
        let mut chars = self.text[self.at..].char_indices().skip(1);
        while let Some((at, c)) = chars.next() {
            match c {
                '"' => return Some((Token::Quoted(content), at + 1)),
                '\\' => content.extend(chars.next().map(|(_, escaped)| escaped)),
                '\r' | '\n' => {}
                _ => content.push(c),
            }
        }
        self.quotes_can_close = false;
        None
    }

    fn comment(&mut self) -> Option<(Token, usize)> {
        if self.unclosed_comments.binary_search(&self.at).is_ok() {
            return None;
        }
        let mut open = Vec::new();
        let mut bytes = self.text.bytes().enumerate().skip(self.at);
        while let Some((at, byte)) = bytes.next() {
            match byte {
                b'\\' => {
                    bytes.next();
                }
                b'(' => open.push(at),
                b')' if open.len() == 1 => return Some((Token::Comment, at + 1 - self.at)),
                b')' => {
                    open.pop();
                }
                _ => {}
            }
        }
        self.unclosed_comments = open;
        None
    }
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c.is_control()
}

fn is_word_char(c: char) -> bool {
    !is_space(c) && (!c.is_ascii() || is_atom_byte(c as u8))
}

/// True if the text starts with something that a reader may take for the edge of an address, or
/// overlook: a bad byte, a typographic mark, or the backslash of an escaped bracket.
fn starts_with_stray_mark(text: &str) -> bool {
    let is_mark =
        |c| matches!(c, '\u{fffd}' | '«' | '»' | '\u{2018}'..='\u{2027}' | '\u{2039}' | '\u{203a}');
    text.starts_with(is_mark) || text.starts_with("\\<") || text.starts_with("\\>")
}

fn word(text: &str, kind: TextKind) -> (Token, usize) {
    let mut content = String::new();
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            _ if kind == TextKind::Header && starts_with_stray_mark(&text[at..]) => {
                return (Token::Word(content), at);
            }
            '\\' => content.extend(chars.next().map(|(_, escaped)| escaped)),
            _ if is_word_char(c) => content.push(c),
            _ => return (Token::Word(content), at),
        }
    }
    (Token::Word(content), text.len())
}

/// A domain literal such as `[192.0.2.1]`.
fn literal(text: &str) -> Option<(Token, usize)> {
    let end = 1 + text[1..].find([']', '[', '@'])?;
    if text.as_bytes()[end] != b']' {
        return None;
    }
    Some((Token::Word(text[..=end].into()), end + 1))
}

/// An RFC 2047 word, which belongs to a display name whatever it encodes.
fn encoded_word(text: &str) -> Option<(Token, usize)> {
    let len = encoded::word_len(text)?;
    if text[..len].contains(['<', ' ']) {
        return None;
    }
    Some((Token::Break('='), len))
}
