//! The shared store: a base in Redis, and in memory an overlay of what has changed since.
//!
//! A version needs nothing from Redis but its base, so it answers for as long as that is there.

mod base;
pub mod bucket;
mod cluster;
mod connect;
mod failure;
mod false_positives;
mod link;
mod overlay;
pub mod packed;
mod patch;

use std::sync::Arc;

pub use base::RemoteBase;
pub use failure::RedisFailure;
pub use link::Link;
pub use overlay::{Overlay, Patches, Places, Stretch};
pub use patch::Patch;

use super::candidate::Search;
use crate::rule::{Rule, ScopedKey, keep_through_unconditional};
use bucket::{BucketLayout, Digest, Listing};

pub struct RedisStore {
    base: Arc<RemoteBase>,
    overlay: Overlay,
}

impl RedisStore {
    pub fn new(base: Arc<RemoteBase>, overlay: Overlay) -> Self {
        Self { base, overlay }
    }

    pub fn layout(&self) -> &BucketLayout {
        &self.base.layout
    }

    /// The filters know only the base.
    pub fn may_have_added(&self, stored_key: &[u8]) -> bool {
        self.overlay.has_keys() && self.overlay.may_have(self.layout().digest(stored_key))
    }

    /// Asks for all the candidates in one round trip.
    pub async fn find(&self, search: &Search) -> Result<Vec<Rule>, RedisFailure> {
        let mut keys = Vec::new();
        let mut asked = Vec::new();
        for key in search.keys() {
            let digest = self.layout().digest(key.stored(&mut Vec::new()));
            let may_be_in_base = !self.base.false_positives.lock().holds(digest);
            if may_be_in_base {
                asked.push(digest);
            }
            if may_be_in_base || self.overlay.may_have(digest) {
                self.base.check_is_current()?;
                keys.push((key, digest, may_be_in_base));
            }
        }
        let mut buckets = self.base.fetch(&asked).await?.into_iter();
        let mut rules = Vec::new();
        for (key, digest, was_asked) in keys {
            let bucket = if was_asked { buckets.next() } else { None };
            rules.extend(self.rules_of(key, digest, bucket.as_deref(), search)?);
        }
        Ok(rules)
    }

    /// Those with conditions in file order, and then the first without.
    fn rules_of(
        &self,
        key: ScopedKey<'_>,
        digest: Digest,
        bucket: Option<&[u8]>,
        search: &Search,
    ) -> Result<Vec<Rule>, RedisFailure> {
        let mut found = Vec::new();
        let mut add = |position, Listing { effect, .. }| {
            let wants_more = effect.conditions.is_some() && search.conditional.add(1).is_ok();
            found.push((position, effect));
            wants_more
        };
        if let Some(bucket) = bucket {
            let mut is_in_base = false;
            self.layout().search(bucket, digest, |listing| {
                is_in_base = true;
                self.overlay.position(listing.place).is_none_or(|position| add(position, listing))
            })?;
            if !is_in_base {
                self.base.false_positives.lock().insert(digest);
            }
        }
        self.overlay.search(digest, add)?;

        found.sort_by_key(|(position, effect)| (effect.conditions.is_none(), *position));
        let mut rules = Vec::new();
        for (position, effect) in found {
            rules.push(Rule {
                kind: key.kind,
                key: key.key.into(),
                scope: search.scope.clone(),
                conditions: effect.conditions,
                action: effect.action,
                reply: effect.reply,
                line: position.line,
            });
        }
        keep_through_unconditional(&mut rules, 1);
        Ok(rules)
    }
}
