//! One immutable version of a list: the filter first, then the store.
//!
//! A look-up gives the matching rules in order, and the judge chooses. If the store fails, the
//! finding holds that error and no rules.

mod current;
mod finding;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

pub use current::CurrentVersion;
pub use finding::{Depth, Details, Finding, Query, TriedKey};

use crate::address::Address;
use crate::bloom::{BloomFilter, KeyHash};
use crate::budget::{Budget, ConditionalCount, Exhausted};
use crate::rule::{
    Kinds, ListKinds, Patterns, Rule, ScopePatterns, ScopedKey, Sender, feed, for_each_key,
    keep_through_unconditional, pattern_matches,
};
use crate::store::{Candidate, Search, Store};
use crate::verdict::FilterOutcome;
use finding::RULES_EXPLAINED;

/// Ranking this many patterns takes well under a millisecond.
const MANY_MATCHES: usize = 2000;

/// What can be said about a version without looking into it.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct VersionSummary {
    /// Names the content: equal files have equal versions, on every host.
    pub version: String,
    pub entries: u64,
    #[serde(flatten)]
    pub kinds: ListKinds,
    /// Some entry has `signed=`.
    #[serde(default)]
    pub has_signed: bool,
    pub feed: bool,
}

pub struct Blocklist {
    /// Differs between any two instances, even of equal text under different settings.
    pub serial: u64,
    pub summary: VersionSummary,
    /// A key is ruled out when every one of these rules it out, and the store has not added it.
    pub filters: Vec<Arc<BloomFilter>>,
    pub patterns: Patterns,
    pub store: Store,
}

/// Where keys are spelled out. It only saves allocating.
#[derive(Default)]
pub struct KeyBuffers {
    key: String,
    stored: Vec<u8>,
}

/// A sender that the filter and the patterns have seen, and the store has not.
pub struct Screened {
    depth: Depth,
    scope: Option<Arc<str>>,
    candidates: Vec<Candidate>,
    patterns: Vec<Rule>,
    /// The list is a feed, and the address is at a protected domain.
    is_protected: bool,
    details: Option<Box<Details>>,
}

impl Screened {
    /// How many keys the store has to confirm.
    pub fn candidates(&self) -> usize {
        self.candidates.len()
    }

    pub fn scope(&self) -> Option<&Arc<str>> {
        self.scope.as_ref()
    }
}

impl Blocklist {
    /// The version of a feed that has no file yet.
    pub const NO_VERSION: &str = "none";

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
        let summary =
            VersionSummary { version: Self::NO_VERSION.into(), ..VersionSummary::default() };
        Self::new(summary, Vec::new(), Patterns::default(), Store::Empty)
    }

    pub fn filter_bytes(&self) -> u64 {
        self.filters.iter().map(|filter| filter.as_bytes().len() as u64).sum()
    }

    /// True if some entry may have `to=`.
    pub fn has_scopes(&self) -> bool {
        !self.summary.kinds.scopes.is_empty()
    }

    fn might_hold(&self, stored_key: &[u8]) -> bool {
        let hash = KeyHash::of(stored_key);
        self.filters.iter().any(|filter| filter.might_contain(hash))
            || self.store.may_have_added(stored_key)
    }

    fn patterns_of(&self, scope: Option<&str>) -> Option<ScopePatterns<'_>> {
        if self.patterns.rules().is_empty() {
            return None;
        }
        let name = scope.map(|scope| self.store.name_of_scope(scope));
        Some(self.patterns.of_scope(name.as_deref())).filter(|own| !own.rules.is_empty())
    }

    /// The half of a look-up that never waits. Gives `None` if the list has nothing to say, as for
    /// most mail, and asking it again would cost little.
    pub fn screen(
        &self,
        query: Query<'_>,
        budget: &Budget,
        buffers: &mut KeyBuffers,
    ) -> Result<Option<Screened>, Exhausted> {
        let Query { sender, scope, depth, .. } = query;
        let address = match sender {
            Sender::Address(address) => Some(address),
            Sender::Login(_) => None,
        };
        let is_protected =
            self.summary.feed && address.is_some_and(|it| query.protected.covers(it));
        let details = (depth == Depth::Explanation).then(Box::default);
        let only_addresses = is_protected && details.is_none();
        let mut screened = Screened {
            depth,
            scope: None,
            candidates: Vec::new(),
            patterns: Vec::new(),
            is_protected,
            details,
        };

        let kinds = if only_addresses { Kinds::ADDRESSES } else { Kinds::ALL };
        let kinds = self.summary.kinds.of_entries_for(scope).intersection(kinds);
        buffers.key.reserve(64);
        sender.for_each_key(kinds, &mut buffers.key, |kind, key| {
            let is_hit =
                self.might_hold(ScopedKey { kind, key, scope }.stored(&mut buffers.stored));
            if is_hit {
                screened.candidates.push(Candidate { kind, key: key.into() });
            }
            if let Some(details) = &mut screened.details {
                details.keys.push(TriedKey {
                    key: key.into(),
                    scope: scope.map(Arc::from),
                    is_hit,
                });
            }
        });

        let mut is_worth_keeping = !screened.candidates.is_empty() || screened.details.is_some();
        if let Some(address) = address.filter(|_| !only_addresses)
            && let Some(patterns) = self.patterns_of(scope)
        {
            self.try_patterns(&patterns, address, budget, &mut screened)?;
            // Each further recipient in this scope would have its patterns tried again.
            is_worth_keeping |= !screened.patterns.is_empty() || scope.is_some();
        }
        Ok(is_worth_keeping.then(|| Screened { scope: scope.map(Arc::from), ..screened }))
    }

    /// Notes the patterns that match and count, and those that match but are too wide for a feed.
    fn try_patterns(
        &self,
        patterns: &ScopePatterns<'_>,
        address: &Address,
        budget: &Budget,
        screened: &mut Screened,
    ) -> Result<(), Exhausted> {
        let matching = patterns.matching(address, budget)?;
        let mut matching_anyone = Vec::new();
        if self.summary.feed && !matching.is_empty() {
            matching_anyone = patterns.matching(&feed::stranger_beside(address), budget)?;
        }
        if matching.len() > MANY_MATCHES {
            budget.before_long_step()?;
        }
        let mut counting = Vec::new();
        let mut too_wide = Vec::new();
        for index in matching {
            let rule = &patterns.rules[index];
            let covers_suffix = matching_anyone.binary_search(&index).is_ok();
            if screened.is_protected || (covers_suffix && rule.action.blocks()) {
                too_wide.push(rule);
            } else {
                counting.push(rule);
            }
        }
        counting.sort_by_cached_key(|rule| rule.precedence());
        keep_through_unconditional(&mut counting, screened.depth.rules());
        screened.patterns = counting.into_iter().cloned().collect();
        if let Some(details) = &mut screened.details {
            details.patterns = patterns.rules.len();
            details.too_wide.extend(too_wide.into_iter().take(RULES_EXPLAINED).cloned());
        }
        Ok(())
    }

    /// The other half, which asks the store about the keys that the filter let through.
    pub async fn confirm(
        &self,
        screened: Screened,
        conditional: ConditionalCount,
    ) -> Result<Finding, Exhausted> {
        let Screened { depth, scope, candidates, mut patterns, is_protected, mut details } =
            screened;
        let search = Search { candidates, scope, limit: depth.rules(), conditional };
        let mut filter = FilterOutcome::Miss;
        let mut rules = Ok(Vec::new());
        if !search.candidates.is_empty() {
            rules = self.store.find(&search).await;
            filter = FilterOutcome::Hit;
        }
        search.conditional.add(patterns.iter().filter(|rule| rule.conditions.is_some()).count())?;
        if let Ok(rules) = &mut rules {
            let is_too_wide = |kind| is_protected && !Kinds::ADDRESSES.contains(kind);
            if let Some(details) = &mut details {
                details.too_wide.splice(..0, rules.extract_if(.., |rule| is_too_wide(rule.kind)));
            }
            if search.candidates.iter().all(|candidate| is_too_wide(candidate.kind)) {
                filter = FilterOutcome::Miss;
            } else if rules.is_empty() {
                filter = FilterOutcome::FalsePositive;
            }
            // A follower's patterns have only the digest of their scope.
            patterns.iter_mut().for_each(|rule| rule.scope.clone_from(&search.scope));
            rules.extend(patterns);
            rules.sort_by_key(Rule::precedence);
            keep_through_unconditional(rules, search.limit);
        }
        Ok(Finding { version: self.summary.version.as_str().into(), filter, rules, details })
    }

    /// A whole look-up, for a caller that may wait.
    pub fn look_up(&self, query: Query<'_>) -> Result<Finding, Exhausted> {
        let budget = Budget::full(Instant::now());
        let Some(screened) = self.screen(query, &budget, &mut KeyBuffers::default())? else {
            return Ok(Finding::empty(self.summary.version.as_str().into()));
        };
        pollster::block_on(self.confirm(screened, ConditionalCount::new(budget, 0)))
    }

    /// Some of the sender's rules that have `to=`, found by reading the whole list. Gives `None`
    /// for a list from Redis, which does not know its recipients.
    pub fn scoped_rules(&self, sender: Sender<'_>) -> io::Result<Option<Vec<Rule>>> {
        if !self.has_scopes() {
            return Ok(Some(Vec::new()));
        }
        let Some(store) = self.store.on_disk() else { return Ok(None) };
        let mut keys = Vec::new();
        sender.for_each_key(Kinds::ALL, &mut String::new(), |kind, key| {
            keys.push((kind, key.to_owned()));
        });
        let matches = |entry: ScopedKey<'_>| match sender {
            Sender::Address(address) if entry.kind.is_pattern() => {
                pattern_matches(entry.kind, entry.key, address.spellings().into_iter())
            }
            _ => keys.iter().any(|(kind, key)| (*kind, key.as_str()) == (entry.kind, entry.key)),
        };
        store.scoped_rules(matches, RULES_EXPLAINED).map(Some)
    }

    /// Clears the flag of each address that this list might have anything to say about in a scope.
    pub fn screen_all(&self, addresses: &[Address], scope: Option<&str>, clean: &mut [bool]) {
        let kinds = self.summary.kinds.of_entries_for(scope);
        let patterns = self.patterns_of(scope);
        let mut hashes = Vec::new();
        let mut owners = Vec::new();
        let mut buffers = KeyBuffers::default();
        for (index, address) in addresses.iter().enumerate() {
            for_each_key(address, kinds, &mut buffers.key, |kind, key| {
                let stored = ScopedKey { kind, key, scope }.stored(&mut buffers.stored);
                clean[index] &= !self.store.may_have_added(stored);
                hashes.push(KeyHash::of(stored));
                owners.push(index);
            });
            if let Some(patterns) = &patterns {
                let matching = patterns.matching(address, &Budget::full(Instant::now()));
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
