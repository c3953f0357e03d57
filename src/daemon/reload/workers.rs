//! The threads that all lists share, and the limits that keep one list from holding up the rest.
//!
//! Files, commits and Redis each have a pool, so that a slow one of them cannot delay the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::pool::Pool;
use crate::daemon::os;

/// How often each file is compared with its stamp, for changes that no event tells of.
const POLL: Duration = Duration::from_secs(2);
/// A file of this size takes a noticeable time to load.
const LARGE_BYTES: u64 = 8 << 20;
/// One fewer than the threads for files.
const LARGE_LOADS: usize = 2;

pub struct Workers {
    pub files: Arc<Pool>,
    pub commits: Arc<Pool>,
    pub redis: Arc<Pool>,
    /// The deadline of each large load under way.
    large_loads: Mutex<Vec<Instant>>,
    file_lists: AtomicU32,
    redis_lists: AtomicU32,
    /// New settings are waiting for their lists.
    is_starting_lists: AtomicBool,
    started: Instant,
}

/// The right to load a file, until it is dropped.
pub struct LoadPermit {
    workers: Arc<Workers>,
    /// `None` for a small file, which needs no turn.
    deadline: Option<Instant>,
}

impl Workers {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            files: Pool::new("load", LARGE_LOADS + 1, 32),
            commits: Pool::new("commit", 2, 2),
            redis: Pool::new("redis", 3, 6),
            large_loads: Mutex::default(),
            file_lists: AtomicU32::new(0),
            redis_lists: AtomicU32::new(0),
            is_starting_lists: AtomicBool::new(false),
            started: Instant::now(),
        })
    }

    pub fn relieve(&self) {
        self.files.relieve();
        self.redis.relieve();
    }

    /// The same moment for every list, so that one wake-up polls them all. With hundreds of lists
    /// the pause grows.
    pub fn next_poll(&self) -> Instant {
        let shared = Duration::from_millis(4) * self.file_lists.load(Ordering::Relaxed);
        self.next_multiple_of(shared.clamp(POLL, 5 * POLL))
    }

    /// When to ask Redis again. With hundreds of lists the pause grows, up to that for files.
    pub fn next_redis_poll(&self, usual: Duration) -> Instant {
        let shared = Duration::from_millis(2) * self.redis_lists.load(Ordering::Relaxed);
        self.next_multiple_of(shared.clamp(usual, POLL))
    }

    pub fn set_list_counts(&self, files: usize, in_redis: usize) {
        self.file_lists.store(files as u32, Ordering::Relaxed);
        self.redis_lists.store(in_redis as u32, Ordering::Relaxed);
    }

    pub fn set_starting_lists(&self, is_starting: bool) {
        self.is_starting_lists.store(is_starting, Ordering::Relaxed);
    }

    pub fn is_starting_lists(&self) -> bool {
        self.is_starting_lists.load(Ordering::Relaxed)
    }

    fn next_multiple_of(&self, period: Duration) -> Instant {
        let elapsed = self.started.elapsed();
        let into_period = Duration::from_nanos((elapsed.as_nanos() % period.as_nanos()) as u64);
        self.started + (elapsed - into_period) + period
    }

    /// Gives `None` while a large file has to wait its turn.
    pub fn permit_load(self: &Arc<Self>, bytes: u64) -> Option<LoadPermit> {
        if bytes < LARGE_BYTES {
            return Some(LoadPermit { workers: self.clone(), deadline: None });
        }
        let now = Instant::now();
        let mut loads = self.large_loads.lock();
        // A load that is stuck loses its turn.
        loads.retain(|&deadline| deadline > now);
        if loads.len() >= LARGE_LOADS {
            return None;
        }
        let deadline = now + time_allowed(bytes);
        loads.push(deadline);
        Some(LoadPermit { workers: self.clone(), deadline: Some(deadline) })
    }
}

impl Drop for LoadPermit {
    fn drop(&mut self) {
        let mut loads = self.workers.large_loads.lock();
        if let Some(index) = loads.iter().position(|&deadline| Some(deadline) == self.deadline) {
            loads.swap_remove(index);
        }
    }
}

/// How long a load or a commit may take before it counts as stuck: far longer than any disk needs.
pub fn time_allowed(bytes: u64) -> Duration {
    Duration::from_secs(30 + (bytes >> 20))
}

/// Trimming walks the whole heap, which is not worth it after each of many small lists.
pub fn free_memory_after(bytes: u64) {
    if bytes > 64 << 10 {
        os::release_memory();
    }
}
