//! A base's entries in Redis: one hash that never changes.
//!
//! Every key has a bucket, so a bucket that is missing or damaged is a failure and never a miss.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::bucket::{BucketLayout, Digest};
use super::failure::RedisFailure;
use super::false_positives::FalsePositives;
use super::link::Link;

/// Leaves time to answer within a second.
const LOOK_UP_TIME: Duration = Duration::from_millis(700);

pub struct RemoteBase {
    link: Arc<Link>,
    key: String,
    pub(super) layout: BucketLayout,
    pub(super) false_positives: Mutex<FalsePositives>,
    has_stepped_back: AtomicBool,
}

impl RemoteBase {
    pub fn new(link: Arc<Link>, key: String, layout: BucketLayout) -> Self {
        let false_positives = Mutex::new(FalsePositives::new());
        Self { link, key, layout, false_positives, has_stepped_back: AtomicBool::new(false) }
    }

    /// While Redis has gone back in time, nobody can tell which version is the newest, and hits fail.
    pub fn set_stepped_back(&self, has_stepped_back: bool) {
        self.has_stepped_back.store(has_stepped_back, Ordering::Relaxed);
    }

    pub(super) fn check_is_current(&self) -> Result<(), RedisFailure> {
        if self.has_stepped_back.load(Ordering::Relaxed) {
            return Err(RedisFailure::SteppedBack);
        }
        Ok(())
    }

    /// The bucket of each digest, in one round trip.
    pub(super) async fn fetch(&self, digests: &[Digest]) -> Result<Vec<Vec<u8>>, RedisFailure> {
        if digests.is_empty() {
            return Ok(Vec::new());
        }
        let numbers: Vec<_> = digests.iter().map(|&digest| self.layout.bucket_of(digest)).collect();
        let mut commands = redis::pipe();
        commands.cmd("HMGET").arg(&self.key).arg(numbers);
        let (buckets,): (Vec<Option<Vec<u8>>>,) = self.link.query(commands, LOOK_UP_TIME).await?;
        let buckets: Option<Vec<_>> = buckets.into_iter().collect();
        buckets.filter(|found| found.len() == digests.len()).ok_or(RedisFailure::DataLost)
    }
}
