//! Which lists apply to a recipient. Lists for other recipients cost nothing.

use std::collections::HashMap;

use crate::address::{Address, Recipient};
use crate::config::ListSettings;
use crate::rule::{KeySet, Kind, Kinds, for_each_key};

/// Recipients with equal audiences get equal verdicts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Exempt,
    /// The positions of the lists that apply beside those for everyone, in order.
    Judged {
        /// Lists for whoever really gets the mail.
        certain: Vec<usize>,
        /// Those, and the lists for any other reading of the recipient.
        possible: Vec<usize>,
    },
}

impl Audience {
    /// For a recipient who is unknown, or has no lists of their own.
    pub const GENERAL: Self = Self::Judged { certain: Vec::new(), possible: Vec::new() };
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

    pub fn audience(&self, recipient: &Recipient, exempt: &KeySet) -> Audience {
        // Most mail needs no other reading: one that is not exempt settles it.
        if self.is_empty() {
            let address = recipient.address();
            if !address.domain().is_empty() && !exempt.matches(&address) {
                return Audience::GENERAL;
            }
        }
        let readings = recipient.readings();
        if readings.can_be_exempt && readings.possible.iter().all(|reading| exempt.matches(reading))
        {
            return Audience::Exempt;
        }
        if self.is_empty() {
            return Audience::GENERAL;
        }
        let of_each: Vec<_> =
            readings.possible.iter().map(|reading| self.lists_for(reading)).collect();
        let certain = match &readings.resolved {
            Some(resolved) => self.lists_for(resolved),
            // An MTA may find another address in a comment or among stray marks than we do.
            None if recipient.text().matches('@').count() > 1 => Vec::new(),
            None => {
                let is_common =
                    |list: &usize| of_each.iter().all(|lists| lists.binary_search(list).is_ok());
                of_each[0].iter().copied().filter(is_common).collect()
            }
        };
        let mut possible = of_each.concat();
        for reading in readings.possible.iter().filter(|reading| names_this_host(reading)) {
            let names = [Some(reading.mailbox()), reading.untagged()].into_iter().flatten();
            possible.extend(names.filter_map(|name| self.by_local_part.get(name)).flatten());
            possible.extend(&self.domain_wide);
        }
        Audience::Judged { certain, possible: in_order(possible) }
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
