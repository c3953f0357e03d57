//! Mail in three shapes: one message, a steady trickle, and a flood.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::milter::{MilterClient, Mta};
use super::policy::PolicyClient;
use super::{Client, Endpoint, PATIENCE, Verdict};
use crate::measure::{Outcome, ensure, seconds};
use crate::process::alongside;
use crate::workload::senders::{Sender, Senders};

pub const CLIENTS: usize = 16;

#[derive(Clone, Copy)]
pub enum Protocol {
    Milter(Mta),
    Policy,
}

/// A filter as its clients see it.
pub struct Filter {
    pub endpoint: Endpoint,
    pub protocol: Protocol,
    /// Messages judged so far. It also numbers them, so that no cache is fed the same mail twice.
    judged: AtomicU64,
}

impl Filter {
    pub fn new(endpoint: Endpoint, protocol: Protocol) -> Self {
        Self { endpoint, protocol, judged: AtomicU64::new(0) }
    }

    /// Counts messages that an MTA has brought.
    pub fn add_judged(&self, messages: u64) {
        self.judged.fetch_add(messages, Relaxed);
    }

    pub fn judged(&self) -> u64 {
        self.judged.load(Relaxed)
    }

    pub fn ask(&self, envelope: &str, from: &str, recipient: &str) -> Outcome<Verdict> {
        self.judged.fetch_add(1, Relaxed);
        let mut client = [self.client()?];
        client[0].send(envelope, from, recipient)?;
        loop {
            readable(&client)?;
            if let Some(verdict) = client[0].advance()? {
                return Ok(verdict);
            }
        }
    }

    pub fn check(&self, sender: &Sender) -> Outcome<()> {
        self.verdict_on(sender)?.check(sender)
    }

    pub fn verdict_on(&self, sender: &Sender) -> Outcome<Verdict> {
        self.ask(&sender.address, &sender.address, &sender.recipient)
    }

    /// Sends a message every millisecond during `work`. Also gives the longest that one took.
    pub fn trickle_during<T>(
        &self,
        senders: Senders,
        work: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<(T, f64)> {
        let mut longest = 0f64;
        let send = || {
            let sender = senders.nth(self.judged());
            longest = longest.max(seconds(|| self.check(&sender))?);
            Ok(())
        };
        let result = alongside(Duration::from_millis(1), send, work)?;
        Ok((result, longest))
    }

    /// Keeps every client busy for `duration`, and counts the messages. One thread and one `poll`
    /// serve them all, which leaves the filter as much of the machine as can be.
    pub fn flood(&self, senders: Senders, duration: Duration) -> Outcome<u64> {
        let deadline = Instant::now() + duration;
        let send_next = |client: &mut Box<dyn Client + '_>| -> Outcome<Sender> {
            let sender = senders.nth(self.judged.fetch_add(1, Relaxed));
            client.send(&sender.address, &sender.address, &sender.recipient)?;
            Ok(sender)
        };
        let mut clients = (0..CLIENTS).map(|_| self.client()).collect::<Outcome<Vec<_>>>()?;
        let mut in_flight = clients.iter_mut().map(send_next).collect::<Outcome<Vec<_>>>()?;
        let mut messages = 0;
        while !clients.is_empty() {
            // From the back, so that removing a client moves none that is still to come.
            for place in readable(&clients)?.into_iter().rev() {
                let Some(verdict) = clients[place].advance()? else { continue };
                verdict.check(&in_flight[place])?;
                messages += 1;
                if Instant::now() < deadline {
                    in_flight[place] = send_next(&mut clients[place])?;
                } else {
                    clients.remove(place);
                    in_flight.remove(place);
                }
            }
        }
        Ok(messages)
    }

    fn client(&self) -> Outcome<Box<dyn Client + '_>> {
        Ok(match self.protocol {
            Protocol::Milter(mta) => Box::new(MilterClient::new(&self.endpoint, mta)),
            Protocol::Policy => Box::new(PolicyClient::connect(&self.endpoint)?),
        })
    }
}

/// Waits until some clients have an answer, and gives their places.
#[allow(unsafe_code)]
fn readable(clients: &[Box<dyn Client + '_>]) -> Outcome<Vec<usize>> {
    let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    let mut sockets: Vec<_> = clients.iter().map(|it| watch(it.socket().as_raw_fd())).collect();
    let (count, timeout) = (sockets.len() as libc::nfds_t, PATIENCE.as_millis() as libc::c_int);
    // SAFETY: the pointer and the count describe `sockets`, which outlives the call.
    let ready = unsafe { libc::poll(sockets.as_mut_ptr(), count, timeout) };
    ensure!(ready >= 0, "cannot poll: {}", io::Error::last_os_error());
    ensure!(ready > 0, "no answer within {PATIENCE:?}");
    Ok((0..sockets.len()).filter(|place| sockets[*place].revents != 0).collect())
}
