//! The shared store: one publication, which is one Redis hash that never changes.
//!
//! Every key has a bucket, so a bucket that is missing or damaged is a failure and never a miss.

pub mod bucket;
mod failure;
mod false_positives;
mod link;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use failure::RedisFailure;
pub use link::Link;

use super::candidate::Search;
use crate::rule::Rule;
use bucket::{BucketLayout, Listing};
use false_positives::FalsePositives;

/// Leaves time to answer within a second.
const LOOK_UP_TIME: Duration = Duration::from_millis(700);

pub struct RedisStore {
    link: Arc<Link>,
    key: String,
    layout: BucketLayout,
    false_positives: Mutex<FalsePositives>,
}

impl RedisStore {
    pub fn new(link: Arc<Link>, key: String, layout: BucketLayout) -> Self {
        Self { link, key, layout, false_positives: Mutex::new(FalsePositives::new()) }
    }

    pub fn layout(&self) -> &BucketLayout {
        &self.layout
    }

    /// Asks for all the candidates in one round trip.
    pub async fn find(&self, search: &Search) -> Result<Vec<Rule>, RedisFailure> {
        let mut asked = Vec::new();
        for key in search.keys() {
            let digest = self.layout.digest(key.stored(&mut Vec::new()));
            if !self.false_positives.lock().holds(digest) {
                asked.push((key, digest));
            }
        }
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let numbers: Vec<_> =
            asked.iter().map(|&(_, digest)| self.layout.bucket_of(digest)).collect();
        let mut commands = redis::pipe();
        commands.cmd("HMGET").arg(&self.key).arg(numbers);
        let (buckets,): (Vec<Option<Vec<u8>>>,) = self.link.query(commands, LOOK_UP_TIME).await?;
        let mut rules = Vec::new();
        for (index, (key, digest)) in asked.into_iter().enumerate() {
            let Some(Some(bucket)) = buckets.get(index) else {
                return Err(RedisFailure::DataLost);
            };
            let before = rules.len();
            self.layout.search(bucket, digest, |Listing { line, effect }| {
                let wants_more = effect.conditions.is_some() && search.conditional.add(1).is_ok();
                rules.push(Rule {
                    kind: key.kind,
                    key: key.key.into(),
                    scope: search.scope.clone(),
                    conditions: effect.conditions,
                    action: effect.action,
                    reply: effect.reply,
                    line,
                });
                wants_more
            })?;
            if rules.len() == before {
                self.false_positives.lock().insert(digest);
            }
        }
        Ok(rules)
    }
}
