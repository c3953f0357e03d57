//! The thread that keeps one list current, whatever its source.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::slot::Slot;
use crate::daemon::status::Outcome;

/// A file that is being written for longer than this is reported, and no reload waits for it.
const PATIENCE: Duration = Duration::from_secs(5);

pub enum Wake {
    Changed,
    Reload(Sender<Outcome>),
    Stop,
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
    let (mut waiting, mut waiting_since) = (vec![first], None);
    loop {
        let step = catch_unwind(AssertUnwindSafe(|| source.step(slot))).unwrap_or_else(|_| {
            slot.set_failure(Some("loading hit an internal fault".into()));
            Step::Settled(Duration::from_secs(10))
        });
        let (pause, outcome) = match step {
            Step::Settled(pause) => {
                waiting_since = None;
                (pause, Some(slot.outcome()))
            }
            Step::Wait(pause) => {
                let is_overdue = slot.is_serving()
                    && waiting_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
                if is_overdue {
                    slot.set_failure(Some(format!(
                        "{}: is still being written",
                        slot.status().source
                    )));
                }
                (pause, is_overdue.then(|| slot.outcome()))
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
                }
                Wake::Stop => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::blocklist::Blocklist;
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
        let serial = slot.current().get().serial;
        assert!(
            keeper.reload().recv().unwrap().status.last_failure.unwrap().contains("internal fault")
        );
        assert_eq!(slot.current().get().serial, serial);
        assert_eq!(keeper.reload().recv().unwrap().status.last_failure, None);
    }
}
