//! The thread that keeps one list current, whatever its source, and the slot that it fills.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::blocklist::Blocklist;
use crate::config::List;
use crate::daemon::status::{ListStatus, Outcome};
use crate::text::counted;

/// How long a reload waits for a file that is still being written.
const RELOAD_PATIENCE: Duration = Duration::from_secs(5);

pub enum Wake {
    Changed,
    Reload(Sender<Outcome>),
    Stop,
}

/// The version of a list that is being served, and how its loading goes.
pub struct Slot {
    current: Mutex<Arc<Blocklist>>,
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
            current: Mutex::new(Arc::new(Blocklist::empty())),
            outcome: Mutex::new(Outcome { status, ..Outcome::default() }),
        })
    }

    pub fn current(&self) -> Arc<Blocklist> {
        self.current.lock().clone()
    }

    pub fn status(&self) -> ListStatus {
        let status = self.outcome.lock().status.clone();
        let age_seconds = Timestamp::now().duration_since(status.loaded).as_secs().max(0) as u64;
        ListStatus { age_seconds, ..status }
    }

    pub fn is_serving(&self) -> bool {
        self.outcome.lock().is_serving
    }

    fn outcome(&self) -> Outcome {
        let outcome = self.outcome.lock().clone();
        Outcome { status: self.status(), ..outcome }
    }

    /// Puts a version live. Returns true if its content is not what was being served.
    pub fn serve(&self, blocklist: Arc<Blocklist>, loaded: Timestamp) -> bool {
        let previous = std::mem::replace(&mut *self.current.lock(), blocklist.clone());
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

pub enum Step {
    /// The source has been dealt with, well or badly. Look again after this long.
    Settled(Duration),
    /// The source is in the middle of changing.
    Wait(Duration),
}

pub trait Source: Send + 'static {
    fn step(&mut self, slot: &Slot) -> Step;

    /// Makes the next step read the source, even if it looks unchanged.
    fn look_again(&mut self) {}
}

/// Stops its thread when dropped.
pub struct Keeper {
    wake: Sender<Wake>,
    thread: Option<JoinHandle<()>>,
}

impl Keeper {
    /// The source gets a sender with which to wake its thread. The receiver that comes back
    /// yields the outcome of the first load.
    pub fn start<S: Source>(
        slot: Arc<Slot>,
        source: impl FnOnce(Sender<Wake>) -> S,
    ) -> (Self, Receiver<Outcome>) {
        let ((wake, inbox), (first, outcome)) = (channel(), channel());
        let source = source(wake.clone());
        let thread = Some(std::thread::spawn(move || keep(source, &slot, &inbox, first)));
        (Self { wake, thread }, outcome)
    }

    pub fn reload(&self) -> Receiver<Outcome> {
        let (sender, outcome) = channel();
        let _ = self.wake.send(Wake::Reload(sender));
        outcome
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.wake.send(Wake::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn keep(mut source: impl Source, slot: &Slot, inbox: &Receiver<Wake>, first: Sender<Outcome>) {
    let (mut waiting, mut since) = (vec![first], Instant::now());
    loop {
        let step = catch_unwind(AssertUnwindSafe(|| source.step(slot))).unwrap_or_else(|_| {
            slot.set_failure(Some("loading hit an internal fault".into()));
            Step::Settled(Duration::from_secs(10))
        });
        let (pause, outcome) = match step {
            Step::Settled(pause) => (pause, Some(slot.outcome())),
            Step::Wait(pause) => {
                let is_overdue = slot.is_serving() && since.elapsed() > RELOAD_PATIENCE;
                let mut outcome = slot.outcome();
                outcome.status.last_failure =
                    Some(format!("{}: is still being written", outcome.status.source));
                (pause, is_overdue.then_some(outcome))
            }
        };
        if let Some(outcome) = outcome {
            waiting.drain(..).for_each(|sender| drop(sender.send(outcome.clone())));
        }
        let first = match inbox.recv_timeout(pause) {
            Err(RecvTimeoutError::Timeout) => Wake::Changed,
            wake => wake.unwrap_or(Wake::Stop),
        };
        for wake in std::iter::once(first).chain(inbox.try_iter()) {
            match wake {
                Wake::Changed => {}
                Wake::Reload(sender) => {
                    source.look_again();
                    waiting.push(sender);
                    since = Instant::now();
                }
                Wake::Stop => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Setup;

    /// Panics at its second step.
    struct Fickle(u32);

    impl Source for Fickle {
        fn step(&mut self, slot: &Slot) -> Step {
            self.0 += 1;
            assert_ne!(self.0, 2, "on purpose");
            slot.serve(Arc::new(Blocklist::empty()), Timestamp::now());
            slot.set_failure(None);
            Step::Settled(Duration::from_secs(3600))
        }
    }

    #[test]
    fn a_panic_in_a_reload_leaves_the_list_serving_and_the_keeper_alive() {
        let config = Setup { lists: vec!["list.txt".into()], ..Setup::default() }.load().unwrap();
        let slot = Slot::new(&config.lists[0]);
        let (keeper, first) = Keeper::start(slot.clone(), |_| Fickle(0));
        assert!(first.recv().unwrap().is_serving);
        let serial = slot.current().serial;
        assert!(
            keeper.reload().recv().unwrap().status.last_failure.unwrap().contains("internal fault")
        );
        assert_eq!(slot.current().serial, serial);
        assert_eq!(keeper.reload().recv().unwrap().status.last_failure, None);
    }
}
