//! Which lists and which values of `to=` apply to a recipient. Those for others cost nothing.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::address::{Address, Readings, Recipient};
use crate::config::ListSettings;
use crate::rule::scope::ANY_DOMAIN;
use crate::rule::{KeySet, Kind, Kinds, for_each_key};

/// Recipients with equal audiences and equal scopes get equal verdicts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Exempt,
    /// The positions of the lists that apply beside those for everyone, in order.
    Judged {
        /// Lists for whoever really gets the mail.
        certain: Vec<usize>,
        /// Those, and the lists for any other reading of the recipient.
        possible: Vec<usize>,
        /// The recipient is exempt, so only the login is judged.
        is_exempt: bool,
    },
}

impl Audience {
    /// For a recipient who is unknown, or has no lists of their own.
    pub const GENERAL: Self =
        Self::Judged { certain: Vec::new(), possible: Vec::new(), is_exempt: false };
    pub const ONLY_LOGIN: Self =
        Self::Judged { certain: Vec::new(), possible: Vec::new(), is_exempt: true };
}

/// A value of `to=` that some reading of a recipient matches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecipientScope {
    pub key: Arc<str>,
    /// It matches whoever really gets the mail.
    pub is_certain: bool,
}

/// Visits the scopes of the given kinds that a reading matches, each reading's narrowest first.
pub fn for_each_scope(readings: &Readings, kinds: Kinds, mut visit: impl FnMut(&str)) {
    let kinds = kinds.intersection(Kinds::ADDRESSES.union(Kinds::DOMAINS));
    let mut scratch = String::with_capacity(64);
    for reading in &readings.possible {
        for_each_key(reading, kinds, &mut scratch, |_, scope| visit(scope));
        if names_this_host(reading) {
            for_each_key(reading, Kinds::LOCALS, &mut scratch, |_, stand_in| visit(stand_in));
            visit(ANY_DOMAIN);
        }
    }
}

/// Those of a recipient's scopes that are among `known`.
pub fn scopes_among(recipient: &Recipient, known: &BTreeSet<Arc<str>>) -> Vec<RecipientScope> {
    let mut scopes = Vec::<RecipientScope>::new();
    if known.is_empty() {
        return scopes;
    }
    let readings = recipient.readings();
    for_each_scope(&readings, Kinds::ALL, |scope| {
        let Some(key) = known.get(scope) else { return };
        if scopes.iter().all(|earlier| earlier.key != *key) {
            let deciding = readings.deciding();
            let is_certain =
                !deciding.is_empty() && deciding.iter().all(|it| is_scope_of(scope, it));
            scopes.push(RecipientScope { key: key.clone(), is_certain });
        }
    });
    scopes
}

/// False for a stand-in.
fn is_scope_of(scope: &str, reading: &Address) -> bool {
    let mut found = false;
    let kinds = Kinds::ADDRESSES.union(Kinds::DOMAINS);
    for_each_key(reading, kinds, &mut String::with_capacity(64), |_, own| found |= own == scope);
    found
}

/// The lists that name their `recipients`, by what they name.
#[derive(Default)]
pub struct RecipientIndex {
    kinds: Kinds,
    by_key: HashMap<String, Vec<usize>>,
    /// For a recipient whose domain is unknown: the lists for its name at some domain,
    by_local_part: HashMap<String, Vec<usize>>,
    /// and the lists for all of some domain.
    domain_wide: Vec<usize>,
}

impl RecipientIndex {
    pub fn new<'a>(lists: impl Iterator<Item = &'a ListSettings>) -> Self {
        let mut index = Self::default();
        for (position, list) in lists.enumerate() {
            for (kind, key) in list.recipients.iter().flat_map(KeySet::iter) {
                index.kinds.insert(kind);
                index.by_key.entry(key.into()).or_default().push(position);
                if kind.is_domain() {
                    index.domain_wide.push(position);
                } else if matches!(kind, Kind::Address | Kind::TaggedAddress) {
                    let local = Address::from_envelope(key).local().into();
                    index.by_local_part.entry(local).or_default().push(position);
                }
            }
        }
        index.domain_wide.dedup();
        index
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn audience(&self, recipient: &Recipient, exempt: &KeySet, has_login: bool) -> Audience {
        // Most mail needs no other reading: one that is not exempt settles it.
        if self.is_empty() {
            let address = recipient.address();
            if !address.domain().is_empty() && !exempt.matches(&address) {
                return Audience::GENERAL;
            }
        }
        let readings = recipient.readings();
        let is_exempt =
            readings.can_be_exempt && readings.possible.iter().all(|it| exempt.matches(it));
        if is_exempt && !has_login {
            return Audience::Exempt;
        }
        let of_each = readings.possible.iter().flat_map(|reading| self.lists_for(reading));
        let mut possible = in_order(of_each.collect());
        let mut certain = Vec::new();
        if let Some((first, others)) = readings.deciding().split_first() {
            certain = self.lists_for(first);
            for lists in others.iter().map(|other| self.lists_for(other)) {
                certain.retain(|list| lists.binary_search(list).is_ok());
            }
        }
        for reading in readings.possible.iter().filter(|reading| names_this_host(reading)) {
            let names = [Some(reading.mailbox()), reading.untagged()].into_iter().flatten();
            possible.extend(names.filter_map(|name| self.by_local_part.get(name)).flatten());
            possible.extend(&self.domain_wide);
        }
        Audience::Judged { certain, possible: in_order(possible), is_exempt }
    }

    fn lists_for(&self, address: &Address) -> Vec<usize> {
        let mut lists = Vec::new();
        for_each_key(address, self.kinds, &mut String::with_capacity(64), |_, key| {
            lists.extend(self.by_key.get(key).into_iter().flatten());
        });
        in_order(lists)
    }
}

/// True if the MTA takes the address for one at its own domain, whichever that is.
fn names_this_host(address: &Address) -> bool {
    let domain = address.domain();
    if address.is_null() {
        return false;
    }
    domain.is_empty() || domain.starts_with('[') || domain.split('.').next() == Some("localhost")
}

fn in_order(mut lists: Vec<usize>) -> Vec<usize> {
    lists.sort_unstable();
    lists.dedup();
    lists
}
