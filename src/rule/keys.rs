//! The keys under which an address can be listed.
//!
//! An entry that is no pattern matches an address exactly if its key is among the address's keys.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::address::{Address, NULL_SENDER};

pub const LOGIN_PREFIX: &str = "login:";

/// The form of an entry. No two kinds share a key's text. The order is stored in Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// `bob+x@spam.example`
    TaggedAddress,
    /// `bob@spam.example`
    Address,
    /// `@spam.example`
    ExactDomain,
    /// `.spam.example`
    Subdomains,
    /// `spam.example`
    Domain,
    /// `promo+x@`
    TaggedLocal,
    /// `promo@`
    Local,
    /// `<>`
    Null,
    Glob,
    Expression,
    /// `login:carl`
    Login,
}

impl Kind {
    pub fn is_pattern(self) -> bool {
        matches!(self, Self::Glob | Self::Expression)
    }

    pub fn is_domain(self) -> bool {
        matches!(self, Self::ExactDomain | Self::Subdomains | Self::Domain)
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kinds(u16);

impl Kinds {
    pub const ALL: Self = Self(u16::MAX);
    pub const ADDRESSES: Self = Self(1 << Kind::TaggedAddress as u16 | 1 << Kind::Address as u16);
    pub const LOCALS: Self = Self(1 << Kind::TaggedLocal as u16 | 1 << Kind::Local as u16);
    pub const DOMAINS: Self = Self(
        1 << Kind::ExactDomain as u16 | 1 << Kind::Subdomains as u16 | 1 << Kind::Domain as u16,
    );

    pub fn insert(&mut self, kind: Kind) {
        self.0 |= 1 << kind as u16;
    }

    pub fn contains(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u16) != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }

    fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// The kinds that a list holds, so that no other key is put to its filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListKinds {
    /// Of the entries for everyone.
    #[serde(rename = "kinds")]
    pub general: Kinds,
    /// Of the entries with `to=`.
    #[serde(default, skip_serializing_if = "Kinds::is_empty")]
    pub scoped: Kinds,
    /// Of the values of `to=`.
    #[serde(default, skip_serializing_if = "Kinds::is_empty")]
    pub scopes: Kinds,
}

impl ListKinds {
    pub fn union(self, other: Self) -> Self {
        Self {
            general: self.general.union(other.general),
            scoped: self.scoped.union(other.scoped),
            scopes: self.scopes.union(other.scopes),
        }
    }

    pub fn of_entries_for(self, scope: Option<&str>) -> Kinds {
        if scope.is_some() { self.scoped } else { self.general }
    }
}

/// What a list is asked about.
#[derive(Clone, Copy, Debug)]
pub enum Sender<'a> {
    Address(&'a Address),
    /// The name that a user logged in with, whose domain may be empty.
    Login(&'a Address),
}

impl Sender<'_> {
    /// Visits its keys of the given kinds, the most specific first.
    #[inline]
    pub fn for_each_key(
        self,
        kinds: Kinds,
        scratch: &mut String,
        mut visit: impl FnMut(Kind, &str),
    ) {
        match self {
            Self::Address(address) => for_each_key(address, kinds, scratch, visit),
            Self::Login(login) if kinds.contains(Kind::Login) => {
                let mut offer = |name, domain| {
                    scratch.clear();
                    push_login_key(name, domain, scratch);
                    visit(Kind::Login, scratch);
                };
                if !login.domain().is_empty() {
                    offer(login.local(), login.domain());
                }
                offer(login.local(), "");
                // Windows puts the domain first.
                if let Some((_, name)) = login.local().rsplit_once('\\') {
                    offer(name, "");
                }
            }
            Self::Login(_) => {}
        }
    }
}

pub fn push_login_key(name: &str, domain: &str, out: &mut String) {
    out.extend([LOGIN_PREFIX, name]);
    if !domain.is_empty() {
        out.extend(["@", domain]);
    }
}

/// Appends the key of an entry for this address, with its +tag if it has one.
#[inline]
pub fn push_address_key(address: &Address, out: &mut String) -> Kind {
    address.push_key(address.mailbox(), out);
    if address.untagged().is_some() { Kind::TaggedAddress } else { Kind::Address }
}

/// True if the key of a domain entry is among the keys of addresses at this domain.
pub fn domain_key_covers(key: &str, domain: &str) -> bool {
    if let Some(exact) = key.strip_prefix('@') {
        return exact == domain;
    }
    let Some(labels) = domain.strip_suffix(key) else { return false };
    if key.starts_with('.') {
        !labels.is_empty()
    } else {
        labels.is_empty() || labels.ends_with('.')
    }
}

/// Visits the address's keys of the given kinds, the most specific first.
pub fn for_each_key(
    address: &Address,
    kinds: Kinds,
    scratch: &mut String,
    mut visit: impl FnMut(Kind, &str),
) {
    let mut offer = |kind, write: &dyn Fn(&mut String)| {
        if kinds.contains(kind) {
            scratch.clear();
            write(scratch);
            visit(kind, scratch);
        }
    };
    if address.is_null() {
        offer(Kind::Null, &|key| key.push_str(NULL_SENDER));
        return;
    }
    let (tagged, plain) = match address.untagged() {
        Some(untagged) => (Some(address.mailbox()), untagged),
        None => (None, address.mailbox()),
    };
    if !address.domain().is_empty() {
        if let Some(tagged) = tagged {
            offer(Kind::TaggedAddress, &|key| address.push_key(tagged, key));
        }
        offer(Kind::Address, &|key| address.push_key(plain, key));
    }
    if kinds.overlaps(Kinds::DOMAINS) {
        for domain in address.domain_and_parents().filter(|domain| !domain.starts_with('.')) {
            if domain.len() == address.domain().len() {
                offer(Kind::ExactDomain, &|key| key.extend(["@", domain]));
            } else {
                offer(Kind::Subdomains, &|key| key.extend([".", domain]));
            }
            offer(Kind::Domain, &|key| key.push_str(domain));
        }
    }
    if let Some(tagged) = tagged {
        offer(Kind::TaggedLocal, &|key| Address::push_local_key(tagged, key));
    }
    offer(Kind::Local, &|key| Address::push_local_key(plain, key));
}

/// A few entries from the configuration, such as exempt recipients.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeySet {
    keys: HashMap<String, Kind>,
    kinds: Kinds,
}

impl KeySet {
    pub fn insert(&mut self, kind: Kind, key: &str) {
        self.kinds.insert(kind);
        self.keys.insert(key.into(), kind);
    }

    pub fn matches(&self, address: &Address) -> bool {
        let mut found = false;
        for_each_key(address, self.kinds, &mut String::with_capacity(64), |_, key| {
            found |= self.keys.contains_key(key);
        });
        found
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Kind, &str)> {
        self.keys.iter().map(|(key, &kind)| (kind, key.as_str()))
    }

    pub fn is_superset(&self, other: &Self) -> bool {
        other.keys.keys().all(|key| self.keys.contains_key(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(address: &str, kinds: Kinds) -> Vec<String> {
        let address = Address::from_envelope(address);
        let mut keys = Vec::new();
        for_each_key(&address, kinds, &mut String::new(), |_, key| keys.push(key.into()));
        keys
    }

    #[test]
    fn keys_come_in_postfixs_order() {
        let expected =
            "a+x@m.b.test a@m.b.test @m.b.test m.b.test .b.test b.test .test test a+x@ a@";
        assert_eq!(keys("a+x@m.b.test", Kinds::ALL).join(" "), expected);
        assert_eq!(keys("<>", Kinds::ALL), ["<>"]);
        assert_eq!(keys("Postmaster", Kinds::ALL), ["postmaster@"]);
    }

    #[test]
    fn gmail_is_aliased_only_between_full_addresses() {
        let expected = "ab@gmail.com @googlemail.com googlemail.com .com com a.b@";
        assert_eq!(keys("a.b@googlemail.com", Kinds::ALL).join(" "), expected);
    }

    #[test]
    fn kinds_that_a_list_lacks_are_not_offered() {
        assert_eq!(keys("a@b.test", Kinds::ADDRESSES), ["a@b.test"]);
    }

    #[test]
    fn a_domain_key_covers_the_domains_that_offer_it() {
        for domain in ["b.test", "m.b.test", "ab.test", "b.test.x", "test"] {
            let offered = keys(&format!("a@{domain}"), Kinds::DOMAINS);
            for key in ["b.test", "@b.test", ".b.test"] {
                assert_eq!(domain_key_covers(key, domain), offered.contains(&key.into()));
            }
        }
    }

    #[test]
    fn thousands_of_labels_give_a_bounded_number_of_keys() {
        let keys = keys(&format!("a@{}b.test", "x.".repeat(50_000)), Kinds::ALL);
        assert!(keys.len() < 260 && keys.contains(&"b.test".into()));
    }
}
