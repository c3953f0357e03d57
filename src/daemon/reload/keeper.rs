//! The job that keeps one list current, whatever its source, and answers requests to reload it.
//!
//! Every request gets an answer: the result of a load, or why there is none yet.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::pool::{Job, Pool, Waker};
use super::served::{DiskWork, ServedList};
use crate::daemon::status::ListReport;

/// A file that is being written for longer than this is reported, and no reload waits for it.
const WRITER_TIMEOUT: Duration = Duration::from_secs(5);
/// A reload does not wait longer than this for a pool in which every thread is held up.
const THREAD_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait before trying again after a temporary error, such as a full disk.
pub const RETRY: Duration = Duration::from_secs(5);

/// Where a list stands after a step, and when the next one is due.
pub enum KeeperState {
    /// The source has been dealt with, well or badly.
    Done(Instant),
    /// A writer has not finished.
    AwaitingWriter(Instant),
    /// It waits for something else, which has a time limit of its own.
    Pending(Instant),
}

/// Takes new versions from a file or from Redis.
pub trait Reloader: Send + 'static {
    /// With `is_forced`, the source is read even if it looks unchanged.
    fn step(&mut self, served: &Arc<ServedList>, is_forced: bool) -> KeeperState;
}

#[derive(Default)]
struct Requests {
    reloads: Vec<SyncSender<ListReport>>,
    is_paused: bool,
}

pub struct Keeper {
    pub served: Arc<ServedList>,
    requests: Arc<Mutex<Requests>>,
    job: Job,
}

/// The answer to a request to reload.
pub struct PendingReport(Receiver<ListReport>);

impl Keeper {
    /// Nothing is loaded until the first [`Self::reload`].
    pub fn new<R: Reloader>(
        pool: &Arc<Pool>,
        served: Arc<ServedList>,
        reloader: impl FnOnce(Waker) -> R,
    ) -> io::Result<Self> {
        let requests = Arc::<Mutex<Requests>>::default();
        let job = pool.add(|waker| {
            let mut worker = Worker {
                reloader: reloader(waker),
                served: served.clone(),
                requests: requests.clone(),
                unanswered: Vec::new(),
                awaiting_writer_since: None,
            };
            move || worker.run()
        })?;
        Ok(Self { served, requests, job })
    }

    /// Starts no new step until the next [`Self::reload`]. The list goes on serving.
    pub fn pause(&self) {
        self.requests.lock().is_paused = true;
    }

    pub fn reload(&self) -> PendingReport {
        let (sender, receiver) = sync_channel(1);
        let mut requests = self.requests.lock();
        requests.reloads.push(sender);
        requests.is_paused = false;
        drop(requests);
        self.job.waker().wake();
        PendingReport(receiver)
    }

    /// Waits for the answer, but not for a disk that has stopped answering.
    pub fn wait(&self, pending: &PendingReport) -> ListReport {
        let mut timeout = Duration::ZERO;
        loop {
            match pending.0.recv_timeout(timeout) {
                Ok(report) => return report,
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => timeout = Duration::from_millis(250),
            }
            if self.served.check_deadlines() {
                break;
            }
            if self.job.is_starved(THREAD_TIMEOUT) {
                self.served.give_up("not loaded, since other lists wait for a disk or for Redis");
                break;
            }
        }
        ListReport { is_unfinished: true, ..self.served.report() }
    }
}

/// The keeper's side on the pool.
struct Worker<R> {
    reloader: R,
    served: Arc<ServedList>,
    requests: Arc<Mutex<Requests>>,
    unanswered: Vec<SyncSender<ListReport>>,
    awaiting_writer_since: Option<Instant>,
}

impl<R: Reloader> Worker<R> {
    fn run(&mut self) -> Option<Instant> {
        let mut requests = self.requests.lock();
        if requests.is_paused {
            return None;
        }
        let is_forced = !requests.reloads.is_empty();
        self.unanswered.append(&mut requests.reloads);
        drop(requests);

        let step = AssertUnwindSafe(|| self.reloader.step(&self.served, is_forced));
        let standing = catch_unwind(step).unwrap_or_else(|_| {
            self.served.end(DiskWork::Load);
            self.served.set_failure(Some("loading hit an internal error".into()));
            KeeperState::Done(Instant::now() + RETRY)
        });
        match standing {
            KeeperState::Done(next) => {
                self.awaiting_writer_since = None;
                self.answer(false);
                Some(next)
            }
            KeeperState::AwaitingWriter(next) => {
                let since = self.awaiting_writer_since.get_or_insert_with(Instant::now);
                if since.elapsed() > WRITER_TIMEOUT {
                    self.served.give_up("is still being written");
                    self.answer(true);
                }
                Some(next)
            }
            KeeperState::Pending(next) => Some(next),
        }
    }

    fn answer(&mut self, is_unfinished: bool) {
        for sender in self.unanswered.drain(..) {
            // Whoever asked may have given up.
            let _ = sender.send(ListReport { is_unfinished, ..self.served.report() });
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::blocklist::Blocklist;
    use crate::config::Setup;

    /// Calls its function with the number of each step, and then serves a new version.
    struct Scripted<F>(u32, F);

    impl<F: FnMut(u32, &ServedList) + Send + 'static> Reloader for Scripted<F> {
        fn step(&mut self, served: &Arc<ServedList>, _: bool) -> KeeperState {
            self.0 += 1;
            self.1(self.0, served);
            served.serve(Arc::new(Blocklist::empty()), Timestamp::now());
            served.set_failure(None);
            KeeperState::Done(Instant::now() + Duration::from_secs(3600))
        }
    }

    fn keeper(script: impl FnMut(u32, &ServedList) + Send + 'static) -> Keeper {
        let config = Setup { lists: vec!["list.txt".into()], ..Setup::default() }.load().unwrap();
        let served = ServedList::new(&config, &config.lists[0]);
        Keeper::new(&Pool::new("test", 1, 1), served, |_| Scripted(0, script)).unwrap()
    }

    fn reload(keeper: &Keeper) -> ListReport {
        keeper.wait(&keeper.reload())
    }

    #[test]
    fn a_panic_in_a_reload_leaves_the_list_serving_and_the_keeper_alive() {
        let keeper = keeper(|step, _| assert_ne!(step, 2, "on purpose"));
        assert!(reload(&keeper).is_serving);
        let serial = keeper.served.current().get().serial;
        assert!(reload(&keeper).status.last_failure.unwrap().contains("internal error"));
        assert_eq!(keeper.served.current().get().serial, serial);
        assert_eq!(reload(&keeper).status.last_failure, None);
    }

    #[test]
    fn a_read_that_does_not_return_is_reported_and_the_last_good_version_serves() {
        let (disk, read) = sync_channel::<()>(0);
        let keeper = keeper(move |_, served| {
            served.set_standby(Arc::new(Blocklist::empty()), Timestamp::now());
            served.begin(DiskWork::Load, Duration::ZERO);
            let _ = read.recv();
            served.end(DiskWork::Load);
        });
        let report = reload(&keeper);
        assert!(report.is_serving && report.is_unfinished);
        assert!(report.status.last_failure.unwrap().contains("a disk may not be answering"));
        drop(disk);
        assert_eq!(keeper.reload().0.recv().unwrap().status.last_failure, None);
    }
}
