//! The version of a list that is being served, and how its loading goes.
//!
//! Loaders write here and `status` reads. The lock is never held during I/O.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::pool::Waker;
use crate::blocklist::{Blocklist, CurrentVersion};
use crate::config::{Config, ListSettings};
use crate::daemon::status::{ListReport, ListStatus};
use crate::load::UpdateHistory;
use crate::protocol::policy::UNSIGNED_OVER_POLICY;
use crate::text::counted;

/// Work that waits for a disk, and so may never end.
#[derive(Clone, Copy)]
pub enum DiskWork {
    Load,
    Commit,
}

#[derive(Clone, Copy)]
struct Deadline {
    started: Instant,
    allowed: Duration,
}

impl Deadline {
    fn has_passed(self) -> bool {
        self.started.elapsed() > self.allowed
    }
}

#[derive(Default)]
struct Condition {
    report: ListReport,
    /// For each kind of [`DiskWork`] that is under way.
    deadlines: [Option<Deadline>; 2],
    /// The last good version, to be served if the first load never ends.
    standby: Option<(Arc<Blocklist>, Timestamp)>,
    publisher: Option<Waker>,
    updates: UpdateHistory,
}

impl Condition {
    fn show_updates(&mut self) {
        let status = &mut self.report.status;
        status.last_update = self.updates.last_good;
        let refusal = self.updates.refusal.as_ref().filter(|it| it.version == status.version);
        status.update_failure = refusal.map(|refusal| refusal.cause.clone());
    }
}

pub struct ServedList {
    name: Arc<str>,
    serves_policy: bool,
    current: Arc<CurrentVersion>,
    condition: Mutex<Condition>,
}

impl ServedList {
    pub fn new(config: &Config, list: &ListSettings) -> Arc<Self> {
        let mut condition = Condition::default();
        condition.report.status = ListStatus {
            name: list.name.to_string(),
            source: list.file().map_or("redis".into(), |file| file.path.display().to_string()),
            ..ListStatus::default()
        };
        Arc::new(Self {
            name: list.name.clone(),
            serves_policy: config.listen.policy.is_some(),
            current: CurrentVersion::new(Arc::new(Blocklist::empty())),
            condition: Mutex::new(condition),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn current(&self) -> Arc<CurrentVersion> {
        self.current.clone()
    }

    pub fn status(&self) -> ListStatus {
        let mut status = self.condition.lock().report.status.clone();
        status.age_seconds = Timestamp::now().duration_since(status.loaded).as_secs().max(0) as u64;
        status
    }

    /// Looks at the status without copying it.
    pub fn inspect(&self, look: impl FnOnce(&ListStatus)) {
        look(&self.condition.lock().report.status);
    }

    pub fn is_serving(&self) -> bool {
        self.condition.lock().report.is_serving
    }

    pub fn report(&self) -> ListReport {
        let report = self.condition.lock().report.clone();
        ListReport { status: self.status(), ..report }
    }

    /// Puts a version live. Returns true if its content is not what was being served.
    pub fn serve(&self, blocklist: Arc<Blocklist>, loaded: Timestamp) -> bool {
        let summary = &blocklist.summary;
        let rate = blocklist.filters.iter().map(|filter| filter.false_positive_rate()).sum();
        let previous = self.current.replace(blocklist.clone());
        let mut condition = self.condition.lock();
        let is_new = !condition.report.is_serving || previous.summary.version != summary.version;
        condition.report.is_serving = true;
        let status = &mut condition.report.status;
        status.entries = summary.entries;
        status.feed = summary.feed;
        status.loaded = loaded;
        status.false_positive_rate = rate;
        status.version.clone_from(&summary.version);
        status.filter_bytes = blocklist.filter_bytes();
        status.reloads += u64::from(is_new);
        condition.show_updates();
        condition.publisher.iter().for_each(Waker::wake);
        // Freeing a version can take long, so it is done without the lock.
        let _standby = condition.standby.take();
        drop(condition);
        if is_new {
            let entries = counted(summary.entries, "entry", "entries");
            tracing::info!(list = self.name(), "serving version {}, {entries}", summary.version);
        }
        if self.serves_policy && summary.has_signed && !previous.summary.has_signed {
            tracing::warn!(list = self.name(), "{UNSIGNED_OVER_POLICY}");
        }
        is_new
    }

    pub fn set_standby(&self, blocklist: Arc<Blocklist>, loaded: Timestamp) {
        self.condition.lock().standby = Some((blocklist, loaded));
    }

    /// Has this job woken by each new version.
    pub fn set_publisher(&self, publisher: Option<Waker>) {
        let mut condition = self.condition.lock();
        condition.publisher = publisher;
        condition.report.status.publish_failure = None;
    }

    pub fn set_updates(&self, updates: UpdateHistory) {
        let mut condition = self.condition.lock();
        condition.updates = updates;
        condition.show_updates();
    }

    pub fn set_warnings(&self, warnings: Vec<String>, skipped_lines: u64) {
        let report = &mut self.condition.lock().report;
        report.warnings = warnings;
        report.status.skipped_lines = skipped_lines;
    }

    /// Records why the newest version is not being served, or that it is. A failure that repeats
    /// is logged once.
    pub fn set_failure(&self, failure: Option<String>) {
        let ListReport { status, is_serving, .. } = &mut self.condition.lock().report;
        if failure == status.last_failure {
            return;
        }
        let list = self.name();
        match &failure {
            Some(cause) if *is_serving => {
                tracing::error!(list, "{cause}; still serving version {}", status.version);
            }
            // With nothing to serve, the failure goes to whoever started the list.
            Some(_) => {}
            None => tracing::info!(list, "the list is current again"),
        }
        status.failed_reloads += u64::from(failure.is_some());
        status.last_failure = failure;
    }

    pub fn set_publish_failure(&self, failure: Option<String>) {
        let known = &mut self.condition.lock().report.status.publish_failure;
        self.replace_failure(known, failure, "cannot publish");
    }

    pub fn set_save_failure(&self, failure: Option<String>) {
        let known = &mut self.condition.lock().report.status.save_failure;
        self.replace_failure(known, failure, "cannot be saved to disk");
    }

    fn replace_failure(&self, known: &mut Option<String>, new: Option<String>, what: &str) {
        if let Some(cause) = &new
            && new != *known
        {
            tracing::error!(list = self.name(), "{what}: {cause}");
        }
        *known = new;
    }

    /// Says how long the work may take, from when it was first announced.
    pub fn begin(&self, work: DiskWork, allowed: Duration) {
        let deadline = &mut self.condition.lock().deadlines[work as usize];
        let started = deadline.map_or_else(Instant::now, |deadline| deadline.started);
        *deadline = Some(Deadline { started, allowed });
    }

    /// Returns true if the work took so long that it may have been reported as stuck.
    pub fn end(&self, work: DiskWork) -> bool {
        self.condition.lock().deadlines[work as usize].take().is_some_and(Deadline::has_passed)
    }

    /// Reports work that has passed its deadline as a failure. Returns true if a load has.
    pub fn check_deadlines(&self) -> bool {
        let deadlines = self.condition.lock().deadlines;
        let [load, commit] = deadlines.map(|deadline| {
            let missed = deadline.filter(|deadline| deadline.has_passed())?;
            let seconds = missed.allowed.as_secs();
            Some(format!("has not finished after {seconds} s; a disk may not be answering"))
        });
        if let Some(cause) = commit {
            self.set_save_failure(Some(format!("writing {cause}")));
        }
        let Some(cause) = load else { return false };
        self.give_up(&format!("loading {cause}"));
        true
    }

    /// Reports that a load is held up, and serves the last good version if nothing else serves.
    pub fn give_up(&self, cause: &str) {
        let standby = self.condition.lock().standby.take();
        if let Some((blocklist, loaded)) = standby {
            self.serve(blocklist, loaded);
        }
        self.set_failure(Some(format!("{}: {cause}", self.status().source)));
    }
}
