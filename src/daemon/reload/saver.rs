//! Commits a list's versions in the background, so that a slow disk does not hold up the next edit.
//!
//! A commit that fails is shown in `status`, and tried again until it or a newer one succeeds.
//! Retired versions are freed here too, since their files can take long to delete.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::keeper::RETRY;
use super::pool::Job;
use super::served::{DiskWork, ServedList};
use super::workers::{Workers, free_memory_after, time_allowed};
use crate::load::Version;
use crate::store::disk::Commit;

const POSTPONEMENT: Duration = Duration::from_millis(500);

pub struct Order {
    pub commit: Commit,
    /// The size of the list's file.
    pub bytes: u64,
    pub served: Arc<ServedList>,
    pub retired: Option<Version>,
}

#[derive(Default)]
struct Inbox {
    /// Only the newest matters.
    order: Option<Order>,
    /// An order has not had its first try yet, or is having it.
    is_busy: bool,
}

pub struct Saver {
    inbox: Arc<(Mutex<Inbox>, Condvar)>,
    job: Job,
}

impl Saver {
    pub fn new(workers: Arc<Workers>) -> io::Result<Self> {
        let inbox = Arc::<(Mutex<Inbox>, Condvar)>::default();
        let shared = inbox.clone();
        let pool = workers.commits.clone();
        let job = pool.add(|_| move || run(&shared.0, &shared.1, &workers))?;
        Ok(Self { inbox, job })
    }

    pub fn commit(&self, order: Order) {
        let mut inbox = self.inbox.0.lock();
        inbox.is_busy = true;
        let _skipped = inbox.order.replace(order);
        drop(inbox);
        self.job.waker().wake();
    }

    /// Waits until the newest version has had its try.
    pub fn flush(&self, timeout: Duration) {
        let (inbox, idle) = &*self.inbox;
        self.job.waker().wake();
        idle.wait_while_for(&mut inbox.lock(), |inbox| inbox.is_busy, timeout);
    }
}

fn run(inbox: &Mutex<Inbox>, idle: &Condvar, workers: &Workers) -> Option<Instant> {
    // A thousand first commits would slow down the first loads that mail is waiting for.
    if workers.is_starting_lists() && inbox.lock().order.as_ref()?.retired.is_none() {
        return Some(Instant::now() + POSTPONEMENT);
    }
    let mut order = inbox.lock().order.take()?;
    order.served.begin(DiskWork::Commit, time_allowed(order.bytes));
    let result = order.commit.run();
    order.served.end(DiskWork::Commit);
    order.retired = None;
    free_memory_after(order.bytes);

    let mut inbox = inbox.lock();
    if inbox.order.is_some() && result.is_err() {
        // The newer order will tell.
        return None;
    }
    let failure = result.err().map(|error| format!("{}: {error}", order.commit.folder().display()));
    let retry_at = failure.is_some().then(|| Instant::now() + RETRY);
    order.served.set_save_failure(failure);
    inbox.is_busy = inbox.order.is_some();
    idle.notify_all();
    if retry_at.is_some() {
        inbox.order = Some(order);
    }
    retry_at
}
