//! Counts hits as verdicts are logged, and saves them now and then.
//!
//! A kill loses the hits since the last save. Counts that cannot be read or saved stop no mail.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::config::Config;
use crate::hits::{EntryId, HitCounts, Revision};
use crate::verdict::Decision;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// A larger table is saved less often, which keeps the disk's load near 20 KB a second.
const PAUSE_PER_ENTRY: Duration = Duration::from_millis(2);
/// Without hits, only the time that has been counted is worth saving.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub struct HitCounter {
    state_dir: PathBuf,
    counts: Mutex<HitCounts>,
    has_changed: AtomicBool,
    /// Held during a save. True if the last one failed.
    is_save_failing: Mutex<bool>,
}

impl HitCounter {
    pub fn restore(config: &Config) -> Arc<Self> {
        let mut counts = HitCounts::read(&config.state_dir).unwrap_or_else(|error| {
            tracing::warn!("{}: hits are counted anew: {error}", config.state_dir.display());
            HitCounts::default()
        });
        counts.resume(Timestamp::now());
        Arc::new(Self {
            state_dir: config.state_dir.clone(),
            counts: Mutex::new(counts),
            has_changed: AtomicBool::new(false),
            is_save_failing: Mutex::new(false),
        })
    }

    pub fn record(&self, decision: &Decision) {
        for matched in decision.matches() {
            let entry = EntryId::of_rule(&matched.rule);
            if self.counts.lock().add_hit(&matched.list, entry, Timestamp::now()) {
                self.has_changed.store(true, Ordering::Relaxed);
            }
        }
    }

    pub fn revise(&self, list: &str, revision: Revision) {
        if self.counts.lock().revise(list, revision, Timestamp::now()) {
            self.has_changed.store(true, Ordering::Relaxed);
        }
    }

    pub fn forget_other_lists(&self, config: &Config) {
        let with_file = config.lists.iter().filter(|list| list.file().is_some());
        let names: HashSet<_> = with_file.map(|list| &*list.name).collect();
        self.counts.lock().retain_lists(|name| names.contains(name));
    }

    pub fn snapshot(&self) -> HitCounts {
        let mut counts = self.counts.lock().clone();
        counts.count_until(Timestamp::now());
        counts
    }

    pub async fn keep_saving(self: Arc<Self>) {
        let mut saved = Instant::now();
        loop {
            let entries = self.counts.lock().counted_entries() as u32;
            tokio::time::sleep(SHORTEST_PAUSE + PAUSE_PER_ENTRY * entries).await;
            if self.has_changed.swap(false, Ordering::Relaxed) || saved.elapsed() > LONGEST_PAUSE {
                let counter = self.clone();
                let _ = spawn_blocking(move || counter.save()).await;
                saved = Instant::now();
            }
        }
    }

    /// Waits for the disk.
    pub fn save(&self) {
        let mut is_failing = self.is_save_failing.lock();
        let outcome = self.snapshot().write(&self.state_dir);
        if let Err(error) = &outcome {
            self.has_changed.store(true, Ordering::Relaxed);
            if !*is_failing {
                tracing::warn!("{}: hits cannot be saved: {error}", self.state_dir.display());
            }
        }
        *is_failing = outcome.is_err();
    }
}
