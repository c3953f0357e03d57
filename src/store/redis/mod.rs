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

use super::candidate::Candidate;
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

    /// Asks for all the candidates in one round trip.
    pub async fn find(
        &self,
        candidates: &[Candidate],
        limit: usize,
    ) -> Result<Vec<Rule>, RedisFailure> {
        let mut asked = Vec::new();
        for candidate in candidates {
            let digest = self.layout.digest(&candidate.key);
            if !self.false_positives.lock().holds(digest) {
                asked.push((candidate, digest));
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
        for (index, (candidate, digest)) in asked.into_iter().enumerate() {
            let Some(Some(bucket)) = buckets.get(index) else {
                return Err(RedisFailure::DataLost);
            };
            match self.layout.search(bucket, digest)? {
                Some(Listing { line, effect }) => rules.push(Rule {
                    kind: candidate.kind,
                    key: candidate.key.clone(),
                    action: effect.action,
                    reply: effect.reply,
                    line,
                }),
                None => self.false_positives.lock().insert(digest),
            }
        }
        rules.truncate(limit);
        Ok(rules)
    }
}
