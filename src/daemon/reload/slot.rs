//! The version of a list that is being served, and how its loading goes.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::blocklist::{Blocklist, CurrentVersion};
use crate::config::List;
use crate::daemon::status::{ListStatus, Outcome};
use crate::text::counted;

pub struct Slot {
    current: Arc<CurrentVersion>,
    outcome: Mutex<Outcome>,
}

impl Slot {
    pub fn new(list: &List) -> Arc<Self> {
        let status = ListStatus {
            name: list.name.to_string(),
            source: list.file().map_or("redis".into(), |file| file.path.display().to_string()),
            ..ListStatus::default()
        };
        Arc::new(Self {
            current: CurrentVersion::new(Arc::new(Blocklist::empty())),
            outcome: Mutex::new(Outcome { status, ..Outcome::default() }),
        })
    }

    pub fn current(&self) -> Arc<CurrentVersion> {
        self.current.clone()
    }

    pub fn status(&self) -> ListStatus {
        let status = self.outcome.lock().status.clone();
        let age_seconds = Timestamp::now().duration_since(status.loaded).as_secs().max(0) as u64;
        ListStatus { age_seconds, ..status }
    }

    pub fn is_serving(&self) -> bool {
        self.outcome.lock().is_serving
    }

    pub fn outcome(&self) -> Outcome {
        let outcome = self.outcome.lock().clone();
        Outcome { status: self.status(), ..outcome }
    }

    /// Puts a version live. Returns true if its content is not what was being served.
    pub fn serve(&self, blocklist: Arc<Blocklist>, loaded: Timestamp) -> bool {
        let previous = self.current.replace(blocklist.clone());
        let summary = &blocklist.summary;
        let rate = blocklist.filters.iter().map(|filter| filter.false_positive_rate()).sum();
        let mut outcome = self.outcome.lock();
        let is_new = !std::mem::replace(&mut outcome.is_serving, true)
            || previous.summary.version != summary.version;
        let status = &mut outcome.status;
        (status.entries, status.loaded, status.false_positive_rate) =
            (summary.entries, loaded, rate);
        status.version.clone_from(&summary.version);
        status.filter_bytes =
            blocklist.filters.iter().map(|filter| filter.as_bytes().len() as u64).sum();
        status.reloads += u64::from(is_new);
        if is_new {
            let entries = counted(summary.entries, "entry", "entries");
            tracing::info!("list {}: serving version {}, {entries}", status.name, summary.version);
        }
        is_new
    }

    pub fn set_warnings(&self, warnings: Vec<String>, skipped_lines: u64) {
        let mut outcome = self.outcome.lock();
        (outcome.warnings, outcome.status.skipped_lines) = (warnings, skipped_lines);
    }

    /// Records a failure, or its end. One that repeats is logged once.
    pub fn set_failure(&self, failure: Option<String>) {
        let mut outcome = self.outcome.lock();
        let (is_serving, status) = (outcome.is_serving, &mut outcome.status);
        status.failed_reloads += u64::from(failure.is_some() && failure != status.last_failure);
        match (&failure, &status.last_failure) {
            // With nothing to serve, the failure goes to whoever started the list.
            (Some(new), old) if is_serving && old.as_ref() != Some(new) => {
                tracing::error!(
                    "list {}: {new}; still serving version {}",
                    status.name,
                    status.version
                );
            }
            (None, Some(_)) => tracing::info!("list {}: is current again", status.name),
            _ => {}
        }
        status.last_failure = failure;
    }

    pub fn set_publish_failure(&self, failure: Option<String>) {
        let status = &mut self.outcome.lock().status;
        if let Some(new) = failure.as_ref().filter(|_| failure != status.publish_failure) {
            tracing::error!("list {}: cannot publish: {new}", status.name);
        }
        status.publish_failure = failure;
    }
}
