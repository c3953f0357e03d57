//! The fields of a header, and the addresses in one such as From.

use mail_parser::parsers::MessageStream;

use super::{Address, encoded, scan};

/// The header holds more addresses than the caller allows.
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyAddresses;

/// Each field's name and value, up to the first line that is not a field, as MTAs read them.
pub fn header_fields(mut text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let is_folded = |line_end: &usize| matches!(text.get(line_end + 1), Some(b' ' | b'\t'));
        let first_line = &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
        let colon = memchr::memchr(b':', first_line)?;
        let name = text[..colon].trim_ascii_end();
        if name.is_empty()
            || name.iter().any(|byte| byte.is_ascii_whitespace() || byte.is_ascii_control())
        {
            return None;
        }
        let end = memchr::memchr_iter(b'\n', text).find(|line_end| !is_folded(line_end));
        let value = &text[colon + 1..end.unwrap_or(text.len())];
        text = end.map_or(&[], |end| &text[end + 1..]);
        Some((name, value))
    })
}

/// Every address in a header value. Display names and comments are not addresses.
pub fn header_addresses(value: &str, limit: usize) -> Result<Vec<Address>, TooManyAddresses> {
    let mut addresses = written_addresses(value, limit)?;
    if !value.contains("=?") {
        return Ok(addresses);
    }
    // Mail clients decode even where the standard forbids encoding, and show the result.
    let decoded = if addresses.is_empty() {
        encoded::decode_all(value)
    } else {
        encoded::decode_within_addresses(value)
    };
    let Some(decoded) = decoded else { return Ok(addresses) };
    let mut shown = written_addresses(&decoded, limit)?;
    if shown.is_empty() {
        shown = written_addresses(&decoded.replace(['"', '(', ')'], " "), limit)?;
    }
    // What is left of `=?utf-8?Q?eve?=@bad.example` without its word is nobody's address.
    let is_remnant = |address: &Address| {
        address.local().is_empty() && shown.iter().any(|whole| whole.domain() == address.domain())
    };
    addresses.retain(|address| !is_remnant(address) && !shown.contains(address));
    addresses.extend(shown);
    Ok(addresses)
}

fn written_addresses(value: &str, limit: usize) -> Result<Vec<Address>, TooManyAddresses> {
    match well_formed(value, limit) {
        Some(addresses) => Ok(addresses),
        None => scan::header(value, limit),
    }
}

/// What mail-parser reads, if that accounts for every `@` in the value. It misreads quoted
/// local parts, routes, inner comments and broken brackets, which the scanner then handles.
pub(super) fn well_formed(value: &str, limit: usize) -> Option<Vec<Address>> {
    let at_signs = memchr::memchr_iter(b'@', value.as_bytes()).count();
    if at_signs > limit || value.contains(['(', '\\']) {
        return None;
    }
    // The parser only finishes its last token at a line end.
    let line = [value, "\n"].concat();
    let parsed = MessageStream::new(line.as_bytes()).parse_address();
    let mut addresses = Vec::with_capacity(at_signs);
    for text in parsed.as_address()?.iter().filter_map(|mailbox| mailbox.address()) {
        let (local, domain) = scan::split_plain(text)?;
        (stands_alone(value, text) && !local.starts_with("=?")).then_some(())?;
        addresses.push(Address::new(local, domain));
    }
    (addresses.len() == at_signs).then_some(addresses)
}

/// True if `address` is the whole value or fills a pair of brackets, outside any quotes.
fn stands_alone(value: &str, address: &str) -> bool {
    let found = memchr::memmem::find(value.as_bytes(), address.as_bytes());
    found.map(|at| (&value[..at], &value[at + address.len()..])).is_some_and(|(before, after)| {
        let bracketed = before.ends_with('<') && after.starts_with('>');
        let whole = before.trim_ascii().is_empty() && after.trim_ascii().is_empty();
        (bracketed || whole) && before.matches('"').count().is_multiple_of(2)
    })
}
