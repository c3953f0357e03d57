//! The addresses in a header such as From.

use mail_parser::parsers::MessageStream;

use super::{Address, scan};

/// The header holds more addresses than the caller allows.
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyAddresses;

/// Every address in a header value. Display names and comments are not addresses.
pub fn header_addresses(value: &str, limit: usize) -> Result<Vec<Address>, TooManyAddresses> {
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
