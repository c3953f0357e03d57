//! A lenient, linear-time scan for addresses in a header that need not follow any grammar.
//!
//! It fails only if there are more `@` signs than the caller allows.

use super::canonical::Address;
use super::lexer::{self, TextKind, Token};
use super::side::Side;
use super::spelling::is_domain_byte;

/// The header holds more addresses than the caller allows.
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyAddresses;

/// Every address outside closed quotes and comments.
pub fn header(text: &str, limit: usize) -> Result<Vec<Address>, TooManyAddresses> {
    let tokens = lexer::tokens(text, TextKind::Header);
    let mut addresses = Vec::new();
    let mut at_signs = 0;
    let mut in_brackets = false;
    // The punctuation still ahead. An encoded word does not count.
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
                let around = Surroundings {
                    next_break: breaks.peek().map(|&(_, c)| c),
                    is_before_brackets: !in_brackets
                        && last_bracket.is_some_and(|bracket| bracket > at),
                };
                for address in readings(&tokens, at, &around) {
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
struct Surroundings {
    next_break: Option<char>,
    /// It stands outside angle brackets, and some follow: where a display name does.
    is_before_brackets: bool,
}

/// What a reader could take the `@` at `at` to mean.
fn readings(tokens: &[Token], at: usize, around: &Surroundings) -> Vec<Address> {
    let local = Side::before(tokens, at);
    let domain = Side::after(tokens, at);
    let host = domain.domain();
    let is_route = local.words.is_empty() && matches!(around.next_break, Some(',' | ':'));
    // "Deals @ Shop <amy@ok.example>" has one address.
    let is_loose = local.words.is_empty() || local.is_spaced || domain.is_spaced;
    let is_before_name_end = matches!(around.next_break, Some('<' | '['));
    let is_name =
        around.is_before_brackets && (!host.contains('.') || (is_loose && is_before_name_end));
    if host.is_empty() || is_route || is_name {
        return Vec::new();
    }
    let mut name = local.local();
    // Outlook puts an address in single quotes.
    if name.starts_with('\'') && domain.words.last().is_some_and(|word| word.ends_with('\'')) {
        name.remove(0);
    }
    let mut readings = vec![Address::new(&name, &host)];
    // A reader may also stop at the first doubtful word, or at punctuation inside the domain.
    let mut narrow_host = domain.certain_domain();
    if let Some(end) = narrow_host.bytes().position(|byte| !is_domain_byte(byte)) {
        narrow_host.truncate(end);
    }
    let is_narrower = local.certain < local.words.len() || narrow_host != host;
    if is_narrower && narrow_host.trim_end_matches('.').contains('.') {
        readings.push(Address::new(&local.certain_local(), &narrow_host));
    }
    readings
}
