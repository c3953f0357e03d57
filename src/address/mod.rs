//! Text from mail or a list, turned into canonical addresses.
//!
//! Nothing here fails: an MTA has already accepted the text, so whatever can be read is judged.

mod canonical;
mod encoded;
mod header;
mod recipient;
mod rewrite;
mod scan;

use std::fmt::{self, Display};

pub use canonical::{is_atom_byte, push_domain, push_folded};
pub use header::{TooManyAddresses, header_addresses, header_fields};
pub use recipient::{Readings, Recipient};

/// The longest domain that DNS allows, and so the longest that an entry can name.
pub const MAX_DOMAIN: usize = 253;

pub const NULL_SENDER: &str = "<>";

/// How an MTA writes the addresses of an envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// As the client sent them.
    Smtp,
    /// Perhaps with the quotes already removed.
    Unquoted,
}

impl Syntax {
    pub fn read(self, text: &str) -> Address {
        match (self, text.rsplit_once('@')) {
            (Self::Unquoted, Some((local, domain))) if !local.contains('"') => {
                Address::new(local, domain)
            }
            _ => Address::from_envelope(text),
        }
    }
}

/// An address in canonical form. The default is the null sender.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// The unquoted local part, then the domain.
    text: String,
    local_len: usize,
}

impl Address {
    pub fn new(local: &str, domain: &str) -> Self {
        let mut address = Self::default();
        address.set(local, domain);
        address
    }

    /// Like [`Self::new`], but reuses the memory. `local` has no quotes.
    pub fn set(&mut self, local: &str, domain: &str) {
        self.text.clear();
        self.text.reserve(local.len() + domain.len());
        push_folded(&mut self.text, local);
        self.local_len = self.text.len();
        push_domain(&mut self.text, domain);
    }

    /// Reads an envelope address as leniently as MTAs do.
    pub fn from_envelope(raw: &str) -> Self {
        let mut address = Self::default();
        address.set_from_envelope(raw);
        address
    }

    pub fn set_from_envelope(&mut self, raw: &str) {
        match scan::split_plain(without_brackets(raw)) {
            Some((local, domain)) => self.set(local, domain),
            None => *self = scan::envelope(raw),
        }
    }

    /// The local part as written, with its tags and dots but without quotes.
    pub fn local(&self) -> &str {
        &self.text[..self.local_len]
    }

    /// The ASCII form of the domain; empty if the address has none.
    pub fn domain(&self) -> &str {
        &self.text[self.local_len..]
    }

    /// The bytes in the local part and the domain.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn is_null(&self) -> bool {
        self.text.is_empty()
    }

    /// The local part without a bounce tag such as BATV's, but with its +tag.
    pub fn mailbox(&self) -> &str {
        rewrite::without_bounce_tag(self.local())
    }

    /// The mailbox without its +tag, if it has one.
    pub fn untagged(&self) -> Option<&str> {
        let mailbox = self.mailbox();
        let plus = memchr::memchr(b'+', mailbox.as_bytes())?;
        (plus > 0).then(|| &mailbox[..plus])
    }

    /// The senders that forwarders wrapped inside this address, outermost first.
    pub fn originals(&self) -> impl Iterator<Item = Self> + use<> {
        let unwrap = |address: &Self| {
            let (local, domain) = rewrite::srs_original(address.mailbox())?;
            Some(Self::new(local, domain))
        };
        std::iter::successors(unwrap(self), unwrap).take(rewrite::MAX_NESTING)
    }

    /// The domain and its parents, nearest first, as far as an entry could name them.
    pub fn domain_and_parents(&self) -> impl Iterator<Item = &str> {
        let own = Some(self.domain()).filter(|domain| !domain.is_empty());
        std::iter::successors(own, |domain| {
            let dot = memchr::memchr(b'.', domain.as_bytes())?;
            (!domain.starts_with('[')).then(|| &domain[dot + 1..])
        })
        .filter(|domain| domain.len() <= MAX_DOMAIN)
    }

    /// Appends `local@domain`, spelling all names of one Gmail mailbox alike.
    pub fn push_key(&self, local: &str, out: &mut String) {
        if matches!(self.domain(), "gmail.com" | "googlemail.com") {
            canonical::push_quoted_if_needed(out, &local.replace('.', ""));
            out.push_str("@gmail.com");
        } else {
            Self::push_local_key(local, out);
            out.push_str(self.domain());
        }
    }

    /// Appends the whole address, with its tags and dots.
    pub fn push_to(&self, out: &mut String) {
        if self.is_null() {
            return out.push_str(NULL_SENDER);
        }
        out.reserve(self.text.len() + 1);
        canonical::push_quoted_if_needed(out, self.local());
        if !self.domain().is_empty() {
            out.extend(["@", self.domain()]);
        }
    }

    /// Appends `local@`.
    pub fn push_local_key(local: &str, out: &mut String) {
        canonical::push_quoted_if_needed(out, local);
        out.push('@');
    }

    /// The texts that globs and expressions see: the address as written, and also without its
    /// bounce tag and with its domain in Unicode, where those differ.
    pub fn spellings(&self) -> Vec<String> {
        if self.domain().is_empty() {
            return vec![self.to_string()];
        }
        let unicode = canonical::unicode_domain(self.domain());
        let mailbox = Some(self.mailbox()).filter(|&mailbox| mailbox != self.local());
        let mut spellings = Vec::new();
        for local in [Some(self.local()), mailbox].into_iter().flatten() {
            for domain in [Some(self.domain()), unicode.as_deref()].into_iter().flatten() {
                spellings.push([local, "@", domain].concat());
            }
        }
        spellings
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.push_to(&mut text);
        f.pad(&text)
    }
}

/// The text inside one pair of angle brackets, if it has them.
pub fn without_brackets(raw: &str) -> &str {
    let inner = raw.strip_prefix('<').and_then(|r| r.strip_suffix('>'));
    inner.unwrap_or(raw)
}

#[cfg(test)]
mod tests;
