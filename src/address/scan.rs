//! A lenient, linear-time scan for addresses in text that need not follow any grammar.

use super::{Address, TooManyAddresses, encoded, is_atom_byte};

/// Splits `local@domain` if it needs no scanning.
pub fn split_plain(text: &str) -> Option<(&str, &str)> {
    let at = text.bytes().position(|b| !is_atom_byte(b))?;
    let (local, domain) = (&text[..at], text[at..].strip_prefix('@')?);
    let plain = at > 0 && !domain.is_empty() && domain.bytes().all(is_domain_byte);
    (plain && text.is_ascii()).then_some((local, domain))
}

fn is_domain_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | 0x80..)
}

#[derive(Debug, PartialEq)]
enum Token {
    /// An atom or a domain literal, with backslashes resolved.
    Word(String),
    Quoted(String),
    At,
    Space,
    Comment,
    /// A bracket, comma, colon, or a quote that is never closed.
    Break(char),
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    is_header: bool,
    /// What failed searches learnt, so that none is repeated.
    unclosed_comments: Vec<usize>,
    quotes_can_close: bool,
}

impl Lexer<'_> {
    fn tokens(text: &str, is_header: bool) -> Vec<Token> {
        let mut lexer =
            Lexer { text, at: 0, is_header, unclosed_comments: Vec::new(), quotes_can_close: true };
        let (mut tokens, mut after_at) = (Vec::new(), false);
        while let Some(token) = lexer.next(after_at) {
            after_at = token == Token::At || (after_at && is_gap(&token));
            tokens.push(token);
        }
        tokens
    }

    fn next(&mut self, after_at: bool) -> Option<Token> {
        let rest = &self.text[self.at..];
        let first = rest.chars().next()?;
        let enclosed = match first {
            '"' => self.quoted(),
            '(' => self.comment(),
            '[' if after_at => literal(rest),
            '=' if self.is_header => encoded_word(rest),
            _ if self.is_header && is_debris(rest) => Some((Token::Comment, first.len_utf8())),
            _ => None,
        };
        let (token, len) = enclosed.unwrap_or_else(|| match first {
            '@' => (Token::At, 1),
            _ if is_space(first) => (Token::Space, first.len_utf8()),
            _ if first == '\\' || is_word_char(first) => word(rest, self.is_header),
            _ => (Token::Break(first), 1),
        });
        self.at += len;
        Some(token)
    }

    fn quoted(&mut self) -> Option<(Token, usize)> {
        let mut content = String::new();
        let mut chars = self.text[self.at..].char_indices().skip(1);
        while let Some((at, c)) = chars.next().filter(|_| self.quotes_can_close) {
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
                b'\\' => drop(bytes.next()),
                b'(' => open.push(at),
                b')' if open.len() == 1 => return Some((Token::Comment, at + 1 - self.at)),
                b')' => drop(open.pop()),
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
fn is_debris(text: &str) -> bool {
    let is_mark =
        |c| matches!(c, '\u{fffd}' | '«' | '»' | '\u{2018}'..='\u{2027}' | '\u{2039}' | '\u{203a}');
    text.starts_with(is_mark) || text.starts_with("\\<") || text.starts_with("\\>")
}

fn word(text: &str, is_header: bool) -> (Token, usize) {
    let mut content = String::new();
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            _ if is_header && is_debris(&text[at..]) => return (Token::Word(content), at),
            '\\' => content.extend(chars.next().map(|(_, escaped)| escaped)),
            _ if is_word_char(c) => content.push(c),
            _ => return (Token::Word(content), at),
        }
    }
    (Token::Word(content), text.len())
}

fn literal(text: &str) -> Option<(Token, usize)> {
    let end = 1 + text[1..].find([']', '[', '@'])?;
    (text.as_bytes()[end] == b']').then(|| (Token::Word(text[..=end].into()), end + 1))
}

/// An RFC 2047 word, which belongs to a display name whatever it encodes.
fn encoded_word(text: &str) -> Option<(Token, usize)> {
    let len = encoded::word_len(text)?;
    (!text[..len].contains(['<', ' '])).then_some((Token::Break('='), len))
}

fn is_gap(token: &Token) -> bool {
    matches!(token, Token::Space | Token::Comment)
}

fn text_of(token: &Token) -> Option<&str> {
    match token {
        Token::Word(text) | Token::Quoted(text) => Some(text),
        _ => None,
    }
}

/// The words on one side of an `@`, nearest first, that belong to its address.
struct Side<'a> {
    words: Vec<&'a str>,
    /// How many of them belong beyond doubt: "Mr. eve@" may or may not be `mr.eve@`.
    certain: usize,
    /// White space stands between the `@` and the first word.
    spaced: bool,
}

impl<'a> Side<'a> {
    fn read(tokens: impl Iterator<Item = &'a Token>, leftwards: bool) -> Self {
        let (mut words, mut doubt, mut spaced) = (Vec::<&str>::new(), None, false);
        let mut space = false;
        for token in tokens {
            space |= *token == Token::Space;
            if is_gap(token) {
                continue;
            }
            let Some(word) = text_of(token) else { break };
            if let Some(&last) = words.last() {
                let (left, right) = if leftwards { (word, last) } else { (last, word) };
                let dotted = left.ends_with('.') || right.starts_with('.');
                if space && !dotted {
                    break;
                }
                if !dotted || space {
                    doubt = doubt.or(Some(words.len()));
                }
            } else {
                spaced = space;
            }
            words.push(word);
            space = false;
        }
        let certain = doubt.unwrap_or(words.len());
        Self { words, certain, spaced }
    }

    fn around(tokens: &'a [Token], at: usize) -> (Self, Self) {
        let local = Self::read(tokens[..at].iter().rev(), true);
        (local, Self::read(tokens[at + 1..].iter(), false))
    }

    fn local(&self, words: usize) -> String {
        self.words[..words].iter().rev().copied().collect()
    }

    /// The domain, without punctuation that clings to its end.
    fn domain(&self, words: usize) -> String {
        let mut domain = self.words[..words].concat();
        if !domain.starts_with('[') {
            let end = domain.bytes().rposition(is_domain_byte);
            domain.truncate(end.map_or(0, |last| last + 1));
        }
        domain
    }
}

/// The one address of an envelope: the last, since routes and names come before it.
pub fn envelope(text: &str) -> Address {
    let tokens = Lexer::tokens(text, false);
    let Some(at) = tokens.iter().rposition(|token| *token == Token::At) else {
        let end = tokens.iter().rposition(|token| text_of(token).is_some());
        let side = Side::read(tokens[..end.map_or(0, |last| last + 1)].iter().rev(), true);
        let name = side.local(side.words.len());
        return match (name.split_once('!'), split_plain(&name)) {
            (_, Some((local, domain))) | (Some((domain, local)), _) => Address::new(local, domain),
            _ => Address::new(&name, ""),
        };
    };
    let (local, domain) = Side::around(&tokens, at);
    let mut name = local.local(local.words.len());
    // In a@b@c the local part is a@b.
    if let Some(earlier) = at.checked_sub(2).filter(|&i| tokens[i] == Token::At) {
        let outer = Side::read(tokens[..earlier].iter().rev(), true);
        name = format!("{}@{name}", outer.local(outer.words.len()));
    }
    Address::new(&name, &domain.domain(domain.words.len()))
}

/// Every address outside closed quotes and comments.
pub fn header(text: &str, limit: usize) -> Result<Vec<Address>, TooManyAddresses> {
    let tokens = Lexer::tokens(text, true);
    let (mut addresses, mut at_signs, mut in_brackets) = (Vec::new(), 0, false);
    let breaks = tokens.iter().enumerate().filter_map(|(at, token)| match token {
        Token::Break(c) if *c != '=' => Some((at, *c)),
        _ => None,
    });
    let mut breaks = breaks.peekable();
    let last_bracket = tokens.iter().rposition(|token| *token == Token::Break('<'));
    for (at, token) in tokens.iter().enumerate() {
        breaks.next_if(|&(position, _)| position == at);
        match token {
            Token::Break('<') => in_brackets = true,
            Token::Break('>') => in_brackets = false,
            Token::At if at_signs == limit => return Err(TooManyAddresses),
            Token::At => {
                at_signs += 1;
                let place = Place {
                    next_break: breaks.peek().map(|&(_, c)| c),
                    is_before_brackets: !in_brackets && last_bracket > Some(at),
                };
                for address in readings(&tokens, at, &place) {
                    if !addresses.contains(&address) {
                        addresses.push(address);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(addresses)
}

/// What surrounds an `@`.
struct Place {
    next_break: Option<char>,
    /// It stands outside angle brackets, and some follow: where a display name does.
    is_before_brackets: bool,
}

/// What a reader could take the `@` at `at` to mean.
fn readings(tokens: &[Token], at: usize, place: &Place) -> Vec<Address> {
    let (local, domain) = Side::around(tokens, at);
    let host = domain.domain(domain.words.len());
    let is_route = local.words.is_empty() && matches!(place.next_break, Some(',' | ':'));
    // "Deals @ Shop <amy@ok.example>" has one address.
    let is_loose = local.words.is_empty() || local.spaced || domain.spaced;
    let is_before_name_end = matches!(place.next_break, Some('<' | '['));
    let is_name =
        place.is_before_brackets && (!host.contains('.') || (is_loose && is_before_name_end));
    if host.is_empty() || is_route || is_name {
        return Vec::new();
    }
    let mut name = local.local(local.words.len());
    if name.starts_with('\'') && domain.words.last().is_some_and(|word| word.ends_with('\'')) {
        name.remove(0);
    }
    let mut readings = vec![Address::new(&name, &host)];
    let narrow_host = domain.domain(domain.certain);
    let narrow_host = narrow_host
        .split(|c: char| c.is_ascii() && !is_domain_byte(c as u8))
        .next()
        .unwrap_or_default();
    if narrow_host.trim_end_matches('.').contains('.')
        && (local.certain < local.words.len() || narrow_host != host)
    {
        readings.push(Address::new(&local.local(local.certain), narrow_host));
    }
    readings
}
