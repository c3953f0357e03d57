//! TCP and Unix sockets alike, at the least cost in system calls and wake-ups.
//!
//! No call blocks the thread or raises SIGPIPE. Timeouts are the caller's. Each event of the socket
//! polls the connection's task, so waiting needs no waker.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags};

use super::poller::{Signals, Token};

/// Watching for room to write too would wake the thread each time that the peer reads an answer.
const INPUT: EventFlags = EventFlags::IN.union(EventFlags::RDHUP).union(EventFlags::ET);

pub struct Stream {
    socket: OwnedFd,
    signals: Arc<Signals>,
    is_tcp: bool,
}

impl Stream {
    /// `socket` must not block.
    pub fn new(socket: OwnedFd, signals: Arc<Signals>, is_tcp: bool) -> io::Result<Self> {
        signals.poller.add(&socket, Token::Connection(signals.key), INPUT)?;
        Ok(Self { socket, signals, is_tcp })
    }

    /// Waits until there may be something to read. Returns false if nobody is left to answer.
    pub fn has_peer(&self) -> impl Future<Output = bool> {
        poll_fn(|_| match self.has_news() {
            true => Poll::Ready(!self.signals.has_closed.load(Relaxed)),
            false => Poll::Pending,
        })
    }

    fn has_news(&self) -> bool {
        self.signals.has_input.load(Relaxed) || self.signals.has_hung_up.load(Relaxed)
    }

    /// Fills spare capacity, of which there must be some. Returns false at the end or on an error.
    pub fn read(&self, buffer: &mut Vec<u8>) -> impl Future<Output = bool> {
        poll_fn(|_| {
            if !self.has_news() {
                return Poll::Pending;
            }
            let received = net::recv(&self.socket, spare_capacity(buffer), RecvFlags::empty());
            // A short read has emptied the socket, which saves asking again.
            self.signals.has_input.store(buffer.len() == buffer.capacity(), Relaxed);
            match received {
                Err(Errno::AGAIN) => Poll::Pending,
                _ => Poll::Ready(received.is_ok_and(|(count, _)| count > 0)),
            }
        })
    }

    pub fn write_all(&self, mut bytes: &[u8]) -> impl Future<Output = io::Result<()>> {
        let mut has_waited = false;
        poll_fn(move |_| {
            while !bytes.is_empty() {
                match net::send(&self.socket, bytes, SendFlags::NOSIGNAL) {
                    Ok(sent) => bytes = &bytes[sent..],
                    Err(Errno::AGAIN) if has_waited => return Poll::Pending,
                    Err(Errno::AGAIN) => {
                        has_waited = true;
                        self.watch(INPUT | EventFlags::OUT)?;
                    }
                    Err(error) => return Poll::Ready(Err(error.into())),
                }
            }
            Poll::Ready(if has_waited { self.watch(INPUT) } else { Ok(()) })
        })
    }

    #[cold]
    fn watch(&self, flags: EventFlags) -> io::Result<()> {
        self.signals.poller.modify(&self.socket, Token::Connection(self.signals.key), flags)
    }

    /// Sends what fits without waiting, and closes.
    pub fn write_last(self, bytes: &[u8]) {
        let _ = net::send(&self.socket, bytes, SendFlags::NOSIGNAL);
    }

    /// For a read that gets no answer. Over TCP, an MTA holds back its next write until this one
    /// is acknowledged, which would take 40 ms.
    pub fn acknowledge(&self) {
        if self.is_tcp {
            let _ = net::sockopt::set_tcp_quickack(&self.socket, true);
        }
    }
}
