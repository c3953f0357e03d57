//! How far a load has come, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub struct LoadProgress {
    pub(super) lines: AtomicU64,
}

impl LoadProgress {
    pub fn lines(&self) -> u64 {
        self.lines.load(Ordering::Relaxed)
    }
}
