//! Whom a recipient's text may stand for.
//!
//! The sender chooses the spelling, and the MTA may read it otherwise than we do. So a recipient
//! has several readings, and none of them may earn it more than its plain spelling would.

use std::borrow::Cow;

use super::{Address, Syntax, is_atom_byte, without_brackets};
use crate::limits;
use crate::text::{is_invisible, lossy_text};

#[derive(Clone, Debug)]
pub struct Recipient {
    /// As received, which is how an MTA wants it named.
    raw: Vec<u8>,
    syntax: Syntax,
    /// The MTA's own reading, if it gave one.
    resolved: Option<String>,
    /// We were asked about it at `RCPT`, and so could have refused it there.
    pub was_asked: bool,
}

pub struct Readings {
    /// Each address that the mail may be delivered to.
    pub possible: Vec<Address>,
    /// The one that the MTA says it will be delivered to.
    resolved: Option<Address>,
    /// An MTA may find another address in a comment or among stray marks than we do.
    may_hide_another: bool,
    /// False for a spelling that an MTA might deliver to somebody we have not thought of.
    pub can_be_exempt: bool,
}

impl Readings {
    /// What matches all of these is sure to match whoever gets the mail. If there are none,
    /// nothing is sure.
    pub fn deciding(&self) -> &[Address] {
        match &self.resolved {
            Some(resolved) => std::slice::from_ref(resolved),
            None if self.may_hide_another => &[],
            None => &self.possible,
        }
    }
}

impl Recipient {
    pub fn new(raw: &[u8], syntax: Syntax) -> Self {
        let raw = raw[..raw.len().min(limits::ADDRESS_BYTES)].into();
        Self { raw, syntax, resolved: None, was_asked: true }
    }

    pub fn set_resolved(&mut self, resolved: &[u8]) {
        let resolved = &resolved[..resolved.len().min(limits::ADDRESS_BYTES)];
        self.resolved = Some(lossy_text(resolved).into());
    }

    pub fn raw(&self) -> &[u8] {
        &self.raw
    }

    /// As received, without its angle brackets.
    pub fn text(&self) -> Cow<'_, str> {
        match lossy_text(&self.raw) {
            Cow::Borrowed(text) => without_brackets(text).into(),
            Cow::Owned(text) => without_brackets(&text).to_owned().into(),
        }
    }

    pub fn address(&self) -> Address {
        self.syntax.read(&lossy_text(&self.raw))
    }

    /// True if there are no quotes, comments, routes or other marks to disagree about.
    pub fn is_plain(&self) -> bool {
        let text = self.text();
        let (local, domain) = text.split_once('@').unwrap_or((&text, "localhost"));
        let literal = domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let is_plain_domain = match literal {
            Some(literal) => literal.bytes().all(|byte| byte == b':' || is_plain_byte(byte)),
            None => is_dotted(domain),
        };
        is_dotted(local) && is_plain_domain && self.raw.len() < limits::ADDRESS_BYTES
    }

    /// True if an MTA is sure to find it again by its text. Postfix fails to for other
    /// spellings, and does not say so.
    pub fn is_removable(&self) -> bool {
        self.is_plain() && self.raw.is_ascii() && self.raw.contains(&b'@')
    }

    pub fn readings(&self) -> Readings {
        let own = self.address();
        let mut possible = Vec::with_capacity(2);
        possible.extend(end_of_route(&own));
        possible.push(own);

        // One side often leaves out the site's own domain where the other names it.
        let resolved = self.resolved.as_deref().map(|text| {
            let resolved = Address::from_envelope(text);
            completed(resolved, &possible[0])
        });
        if let Some(resolved) = &resolved {
            possible = possible.into_iter().map(|own| completed(own, resolved)).collect();
            possible.push(resolved.clone());
            possible.extend(end_of_route(resolved));
            possible.dedup();
        }

        // Our canonical form drops bounce tags and invisible marks, and an MTA keeps them.
        let is_disguised = self.text().contains(is_invisible)
            || possible.iter().any(|address| address.mailbox() != address.local());
        let can_be_exempt = !is_disguised && (resolved.is_some() || self.is_plain());
        let may_hide_another = memchr::memchr_iter(b'@', &self.raw).count() > 1;
        Readings { possible, resolved, may_hide_another, can_be_exempt }
    }

    pub fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.raw.len() + self.resolved.as_ref().map_or(0, String::len)
    }
}

fn is_plain_byte(byte: u8) -> bool {
    is_atom_byte(byte) && !matches!(byte, b'%' | b'!')
}

fn is_dotted(text: &str) -> bool {
    text.split('.').all(|word| !word.is_empty() && word.bytes().all(is_plain_byte))
}

fn completed(address: Address, other: &Address) -> Address {
    if address.domain().is_empty() {
        Address::new(address.local(), other.domain())
    } else {
        address
    }
}

/// The address inside `"user@host"@ours`, `host!user@ours` or `user%host@ours`, at any depth.
fn end_of_route(address: &Address) -> Option<Address> {
    let mut local = address.local();
    let mut domain = None;
    while let Some((user, host)) = next_hop(local) {
        (local, domain) = (user, Some(host));
    }
    Some(Address::new(local, domain?))
}

fn next_hop(local: &str) -> Option<(&str, &str)> {
    let bang_path = || local.split_once('!').map(|(host, user)| (user, host));
    local.rsplit_once('@').or_else(bang_path).or_else(|| local.rsplit_once('%'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(raw: &str, resolved: Option<&str>) -> (String, bool) {
        let mut recipient = Recipient::new(raw.as_bytes(), Syntax::Smtp);
        if let Some(resolved) = resolved {
            recipient.set_resolved(resolved.as_bytes());
        }
        let readings = recipient.readings();
        let possible: Vec<_> = readings.possible.iter().map(Address::to_string).collect();
        (possible.join(" "), readings.can_be_exempt)
    }

    #[test]
    fn a_route_is_followed_to_its_end() {
        let deep = format!("<amy%a.test{}@b.test>", "%b.test".repeat(50));
        for raw in
            ["<amy%a.test@b.test>", "<a.test!amy@b.test>", "<\"amy@a.test\"@b.test>", deep.as_str()]
        {
            let (possible, can_be_exempt) = readings(raw, None);
            assert!(possible.starts_with("amy@a.test ") && !can_be_exempt, "{raw}: {possible}");
        }
    }

    #[test]
    fn the_mtas_reading_stands_beside_ours() {
        for (raw, resolved, expected) in [
            ("<amy@a.test(postmaster@x>", "amy@a.test", "postmaster@x amy@a.test"),
            ("<amy>", "amy@a.test", "amy@a.test"),
            ("<Amy@a.test>", "amy", "amy@a.test"),
        ] {
            assert_eq!(readings(raw, Some(resolved)), (expected.into(), true));
        }
    }

    #[test]
    fn without_the_mtas_reading_only_a_plain_spelling_can_be_exempt() {
        for raw in ["<Postmaster>", "<postmaster+x@a.test>", "abuse@[192.0.2.1]", "<abuse@bü.test>"]
        {
            assert!(readings(raw, None).1, "{raw}");
        }
        for raw in [
            "<amy@a.test(postmaster@x>",
            "<postmaster@a.test,amy>",
            "<<postmaster@a.test>>",
            "<postmaster+!amy@a.test>",
            "<prvs=0123abcdef=postmaster@a.test>",
            "<post\u{200b}master@a.test>",
        ] {
            assert!(!readings(raw, None).1, "{raw}");
        }
    }
}
