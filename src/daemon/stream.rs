//! TCP and Unix sockets alike, at the least cost in system calls and wake-ups.
//!
//! No call blocks the thread or raises SIGPIPE. Timeouts are the caller's.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags, SocketFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// A socket that is watched only for input. tokio's own types also watch for room to write, and
/// so are woken each time that the peer reads an answer.
pub struct Stream {
    socket: AsyncFd<OwnedFd>,
    pub is_tcp: bool,
}

#[allow(unsafe_code)]
fn watched(socket: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` is open and keeps its number until it is dropped, and nothing here
    // takes it out of the `AsyncFd`.
    Ok(unsafe { AsyncFd::register_with_interest(socket, interest) }?)
}

impl Stream {
    /// `socket` must not block.
    pub fn new(socket: OwnedFd, is_tcp: bool) -> io::Result<Self> {
        Ok(Self { socket: watched(socket, Interest::READABLE)?, is_tcp })
    }

    pub async fn accept(&self) -> io::Result<Self> {
        loop {
            let mut ready = poll_fn(|context| self.socket.poll_read_ready(context)).await?;
            match net::accept_with(&self.socket, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC) {
                Err(Errno::AGAIN) => ready.clear_ready(),
                Err(Errno::CONNABORTED) => {}
                Err(error) => return Err(error.into()),
                Ok(socket) => return Self::new(socket, self.is_tcp),
            }
        }
    }

    /// Fills spare capacity, of which there must be some. Returns false at the end or on an error.
    pub async fn read(&self, buffer: &mut Vec<u8>) -> bool {
        while let Ok(mut ready) = poll_fn(|context| self.socket.poll_read_ready(context)).await {
            let received = net::recv(&self.socket, spare_capacity(buffer), RecvFlags::empty());
            // A short read has emptied the socket, which saves asking again.
            if buffer.len() < buffer.capacity() {
                ready.clear_ready();
            }
            if received != Err(Errno::AGAIN) {
                return received.is_ok_and(|(count, _)| count > 0);
            }
        }
        false
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match net::send(&self.socket, bytes, SendFlags::NOSIGNAL) {
                Err(Errno::AGAIN) => {
                    // A copy is watched for room, and only for as long as there is none.
                    let copy = self.socket.as_fd().try_clone_to_owned()?;
                    let copy = watched(copy, Interest::WRITABLE)?;
                    drop(copy.writable().await?);
                }
                Err(error) => return Err(error.into()),
                Ok(sent) => bytes = &bytes[sent..],
            }
        }
        Ok(())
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
