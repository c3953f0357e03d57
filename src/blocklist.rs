//! One immutable version of a list: the filter first, then the store.
//!
//! A look-up gives the matching rules in order, and the judge chooses. If the store fails, the
//! finding holds that error and no rules.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use crate::address::Address;
use crate::bloom::{BloomFilter, KeyHash};
use crate::budget::{Budget, Exhausted};
use crate::rule::{Kind, Kinds, Patterns, Protected, Rule, feed, for_each_key, has_literal_domain};
use crate::store::{Candidate, Store, StoreError};
use crate::verdict::FilterOutcome;

/// The rules that lost are listed up to this many.
const RULES_EXPLAINED: usize = 20;
/// Ranking this many patterns takes well under a millisecond.
const MANY_MATCHES: usize = 2000;

/// What can be said about a version without looking into it.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct VersionSummary {
    /// Names the content: equal files have equal versions, on every host.
    pub version: String,
    pub entries: u64,
    pub kinds: Kinds,
    pub feed: bool,
}

pub struct Blocklist {
    /// Differs between any two instances, even of equal text under different settings.
    pub serial: u64,
    pub summary: VersionSummary,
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

/// How much a look-up is to find out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Enough for a verdict.
    Verdict,
    /// Also the rules that lose, and the keys that were tried.
    Explanation,
}

impl Depth {
    fn rules(self) -> usize {
        match self {
            Self::Verdict => 1,
            Self::Explanation => RULES_EXPLAINED,
        }
    }
}

/// What one list says about one address.
#[derive(Clone, Debug)]
pub struct Finding {
    pub version: Arc<str>,
    pub filter: FilterOutcome,
    /// The rules that match, in order of precedence.
    pub rules: Result<Vec<Rule>, StoreError>,
    pub details: Option<Box<Details>>,
}

/// What only [`Depth::Explanation`] finds out.
#[derive(Clone, Debug, Default)]
pub struct Details {
    /// Each key tried, and whether the filter let it through.
    pub keys: Vec<(String, bool)>,
    pub patterns: usize,
    /// A feed's rules that match, but cover a protected domain or a public suffix.
    pub too_wide: Vec<Rule>,
}

/// An address that the filter and the patterns have seen, and the store has not.
pub struct Screened {
    depth: Depth,
    candidates: Vec<Candidate>,
    patterns: Vec<Rule>,
    /// The list is a feed, and the address is at a protected domain.
    is_protected: bool,
    details: Option<Box<Details>>,
}

impl Screened {
    /// True if the list has nothing to say, as for most mail.
    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty() && self.patterns.is_empty() && self.details.is_none()
    }

    /// How many keys the store has to confirm.
    pub fn candidates(&self) -> usize {
        self.candidates.len()
    }
}

/// The lowest wins. Rules of one rank keep the order in which the store or the file has them.
pub fn rank(rule: &Rule) -> u8 {
    match rule.kind {
        Kind::TaggedAddress | Kind::Address => 0,
        Kind::Glob if has_literal_domain(&rule.key) => 1,
        Kind::Glob | Kind::Expression => 3,
        _ => 2,
    }
}

impl Blocklist {
    pub fn new(
        summary: VersionSummary,
        filters: Vec<Arc<BloomFilter>>,
        patterns: Patterns,
        store: Store,
    ) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Self { serial: SERIALS.fetch_add(1, Ordering::Relaxed), summary, filters, patterns, store }
    }

    pub fn empty() -> Self {
        let summary = VersionSummary { version: "none".into(), ..VersionSummary::default() };
        Self::new(summary, Vec::new(), Patterns::default(), Store::Empty)
    }

    fn might_hold(&self, key: &str) -> bool {
        let hash = KeyHash::of(key.as_bytes());
        self.filters.iter().any(|filter| filter.might_contain(hash))
    }

    /// The half of a look-up that never waits. `scratch` only saves allocating.
    pub fn screen(
        &self,
        address: &Address,
        protected: &Protected,
        depth: Depth,
        budget: &Budget,
        scratch: &mut String,
    ) -> Result<Screened, Exhausted> {
        let is_protected = self.summary.feed && protected.covers(address);
        let mut details = match depth {
            Depth::Verdict => None,
            Depth::Explanation => Some(Box::<Details>::default()),
        };
        let only_addresses = is_protected && details.is_none();

        let kinds = if only_addresses { Kinds::ADDRESSES } else { Kinds::ALL };
        let mut candidates = Vec::new();
        for_each_key(address, self.summary.kinds.intersection(kinds), scratch, |kind, key| {
            let is_hit = self.might_hold(key);
            if is_hit {
                candidates.push(Candidate { kind, key: key.into() });
            }
            if let Some(details) = &mut details {
                details.keys.push((key.into(), is_hit));
            }
        });

        let mut patterns = Vec::new();
        if !only_addresses && !self.patterns.rules().is_empty() {
            let (mut counting, too_wide) = self.matching_patterns(address, is_protected, budget)?;
            counting.sort_by_cached_key(|rule| rank(rule));
            patterns.extend(counting.into_iter().take(depth.rules()).cloned());
            if let Some(details) = &mut details {
                details.patterns = self.patterns.rules().len();
                details.too_wide.extend(too_wide.into_iter().take(depth.rules()).cloned());
            }
        }
        Ok(Screened { depth, candidates, patterns, is_protected, details })
    }

    /// The patterns that match and count, and those that match but are too wide for a feed.
    fn matching_patterns(
        &self,
        address: &Address,
        is_protected: bool,
        budget: &Budget,
    ) -> Result<(Vec<&Rule>, Vec<&Rule>), Exhausted> {
        let rules = self.patterns.rules();
        let matching = self.patterns.matching(address, budget)?;
        let mut matching_anyone = Vec::new();
        if self.summary.feed && !matching.is_empty() {
            matching_anyone = self.patterns.matching(&feed::stranger_beside(address), budget)?;
        }
        if matching.len() > MANY_MATCHES {
            budget.before_long_step()?;
        }
        let mut counting = Vec::new();
        let mut too_wide = Vec::new();
        for index in matching {
            let rule = &rules[index];
            let covers_suffix = matching_anyone.binary_search(&index).is_ok();
            if is_protected || (covers_suffix && rule.action.blocks()) {
                too_wide.push(rule);
            } else {
                counting.push(rule);
            }
        }
        Ok((counting, too_wide))
    }

    /// The other half, which asks the store about the keys that the filter let through.
    pub async fn confirm(&self, screened: Screened) -> Finding {
        let Screened { depth, candidates, patterns, is_protected, mut details } = screened;
        let mut filter = FilterOutcome::Miss;
        let mut rules = Ok(Vec::new());
        if !candidates.is_empty() {
            rules = self.store.find(&candidates, depth.rules()).await;
            filter = FilterOutcome::Hit;
        }
        if let Ok(rules) = &mut rules {
            let is_too_wide = |kind| is_protected && !Kinds::ADDRESSES.contains(kind);
            if let Some(details) = &mut details {
                details.too_wide.splice(..0, rules.extract_if(.., |rule| is_too_wide(rule.kind)));
            }
            if candidates.iter().all(|candidate| is_too_wide(candidate.kind)) {
                filter = FilterOutcome::Miss;
            } else if rules.is_empty() {
                filter = FilterOutcome::FalsePositive;
            }
            rules.extend(patterns);
            rules.sort_by_key(rank);
        }
        Finding { version: self.summary.version.as_str().into(), filter, rules, details }
    }

    /// A whole look-up, for a caller that may wait.
    pub fn look_up(
        &self,
        address: &Address,
        protected: &Protected,
        depth: Depth,
    ) -> Result<Finding, Exhausted> {
        let budget = Budget::full(Instant::now());
        let screened = self.screen(address, protected, depth, &budget, &mut String::new())?;
        Ok(pollster::block_on(self.confirm(screened)))
    }

    /// Clears the flag of each address that this list might have anything to say about.
    pub fn screen_all(&self, addresses: &[Address], clean: &mut [bool]) {
        let mut hashes = Vec::new();
        let mut owners = Vec::new();
        let mut scratch = String::new();
        for (index, address) in addresses.iter().enumerate() {
            for_each_key(address, self.summary.kinds, &mut scratch, |_, key| {
                hashes.push(KeyHash::of(key.as_bytes()));
                owners.push(index);
            });
            if !self.patterns.rules().is_empty() {
                let matching = self.patterns.matching(address, &Budget::full(Instant::now()));
                clean[index] &= matching.is_ok_and(|matching| matching.is_empty());
            }
        }
        for filter in &self.filters {
            let mut hits = Vec::new();
            filter.might_contain_all(&hashes, &mut hits);
            for (&owner, hit) in owners.iter().zip(hits) {
                clean[owner] &= !hit;
            }
        }
    }
}
