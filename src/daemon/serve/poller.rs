//! What wakes the serving thread: sockets, and tasks that another thread has woken.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::Wake;

use parking_lot::Mutex;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::retry_on_intr;

/// What an event is about.
#[derive(Clone, Copy)]
pub enum Token {
    Connection(usize),
    Listener(usize),
    Woken,
}

impl Token {
    fn data(self) -> EventData {
        EventData::new_u64(match self {
            Self::Connection(key) => (key as u64) << 2,
            Self::Listener(index) => (index as u64) << 2 | 1,
            Self::Woken => 2,
        })
    }

    pub fn of(event: Event) -> Self {
        let data = event.data.u64();
        match data & 3 {
            0 => Self::Connection((data >> 2) as usize),
            1 => Self::Listener((data >> 2) as usize),
            _ => Self::Woken,
        }
    }
}

pub struct Poller {
    epoll: OwnedFd,
    bell: OwnedFd,
    woken: Mutex<Vec<Weak<Signals>>>,
    has_unanswered_ping: AtomicBool,
}

impl Poller {
    pub fn new() -> io::Result<Arc<Self>> {
        let poller = Self {
            epoll: epoll::create(CreateFlags::CLOEXEC)?,
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            woken: Mutex::default(),
            has_unanswered_ping: AtomicBool::new(false),
        };
        poller.add(&poller.bell, Token::Woken, EventFlags::IN)?;
        Ok(Arc::new(poller))
    }

    pub fn add(&self, socket: impl AsFd, token: Token, flags: EventFlags) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, socket, token.data(), flags)?)
    }

    pub fn modify(&self, socket: impl AsFd, token: Token, flags: EventFlags) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, socket, token.data(), flags)?)
    }

    /// Closing is enough, unless another process holds the socket too.
    pub fn remove(&self, socket: impl AsFd) {
        let _ = epoll::delete(&self.epoll, socket);
    }

    /// Fills `events` up to its capacity.
    pub fn wait(&self, events: &mut Vec<Event>) -> io::Result<()> {
        events.clear();
        retry_on_intr(|| epoll::wait(&self.epoll, spare_capacity(events), None))?;
        Ok(())
    }

    /// Wakes the serving thread. Returns false if it has not woken since the last time.
    pub fn ping(&self) -> bool {
        let was_answered = !self.has_unanswered_ping.swap(true, Relaxed);
        self.ring();
        was_answered
    }

    fn ring(&self) {
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    /// Gives the keys of their connections.
    pub fn take_woken(&self) -> Vec<usize> {
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        self.has_unanswered_ping.store(false, Relaxed);
        let mut keys = Vec::new();
        for signals in self.woken.lock().drain(..).filter_map(|signals| signals.upgrade()) {
            signals.is_woken.store(false, Relaxed);
            keys.push(signals.key);
        }
        keys
    }
}

/// What has happened to one connection. It is also the waker of its task.
pub struct Signals {
    pub poller: Arc<Poller>,
    pub key: usize,
    pub(super) has_input: AtomicBool,
    pub(super) has_hung_up: AtomicBool,
    /// The peer no longer reads either.
    pub(super) has_closed: AtomicBool,
    is_aborted: AtomicBool,
    /// It waits among the woken. A second place there would give it a second turn in each round.
    is_woken: AtomicBool,
}

impl Signals {
    pub fn new(poller: Arc<Poller>, key: usize) -> Arc<Self> {
        let [has_input, has_hung_up, has_closed, is_aborted, is_woken] = Default::default();
        Arc::new(Self { poller, key, has_input, has_hung_up, has_closed, is_aborted, is_woken })
    }

    pub fn note(&self, flags: EventFlags) {
        if flags.contains(EventFlags::IN) {
            self.has_input.store(true, Relaxed);
        }
        if flags.intersects(EventFlags::RDHUP | EventFlags::HUP | EventFlags::ERR) {
            self.has_hung_up.store(true, Relaxed);
            self.has_closed.store(flags.contains(EventFlags::HUP), Relaxed);
        }
    }

    /// Has the serving thread drop the connection.
    pub fn abort(self: Arc<Self>) {
        self.is_aborted.store(true, Relaxed);
        self.wake();
    }

    pub fn is_aborted(&self) -> bool {
        self.is_aborted.load(Relaxed)
    }
}

impl Wake for Signals {
    fn wake(self: Arc<Self>) {
        let mut woken = self.poller.woken.lock();
        if self.is_woken.swap(true, Relaxed) {
            return;
        }
        woken.push(Arc::downgrade(&self));
        if woken.len() == 1 {
            self.poller.ring();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_does_not_come_round_fails_its_pings() {
        let poller = Poller::new().unwrap();
        assert_eq!([poller.ping(), poller.ping(), poller.ping()], [true, false, false]);
        poller.wait(&mut Vec::with_capacity(1)).unwrap();
        poller.take_woken();
        assert!(poller.ping());
    }

    #[test]
    fn a_task_gets_one_turn_however_often_it_was_woken() {
        let poller = Poller::new().unwrap();
        let [busy, other] = [0, 1].map(|key| Signals::new(poller.clone(), key));
        for _ in 0..2 {
            [&busy, &other, &busy, &busy].into_iter().for_each(Wake::wake_by_ref);
            assert_eq!(poller.take_woken(), [0, 1]);
        }
    }
}
