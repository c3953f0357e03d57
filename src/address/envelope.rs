//! Splits an envelope address into its local part and its domain, as leniently as MTAs do.

use super::lexer::{self, TextKind, Token};
use super::side::Side;
use super::spelling::{is_atom_byte, is_domain_byte};

/// The text inside one pair of angle brackets, if it has them.
pub fn without_brackets(raw: &str) -> &str {
    let inner = raw.strip_prefix('<').and_then(|r| r.strip_suffix('>'));
    inner.unwrap_or(raw)
}

/// Splits `local@domain` if it needs no scanning.
pub fn split_plain(text: &str) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| !is_atom_byte(byte))?;
    let local = &text[..at];
    let domain = text[at..].strip_prefix('@')?;
    let is_plain = !local.is_empty()
        && !domain.is_empty()
        && domain.bytes().all(is_domain_byte)
        && text.is_ascii();
    if is_plain { Some((local, domain)) } else { None }
}

/// Splits the last address, since routes and names come before it. Either part may be empty.
pub fn split_leniently(text: &str) -> (String, String) {
    let tokens = lexer::tokens(text, TextKind::Envelope);
    let Some(at) = tokens.iter().rposition(|token| *token == Token::At) else {
        return split_last_word(&tokens);
    };
    let mut local = Side::before(&tokens, at).local();
    // In a@b@c the local part is a@b.
    if at >= 2 && tokens[at - 2] == Token::At {
        local = format!("{}@{local}", Side::before(&tokens, at - 2).local());
    }
    (local, Side::after(&tokens, at).domain())
}

/// Without an `@` of its own, the text is an address in quotes, UUCP's `domain!local`, or a bare
/// local part.
fn split_last_word(tokens: &[Token]) -> (String, String) {
    let last_word = tokens.iter().rposition(|token| token.text().is_some());
    let word = Side::before(tokens, last_word.map_or(0, |last| last + 1)).local();
    if let Some((local, domain)) = split_plain(&word) {
        (local.into(), domain.into())
    } else if let Some((domain, local)) = word.split_once('!') {
        (local.into(), domain.into())
    } else {
        (word, String::new())
    }
}
