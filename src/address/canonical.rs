//! An address in canonical form: two spellings of one address compare equal.

use std::fmt::{self, Display};

use super::envelope::{self, without_brackets};
use super::rewrite;
use super::spelling::{
    MAX_DOMAIN, push_domain, push_folded, push_quoted_if_needed, unicode_domain,
};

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
        if self == Self::Unquoted
            && let Some((local, domain)) = text.rsplit_once('@')
            && !local.contains('"')
        {
            return Address::new(local, domain);
        }
        Address::from_envelope(text)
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
    fn with_capacity(bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), local_len: 0 }
    }

    pub fn new(local: &str, domain: &str) -> Self {
        let mut address = Self::with_capacity(local.len() + domain.len());
        address.set(local, domain);
        address
    }

    /// Like [`Self::new`], but reuses the memory. `local` has no quotes.
    pub fn set(&mut self, local: &str, domain: &str) {
        self.text.clear();
        self.text.reserve(local.len() + domain.len());
        if local.is_ascii() && domain.is_ascii() && !domain.starts_with('[') {
            // Nearly every address needs no more than this.
            self.text.extend([local, domain.trim_end_matches('.')]);
            self.text.make_ascii_lowercase();
            self.local_len = local.len();
            return;
        }
        push_folded(&mut self.text, local);
        self.local_len = self.text.len();
        push_domain(&mut self.text, domain);
    }

    /// Reads the name that a user logged in with, which has no syntax but a last `@`.
    pub fn of_login(name: &str) -> Self {
        let (local, domain) = name.rsplit_once('@').unwrap_or((name, ""));
        Self::new(local, domain)
    }

    /// Reads an envelope address as leniently as MTAs do.
    pub fn from_envelope(raw: &str) -> Self {
        let mut address = Self::with_capacity(raw.len());
        address.set_from_envelope(raw);
        address
    }

    pub fn set_from_envelope(&mut self, raw: &str) {
        match envelope::split_plain(without_brackets(raw)) {
            Some((local, domain)) => self.set(local, domain),
            None => {
                let (local, domain) = envelope::split_leniently(raw);
                self.set(&local, &domain);
            }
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
        if plus == 0 { None } else { Some(&mailbox[..plus]) }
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
        let own = if self.domain().is_empty() { None } else { Some(self.domain()) };
        std::iter::successors(own, |domain| parent_domain(domain))
            .filter(|domain| domain.len() <= MAX_DOMAIN)
    }

    /// Appends `local@domain`, spelling all names of one Gmail mailbox alike.
    pub fn push_key(&self, local: &str, out: &mut String) {
        if matches!(self.domain(), "gmail.com" | "googlemail.com") {
            push_quoted_if_needed(out, &local.replace('.', ""));
            out.push_str("@gmail.com");
        } else {
            Self::push_local_key(local, out);
            out.push_str(self.domain());
        }
    }

    /// Appends the whole address, with its tags and dots.
    pub fn push_to(&self, out: &mut String) {
        if self.is_null() {
            out.push_str(NULL_SENDER);
            return;
        }
        out.reserve(self.text.len() + 1);
        push_quoted_if_needed(out, self.local());
        if !self.domain().is_empty() {
            out.extend(["@", self.domain()]);
        }
    }

    /// Appends `local@`.
    pub fn push_local_key(local: &str, out: &mut String) {
        push_quoted_if_needed(out, local);
        out.push('@');
    }

    /// The texts that globs and expressions see: the address as written, and also without its
    /// bounce tag and with its domain in Unicode, where those differ.
    pub fn spellings(&self) -> Vec<String> {
        if self.domain().is_empty() {
            return vec![self.to_string()];
        }
        let unicode = unicode_domain(self.domain());
        let mut spellings = Vec::new();
        let mut push_spellings = |local: &str| {
            spellings.push([local, "@", self.domain()].concat());
            if let Some(unicode) = &unicode {
                spellings.push([local, "@", unicode].concat());
            }
        };
        push_spellings(self.local());
        if self.mailbox() != self.local() {
            push_spellings(self.mailbox());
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

/// A literal such as `[192.0.2.1]` has none.
fn parent_domain(domain: &str) -> Option<&str> {
    if domain.starts_with('[') {
        return None;
    }
    let dot = memchr::memchr(b'.', domain.as_bytes())?;
    Some(&domain[dot + 1..])
}
