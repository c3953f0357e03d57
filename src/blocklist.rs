//! One immutable version of a list: the filter first, then the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::address::Address;
use crate::bloom::{BloomFilter, KeyHash};
use crate::parse::stranger_beside;
use crate::rule::{Kinds, Patterns, Protected, Rule, for_each_key};
use crate::store::{Candidate, Store, StoreError};
use crate::verdict::FilterOutcome;

/// The rules that lost are listed up to this many.
const RULES_EXPLAINED: usize = 20;

/// What can be said about a version without looking into it.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Summary {
    /// Names the content: equal files have equal versions, on every host.
    pub version: String,
    pub entries: u64,
    pub kinds: Kinds,
    pub feed: bool,
}

pub struct Blocklist {
    /// Differs between any two instances, even of equal text under different settings.
    pub serial: u64,
    pub summary: Summary,
    /// A key is ruled out when every one of these rules it out.
    pub filters: Vec<Arc<BloomFilter>>,
    pub patterns: Patterns,
    pub store: Store,
}

/// The version of a list that new verdicts come from.
pub struct CurrentVersion(Mutex<Arc<Blocklist>>);

impl CurrentVersion {
    pub fn new(version: Arc<Blocklist>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(version)))
    }

    pub fn get(&self) -> Arc<Blocklist> {
        self.0.lock().clone()
    }

    /// Returns the version that was current.
    pub fn replace(&self, version: Arc<Blocklist>) -> Arc<Blocklist> {
        std::mem::replace(&mut self.0.lock(), version)
    }
}

/// What one list says about one address.
#[derive(Clone, Debug)]
pub struct Finding {
    pub filter: FilterOutcome,
    pub rule: Result<Option<Box<Rule>>, StoreError>,
}

/// An address that the filter has seen and the store has not.
pub struct Screened {
    candidates: Vec<Candidate>,
    /// The list is a feed, and the address is at a protected domain.
    shielded: bool,
}

impl Screened {
    pub fn needs_store(&self) -> bool {
        !self.candidates.is_empty()
    }
}

/// A [`Finding`] with its working shown.
pub struct Explanation {
    /// Each key probed, and whether the filter let it through.
    pub probes: Vec<(String, bool)>,
    /// The rules that match, the winner first.
    pub rules: Vec<Rule>,
    /// A feed's rules that match, but cover a protected domain or a public suffix.
    pub shielded: Vec<Rule>,
}

impl Blocklist {
    pub fn new(
        summary: Summary,
        filters: Vec<Arc<BloomFilter>>,
        patterns: Patterns,
        store: Store,
    ) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Self { serial: SERIALS.fetch_add(1, Ordering::Relaxed), summary, filters, patterns, store }
    }

    pub fn empty() -> Self {
        let summary = Summary { version: "none".into(), ..Summary::default() };
        Self::new(summary, Vec::new(), Patterns::default(), Store::Empty)
    }

    fn might_hold(&self, key: &str) -> bool {
        let hash = KeyHash::of(key.as_bytes());
        self.filters.iter().any(|filter| filter.might_contain(hash))
    }

    fn candidates(&self, address: &Address, kinds: Kinds, scratch: &mut String) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for_each_key(address, self.summary.kinds.intersection(kinds), scratch, |kind, key| {
            if self.might_hold(key) {
                candidates.push(Candidate { kind, key: key.into() });
            }
        });
        candidates
    }

    fn shields(&self, address: &Address, protected: &Protected) -> bool {
        self.summary.feed && protected.covers(address)
    }

    pub fn screen(
        &self,
        address: &Address,
        protected: &Protected,
        scratch: &mut String,
    ) -> Screened {
        let shielded = self.shields(address, protected);
        let kinds = if shielded { Kinds::ADDRESSES } else { Kinds::ALL };
        Screened { candidates: self.candidates(address, kinds, scratch), shielded }
    }

    /// The finding for an address that the store need not see, or has found nothing for.
    pub fn unlisted(&self, address: &Address, screened: &Screened) -> Finding {
        let pattern = (!screened.shielded)
            .then(|| self.patterns.matching(address).find(|rule| !self.is_too_wide(rule, address)));
        Finding {
            filter: if screened.needs_store() {
                FilterOutcome::FalsePositive
            } else {
                FilterOutcome::Miss
            },
            rule: Ok(pattern.flatten().cloned().map(Box::new)),
        }
    }

    /// A feed's pattern does not count where it covers the sender's whole public suffix.
    fn is_too_wide(&self, rule: &Rule, address: &Address) -> bool {
        self.summary.feed
            && rule.kind.is_pattern()
            && rule.action.blocks()
            && self.patterns.matching(&stranger_beside(address)).any(|wide| wide == rule)
    }

    pub async fn confirm(&self, address: &Address, screened: &Screened) -> Finding {
        match self.store.find(&screened.candidates, 1).await.map(|mut rules| rules.pop()) {
            Ok(None) => self.unlisted(address, screened),
            rule => {
                Finding { filter: FilterOutcome::Hit, rule: rule.map(|rule| rule.map(Box::new)) }
            }
        }
    }

    /// Clears the flag of each address that this list might have anything to say about.
    pub fn screen_all(&self, addresses: &[Address], clean: &mut [bool]) {
        let (mut hashes, mut owners, mut scratch) = (Vec::new(), Vec::new(), String::new());
        for (index, address) in addresses.iter().enumerate() {
            for_each_key(address, self.summary.kinds, &mut scratch, |_, key| {
                hashes.push(KeyHash::of(key.as_bytes()));
                owners.push(index);
            });
            clean[index] &= self.patterns.matching(address).next().is_none();
        }
        for filter in &self.filters {
            let mut hits = Vec::new();
            filter.might_contain_all(&hashes, &mut hits);
            owners.iter().zip(hits).for_each(|(&owner, hit)| clean[owner] &= !hit);
        }
    }

    pub async fn explain(
        &self,
        address: &Address,
        protected: &Protected,
    ) -> Result<Explanation, StoreError> {
        let (mut probes, mut scratch) = (Vec::new(), String::new());
        for_each_key(address, self.summary.kinds, &mut scratch, |_, key| {
            probes.push((key.into(), self.might_hold(key)));
        });
        let candidates = self.candidates(address, Kinds::ALL, &mut scratch);
        let mut rules = self.store.find(&candidates, RULES_EXPLAINED).await?;
        rules.extend(self.patterns.matching(address).take(RULES_EXPLAINED).cloned());
        let is_shielded = self.shields(address, protected);
        let counts = |rule: &Rule| {
            (!is_shielded || Kinds::ADDRESSES.contains(rule.kind))
                && !self.is_too_wide(rule, address)
        };
        let (rules, shielded) = rules.into_iter().partition(counts);
        Ok(Explanation { probes, rules, shielded })
    }
}
