//! The shared store: one publication, which is one Redis hash that never changes.

pub mod bucket;
mod link;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use link::Link;

use super::{Candidate, StoreError};
use crate::rule::Rule;
use bucket::{Digest, Effect, Layout};

/// Leaves time to answer within a second.
const LOOK_UP_TIME: Duration = Duration::from_millis(700);
/// False positives remembered in each generation.
const REMEMBERED: usize = 25_000;

pub const MISSING: &str = "Redis has lost the list's data; it was flushed, evicted or replaced";

/// Keys that the filter passes and Redis does not hold. Those in use survive a change of
/// generation, so that a stream of new ones cannot push out gmail.com.
#[derive(Default)]
struct FalsePositives {
    recent: HashSet<Digest>,
    older: HashSet<Digest>,
}

impl FalsePositives {
    fn insert(&mut self, digest: Digest) {
        if self.recent.len() >= REMEMBERED {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(digest);
    }

    fn holds(&mut self, digest: Digest) -> bool {
        if self.older.remove(&digest) {
            self.insert(digest);
        }
        self.recent.contains(&digest)
    }
}

pub struct RedisStore {
    link: Arc<Link>,
    key: String,
    layout: Layout,
    false_positives: Mutex<FalsePositives>,
}

impl RedisStore {
    pub fn new(link: Arc<Link>, key: String, layout: Layout) -> Self {
        Self { link, key, layout, false_positives: Mutex::default() }
    }

    /// Asks for all the candidates in one round trip.
    pub async fn find(
        &self,
        candidates: &[Candidate],
        limit: usize,
    ) -> Result<Vec<Rule>, StoreError> {
        let mut open: Vec<_> = candidates
            .iter()
            .map(|candidate| (candidate, self.layout.digest(&candidate.key)))
            .collect();
        open.retain(|&(_, digest)| !self.false_positives.lock().holds(digest));
        if open.is_empty() {
            return Ok(Vec::new());
        }
        let numbers: Vec<_> =
            open.iter().map(|&(_, digest)| self.layout.bucket_of(digest)).collect();
        let mut commands = redis::pipe();
        commands.cmd("HMGET").arg(&self.key).arg(numbers);
        let (buckets,): (Vec<Option<Vec<u8>>>,) = self.link.query(commands, LOOK_UP_TIME).await?;
        let mut rules = Vec::new();
        for (index, (candidate, digest)) in open.into_iter().enumerate() {
            let bucket = buckets.get(index).and_then(Option::as_deref).ok_or(MISSING)?;
            match self
                .layout
                .search(bucket, digest)
                .ok_or("the list's data in Redis fails its checksum")?
            {
                Some((line, Effect { action, reply })) => {
                    rules.push(Rule {
                        kind: candidate.kind,
                        key: candidate.key.clone(),
                        action,
                        reply,
                        line,
                    });
                }
                None => self.false_positives.lock().insert(digest),
            }
        }
        rules.truncate(limit);
        Ok(rules)
    }
}
