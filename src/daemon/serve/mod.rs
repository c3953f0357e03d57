//! The serving thread: it accepts connections, and runs the task of each when its socket has news.
//!
//! Behind a real MTA a message takes five wake-ups with cold caches, so its cost is the amount of
//! code that each one runs. That is why tokio's scheduler is not in this path. Its timers and its
//! workers are there for the tasks that need them.

mod connection;
mod judging;
mod listeners;
mod poller;
mod stream;

use std::fmt::Display;
use std::io;
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use slab::Slab;

pub use listeners::Listeners;
pub use poller::Signals;
pub use stream::Stream;

use super::{Shared, metrics};
use crate::blocklist::CurrentVersion;
use crate::protocol::milter::{Milter, Terms};
use crate::protocol::policy::Policy;
use connection::converse;
use poller::Token;

const EVENTS_AT_ONCE: usize = 64;
const COMPLAINT_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Milter,
    Policy,
    Metrics,
}

impl Service {
    const ALL: [Self; 3] = [Self::Milter, Self::Policy, Self::Metrics];

    pub fn name(self) -> &'static str {
        ["milter", "policy", "metrics"][self as usize]
    }
}

struct Task {
    future: Pin<Box<dyn Future<Output = ()>>>,
    signals: Arc<Signals>,
    waker: Waker,
}

impl Task {
    fn new(future: Pin<Box<dyn Future<Output = ()>>>, signals: Arc<Signals>) -> Self {
        Self { future, waker: signals.clone().into(), signals }
    }

    /// Returns false once it is over. Its panic takes nothing else down.
    fn advance(&mut self) -> bool {
        let poll = || self.future.as_mut().poll(&mut Context::from_waker(&self.waker));
        !self.signals.is_aborted()
            && catch_unwind(AssertUnwindSafe(poll)).is_ok_and(|progress| progress.is_pending())
    }
}

struct Server {
    listeners: Arc<Listeners>,
    shared: Arc<Shared>,
    tasks: Slab<Task>,
    last_complaint: Option<Instant>,
}

/// Runs for as long as the process, inside a runtime's context, unless it cannot wait for events.
pub fn serve_all(listeners: Arc<Listeners>, shared: Arc<Shared>) -> io::Result<()> {
    let poller = listeners.poller.clone();
    let mut server = Server { listeners, shared, tasks: Slab::new(), last_complaint: None };
    let mut events = Vec::with_capacity(EVENTS_AT_ONCE);
    let mut waiting = Vec::new();
    loop {
        poller.wait(&mut events)?;
        for &event in &events {
            match Token::of(event) {
                Token::Connection(key) => {
                    if let Some(task) = server.tasks.get(key) {
                        task.signals.note(event.flags);
                        server.advance(key);
                    }
                }
                Token::Woken => poller.take_woken().into_iter().for_each(|key| server.advance(key)),
                Token::Listener(index) => waiting.push(Service::ALL[index]),
            }
        }
        // Last, so that no newcomer gets the key, and so the event, of one that has just closed.
        waiting.drain(..).for_each(|service| server.accept(service));
    }
}

impl Server {
    fn advance(&mut self, key: usize) {
        if self.tasks.get_mut(key).is_some_and(|task| !task.advance()) {
            self.tasks.remove(key);
        }
    }

    fn accept(&mut self, service: Service) {
        let started = match self.listeners.accept(service) {
            Ok(Some((socket, is_tcp))) => self.start(service, socket, is_tcp),
            Ok(None) => return,
            Err(error) => Err(error),
        };
        if let Err(error) = started {
            self.make_room(service, &error);
            self.listeners.pause(service);
        } else if self.shared.connections.is_full() {
            self.make_room(service, &"the limit on connections is reached");
        }
    }

    fn start(&mut self, service: Service, socket: OwnedFd, is_tcp: bool) -> io::Result<()> {
        let place = self.tasks.vacant_entry();
        let signals = Signals::new(self.listeners.poller.clone(), place.key());
        let stream = Stream::new(socket, signals.clone(), is_tcp)?;
        let shared = self.shared.clone();
        let registration = shared.connections.register(signals.clone());
        let future: Pin<Box<dyn Future<Output = ()>>> = match service {
            Service::Milter => {
                let terms = Terms { is_tcp, may_need_bodies: CurrentVersion::any_has_signed() };
                Box::pin(converse(stream, Milter::new(terms), registration, shared))
            }
            Service::Policy => {
                let policy = Policy::new(shared.transactions.open_messages.clone());
                Box::pin(converse(stream, policy, registration, shared))
            }
            Service::Metrics => Box::pin(metrics::answer(stream, registration, shared)),
        };
        place.insert(Task::new(future, signals));
        Ok(())
    }

    #[cold]
    fn make_room(&mut self, service: Service, cause: &dyn Display) {
        if self.last_complaint.is_none_or(|last| last.elapsed() >= COMPLAINT_PAUSE) {
            tracing::warn!("{}: closing idle connections to make room: {cause}", service.name());
            self.last_complaint = Some(Instant::now());
        }
        self.shared.connections.evict_one();
    }
}

#[cfg(test)]
mod tests {
    use super::poller::Poller;
    use super::*;
    use crate::daemon::connections::Connections;
    use crate::limits;

    #[test]
    fn a_panic_ends_its_task_and_frees_its_entry_and_its_memory() {
        let connections = Connections::new(10);
        let signals = Signals::new(Poller::new().unwrap(), 0);
        let [failing, other] = [(); 2].map(|()| connections.register(signals.clone()));
        let future = Box::pin(async move {
            failing.update(Instant::now(), true, limits::BUFFERED_BYTES);
            panic!("on purpose");
        });
        assert!(!Task::new(future, signals).advance());
        assert_eq!((connections.count(), other.update(Instant::now(), true, 1 << 20)), (1, true));
    }
}
