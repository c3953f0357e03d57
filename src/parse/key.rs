//! One entry as written, turned into its kind and canonical key.

use std::net::IpAddr;

use super::expression;
use super::options::Format;
use super::problem::Problem;
use super::quotes::{closing, without_prefix};
use crate::address::{Address, MAX_DOMAIN, NULL_SENDER, is_atom_byte, push_domain, push_folded};
use crate::limits::{ADDRESS_BYTES, PATTERN_BYTES};
use crate::rule::{Kind, LOGIN_PREFIX, push_login_key};
use crate::text::is_unprintable;

/// Appends the entry's key to `out`. A full address is also left in `address`.
#[inline]
pub fn read(entry: &str, address: &mut Address, out: &mut String) -> Result<Kind, Problem> {
    let is_ordinary = |b: u8| is_atom_byte(b) & b.is_ascii() & !matches!(b, b'*' | b'?' | b'!');
    let mut unusual = entry.bytes().enumerate().filter(|&(_, b)| !is_ordinary(b));
    match (unusual.next(), unusual.next()) {
        (None, _) => domain_entry(entry, entry, out),
        (Some((at, b'@')), None) => {
            split_entry(entry, &entry[..at], &entry[at + 1..], address, out)
        }
        _ => unusual_entry(entry, address, out),
    }
}

fn unusual_entry(written: &str, address: &mut Address, out: &mut String) -> Result<Kind, Problem> {
    if written == NULL_SENDER {
        out.push_str(NULL_SENDER);
        return Ok(Kind::Null);
    }
    check_characters(written)?;
    if is_login(written) {
        return login_entry(written, out);
    }
    let entry = without_prefix(without_prefix(written, "mailto:"), "smtp:");
    // Exim ends a look-up file's key with a colon.
    let entry = entry.strip_suffix(':').filter(|key| key.contains(['@', '.'])).unwrap_or(entry);
    if expression::lacks_slashes(entry) {
        return Err(expression::needs_slashes(written));
    }
    if entry.starts_with('"') && closing(entry.as_bytes(), 0, b'"') == Some(entry.len() - 1) {
        return match entry[1..entry.len() - 1].trim() {
            inner if !inner.contains(['"', ' ']) => read(inner, address, out),
            _ => Err(not_an_entry(written)),
        };
    }
    if entry.strip_prefix('!').is_some_and(|rest| !rest.starts_with(['#', '$', '%', '&'])) {
        let fix = "write the exception as an entry of its own, with OK or DUNNO";
        return Err(Problem::not_understood(written, "is a negated rule", fix));
    }
    if !entry.bytes().all(|b| is_atom_byte(b) || b == b'@') {
        return quoted_entry(entry, address, out);
    }
    let (local, domain) = match entry.split_once('@') {
        Some((_, domain)) if domain.contains('@') => return Err(not_an_entry(written)),
        Some((local, domain)) => (Some(local), domain),
        None => (None, entry),
    };
    let is_wild = |text: &str| text.contains(['*', '?']);
    match (local, domain.strip_prefix("*.")) {
        (None | Some("*" | ""), Some(parent)) if !is_wild(parent) => {
            domain_entry(written, &domain[1..], out)
        }
        (Some("*"), _) if !is_wild(domain) => split_entry(written, "", domain, address, out),
        (Some(local), _) if !is_wild(local) && domain == "*" && !local.is_empty() => {
            split_entry(written, local, "", address, out)
        }
        _ if is_wild(entry) => glob(written, local, domain, out),
        (Some(local), _) => split_entry(written, local, domain, address, out),
        (None, _) => domain_entry(written, domain, out),
    }
}

pub fn is_login(entry: &str) -> bool {
    without_prefix(entry, LOGIN_PREFIX).len() < entry.len()
}

fn login_entry(entry: &str, out: &mut String) -> Result<Kind, Problem> {
    let written = without_prefix(entry, LOGIN_PREFIX);
    let quoted = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let name = quoted.unwrap_or(written);
    let login = Address::of_login(name);
    let has_marks =
        quoted.is_none() && name.contains(['*', '?', '"', '<', '>', '(', ',', ';', ' ']);
    if has_marks || login.local().is_empty() || name.ends_with('@') || name.len() > ADDRESS_BYTES {
        let fix = "write login:carl or login:carl@our.example, with no space or wildcard";
        return Err(Problem::not_understood(entry, "does not name one login", fix));
    }
    push_login_key(login.local(), login.domain(), out);
    Ok(Kind::Login)
}

pub fn check_characters(entry: &str) -> Result<(), Problem> {
    let is_typographic = |c| matches!(c, '\u{2010}'..='\u{205f}' | '«' | '»');
    let (cause, fix) = if entry.contains('\u{fffd}') {
        ("holds bytes that are not UTF-8", "save the file as UTF-8")
    } else if entry.contains('\0') {
        ("holds NUL bytes, as UTF-16 without a BOM does", "save the file as UTF-8")
    } else if entry.chars().any(is_unprintable) {
        ("holds a control character", "type the line again")
    } else if entry.chars().any(is_typographic) {
        ("holds a typographic quote, dash or bullet", "remove it, or type a plain one")
    } else {
        return Ok(());
    };
    Err(Problem::not_understood(entry, cause, fix))
}

/// An address with quotes, comments, a route or a domain literal.
fn quoted_entry(entry: &str, address: &mut Address, out: &mut String) -> Result<Kind, Problem> {
    let route = entry.starts_with('@').then(|| entry.split_once(':')).flatten();
    let route = route.filter(|(hops, _)| !hops.contains('['));
    let bytes = route.map_or(entry, |(_, mailbox)| mailbox).as_bytes();
    let mut at = 0;
    let mut at_signs = 0;
    while let Some(&byte) = bytes.get(at) {
        at_signs += usize::from(byte == b'@');
        let last = match byte {
            b'"' => closing(bytes, at, b'"'),
            b'(' => closing(bytes, at, b')'),
            b'[' if at > 0 && bytes[at - 1] == b'@' => closing(bytes, at, b']'),
            // A wildcard here would be taken literally, and so match nothing.
            b'*' | b'?' => None,
            _ => (byte == b'@' || is_atom_byte(byte)).then_some(at),
        };
        at = last.ok_or_else(|| not_an_entry(entry))? + 1;
    }
    *address = Address::from_envelope(entry);
    if at_signs != 1 || address.is_null() {
        return Err(not_an_entry(entry));
    }
    if bytes[0] == b'@' {
        out.extend(["@", address.domain()]);
        return check_domain(entry, address.domain()).map(|()| Kind::ExactDomain);
    }
    if address.local().is_empty() && bytes[0] != b'"' {
        return Err(not_an_entry(entry));
    }
    address_key(entry, address, out)
}

#[inline]
fn split_entry(
    entry: &str,
    local: &str,
    domain: &str,
    address: &mut Address,
    out: &mut String,
) -> Result<Kind, Problem> {
    if local.starts_with(".+") {
        return Err(not_an_entry(entry));
    }
    if !local.is_empty() {
        address.set(local, domain);
        if address.domain().is_empty() != domain.is_empty() {
            return Err(not_an_entry(entry));
        }
        return address_key(entry, address, out);
    }
    if domain.starts_with('.') {
        return domain_entry(entry, domain, out);
    }
    out.push('@');
    push_checked_domain(entry, domain, out).map(|()| Kind::ExactDomain)
}

#[inline]
fn address_key(entry: &str, address: &Address, out: &mut String) -> Result<Kind, Problem> {
    if entry.len() > ADDRESS_BYTES {
        let cause = format!("is longer than the limit of {ADDRESS_BYTES} bytes for an address");
        return Err(Problem::not_understood(entry, &cause, "remove it"));
    }
    let tagged = address.untagged().is_some();
    if address.domain().is_empty() {
        Address::push_local_key(address.mailbox(), out);
        return Ok(if tagged { Kind::TaggedLocal } else { Kind::Local });
    }
    check_domain(entry, address.domain())?;
    address.push_key(address.mailbox(), out);
    Ok(if tagged { Kind::TaggedAddress } else { Kind::Address })
}

#[inline]
fn domain_entry(entry: &str, domain: &str, out: &mut String) -> Result<Kind, Problem> {
    let parent = domain.strip_prefix('.');
    out.extend(parent.map(|_| '.'));
    let start = out.len();
    push_checked_domain(entry, parent.unwrap_or(domain), out)?;
    if out[start..].bytes().rev().take_while(|&b| b != b'.').all(|b| b.is_ascii_digit()) {
        return Err(not_an_entry(entry));
    }
    Ok(if parent.is_some() { Kind::Subdomains } else { Kind::Domain })
}

fn push_checked_domain(entry: &str, domain: &str, out: &mut String) -> Result<(), Problem> {
    let start = out.len();
    push_domain(out, domain);
    check_domain(entry, &out[start..])
}

#[inline]
fn check_domain(entry: &str, domain: &str) -> Result<(), Problem> {
    let mut valid = domain.len() <= MAX_DOMAIN;
    let mut label = 0;
    for byte in domain.bytes() {
        let is_dot = byte == b'.';
        let is_name = matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        valid &= (is_dot & (label > 0)) | (is_name & (label < 63));
        label = if is_dot { 0 } else { label + 1 };
    }
    if (valid && label > 0) || is_ip_literal(domain) {
        return Ok(());
    }
    Err(not_an_entry(entry))
}

fn is_ip_literal(domain: &str) -> bool {
    let inner = domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inner.is_some_and(|inner| without_prefix(inner, "ipv6:").parse::<IpAddr>().is_ok())
}

fn glob(entry: &str, local: Option<&str>, domain: &str, out: &mut String) -> Result<Kind, Problem> {
    if entry.len() > PATTERN_BYTES {
        let cause = format!("is longer than the limit of {PATTERN_BYTES} bytes for a glob");
        return Err(Problem::not_understood(entry, &cause, "split it into several"));
    }
    let can_match = match local {
        Some(_) => domain.is_empty() || (!domain.starts_with('.') && can_end_domain(domain)),
        // Without an @, only what follows the last * is sure to lie in the domain.
        None => {
            domain.contains(char::is_alphanumeric)
                && !domain.contains('/')
                && domain.trim_end_matches('.').rsplit('*').next().is_some_and(can_end_domain)
        }
    };
    if !can_match {
        return Err(not_an_entry(entry));
    }
    if let Some(local) = local {
        push_folded(out, if local.is_empty() { "*" } else { local });
        out.push('@');
    }
    match domain {
        "" => out.push('*'),
        // Punycode cannot be made of half a label. Globs see the Unicode spelling too.
        _ if local.is_none() || domain.contains(['*', '?']) => {
            push_folded(out, domain.trim_end_matches('.'));
        }
        _ => push_checked_domain(entry, domain, out)?,
    }
    Ok(Kind::Glob)
}

/// True if some domain ends with text that this part of a glob matches.
fn can_end_domain(glob: &str) -> bool {
    let glob = glob.trim_end_matches('.');
    let is_allowed = |c: char| {
        // Domains are matched in the form that IDNA maps them to.
        let is_mapped_away = || idna::domain_to_unicode(&c.to_string()).0.is_ascii();
        c.is_ascii_alphanumeric() || "*?.-_".contains(c) || (!c.is_ascii() && !is_mapped_away())
    };
    !glob.contains("..") && glob.chars().all(is_allowed)
}

/// Names what the text is instead of an entry, where that can be told.
#[cold]
pub fn not_an_entry(entry: &str) -> Problem {
    if ["[\"", "[{", "{\""].iter().any(|start| entry.starts_with(start)) {
        return Problem::needs(Format::Json, entry, "looks like JSON", "write one entry a line");
    }
    if entry.starts_with("||") || entry.starts_with("@@|") || entry.contains("##") {
        return Problem::not_understood(entry, "is an Adblock rule", "use a list of plain domains");
    }
    if expression::lacks_slashes(entry) {
        return expression::needs_slashes(entry);
    }
    let network = entry.trim_matches(['[', ']']).split(['/', '%']).next().unwrap_or_default();
    let is_ip = network.parse::<IpAddr>().is_ok()
        || (network.contains('.') && network.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
    let tag = entry.split_once(':').map(|(tag, _)| tag);
    let (cause, fix) = if is_ip {
        ("is an IP address, not a sender", "block clients in the MTA")
    } else if entry.contains("://") {
        ("is a URL", "write its domain alone")
    } else if tag.is_some_and(|tag| {
        !tag.is_empty() && tag.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_')
    }) {
        ("is a key for something other than a sender", "keep it in the MTA's own access file")
    } else if entry.len() >= 32 && entry.bytes().all(|b| b.is_ascii_hexdigit()) {
        ("is a hash, not a sender", "use a list of plain addresses")
    } else if entry == "-" {
        ("is a bullet, as in YAML or Markdown", "write the entry alone")
    } else if entry.contains('@') {
        ("is not a valid address", "correct it to the form bob@spam.example")
    } else {
        ("is not an address or a domain", "correct it, or put # before a note")
    };
    Problem::not_understood(entry, cause, fix)
}
