//! The one canonical spelling of local parts and domains.

use std::borrow::Cow;
use std::net::IpAddr;

use icu_normalizer::ComposingNormalizerBorrowed;
use idna::AsciiDenyList;

use crate::text::is_invisible;

/// The longest domain that DNS allows, and so the longest that an entry can name.
pub const MAX_DOMAIN: usize = 253;
/// No label of a real domain is longer, even in four-byte characters.
const MAX_LABEL_BYTES: usize = 4 * 63;

/// RFC 5322's specials, but for the dot; and DEL.
const SPECIALS: &[u8] = b"()<>[]:;@\\,\"\x7f";

static ATOM_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b' ' as usize + 1;
    while byte < table.len() {
        table[byte] = true;
        byte += 1;
    }
    let mut index = 0;
    while index < SPECIALS.len() {
        table[SPECIALS[index] as usize] = false;
        index += 1;
    }
    table
};

/// True for a byte that needs no quotes in a local part. Dots count, wherever they stand.
#[inline]
pub fn is_atom_byte(byte: u8) -> bool {
    ATOM_BYTES[usize::from(byte)]
}

static DOMAIN_BYTES: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
        byte += 1;
    }
    table
};

#[inline]
pub fn is_domain_byte(byte: u8) -> bool {
    DOMAIN_BYTES[usize::from(byte)]
}

/// Appends the text in lower case and NFC, without invisible marks.
pub fn push_folded(out: &mut String, text: &str) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        out[start..].make_ascii_lowercase();
        return;
    }
    // A capital sigma has two lower cases, depending on what follows it.
    let lower = text.chars().filter(|&c| !is_invisible(c)).flat_map(char::to_lowercase);
    let lower = lower.map(|c| if c == 'ς' { 'σ' } else { c });
    out.extend(ComposingNormalizerBorrowed::new_nfc().normalize_iter(lower));
}

/// Appends the domain in lower-case ASCII, without trailing dots.
pub fn push_domain(out: &mut String, domain: &str) {
    let start = out.len();
    if let Some(ip) = literal_address(domain) {
        let family = if ip.is_ipv6() { "ipv6:" } else { "" };
        out.push_str(&format!("[{family}{ip}]"));
    } else if domain.is_ascii() {
        push_folded(out, domain);
    } else {
        // Label by label, so that one broken label does not hide a listed parent.
        for label in domain.split(['.', '。', '．', '｡']) {
            push_label(out, label);
            out.push('.');
        }
    }
    while out[start..].ends_with('.') {
        out.pop();
    }
}

fn push_label(out: &mut String, label: &str) {
    if let Some(ascii) = ascii_label(label) {
        return out.push_str(&ascii);
    }
    // It may be broken only by marks that nobody sees.
    let mut folded = String::new();
    push_folded(&mut folded, label);
    out.push_str(ascii_label(&folded).as_deref().unwrap_or(&folded));
}

fn ascii_label(label: &str) -> Option<Cow<'_, str>> {
    if label.len() > MAX_LABEL_BYTES {
        return None;
    }
    idna::domain_to_ascii_cow(label.as_bytes(), AsciiDenyList::EMPTY).ok()
}

fn literal_address(domain: &str) -> Option<IpAddr> {
    let inner = domain.strip_prefix('[')?.strip_suffix(']')?;
    let inner = inner.trim().to_ascii_lowercase();
    inner.strip_prefix("ipv6:").unwrap_or(&inner).parse().ok()
}

/// The Unicode spelling of a domain that has Punycode labels.
pub fn unicode_domain(domain: &str) -> Option<String> {
    if domain.len() > MAX_DOMAIN || !domain.contains("xn--") {
        return None;
    }
    let (unicode, _errors) = idna::domain_to_unicode(domain);
    Some(unicode)
}

pub fn push_quoted_if_needed(out: &mut String, local: &str) {
    if !local.is_empty() && local.bytes().all(is_atom_byte) {
        out.push_str(local);
        return;
    }
    out.push('"');
    for c in local.chars() {
        if matches!(c, '"' | '\\') {
            out.push('\\');
        }
        out.push(c);
    }
    out.push('"');
}
