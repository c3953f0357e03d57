//! The version of a list that new verdicts come from.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::Blocklist;

/// How many current versions have a `signed=` entry. Each new connection wants to know, and must
/// not have to visit thousands of lists for it.
static SIGNED_VERSIONS: AtomicUsize = AtomicUsize::new(0);

pub struct CurrentVersion(Mutex<Arc<Blocklist>>);

impl CurrentVersion {
    pub fn new(version: Arc<Blocklist>) -> Arc<Self> {
        SIGNED_VERSIONS.fetch_add(version.summary.has_signed.into(), Ordering::Relaxed);
        Arc::new(Self(Mutex::new(version)))
    }

    pub fn get(&self) -> Arc<Blocklist> {
        self.0.lock().clone()
    }

    /// Returns the version that was current.
    pub fn replace(&self, version: Arc<Blocklist>) -> Arc<Blocklist> {
        SIGNED_VERSIONS.fetch_add(version.summary.has_signed.into(), Ordering::Relaxed);
        let former = std::mem::replace(&mut *self.0.lock(), version);
        SIGNED_VERSIONS.fetch_sub(former.summary.has_signed.into(), Ordering::Relaxed);
        former
    }

    pub fn any_has_signed() -> bool {
        SIGNED_VERSIONS.load(Ordering::Relaxed) > 0
    }
}

impl Drop for CurrentVersion {
    fn drop(&mut self) {
        SIGNED_VERSIONS.fetch_sub(self.0.get_mut().summary.has_signed.into(), Ordering::Relaxed);
    }
}
