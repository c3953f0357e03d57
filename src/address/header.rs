//! The fields of a header, and the addresses in one such as From.

use mail_parser::parsers::MessageStream;

use super::{Address, TooManyAddresses, encoded, envelope, scan};

/// The parser can take quadratic time, so the scanner alone reads a longer value.
const MAX_PARSED_BYTES: usize = 16 << 10;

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
    if !encoded::may_be_in(value) {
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

/// What mail-parser reads, and what the scanner finds at any `@` that this leaves unexplained.
/// The parser misses quoted local parts, escapes, routes, inner comments and broken brackets.
fn written_addresses(value: &str, limit: usize) -> Result<Vec<Address>, TooManyAddresses> {
    let mut addresses = parsed_addresses(value);
    let at_signs = memchr::memchr_iter(b'@', value.as_bytes()).count();
    if addresses.len() < at_signs || value.contains('\\') {
        for address in scan::header(value, limit)? {
            if !addresses.contains(&address) {
                addresses.push(address);
            }
        }
    } else if addresses.len() > limit {
        return Err(TooManyAddresses);
    }
    Ok(addresses)
}

pub(super) fn parsed_addresses(value: &str) -> Vec<Address> {
    if value.len() > MAX_PARSED_BYTES {
        return Vec::new();
    }
    // The parser only finishes its last token at a line end.
    let line = [value, "\n"].concat();
    let parsed = MessageStream::new(line.as_bytes()).parse_address();
    let mailboxes = parsed.as_address().into_iter().flat_map(|list| list.iter());
    let mut searched = 0;
    let read = |text: &str| {
        let (local, domain) = envelope::split_plain(text).filter(|_| !encoded::may_be_in(text))?;
        let start = searched + find_address(&value[searched..], text, local.len())?;
        searched = start + text.len();
        is_whole(&value[..start], &value[searched..]).then(|| Address::new(local, domain))
    };
    mailboxes.filter_map(|mailbox| mailbox.address()).filter_map(read).collect()
}

/// Where the address first stands in the text, given where its `@` is.
fn find_address(text: &str, address: &str, at: usize) -> Option<usize> {
    let mut starts =
        memchr::memchr_iter(b'@', text.as_bytes()).filter_map(|sign| sign.checked_sub(at));
    starts.find(|&start| text.as_bytes()[start..].starts_with(address.as_bytes()))
}

/// True if a mailbox begins and ends between these. The parser also takes a part of a malformed
/// one for an address, such as the `b@c.example` of `"a"b@c.example`, and that could be anyone.
fn is_whole(before: &str, after: &str) -> bool {
    let before = before.trim_ascii_end().bytes().next_back();
    let after = after.trim_ascii_start().bytes().next();
    matches!(
        (before, after),
        (Some(b'<'), Some(b'>')) | (None | Some(b',' | b':'), None | Some(b',' | b';'))
    )
}
