//! Keeps Redis holding the version of a list that this host serves.
//!
//! It runs at each new version, and now and then to see that Redis still has it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::served::ServedList;
use super::workers::{Workers, free_memory_after};
use crate::config::ListFile;
use crate::fleet::{Edition, FleetError, Publishing};

/// How often Redis is looked at.
const AUDIT: Duration = Duration::from_secs(1);

pub struct Publisher {
    pub publishing: Publishing,
    pub list: ListFile,
    pub scratch: PathBuf,
    pub served: Arc<ServedList>,
    pub workers: Arc<Workers>,
}

impl Publisher {
    /// Returns when to run again.
    pub fn step(&mut self) -> Instant {
        let started = Instant::now();
        let failure = match catch_unwind(AssertUnwindSafe(|| self.bring_up_to_date())) {
            Ok(Ok(())) => None,
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some("it hit an internal error".into()),
        };
        let next = match failure {
            None => self.workers.next_redis_poll(AUDIT),
            // An attempt that fails late, as on a Redis too small for the list, is not rushed again.
            Some(_) => Instant::now() + AUDIT.max(started.elapsed()),
        };
        self.served.set_publish_failure(failure);
        next
    }

    fn bring_up_to_date(&mut self) -> Result<(), FleetError> {
        let blocklist = self.served.current().get();
        let status = self.served.status();
        let edition = Edition::new(&blocklist, &self.list, status.loaded, &self.scratch)?;
        if self.publishing.keep_current(&edition)? {
            tracing::info!(list = status.name, "published version {}", blocklist.summary.version);
            // Each entry of a new base passes through a record of about this size.
            free_memory_after(status.entries * 32);
        }
        Ok(())
    }
}
