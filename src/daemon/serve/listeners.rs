//! The sockets from which the serving thread accepts connections.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::{SocketFlags, accept_with};

use super::Service;
use super::poller::{Poller, Token};

const PAUSE: Duration = Duration::from_millis(2);

pub struct Listeners {
    pub(super) poller: Arc<Poller>,
    /// For each service its socket, and whether that is TCP.
    sockets: Mutex<[Option<(OwnedFd, bool)>; Service::ALL.len()]>,
}

impl Listeners {
    pub fn new() -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self { poller: Poller::new()?, sockets: Mutex::default() }))
    }

    /// `socket` must not block.
    pub fn open(&self, service: Service, socket: OwnedFd, is_tcp: bool) -> io::Result<()> {
        let mut sockets = self.sockets.lock();
        // Reported for as long as a connection waits, so one accept for each event is enough.
        self.poller.add(&socket, Token::Listener(service as usize), EventFlags::IN)?;
        sockets[service as usize] = Some((socket, is_tcp));
        Ok(())
    }

    /// False if the serving thread has been stuck since the last call.
    pub fn are_attended(&self) -> bool {
        self.poller.ping()
    }

    pub fn close_all(&self) {
        for (socket, _) in self.sockets.lock().iter_mut().filter_map(Option::take) {
            self.poller.remove(socket);
        }
    }

    /// Gives `None` if nobody waits any more.
    pub(super) fn accept(&self, service: Service) -> io::Result<Option<(OwnedFd, bool)>> {
        let Some((listener, is_tcp)) = &self.sockets.lock()[service as usize] else {
            return Ok(None);
        };
        match accept_with(listener, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC) {
            Ok(socket) => Ok(Some((socket, *is_tcp))),
            Err(Errno::AGAIN | Errno::CONNABORTED) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// After a failed accept, which would otherwise be tried again without a break.
    pub(super) fn pause(self: &Arc<Self>, service: Service) {
        self.watch(service, EventFlags::empty());
        let listeners = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(PAUSE).await;
            listeners.watch(service, EventFlags::IN);
        });
    }

    fn watch(&self, service: Service, flags: EventFlags) {
        if let Some((socket, _)) = &self.sockets.lock()[service as usize] {
            // It fails only for a socket that is not watched.
            let _ = self.poller.modify(socket, Token::Listener(service as usize), flags);
        }
    }
}
